package plugin

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
)

// An Estimator fits the cost to the stream's rows.
type Estimator interface {
	// Observe takes in the next rows. The fit must not depend on where the stream was cut.
	Observe(context.Context, Rows) error
	// Fit returns the fit to the rows so far. It may be called at any time, and must not change later fits.
	Fit(context.Context) (Fit, error)
}

// A Task is what an estimator is told. It never holds the true cost.
type Task struct {
	Coordinates []string          // a name for each
	Dynamics    *problem.Dynamics // if there is an MDP, and the plugin needs one or reads [Episodes]
	// Constraints are those that the learner may be under, with their costs alone.
	Constraints []problem.Constraint
	Reading     Reading
	// Enough is how many rows to take from a learner that never ends. The constructor may change it.
	Enough int
}

// NewEstimator defines an estimator. It is given an MDP's dynamics if its Needs is set to "mdp".
func NewEstimator[O any](name string, f func(*O, Env, *Task) (Estimator, error)) Plugin {
	return newPlugin(name, "estimator", "", func(o *O, in inputs) (any, error) { return f(o, in.env, in.task) })
}

// A Fit is an estimator's answer, as plain data. The host evaluates it, finds its minima and draws it.
// It has a Cost, an MDP or Params.
type Fit struct {
	Model    string           `json:"model"`          // a word or two for the report
	Used     int              `json:"used,omitempty"` // how many rows it rests on, if not all
	Note     string           `json:"note,omitempty"` // a sentence or two on how it was made
	Cost     *FittedCost      `json:"cost,omitempty"`
	MDP      *FittedMDP       `json:"mdp,omitempty"`
	Params   *FittedParams    `json:"params,omitempty"`
	HeldOut  *result.HeldOut  `json:"held_out,omitempty"`
	Warnings []result.Warning `json:"warnings,omitempty"`
	// History is set if the cost changed. Cost is then that since the last change.
	History *History `json:"history,omitempty"`
	// Groups, in place of a Cost, are the fits to each of the learner's [Reading.Groups].
	Groups []Group `json:"groups,omitempty"`
}

// A Group is the fit to some of the runs. It has no Cost if that could not be fitted.
type Group struct {
	Name string `json:"name"`
	Rows int    `json:"rows"`
	Fit
}

// A History is how a cost changed.
type History struct {
	Changes []result.Change `json:"changes"`
	Earlier []Segment       `json:"earlier"` // the stretch before each change
	Until   int             `json:"until"`   // the last step that was seen
	Curves  []Curve         `json:"curves,omitempty"`
}

// A Segment is the steps From, …, To, with their cost if that could be fitted.
type Segment struct {
	From int         `json:"from"`
	To   int         `json:"to"`
	Cost *FittedCost `json:"cost,omitempty"`
}

// A Curve is some number of the cost at several steps, with its standard errors.
type Curve struct {
	Name   string          `json:"name"`
	Steps  []float64       `json:"steps"`
	Values []result.Number `json:"values"`
	Errors []result.Number `json:"errors"`
}

// A FittedCost is J as a formula, with the errors of its numbers and the region where it holds.
type FittedCost struct {
	// Formula is in x. It may name the Params, the Constants, and the scenario's [data] tables.
	Formula   string               `json:"formula"`
	Params    []Param              `json:"params,omitempty"`
	Constants map[string]dsl.Value `json:"constants,omitempty"`
	// Text, if set, is the same formula with its numbers written out, for people to read.
	Text string `json:"text,omitempty"`

	// Covariance is that of the Params' numbers, taken in order. Factor may stand in its place: the
	// covariance is then the sum of its rows' outer products. With neither, the errors are unknown.
	Covariance [][]float64 `json:"covariance,omitempty"`
	Factor     [][]float64 `json:"factor,omitempty"`

	// Support is where the data bear the fit out: the points that lie in every one of these regions.
	Support []Region `json:"support"`
	// Projection, if set, is applied to a point before the formula and the support see it.
	Projection *Projection `json:"projection,omitempty"`
	// Undetermined lists directions along which the data do not show the cost's shape.
	// If there are any, the host lists no minimum.
	Undetermined [][]float64 `json:"undetermined,omitempty"`
	// Minima, unless nil, are the estimator's own. The host then does not search the formula for any.
	Minima []Minimum `json:"minima,omitzero"`
}

// A Minimum is one well of a cost, in the learner's coordinates. A figure that is withheld is NaN.
type Minimum struct {
	At           []result.Number `json:"at"`
	AtSE         []result.Number `json:"at_se"`
	Curvatures   []result.Number `json:"curvatures"` // ascending
	CurvaturesSE []result.Number `json:"curvatures_se"`
}

