package field

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

// A shape is a free fit at one point, read as the gradient of a cost.
//
// The fit's Jacobian C need not be symmetric. With errors of the covariance V ⊗ Σ, the nearest symmetric H has a closed form.
// There are coordinates in which Σ is I and V⁻¹ is diagonal, with the entries s. In those,
//
//	Hᵢₖ = (Cᵢₖ sₖ + Cₖᵢ sᵢ) / (sᵢ + sₖ).
type shape struct {
	tangent infer.Tangent
	slope   vec.Row
	hessian *mat.Dense

	into, back *mat.Dense // those coordinates
	precisions []float64  // s
	lever      *mat.Dense // how the slope's error goes with the Jacobian's
}

func inverse(m mat.Matrix) *mat.Dense {
	var out mat.Dense
	out.Inverse(m) // its error says only that the matrix is ill-conditioned
	return &out
}

func shapeAt(f *infer.Free, at vec.Row) shape {
	dim := len(at)
	s := shape{tangent: f.Tangent(at)}
	colour, half := root(s.tangent.Within), inverse(root(s.tangent.Between.Slice(1, 1+dim, 1, 1+dim)))
	precision := infer.Product(half.T(), half)
	var vectors *mat.Dense
	s.precisions, vectors = linalg.Eigen(infer.Product(colour.T(), precision, colour))
	s.back, s.into = infer.Product(colour, vectors), infer.Product(vectors.T(), inverse(colour))
	s.lever = infer.Product(precision, s.tangent.Between.Slice(1, 1+dim, 0, 1))
	s.slope, s.hessian, _ = s.tie(s.tangent.Dense)
	return s
}

// tie returns the slope and the Hessian that a tangent shows, and the χ² statistic of its asymmetry.
func (s shape) tie(tangent *mat.Dense) (slope vec.Row, hessian *mat.Dense, asymmetry float64) {
	dim := len(s.precisions)
	jacobian := tangent.Slice(1, 1+dim, 0, dim).T()
	c := infer.Product(s.into, jacobian, s.into.T())
	inner := mat.DenseCopyOf(c)
	inner.Apply(func(i, k int, v float64) float64 {
		own, other := max(s.precisions[k], 1e-300), max(s.precisions[i], 1e-300)
		tied := (v*own + c.At(k, i)*other) / (own + other)
		asymmetry += (v - tied) * (v - tied) * own
		return tied
	}, c)
	hessian = infer.Product(s.back, inner, s.back.T())
	inner.Sub(hessian, jacobian)
	slope = infer.Product(inner, s.lever).RawMatrix().Data
	slope.Add(slope, tangent.RawRowView(0))
	return slope, hessian, asymmetry
}

// inFrame returns the eigenvalues and eigenvectors of the Hessian, in the units of a frame.
func (s shape) inFrame(f infer.Frame) ([]float64, *mat.Dense) {
	unit := inverse(f.Metric)
	return linalg.Eigen(infer.Product(unit.T(), s.hessian, unit))
}

// A bottom is where a free fit's slope is 0.
type bottom struct {
	shape
	at     vec.Row
	found  bool
	spread float64 // of the rows, in a typical coordinate

	fit     *infer.Free
	undo    *mat.Dense   // the Hessian's inverse
	bending []*mat.Dense // the Hessian's derivative by each coordinate
}

// findBottom goes downhill from a fit's centre by Newton's method, but not far beyond its rows.
func findBottom(f *infer.Free, d infer.Data) bottom {
	const (
		mostSteps = 15
		longest   = 0.3  // of a step, as a share of the rows' reach
		settled   = 1e-7 // the same, of the last
	)
	reach, unit := f.Distances(d.Theta).Max(), inverse(f.Metric)
	_, sd := infer.Moments(d.Theta)
	b, length := bottom{at: slices.Clone(f.Centre), fit: f, spread: linalg.Median(sd)}, math.Inf(1)
	for steps := 0; ; steps++ {
		if b.shape = shapeAt(f, b.at); steps == mostSteps || !(length > settled*reach) {
			break
		}
		values, vectors := b.inFrame(f.Frame)
		step := linalg.NewtonStep(values, vectors, times(unit.T(), b.slope), 1e-3*floats.Norm(values, math.Inf(1)))
		if length = floats.Norm(step, 2); length < math.Inf(1) {
			b.at.AddScaled(b.at, -min(1, longest*reach/length), times(unit, step))
		}
	}
	b.found = length < reach/100 && f.Distances(linalg.Points(len(b.at), b.at))[0] < reach
	return b
}

