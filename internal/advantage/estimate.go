package advantage

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// An Estimate has an entry for each pair's advantage, and a last one for the weight decay.
type Estimate struct {
	Value vec.Row
	Open  []bool // the data do not determine the entry, or its action is not offered
	// Pulls has a column for each cluster of runs: its share of the error.
	Pulls    vec.Block
	Clusters int // that have observations
}

func newEstimate(d *problem.Dynamics, clusters int) *Estimate {
	n := len(d.States)*len(d.Actions) + 1
	e := &Estimate{Value: make(vec.Row, n), Open: make([]bool, n), Pulls: vec.NewBlock(n, clusters)}
	for pair := range n - 1 {
		e.Open[pair] = !d.Offers(pair/len(d.Actions), pair%len(d.Actions))
	}
	return e
}

// Error returns the standard error of something that has the given pulls.
func (e *Estimate) Error(pulls vec.Row) float64 {
	return math.Sqrt(pulls.Dot(pulls) * float64(e.Clusters) / float64(e.Clusters-1))
}

// Fitted returns the estimate as the host takes it.
func (e *Estimate) Fitted(d *problem.Dynamics) *plugin.FittedMDP {
	pairs := len(e.Value) - 1
	values, errors := result.Numbers(e.Value), make([]result.Number, pairs+1)
	for k, open := range e.Open {
		if errors[k] = result.Number(e.Error(e.Pulls.Row(k))); open {
			values[k], errors[k] = result.Number(math.NaN()), result.Number(math.NaN())
		}
	}
	fit := &plugin.FittedMDP{
		Advantages:   slices.Collect(slices.Chunk(values[:pairs], len(d.Actions))),
		AdvantagesSE: slices.Collect(slices.Chunk(errors[:pairs], len(d.Actions))),
		WeightDecay:  values[pairs], WeightDecaySE: errors[pairs], Clusters: e.Clusters,
	}
	if e.Clusters < 2 || e.Pulls.NonFinite() >= 0 {
		return fit
	}
	const mostRows = 32 // clusters are joined, to keep the fit small
	for c := range e.Pulls.Len {
		if c < mostRows {
			fit.Factor = append(fit.Factor, make([]float64, pairs))
		}
		row := vec.Row(fit.Factor[c%mostRows])
		row.AddScaled(row, e.Error(vec.Row{1}), e.Pulls.Point(c))
	}
	return fit
}
