package reference

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// Both operators couple neighbours by −1/2h², and differ only on the diagonal.

func (r *region) coupling(axis int) float64 {
	h := r.Edges[axis][1] - r.Edges[axis][0]
	return 1 / (2 * h * h)
}

// killedDiagonal fits the walls as Gibou, Fedkiw, Cheng and Kang do (J. Comput. Phys. 176, 2002): a
// wall at the fraction θ of the way to a neighbour counts 1/θ times.
// It leaves out a large constant in the rate, which would round the rest away, and returns that too.
func (r *region) killedDiagonal() (_ vec.Row, constant float64) {
	diagonal, drift := evaluate(r.A.Laplacian(), r.x), vec.NewBlock(r.x.Dim, r.x.Len)
	r.A.Gradient().Eval(drift, r.x)
	for i := range drift.Dim {
		diagonal.AddSquared(diagonal, drift.Row(i), 0)
	}
	rate := evaluate(r.Rate, r.x)
	if least := rate.Min(); least > 1e3 && least < math.Inf(1) {
		constant = least
		rate.Affine(1, rate, -constant)
	}
	diagonal.AddScaled(rate, 0.5, diagonal)
	for cell := range diagonal {
		r.neighbours(cell, func(axis, other int) {
			theta := 1.0
			if other >= 0 {
				theta = r.open(cell, axis, other)
			}
			diagonal[cell] += r.coupling(axis) / max(theta, 1e-6)
		})
	}
	return diagonal, constant
}

// survivorDiagonal is that of the Q-process, as a jump chain whose law is ∝ φ². It uses the values
// of ln φ alone, and so checks the derived killing rate.
func (r *region) survivorDiagonal() vec.Row {
	log, diagonal := evaluate(r.LogPhi, r.x), make(vec.Row, r.x.Len)
	for cell := range diagonal {
		r.neighbours(cell, func(axis, other int) {
			if other < 0 { // the far rim absorbs
				other = cell
			}
			diagonal[cell] += r.coupling(axis) * math.Exp(min(50, log[other]-log[cell]))
		})
	}
	return diagonal
}

// lowest returns the few least eigenvalues and the ground state, by Lanczos's method on the inverse.
// It starts from a vector for each dimension, so as to find the pairs that a symmetry of the plane makes.
func (r *region) lowest(diagonal vec.Row) (values []float64, ground vec.Row, err error) {
	solve, shift, ok := r.factorise(diagonal)
	if !ok {
		return values, nil, errors.New("the killing rate or the drift is not finite on the grid")
	}
	const wanted = 5
	var basis, pending []vec.Row
	for k := range r.Edges {
		v := make(vec.Row, len(diagonal))
		vec.Seed(0).Stream(k, 0).Uniform(v)
		for cell, in := range r.inside {
			if !in {
				v[cell] = 0
			}
		}
		pending = append(pending, v)
	}
	rounds := 60 * len(pending)
	small := mat.NewSymDense(rounds, nil)
	for k := range rounds {
		v := pending[0]
		for range 2 {
			for _, b := range basis {
				v.AddScaled(v, -v.Dot(b), b)
			}
		}
		length := math.Sqrt(v.Dot(v))
		if !(length > 0) {
			break
		}
		v.Affine(1/length, v, 0)
		image := solve(v)
		basis, pending = append(basis, v), append(pending[1:], image)
		for j, b := range basis {
			small.SetSym(j, k, image.Dot(b))
		}
	}
	inverse, vectors := linalg.Eigen(small)
	if len(basis) < wanted || math.IsNaN(inverse[0]) {
		return values, nil, errors.New("the domain is too thin for the grid")
	}
	ground = make(vec.Row, len(diagonal))
	for j, b := range basis {
		ground.AddScaled(ground, vectors.At(j, rounds-1), b)
	}
	for cell, v := range ground {
		ground[cell] = math.Abs(v)
	}
	for range 8 { // the inverse is positive, so this restores the far tails' relative accuracy
		ground = solve(ground)
		ground.Affine(1/ground.Max(), ground, 0)
	}
	for k := range wanted {
		values = append(values, shift+1/inverse[rounds-1-k])
	}
	return values, ground, nil
}

// factorise returns the inverse of the operator less a shift that lies below its spectrum.
func (r *region) factorise(diagonal vec.Row) (solve func(vec.Row) vec.Row, shift float64, ok bool) {
	n, band, full := len(diagonal), r.Stride(len(r.Edges)-1), 0.0
	for axis := range r.Edges {
		full += 2 * r.coupling(axis)
	}
	shift = math.Inf(1)
	for cell, in := range r.inside {
		if in {
			shift = min(shift, diagonal[cell]-full-full/float64(r.Cells()*r.Cells()))
		}
	}
	m := blas64.SymmetricBand{Uplo: blas.Upper, N: n, K: band, Stride: band + 1, Data: make([]float64, n*(band+1))}
	for cell, in := range r.inside {
		m.Data[cell*m.Stride] = 1
		if in {
			m.Data[cell*m.Stride] = min(diagonal[cell]-shift, 1e200)
			r.neighbours(cell, func(axis, other int) {
				if other > cell && r.inside[other] && r.open(cell, axis, other) == 1 {
					m.Data[cell*m.Stride+other-cell] = -r.coupling(axis)
				}
			})
		}
	}
	if shift-shift != 0 {
		return nil, 0, false
	}
	factor, ok := lapack64.Pbtrf(m)
	return func(b vec.Row) vec.Row {
		x := append(vec.Row(nil), b...)
		lapack64.Pbtrs(factor, blas64.General{Rows: n, Cols: 1, Stride: 1, Data: x})
		return x
	}, shift, ok
}