func times(m mat.Matrix, v vec.Row) vec.Row {
	return linalg.Multiply(m, vec.BlockOf(len(v), 1, v)).Point(0)
}

// frame returns one that is centred on the bottom and shaped like its contours, or the given one if it is no minimum.
func (b bottom) frame(d infer.Data, otherwise infer.Frame) infer.Frame {
	const flattest = 0.1 // as a share of the steepest curvature, which keeps the frame from being needle-thin
	f := infer.NewFrame(d)
	values, vectors := b.inFrame(f)
	if !b.found || !(values[0] > 0) {
		return otherwise
	}
	stretch := linalg.MapEigenvalues(values, vectors, func(v float64) float64 { return math.Sqrt(max(v/values[len(values)-1], flattest)) })
	f.Centre, f.Metric = b.at, infer.Product(stretch, f.Metric)
	return f
}

// moved returns where the bottom would be, and the Hessian there, were the tangent to change.
func (b *bottom) moved(change *mat.Dense) (at vec.Row, hessian *mat.Dense) {
	if b.undo == nil {
		b.prepare()
	}
	slope, hessian, _ := b.tie(change)
	hessian.Add(hessian, b.hessian)
	at = slices.Clone(b.at)
	for i, back := range times(b.undo, slope) {
		at[i] -= back
		numbers := vec.Row(hessian.RawMatrix().Data)
		numbers.AddScaled(numbers, -back, b.bending[i].RawMatrix().Data)
	}
	return at, hessian
}

func (b *bottom) prepare() {
	b.undo = inverse(b.hessian)
	for i := range b.at {
		aside, step := slices.Clone(b.at), b.fit.Scale/100/mat.Norm(b.fit.Metric.ColView(i), 2)
		aside[i] += step
		_, bent, _ := b.tie(b.fit.Tangent(aside).Dense)
		bent.Sub(bent, b.hessian)
		bent.Scale(1/step, bent)
		b.bending = append(b.bending, bent)
	}
}

// steepest returns a fit's greatest curvature at its centre.
func steepest(f *infer.Free) float64 {
	values, _ := linalg.Eigen(shapeAt(f, f.Centre).hessian)
	return max(values[len(values)-1], 1e-100)
}

// rotation returns the share of the gradients' Jacobian that is no cost's, or 0 if none is shown.
func rotation(f *infer.Free, m *infer.Model) float64 {
	dim := len(f.Centre)
	if dim == 1 {
		return 0
	}
	s := shapeAt(f, f.Centre)
	_, _, statistic := s.tie(s.tangent.Dense)
	unit := inverse(infer.NewFrame(m.Data).Metric)
	jacobian := infer.Product(unit, s.tangent.Slice(1, 1+dim, 0, dim), unit)
	var twist mat.Dense
	twist.Sub(jacobian, jacobian.T())
	share := mat.Norm(&twist, 2) / 2 / mat.Norm(jacobian, 2)
	least := infer.Tolerance
	if f.Dependence > 1 { // the statistic then rests on the prior, and the fit's own error could twist it some way
		least, statistic = 0.2, statistic/4
	}
	wander := beyondChance(m.Data) / infer.Clearly // a path that wanders makes loops of its own
	byChance := distuv.ChiSquared{K: float64(dim*(dim-1)) / 2}.Quantile(1-infer.FalseAlarms/10) * wander
	if statistic > byChance && share > least {
		return share
	}
	return 0
}
