package episodes

import (
	"math"

	"github.com/qsim-project/qsim/framework/vec"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"
)

// A drift is one state's part of an improver: y = Xc + noise, for its logits in every window. Each is less the first choice's.
// With G the noise's covariance, and F = UᵀU the counts' information about y, the noise is integrated out by
//
//	R = (G + F⁻¹)⁻¹ = TᵀT,    where T = L⁻¹U and LLᵀ = I + UGUᵀ.
type drift struct {
	state, logits int       // in one window
	counts        []vec.Row // by window, and then choice
	design        *mat.Dense
	y             vec.Row

	// These hold at the latest y.
	noise, whitener, precision *mat.Dense    // G, T and R
	residual                   *mat.VecDense // r, where the likeliest noise is Gr
}

func (m *improver) newDrift(state int, pushes []vec.Block) *drift {
	pairs := m.Choices[state]
	d := &drift{state: state, logits: len(pairs) - 1}
	d.design = mat.NewDense(len(m.windows)*d.logits, len(m.unknowns), nil)
	for k, now := range m.windows {
		counts := vec.Row{now.counts[pairs[0]]}
		for i, pair := range pairs[1:] {
			counts = append(counts, now.counts[pair])
			d.y = append(d.y, math.Log(now.policy[pair]/now.policy[pairs[0]]))
			row := vec.Row(d.design.RawRowView(k*d.logits + i))
			for j, then := range m.windows[:k] {
				// The factor 1 + leak only keeps the cost's scale alike for all leaks.
				memory := (1 + m.leak) * then.length * math.Exp(-m.leak*(now.middle-then.middle))
				row.AddScaled(row, -memory, pushes[j].Row(pair))
				row.AddScaled(row, memory, pushes[j].Row(pairs[0]))
			}
		}
		d.counts = append(d.counts, counts)
	}
	return d
}

func times(m mat.Matrix, v []float64) vec.Row {
	var product mat.VecDense
	product.MulVec(m, mat.NewVecDense(len(v), v))
	return product.RawVector().Data
}

// linearise expands the counts' likelihood about y. It returns their log-likelihood at the cost c, by Laplace's method.
func (d *drift) linearise(noise *mat.Dense, c vec.Row) (logLikelihood float64) {
	n, mean := len(d.y), times(d.design, c)
	root, pull := mat.NewDense(n, n, nil), make(vec.Row, n) // U, and F(y − Xc) plus the counts' score
	fisher, block := newSquare(d.logits), newSquare(d.logits)
	for k, counts := range d.counts {
		lo, total := k*d.logits, counts.Sum()
		policy := softmax(d.y[lo:][:d.logits])
		for i, p := range policy[1:] {
			vec.Row(fisher.data[i*d.logits:][:d.logits]).Affine(-total*p, policy[1:], 0)
			fisher.data[i*d.logits+i] += total * p
			pull[lo+i] = counts[i+1] - total*p
			for j := range d.logits {
				pull[lo+i] += fisher.at(i, j) * (d.y[lo+j] - mean[lo+j])
			}
		}
		block.root(fisher)
		for i := range d.logits {
			copy(root.RawRowView(lo + i)[lo:], block.data[i*d.logits:][:d.logits])
		}
	}
	var half, inner mat.Dense
	half.Mul(root, noise)
	inner.Mul(root, half.T())
	for i := range n {
		inner.Set(i, i, inner.At(i, i)+1)
	}
	lower, _ := lapack64.Potrf(blas64.Symmetric{Uplo: blas.Lower, N: n, Stride: n, Data: inner.RawMatrix().Data})
	blas64.Trsm(blas.Left, blas.NoTrans, 1, lower, root.RawMatrix())
	d.noise, d.whitener, d.precision = noise, root, new(mat.Dense)
	d.precision.Mul(root.T(), root)

	pull.Sub(pull, times(d.precision, times(noise, pull)))
	d.residual = mat.NewVecDense(n, pull)
	likeliest := times(noise, pull)
	logLikelihood = -likeliest.Dot(pull) / 2
	likeliest.Add(likeliest, mean)
	for k, counts := range d.counts {
		for a, p := range softmax(likeliest[k*d.logits:][:d.logits]) {
			logLikelihood += counts[a] * math.Log(p)
		}
	}
	for i := range n {
		logLikelihood -= math.Log(inner.At(i, i))
	}
	return logLikelihood
}

// inform adds Xᵀr to the score, and XᵀRX to the information.
func (d *drift) inform(score vec.Row, information *gram) {
	row := make(vec.Row, len(score))
	for i := range d.y {
		score.AddScaled(score, d.residual.AtVec(i), d.design.RawRowView(i))
		clear(row)
		for j, weight := range d.whitener.RawRowView(i) {
			if weight != 0 {
				row.AddScaled(row, weight, d.design.RawRowView(j))
			}
		}
		information.add(row)
	}
}

// step moves y towards its likeliest value, now that the cost has changed by some amount to c.
func (d *drift) step(c, change vec.Row) {
	const longest = 2 // beyond that, the expansion cannot be trusted
	residual := vec.Row(d.residual.RawVector().Data)
	residual.Sub(residual, times(d.precision, times(d.design, change)))
	move := times(d.design, c)
	move.Add(move, times(d.noise, residual))
	move.Sub(move, d.y)
	d.y.AddScaled(d.y, 1/max(1, move.Max()/longest, -move.Min()/longest), move)
}

// predicted returns the logits that follow from the first window's and a cost, with no later noise.
func (d *drift) predicted(c vec.Row) vec.Row {
	logits := times(d.design, c)
	for i := range logits {
		logits[i] += d.y[i%d.logits]
	}
	return logits
}
