// Package mdp is the estimator of an MDP's cost C(s,a). A policy gradient is linear in the costs, so
// given the dynamics they follow by least squares. The package advantage has the equations.
package mdp

import (
	"context"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/advantage"
	"github.com/qsim-project/qsim/plugins/internal/saved"
)

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewEstimator("mdp", newEstimator)
	p.Help, p.Needs = "Least squares for an MDP's cost C(s,a), from a policy-gradient learner and the dynamics.", "mdp"
	return p
}

// An endless learner is watched for this many observations, or this many operations if they come sooner.
const (
	enoughRows = 1 << 19
	enoughWork = 1e11
)

type estimator struct {
	saved.Parts
	env       plugin.Env
	dynamics  *problem.Dynamics
	equations *advantage.Equations

	// Rows wait here until they fill a block, so that the sums do not depend on where the stream was cut.
	runs     []int64
	theta, g vec.Block
	waiting  int64
}

func newEstimator(_ *struct{}, env plugin.Env, task *plugin.Task) (plugin.Estimator, error) {
	d := task.Dynamics
	task.Enough = min(enoughRows, enoughWork/advantage.Work(d))
	e := &estimator{env: env, dynamics: d, equations: advantage.NewEquations(d, env.Agents)}
	size := max(e.equations.Clusters, min(vec.Width, 1<<22/(len(d.States)*d.Dim())))
	e.runs, e.theta, e.g = make([]int64, size), vec.NewBlock(d.Dim(), size), vec.NewBlock(d.Dim(), size)
	e.Keep(e.equations.Sums, e.runs, e.theta, e.g, &e.waiting)
	return e, nil
}

func (e *estimator) Observe(ctx context.Context, rows plugin.Rows) error {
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
			e.addWaiting(e.equations)
			e.waiting = 0
			e.env.Progress()
		}
	}
	return ctx.Err()
}

func (e *estimator) addWaiting(to *advantage.Equations) {
	runs := make([]int, e.waiting)
	for j := range runs {
		runs[j] = int(e.runs[j])
	}
	to.Add(e.dynamics, runs, e.theta.Slice(0, len(runs)), e.g.Slice(0, len(runs)))
}

func (e *estimator) Fit(context.Context) (plugin.Fit, error) {
	all := *e.equations
	if e.waiting > 0 {
		all.Sums = slices.Clone(all.Sums)
		e.addWaiting(&all)
	}
	var fit *plugin.FittedMDP
	e.env.Await(func() { fit = all.Solve(e.dynamics) })
	return plugin.Fit{Model: "least squares", MDP: fit}, nil
}
