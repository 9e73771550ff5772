// Package plugin is the kit for writing a learner, a sampler or an estimator in Go: one small
// interface, an options struct, and a call to [Serve]. docs/plugins.md is the tutorial.
//
// Structs here may gain fields, and interfaces never gain methods. A plugin gains abilities by
// having further methods:
//
//   - [encoding.BinaryMarshaler] and [encoding.BinaryUnmarshaler] give checkpoints;
//   - Info() [Info] lets a learner tell the host about its stream;
//   - Traits() [Traits] tells the host's studies how the plugin behaves;
//   - [RowReader] lets a learner give its own history to estimators;
//   - [Lander] lets a learner start from given points, and so be the twin of another;
//   - [problem.Cost] lets a learner offer a cost of its own, for scoring;
//   - Frozen() bool lets a sampler say that no chain can ever move again.
package plugin

import (
	"context"
	"fmt"
	"reflect"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// A Learner emits observations: for each step and agent, a point θ and a noisy gradient g there.
// Fill is called with consecutive batches, and writes all of each, unless it returns a [ShortBatch].
type Learner interface {
	Fill(context.Context, Batch) error
}

// A Sampler moves chains towards a law.
type Sampler interface {
	// Advance takes the given number of steps. A passive sampler is shown the next part of the
	// stream, which it must not change or keep. For an active sampler, seen is empty.
	Advance(ctx context.Context, steps int, seen Batch) error
	State() State
}

// A Batch is some consecutive steps of the stream.
type Batch struct {
	Step               int // the index of the first
	Steps, Agents, Dim int
	Data               []float64 // for each step, the rows of Theta and then those of Grad
	// Ages is there if the learner's Info asks for it. It takes, for each step and agent,
	// how far through its run the observation is, from 0 to 1.
	Ages []float64
}

// Theta returns the agents' points at the batch's k-th step.
func (b Batch) Theta(k int) vec.Block {
	return vec.BlockOf(b.Dim, b.Agents, b.Data[2*k*b.Dim*b.Agents:])
}

// Grad returns the agents' gradients at the batch's k-th step.
func (b Batch) Grad(k int) vec.Block {
	return vec.BlockOf(b.Dim, b.Agents, b.Data[(2*k+1)*b.Dim*b.Agents:])
}

// Slice returns a view of the batch's steps lo, …, hi−1.
func (b Batch) Slice(lo, hi int) Batch {
	size := 2 * b.Dim * b.Agents
	b.Step, b.Steps, b.Data = b.Step+lo, hi-lo, b.Data[lo*size:hi*size]
	if b.Ages != nil {
		b.Ages = b.Ages[lo*b.Agents : hi*b.Agents]
	}
	return b
}

// Pooled returns a copy of all the batch's observations, step after step.
func (b Batch) Pooled() (theta, grad vec.Block) {
	theta, grad = vec.NewBlock(b.Dim, b.Steps*b.Agents), vec.NewBlock(b.Dim, b.Steps*b.Agents)
	for k := range b.Steps {
		theta.Slice(k*b.Agents, (k+1)*b.Agents).Copy(b.Theta(k))
		grad.Slice(k*b.Agents, (k+1)*b.Agents).Copy(b.Grad(k))
	}
	return theta, grad
}

// Info is what a learner may say about its stream. A zero field means: as the scenario says.
type Info struct {
	Dim, Agents int
	Coordinates []string
	Restart     *problem.Law
	Distinct    int  // how many observations there are before the stream repeats itself
	Ages        bool // Fill writes Batch.Ages
	// Schema is [Episodes], [Audit] or [Checkpoints] for a [RowReader] of such rows. Its Fill is then never called.
	Schema string
}

// A Plan is what a sampler is asked to do. Its constructor fills Steps and StepSize if they are unset.
type Plan struct {
	Beta     float64
	Start    vec.Block // one point for each chain; the sampler may keep and change it
	Steps    int
	StepSize []float64    // one for each coordinate
	Restart  *problem.Law // π, the law from which the learner restarts
	Stride   int          // stream steps to one step of a passive sampler: 1 unless it changes this
	// Bandwidth, if it is not 0, is the width to give a kernel whose own option leaves that open.
	Bandwidth float64
	// Annealing and StepSchedule are β and the step size as formulas in t, or nil. Beta and StepSize
	// are then their values at the last step. Only a sampler whose description sets Anneals gets them.
	Annealing, StepSchedule *problem.Schedule
}

// At returns β and the step sizes at one of the sampler's steps, of which the first is 0.
func (p *Plan) At(step int) (beta float64, stepSize []float64) {
	beta, stepSize = p.Beta, p.StepSize
	if p.Annealing != nil {
		beta = p.Annealing.At(step)[0]
	}
	if p.StepSchedule != nil {
		stepSize, _ = problem.PerCoordinate(p.StepSchedule.At(step), len(p.StepSize)) // the host has checked their number
	}
	return beta, stepSize
}

// State is where a sampler's chains are.
type State struct {
	X          vec.Block
	LogWeights []float64 // nil if the chains weigh alike
	// Series holds a few numbers under each name, which the host records as the run goes on.
	Series map[string][]float64
}

// A Description tells the host what a plugin is. Set the fields from Help on as they apply.
type Description struct {
	Name    string   `json:"name"`
	Kind    string   `json:"kind"` // "learner", "passive", "active" or "estimator"
	Options []Option `json:"options"`

	Help       string `json:"help"`
	Version    string `json:"version"`
	Needs      string `json:"needs"`              // what [problem] must hold: "", "cost", "mdp" or "diffusion"
	Repeatable bool   `json:"repeatable"`         // output depends on the seed alone, not on batch sizes or Env.Jobs
	Unbiased   bool   `json:"unbiased"`           // the mean of a learner's g at θ is ∇J(θ)
	Dynamics   string `json:"dynamics,omitempty"` // [PassiveLangevin], or ""
	Schema     string `json:"schema,omitempty"`   // what an estimator reads, or a learner always gives: as in [Info]
	// FollowsTime says that it takes its gradients from [problem.Problem.At], and so can be given a J that depends on t.
	FollowsTime bool `json:"follows_time,omitempty"`
	// Anneals says that a sampler takes β and its step size from [Plan.At], and so can be given formulas in t for them.
	Anneals bool `json:"anneals,omitempty"`
	// Default marks a built-in learner or estimator that a scenario may get without naming it.
	// The host chooses among those by their Needs, their Schema and their required options.
	Default bool `json:"default,omitempty"`
	// Gives is for a learner whose schema depends on its options. The first case that holds decides.
	Gives []Case `json:"gives,omitempty"`
	// FitLimit is the most coordinates of a fit that an active sampler can run on, or 0 for any.
	FitLimit int `json:"fit_limit,omitempty"`
}

// A Case tells the host which schema a learner will give, before it starts. It holds if the option is given,
// and has the Value or names a table with the Columns, if either is set.
type Case struct {
	Option  string   `json:"option"`
	Value   string   `json:"value,omitempty"`
	Columns []string `json:"columns,omitempty"`
	Schema  string   `json:"schema"`
}

// A Plugin is a learner, a sampler or an estimator that is ready to be served.
type Plugin struct {
	Description
	options reflect.Type
	build   func(options any, in inputs) (any, error)
}

type inputs struct {
	env     Env
	problem *problem.Problem
	plan    *Plan
	pilot   Batch
	task    *Task
}

func newPlugin[O any](name, kind, needs string, build func(*O, inputs) (any, error)) Plugin {
	t := reflect.TypeFor[O]()
	return Plugin{
		Description: Description{Name: name, Kind: kind, Needs: needs, Options: describeOptions(t)},
		options:     t,
		build:       func(o any, in inputs) (any, error) { return build(o.(*O), in) },
	}
}

// NewLearner defines a learner, which needs a cost unless its Needs is changed.
// O is a struct whose fields are tagged as [Option] describes.
func NewLearner[O any](name string, f func(*O, Env, *problem.Problem) (Learner, error)) Plugin {
	return newPlugin(name, "learner", "cost", func(o *O, in inputs) (any, error) { return f(o, in.env, in.problem) })
}

// NewPassive defines a sampler that sees only the stream. The pilot is the stream's beginning,
// from which to choose settings. Like every batch that a sampler sees, it is read-only.
func NewPassive[O any](name string, f func(o *O, e Env, p *Plan, pilot Batch) (Sampler, error)) Plugin {
	return newPlugin(name, "passive", "", func(o *O, in inputs) (any, error) { return f(o, in.env, in.plan, in.pilot) })
}

// NewActive defines a sampler that is given the problem, and needs a cost unless its Needs is changed.
func NewActive[O any](name string, f func(*O, Env, *Plan, *problem.Problem) (Sampler, error)) Plugin {
	return newPlugin(name, "active", "cost", func(o *O, in inputs) (any, error) { return f(o, in.env, in.plan, in.problem) })
}

// Invalid returns the error for a setting that cannot work. The host shows it at the key's line
// and exits with status 2. The key is an option's name, or dotted, as in "problem.kappa".
func Invalid(key, format string, args ...any) error {
	return &problem.KeyError{Key: key, Err: fmt.Errorf(format, args...)}
}
