package parametric

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

// An answer is a search that has ended, and is yet to be tested.
type answer struct {
	*state
	model *infer.Model
}

func (a answer) finish(report *infer.Report) plugin.Fit {
	m, values := a.model, a.linear.values
	check := infer.CrossCheck(m.Data, a.noise, a.refit)
	cost := a.linear.cost(values)
	cost.Factor, cost.Support = a.errors(), []plugin.Region{infer.Cover(m.Data)}
	own, freedom := variances(cost.Factor), float64(len(values))
	variance := infer.Squares(a.noise.Uncorrelated().Standard(m.Residuals())).Sum() / float64(m.Len()*m.Theta.Dim)
	infer.Widen(cost, max(check.Widening(freedom, variance, 2*freedom), m.Widening()))
	findings := m.Examine(append(a.slips(), infer.Suspects()...))
	switch {
	case len(m.Reading.Unsound)+len(m.Reading.Unscaled) > 0 || a.misfits(report, check, findings):
		infer.Withhold(cost)
	case !a.settled:
		report.Warn("search-unsettled", "unknown", "The search for the unknowns had not settled after %d steps, so they are withheld. Give better first guesses.", mostSteps)
		infer.Withhold(cost)
	default:
		a.markUndetermined(cost, report)
		report.Blame(m, a.allowFor(cost, own, findings))
	}
	return plugin.Fit{Model: "parametric", Used: m.Len(), Cost: cost, HeldOut: check.HeldOut}
}

// misfits warns of a formula that is too far off for its numbers to mean anything, and reports whether it is.
// The check on rows held out looks for every kind of error at once, and so can miss one in a short log that a suspect finds.
func (a answer) misfits(report *infer.Report, check infer.Check, findings []infer.Finding) bool {
	large := slices.DeleteFunc(slices.Clone(findings), func(f infer.Finding) bool { return !f.Significant || f.Share < infer.Tolerance })
	cause, named := a.model.Cause(large)
	var found []string
	if check.Fails(infer.Tolerance) {
		found = append(found, fmt.Sprintf("The formula does not explain the gradients: beyond noise, it is off by at least %.0f%% of their size.", 100*check.Least()))
	}
	switch {
	case named && cause.Key == "J":
		found = append(found, cause.Text)
	case named && found != nil:
		report.Warn(cause.Code, cause.Key, "%s Until then, the formula's numbers are withheld.", cause.Text)
		return true
	case found == nil:
		return false
	}
	report.Warn("misfit", "J", "%s So the formula's numbers are withheld, and no point is supported. "+
		"Check that it has every term and factor of the learner's cost, with a mean where the learner has a mean, and that the learning rate is right. "+
		"If it is not linear in its unknowns, also try other first guesses.", strings.Join(found, " "))
	return true
}

func variances(factor [][]float64) vec.Row {
	sums := make(vec.Row, len(factor[0]))
	for _, row := range factor {
		sums.AddSquared(sums, row, 0)
	}
	return sums
}

// allowFor widens the errors by how far the findings move each number. It returns those that matter beside its own variance.
// The suspects overlap, so each number takes only the one that moves it most.
func (a answer) allowFor(cost *plugin.FittedCost, own vec.Row, findings []infer.Finding) (matter []infer.Finding) {
	worst, moves := make(vec.Row, len(own)), make([][][]float64, len(findings))
	culprits := slices.Repeat([]int{-1}, len(own))
	for k, f := range findings {
		for _, move := range f.Moves {
			moves[k] = append(moves[k], move.RawRowView(0))
		}
		matters := false
		for i, square := range variances(moves[k]) {
			if square > worst[i] {
				worst[i], culprits[i] = square, k
			}
			matters = matters || square > 4*own[i] && math.Sqrt(square) > infer.Tolerance*math.Abs(a.linear.values[i])
		}
		if matters && f.Significant {
			matter = append(matter, f)
		}
	}
	for k := range findings {
		if slices.Contains(culprits, k) {
			cost.Factor = append(cost.Factor, moves[k]...)
		}
	}
	cost.Factor = infer.Compress(cost.Factor)
	return matter
}

// markUndetermined finds the params that take part in a change which leaves every gradient as it is.
// One that the search has chased off to a size at which it no longer acts is undetermined too.
func (a answer) markUndetermined(cost *plugin.FittedCost, report *infer.Report) {
	const runaway = 1e6 // times the first guess
	gram := a.equations.Gram
	scaled := mat.DenseCopyOf(gram)
	scaled.Apply(func(i, k int, v float64) float64 {
		return v / max(math.Sqrt(gram.At(i, i))*math.Sqrt(gram.At(k, k)), 1e-300)
	}, scaled)
	values, vectors := linalg.Eigen(scaled)
	idle := infer.Where(len(values), func(k int) bool { return values[k] < infer.RoundingShare })
	var names []string
	at, own := 0, variances(cost.Factor)
	for i := range cost.Params {
		p := &cost.Params[i]
		for _, v := range p.Data {
			still := slices.ContainsFunc(idle, func(k int) bool { return math.Abs(vectors.At(at, k)) > 1e-4 })
			gone := math.Abs(v) > runaway*max(1, math.Abs(a.linear.guess[at])) && !(v*v > infer.Clearly*infer.Clearly*own[at])
			p.Undetermined = p.Undetermined || still || gone
			at++
		}
		if p.Undetermined {
			names = append(names, p.Name)
		}
	}
	if names != nil {
		report.Warn("flat-direction", "unknown",
			"The gradients do not determine %s: a small change leaves them as they are. A number that only adds a constant to J cannot be found, "+
				"nor one that only places a corner, nor two that only act together: write such a number into the formula. "+
				"If a first guess is 0, also try another.", strings.Join(names, ", "))
	}
}
