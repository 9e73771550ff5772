package bound

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework/internal/numeric/search"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// A base is the paper's π₀: the restart law π, rescaled by γ so that its peak is 1 (3.5).
// For a centred Gaussian with one sd it is exp(−π|x|²), and all is known in closed form.
type base struct {
	dim       float64
	gamma     float64
	i, iPrime float64 // (7.9) and (7.10)
	// These say whether it meets A3.4, A3.5 and A3.6.
	decays, lipschitz, unimodal bool

	squares vec.Row // |x|² of many draws; nil for the closed form
	radii   vec.Row // rising
	highest vec.Row // the largest π₀ at each radius
}

func gaussianBase(dim int, gamma float64) *base {
	b := &base{dim: float64(dim), gamma: gamma, i: 2 / math.E, iPrime: 1 / math.E, decays: true, lipschitz: true, unimodal: true}
	for r := 1.0; r < 16; r++ {
		b.radii, b.highest = append(b.radii, r), append(b.highest, math.Exp(-math.Pi*r*r))
	}
	return b
}

// newBase returns the base of a law, in coordinates that are each divided by their stretch.
// Unless it is Gaussian, its constants are estimated from fixed draws, and along rays through them.
func newBase(pi *problem.Law, stretch vec.Row) *base {
	dim, sd := len(pi.SD), slices.Clone(vec.Row(pi.SD))
	sd.Div(sd, stretch)
	if pi.Gaussian() && sd.Min() == sd.Max() && vec.Row(pi.Mean).Dot(pi.Mean) == 0 {
		return gaussianBase(dim, sd[0]*math.Sqrt(2*math.Pi))
	}
	peaks := search.Minima(energy{pi}, pi.Mean, 4096)
	b := &base{dim: float64(dim), gamma: math.Exp(peaks[0].Value / float64(dim)), decays: true, lipschitz: true}
	b.unimodal = !slices.ContainsFunc(peaks, func(p search.Minimum) bool {
		return p.Value < peaks[0].Value+20 && search.Barrier(energy{pi}, peaks[0], p, 64) > 0.01
	})

	draws := vec.NewBlock(dim, max(256, min(1<<15, 1<<21/dim)))
	pi.Draw(draws, vec.Seed(0).Stream(0, 0))
	b.squares = make(vec.Row, draws.Len)
	for i, s := range stretch {
		b.squares.AddProduct(b.squares, 1/(s*s*b.gamma*b.gamma), draws.Row(i), draws.Row(i))
	}
	b.radii = floats.LogSpan(make(vec.Row, 1000), 0.01, 1000*math.Sqrt(b.squares.Max()))
	b.highest = make(vec.Row, len(b.radii))
	for j := range min(256, 1+4096/dim) {
		direction := vec.Row(draws.Point(j))
		direction.Affine(1/math.Sqrt(b.squares[j]), direction, 0)
		b.follow(pi, direction, -peaks[0].Value)
	}
	return b
}

// follow takes in π₀ along one ray from the origin, as far as a float64 can hold it.
func (b *base) follow(pi *problem.Law, direction []float64, logPeak float64) {
	const negligible, underflow = -50, -600
	x, score := vec.NewBlock(len(direction), len(b.radii)), vec.NewBlock(len(direction), len(b.radii))
	for i, v := range direction {
		x.Row(i).Affine(v, b.radii, 0)
	}
	log, outward := make(vec.Row, x.Len), make(vec.Row, x.Len) // ln π₀, and x·∇ln π₀
	pi.LogDensity(log, score, x)
	log.Affine(1, log, -logPeak)
	for i := range x.Dim {
		outward.MulAdd(x.Row(i), score.Row(i), outward)
	}
	last := 0 // the furthest point that does not underflow
	for k, v := range log {
		density := math.Exp(v)
		if v > underflow {
			last, b.highest[k] = k, max(b.highest[k], density)
			b.i = max(b.i, density*math.Abs(outward[k]))
			b.iPrime = max(b.iPrime, density*density*math.Abs(outward[k]))
		}
		if k == 0 {
			continue
		}
		if math.IsInf(min(v, log[k-1]), -1) && max(v, log[k-1]) > negligible {
			b.unimodal = false // A3.6 also wants it positive everywhere
		}
		// A change that the slopes at both ends cannot account for is a jump.
		slope := max(density*math.Abs(outward[k]), math.Exp(log[k-1])*math.Abs(outward[k-1]))
		if math.Abs(density-math.Exp(log[k-1])) > 0.01+2*slope*math.Log(b.radii[k]/b.radii[k-1]) {
			b.lipschitz = false
		}
	}
	if log[last] < negligible && log[last] > -b.radii[last]*b.radii[last] || last == x.Len-1 {
		b.decays = false
	}
}

// source says how the constants were found.
func (b *base) source() string {
	if b.squares == nil {
		return "exact"
	}
	return "estimated"
}

// spread returns ln E exp|γx|² under π₀, which is (7.1). That is infinite for a wide law or
// a heavy tail, and there the second moment stands in for it.
func (b *base) spread(lnGamma float64) float64 {
	square := math.Exp(2 * lnGamma)
	switch {
	case b.squares == nil && lnGamma > 0:
		return b.dim * square / (2 * math.Pi)
	case b.squares == nil:
		return -b.dim / 2 * math.Log1p(-square/math.Pi)
	case lnGamma > 0 || !b.decays:
		return square * b.squares.Sum() / float64(len(b.squares))
	}
	terms, top := make(vec.Row, len(b.squares)), square*b.squares.Max()
	terms.Affine(square, b.squares, -top)
	terms.Exp(terms)
	return max(0, top+math.Log(terms.Sum()/float64(len(terms))))
}

// radius returns the least whole M ≥ 1 beyond which π₀ meets A3.4, and |x|²π₀ ≤ 2/(βm)² as in Lemma 7.9.
func (b *base) radius(betaM float64) float64 {
	for k, r := range slices.Backward(b.radii) {
		if r*r*b.highest[k] > 2/(betaM*betaM) || b.decays && b.highest[k] > math.Exp(-r*r) {
			return math.Floor(r) + 1
		}
	}
	return 1
}

// energy is −ln π.
type energy struct{ *problem.Law }

func (e energy) Value(dst vec.Row, x vec.Block) {
	e.LogDensity(dst, vec.NewBlock(x.Dim, x.Len), x)
	dst.Affine(-1, dst, 0)
}

func (e energy) Gradient(dst, x vec.Block) {
	e.LogDensity(make(vec.Row, x.Len), dst, x)
	dst.Copy(linalg.Difference(vec.NewBlock(x.Dim, x.Len), dst))
}
