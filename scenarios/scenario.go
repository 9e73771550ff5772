// Package scenarios turns a TOML file into a checked [Scenario], and holds the built-in scenarios.
// docs/scenarios.md describes the format.
package scenarios

import (
	"embed"
	"io/fs"
	"strings"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
)

//go:generate go run ./internal/makedata

//go:embed *.toml data
var builtin embed.FS

// Builtin returns the built-in scenarios, as NAME.toml, and their tables.
func Builtin() fs.FS { return builtin }

// A Scenario is one experiment, with its defaults filled in.
// A zero or nil setting is one that is chosen when the run starts.
type Scenario struct {
	Title   string
	Seed    uint64
	Problem *problem.Problem
	// Annealing is β as a formula in t, or nil. Problem then has its value at the first sampler's last step.
	Annealing *problem.Schedule
	// HasRestart says that [restart] was given. Otherwise Problem holds N(0, I).
	HasRestart bool
	Learner    *Role // nil if nothing needs a stream
	Samplers   []*Role
	Estimators []*Role
	// Positions places each state of an MDP on a map, if the scenario does.
	Positions [][2]float64
	Theorem   Theorem
	Sweep     Sweep
	// Files holds the path of each file that the scenario reads, by its dotted key.
	// Where a key has several, those after the first are under KEY[1], KEY[2] and so on.
	Files map[string]string
	// Unused says what was given and plays no part.
	Unused Unused

	source  *source
	columns map[string][]string
}

// A Role is the part that one plugin plays.
type Role struct {
	Name    string // a sampler's or an estimator's; empty for the learner
	Plugin  plugin.Description
	Options map[string]any // as [plugin.Option.Check] returns them; a formula is a [problem.Formula]
	// Defaulted names those of the Options that neither the user nor a recording gave.
	Defaulted []string
	Count     int // of agents or chains
	Steps     int

	// The rest is for samplers.
	StepSize []float64
	// StepSchedule is the step size as a formula in t, or nil. StepSize is then its value at the last step.
	StepSchedule *problem.Schedule
	// On names the estimator on whose fit an active sampler runs. If it is empty, the sampler gets the problem.
	On string
	// From is "restart", "observations", or "" if chains start from the law Start.
	From  string
	Start problem.LawSpec
	// MaxW2 and Verdict are what [expect] asks, if they are not nil or empty.
	MaxW2   *float64
	Verdict string

	// Changes is how many changes [expect] asks an estimator to find, if it is not nil.
	Changes *int
	// Params are the values that [expect] asks of an estimator's params.
	Params map[string][]float64
}

// Key returns the dotted key of the role's table.
func (r *Role) Key() string {
	if r.Name == "" {
		return "learner"
	}
	if r.Plugin.Kind == "estimator" {
		return "estimator." + r.Name
	}
	return "sampler." + r.Name
}

// Qualify returns the dotted form of a key. One that names no table is the role's own.
func (r *Role) Qualify(key string) string {
	if key == "" || strings.Contains(key, ".") && !strings.HasPrefix(key, "start.") {
		return key
	}
	return r.Key() + "." + key
}

// Theorem is the [theorem] table.
type Theorem struct {
	Schedule bool
	Box      [][2]float64       // one interval, one for each coordinate, or none
	Inputs   map[string]float64 // what was declared, delta included
}

// Sweep is the [sweep] table.
type Sweep struct {
	Vary  []string // as --vary takes them
	Seeds int
}

// Columns returns the names of each [data] table's columns, in its file's order.
func (s *Scenario) Columns() map[string][]string { return s.columns }

// Written returns the text of the scenario's file.
func (s *Scenario) Written() string { return s.source.text }
