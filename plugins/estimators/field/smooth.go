package field

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

const (
	// smoothDims is the most coordinates in which the smooth model is tried.
	smoothDims = 8
	// Up to this many, its bumps lie close enough together to follow the cost in every direction.
	denseDims = 3
	mostBumps = 200
	// The bumps' widths are chosen on about this many rows, over the square of the coordinates, and their centres among this many points.
	searchRows    = 24_000
	centreChoices = 600
)

// A smooth model is a quadratic plus a Gaussian process, which Gaussian bumps stand for:
//
//	J = quadratic + Σ wₖ exp(−|(θ − centreₖ) / width|²).
//
// A penalty keeps the bumps small. It and the widths are those with the greatest marginal likelihood.
type smooth struct {
	basis    *bumps
	penalty  []float64
	solution *infer.Solution
	score    float64
	gain     float64 // how much lower that is than the quadratic's alone
}

func (s *smooth) solved() *infer.Solution { return s.solution }

func (*smooth) name() string { return "smooth" }

func (s *smooth) freedom() float64 { return s.solution.Freedom() }

func (s *smooth) gradients(theta vec.Block) vec.Block {
	return s.basis.gradients(s.solution.Weights, theta)
}

func (s *smooth) refit(d infer.Data, noise infer.Noise) model {
	return &smooth{basis: s.basis, solution: infer.NewEquations(s.basis, d, noise).Solve(s.penalty)}
}

func fitSmooth(d infer.Data, noise infer.Noise) *smooth {
	dim := d.Theta.Dim
	mean, sd := infer.Moments(d.Theta)
	sd.AtLeast(sd, 1e-100)
	bowl := monomials{frame{mean, sd}, allPowers(dim, 2)}
	picks, _ := infer.Farthest(bowl.apply(d.Theta), centreChoices)
	choices := d.Theta.Pick(picks)
	// The search takes a sample of the rows, and every row that stands for a remote part of the data.
	some := d.Some(searchRows / max(4, dim*dim))
	if !d.Shuffled() { // single rows would leave gaps in the epochs
		some = slices.Compact(slices.Sorted(slices.Values(append(some, picks...))))
	}
	sample, sampleNoise := d.Pick(some), noise.Pick(some)

	var best *smooth
	// try fits bumps whose widths are those given, times a factor in one coordinate, or in all if that is −1.
	try := func(widths vec.Row, factor float64, coordinate int) (better bool) {
		widths = slices.Clone(widths)
		for i := range widths {
			if i == coordinate || coordinate < 0 {
				widths[i] *= factor
			}
		}
		s := solveSmooth(newBumps(bowl, choices, widths), sample, sampleNoise)
		if better = best == nil || s.score < best.score-1; better {
			best = s
		}
		return better
	}
	const step = 1.45
	for factor, misses := 6*math.Sqrt(float64(dim)), 0; factor > 0.1 && (misses < 2 || factor > math.Sqrt(float64(dim))); factor /= step {
		if misses++; try(sd, factor, -1) {
			misses = 0
		}
	}
	for i := 0; i < dim && dim > 1 && dim <= denseDims; i++ {
		for _, factor := range []float64{step, 1 / step} {
			moves := 0
			for moves < 4 && try(best.basis.scale, factor, i) {
				moves++
			}
			if moves > 0 {
				break
			}
		}
	}
	if len(some) == d.Len() {
		return best
	}
	return solveSmooth(best.basis, d, noise)
}

// solveSmooth finds the penalty with the greatest marginal likelihood.
func solveSmooth(basis *bumps, d infer.Data, noise infer.Noise) (best *smooth) {
	e := infer.NewEquations(basis, d, noise)
	free := basis.bowl.Size()
	// The quadratic's weights are charged for as in a polynomial, so that the scores can be compared.
	bowl, charge := e.Among(infer.Where(free, func(int) bool { return true })).Solve(nil), math.Log(e.Count)*float64(free)
	fixed := charge - bowl.LogDet
	size := e.Gram.At(free, free)
	for f := free; f < basis.Size(); f++ {
		size = max(size, e.Gram.At(f, f), 1e-300)
	}
	try := func(ridge float64) {
		s := &smooth{basis: basis, penalty: make([]float64, basis.Size())}
		vec.Row(s.penalty[free:]).Fill(ridge)
		s.solution = e.Solve(s.penalty)
		s.score = e.Count*math.Log(s.solution.Misses) + s.solution.LogDet - float64(basis.Size()-free)*math.Log(ridge) + fixed
		s.gain = e.Count*math.Log(bowl.Misses) + charge - s.score
		if best == nil || s.score < best.score {
			best = s
		}
	}
	for decades := 0.0; decades <= 16; decades += 2 {
		try(size * math.Pow(10, -decades))
	}
	for _, factor := range []float64{10, 3, 1.7} {
		ridge := best.penalty[free]
		try(ridge * factor)
		try(ridge / factor)
	}
	return best
}

func (s *smooth) cost(d infer.Data, noise infer.Noise) *plugin.FittedCost {
	b, dim, free := s.basis, d.Theta.Dim, s.basis.bowl.Size()
	residuals := linalg.Difference(d.Grad, s.gradients(d.Theta))
	cost := &plugin.FittedCost{Factor: s.solution.Errors(b, d, residuals, noise)}
	for _, row := range cost.Factor {
		b.toHeights(row[free:])
	}
	weights := slices.Clone(s.solution.Weights)
	b.toHeights(weights[free:])
	b.bowl.addTo(cost, weights, func(int) bool { return true })
	count := b.centres.Len
	var centres []float64
	for k := range count {
		centres = append(centres, b.centres.Point(k)...)
	}
	cost.Formula = "let z = (x - middle) / widths; " + cost.Formula + " + dot(heights, map(centres, exp(-sum((z - #)^2))))"
	cost.Params = append(cost.Params, plugin.Param{Name: "heights", Value: dsl.Value{Shape: []int{count}, Data: weights[free:]}, Internal: true})
	cost.Constants = map[string]dsl.Value{
		"middle": {Shape: []int{dim}, Data: b.centre}, "widths": {Shape: []int{dim}, Data: b.scale}, "centres": {Shape: []int{count, dim}, Data: centres},
	}
	return cost
}
