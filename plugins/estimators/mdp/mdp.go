// Package mdp is the estimator of an MDP's cost C(s,a). A policy gradient is linear in the costs, so
// given the dynamics they follow by regression. The package advantage has the equations, and
// constraints.go adds the penalties of any budgets. suspects.go tests that the gradients are of that kind.
package mdp

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/advantage"
	"github.com/qsim-project/qsim/internal/markov"
	"github.com/qsim-project/qsim/plugins/internal/infer"
	"github.com/qsim-project/qsim/plugins/internal/saved"
)

type options struct {
	Errors string `qsim:"errors" choices:"exact approximate" help:"Exact standard errors cost the cube of the states for each observation. By default they are exact up to about 30 states."`
}

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewEstimator("mdp", newEstimator)
	p.Help, p.Needs = "Fits an MDP's cost C(s,a) and any budgets, from a policy-gradient learner and the dynamics.", "mdp"
	p.Default = true
	return p
}

const (
	// An endless learner is first watched for this many observations, or this many operations if they come sooner.
	enoughRows = 1 << 19
	enoughWork = 1e10
	// These are the operations for one observation up to which exact errors are the default, and are allowed.
	cheapWork = 2e5
	mostWork  = 1e8
)

// A method is a way to regress gradients on the cost and the weight decay.
type method struct {
	dynamics *problem.Dynamics
	process  *markov.Process
	env      plugin.Env
	exact    bool
}

// A regression takes in blocks of observations.
type regression struct {
	add   func(runs []int, theta, g vec.Block)
	solve func() *advantage.Estimate
	state []vec.Row
}

func (m method) begin() regression {
	d := m.dynamics
	if !m.exact {
		r := advantage.NewRunning(d, m.process, m.env.Agents)
		return regression{r.Add, r.Solve, r.State()}
	}
	e := advantage.NewEquations(d, m.env.Agents)
	add := func(runs []int, theta, g vec.Block) { e.Add(d, runs, theta, g) }
	return regression{add, func() *advantage.Estimate { return e.Solve(d) }, []vec.Row{e.Sums}}
}

// blockSize returns how many observations a regression takes at once.
func (m method) blockSize() int {
	if m.exact {
		return max(8, min(vec.Width, 1<<22/(len(m.dynamics.States)*m.dynamics.Dim())))
	}
	return vec.Width
}

func (m method) report(e *advantage.Estimate) plugin.Fit {
	if m.exact {
		return plugin.Fit{Model: "least squares", MDP: e.Fitted(m.dynamics)}
	}
	const note = "The standard errors are approximate, since exact ones would cost the cube of the states."
	return plugin.Fit{Model: "running regression", Note: note, MDP: e.Fitted(m.dynamics)}
}

type estimator struct {
	saved.Parts
	method
	regression
	sample *infer.Sample // for the tests
	// Rows wait here until they fill a block, so that the sums do not depend on where the stream was cut.
	runs     []int64
	theta, g vec.Block
	waiting  int64
}

func newEstimator(o *options, env plugin.Env, task *plugin.Task) (plugin.Estimator, error) {
	d := task.Dynamics
	if err := task.Reading.CheckScale("the estimator mdp"); err != nil {
		return nil, err
	}
	if o.Errors == "" {
		o.Errors = "approximate"
		if advantage.Work(d) <= cheapWork {
			o.Errors = "exact"
		}
	}
	m := method{d, markov.Of(markov.Dense(*d)), env, o.Errors == "exact"}
	task.Enough = min(enoughRows, enoughWork/m.process.Work())
	if work := advantage.Work(d); m.exact && work > mostWork {
		return nil, plugin.Invalid("errors", `"exact" would take %.2g operations for each observation, above the limit of %g; use "approximate"`, float64(work), mostWork)
	} else if m.exact {
		task.Enough = min(enoughRows, 10*enoughWork/work)
	}
	if task.Constraints != nil {
		return newConstrained(m, task), nil
	}
	size := m.blockSize()
	e := &estimator{method: m, regression: m.begin(), runs: make([]int64, size), theta: vec.NewBlock(d.Dim(), size), g: vec.NewBlock(d.Dim(), size)}
	e.sample = infer.NewSample(env, task, m.testedRows())
	for _, numbers := range e.state {
		e.Keep([]float64(numbers))
	}
	e.Keep(e.runs, e.theta, e.g, &e.waiting)
	return e, nil
}

func (e *estimator) Observe(ctx context.Context, rows plugin.Rows) error {
	if err := e.sample.Observe(ctx, rows); err != nil {
		return err
	}
	for rows.Len() > 0 && ctx.Err() == nil {
		at := int(e.waiting)
		n := min(rows.Len(), len(e.runs)-at)
		e.theta.Slice(at, at+n).Copy(rows.Theta.Slice(0, n))
		e.g.Slice(at, at+n).Copy(rows.Grad.Slice(0, n))
		for j, run := range rows.Run[:n] {
			e.runs[at+j] = int64(run)
		}
		rows = rows.Slice(n, rows.Len())
		if e.waiting += int64(n); at+n == len(e.runs) {
			e.addWaiting(e.regression)
			e.waiting = 0
			e.env.Progress()
		}
	}
	return ctx.Err()
}

func (e *estimator) addWaiting(to regression) {
	runs := make([]int, e.waiting)
	for j := range runs {
		runs[j] = int(e.runs[j])
	}
	to.add(runs, e.theta.Slice(0, len(runs)), e.g.Slice(0, len(runs)))
}

func (e *estimator) Fit(context.Context) (fit plugin.Fit, _ error) {
	all := e.regression
	if e.waiting > 0 { // they go into a copy, so that later fits stay as they would have been
		all = e.begin()
		for k, numbers := range e.state {
			copy(all.state[k], numbers)
		}
		e.addWaiting(all)
	}
	e.env.Await(func() {
		s := e.newSearch(e.sample.Data())
		s.estimate = all.solve()
		if fit = e.report(s.estimate); s.data.Len() > 0 {
			s.residuals = s.left(s.data.Grad, s.estimate)
			s.test(&fit)
		}
	})
	return fit, nil
}

func (e *estimator) MarshalBinary() ([]byte, error) {
	sums, errSums := e.Parts.MarshalBinary()
	sample, errSample := e.sample.MarshalBinary()
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode([2][]byte{sums, sample})
	return data.Bytes(), errors.Join(errSums, errSample, err)
}

func (e *estimator) UnmarshalBinary(data []byte) error {
	var parts [2][]byte
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&parts); err != nil {
		return err
	}
	return errors.Join(e.Parts.UnmarshalBinary(parts[0]), e.sample.UnmarshalBinary(parts[1]))
}