// A Param is a number, a vector or a matrix that was estimated.
type Param struct {
	Name string `json:"name"`
	dsl.Value
	Label    string `json:"label,omitempty"`    // what the report calls it; by default its name
	Internal bool   `json:"internal,omitempty"` // it means nothing by itself, so the report leaves it out
	// Undetermined says that the data fit other values equally well.
	Undetermined bool `json:"undetermined,omitempty"`
}

// A Region is all that lies within Radius of one of some points. With no points, it is empty.
type Region struct {
	Points [][]float64 `json:"points"`
	Radius float64     `json:"radius"`
	// Metric, if set, is a matrix M. The distance between a and b is then |M(a − b)|.
	Metric [][]float64 `json:"metric,omitempty"`
}

// A Projection takes a point x to Axes·(x − Centre). The axes are orthogonal unit vectors.
type Projection struct {
	Centre []float64   `json:"centre"`
	Axes   [][]float64 `json:"axes"`
	// Reach is how far a supported point may lie from the space that the axes span.
	Reach float64 `json:"reach"`
}

// A FittedMDP is the cost C(s,a), as advantages under the uniform policy. What the data leave open is NaN.
type FittedMDP struct {
	Advantages    [][]result.Number `json:"advantages"` // [state][action]
	AdvantagesSE  [][]result.Number `json:"advantages_se"`
	WeightDecay   result.Number     `json:"weight_decay"`
	WeightDecaySE result.Number     `json:"weight_decay_se"`
	// Clusters is how many independent groups of rows the standard errors rest on, if they rest on any.
	Clusters int `json:"clusters,omitempty"`
	// Factor, if set, says how the errors hang together: the covariance is the sum of its rows' outer products.
	// A row has a number for each state and then action. Without it, the errors are taken to be independent.
	Factor [][]float64 `json:"factor,omitempty"`

	Constraints map[string]result.Constraint `json:"constraints,omitempty"`

	// The rest is for a fit to episodes.

	// World is what the episodes show of the MDP, if the scenario has none.
	World *World `json:"world,omitempty"`
	// ScaleUnknown says that the advantages are those of the cost times some positive number.
	ScaleUnknown bool `json:"scale_unknown,omitempty"`
	// Weights are those of any features, by name, in the same unit.
	Weights map[string]result.Param `json:"weights,omitempty"`
	Check   *result.LearnerCheck    `json:"check,omitempty"`
	Paths   []PolicyPath            `json:"paths,omitempty"`

	// Learner is a word for the model of the agent.
	Learner string `json:"learner,omitempty"`
	// Costs is the C(s,a) that has those advantages. Without it, the advantages stand for it.
	Costs [][]result.Number `json:"costs,omitempty"`
	Habit *Habit            `json:"habit,omitempty"`
	// SizeError, if set, says that the fit shows which actions are worse more surely than by how much: each loss against
	// the best action may be off by about this share of itself. The host adds that to the errors, gives bounds for
	// the actions that the agent gave up, and leaves the agent's Habit only on evidence.
	SizeError float64 `json:"size_error,omitempty"`
}

// A World is an MDP without its costs, as a list of moves. The pair of the state s and the action a has the index sA + a.
type World struct {
	States   []string  `json:"states"`
	Actions  []string  `json:"actions"`
	Start    []float64 `json:"start"`
	Discount float64   `json:"discount"`
	Choices  [][]int   `json:"choices"` // the pairs that each state offers
	Moves    []Move    `json:"moves"`
}

// A Move is one outcome of a pair. What a pair's chances lack of 1 is the chance that the episode ends.
type Move struct {
	Pair   int     `json:"pair"`
	Next   int     `json:"next"`
	Chance float64 `json:"chance"`
}

// A PolicyPath is how often an agent took one pair, of its visits to that state, as it learned.
type PolicyPath struct {
	Pair      int       `json:"pair"`
	Episodes  []float64 `json:"episodes"` // that had been played by then
	Observed  []float64 `json:"observed"`
	Predicted []float64 `json:"predicted"` // from the fitted cost and the earlier episodes
}

func observe(ctx context.Context, estimator Estimator, message *wire.Rows) error {
	rows, err := message.Decode()
	if err != nil {
		return err
	}
	return estimator.Observe(ctx, Rows(rows))
}

func encodeFit(ctx context.Context, estimator Estimator) (string, error) {
	fit, err := estimator.Fit(ctx)
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(fit)
	if err != nil {
		return "", fmt.Errorf("the fit holds a number that is not finite: %w", err)
	}
	return string(text), nil
}
