package multikernel

import (
	"cmp"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/chains"
)

// A smoother says how to estimate a gradient from those seen nearby.
type smoother struct {
	kernel *problem.Kernel
	delta  []float64
	linear bool
}

// A field is one pool, ready for use. Lengths are in units of the kernel's sd. The pool is sorted
// along its longest axis, so that a chain need weigh only a window of it.
type field struct {
	smoother
	theta, g vec.Block
	perUnit  []float64
	axis     int
}

// Observations that weigh under exp(−negligible/2), about 1e-6, of the nearest are skipped.
const negligible = 27

func (s smoother) over(theta, g vec.Block) *field {
	f := &field{smoother: s, perUnit: make([]float64, theta.Dim)}
	longest := 0.0
	for i, delta := range s.delta {
		f.perUnit[i] = 1 / (delta * s.kernel.SD)
		row := theta.Row(i)
		mean := row.Sum() / float64(len(row))
		if length := (row.Dot(row)/float64(len(row)) - mean*mean) / (delta * delta); length > longest {
			f.axis, longest = i, length
		}
	}
	order, key := make([]int, theta.Len), theta.Row(f.axis)
	for j := range order {
		order[j] = j
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(key[a], key[b]), a-b) })
	f.theta, f.g = theta.Pick(order), g.Pick(order)
	for i, k := range f.perUnit {
		f.theta.Row(i).Affine(k, f.theta.Row(i), 0)
	}
	return f
}

type workspace struct {
	alpha          []float64
	offsets        vec.Block // θᵢ − α
	zero, w, spare vec.Row
	mean, v        []float64
	covariance     []float64
}

func newWorkspace(dim, n int) *workspace {
	return &workspace{
		alpha: make([]float64, dim), offsets: vec.NewBlock(dim, n), zero: make(vec.Row, n), w: make(vec.Row, n), spare: make(vec.Row, n),
		mean: make([]float64, dim), v: make([]float64, dim), covariance: make([]float64, dim*dim),
	}
}

// gradients writes ĝ at each chain. It returns how many chains had nothing in reach and, for a
// linear fit, the harmonic mean of the effective number of observations that a chain weighed.
func (f *field) gradients(dst, alpha vec.Block, work *workspace) (missed int, effective float64) {
	reach := chains.Reach(alpha.Dim)
	for j := range alpha.Len {
		for i, k := range f.perUnit {
			work.alpha[i] = k * alpha.Row(i)[j]
		}
		lo, w, inReach := f.weigh(work, reach)
		total := w.Sum()
		if !inReach {
			missed++
		}
		if f.linear {
			effective += 1 / f.tilt(w, total, lo, work)
		}
		for i := range dst.Dim {
			dst.Row(i)[j] = w.Dot(f.g.Row(i)[lo:]) / total
		}
	}
	return missed, float64(alpha.Len) / effective
}

// window returns the squared distances to the observations within r along the axis, and to a few
// more, so that their number suits the vector code. The first is observation lo.
func (f *field) window(work *workspace, r float64) (lo int, squares vec.Row) {
	key, centre := f.theta.Row(f.axis), work.alpha[f.axis]
	lo, hi := firstAbove(key, centre-r), firstAbove(key, centre+r)
	n := min(len(key), (hi-lo+17)&^15)
	lo = max(0, min(lo-(n-(hi-lo))/2, len(key)-n))
	squares, sum := work.w[:n], work.zero
	for i, a := range work.alpha {
		squares.AddSquared(sum, f.theta.Row(i)[lo:], a)
		sum = squares
	}
	return lo, squares
}

// firstAbove is a binary search without branches, which a chain would mispredict.
func firstAbove(sorted []float64, v float64) int {
	lo := 0
	for n := len(sorted); n > 1; n -= n / 2 {
		lo += n / 2 & int(int64(math.Float64bits(sorted[lo+n/2]-v))>>63)
	}
	if sorted[lo] < v {
		lo++
	}
	return lo
}

// weigh returns weights for the observations from lo on, the largest being 1. A chain that has
// nothing in reach gets Gaussian weights whatever the kernel, and so follows its nearest observations.
func (f *field) weigh(work *workspace, reach float64) (lo int, w vec.Row, inReach bool) {
	if !f.kernel.Gaussian {
		lo, w = f.window(work, f.kernel.Radius/f.kernel.SD)
		u := work.offsets.Slice(0, len(w))
		for i, a := range work.alpha {
			u.Row(i).Affine(f.kernel.SD, f.theta.Row(i)[lo:], -a*f.kernel.SD)
		}
		f.kernel.Log(w, u)
		w.Affine(-1, w, 0)
		if least := w.Min(); least < math.Inf(1) {
			w.Affine(-1, w, least)
			w.Exp(w)
			return lo, w, -least >= f.kernel.LogPeak-reach/2
		}
	}
	const usual = 6.0
	lo, w = f.window(work, usual)
	nearest := w.Min()
	if nearest+negligible > usual*usual {
		lo, w = f.window(work, math.Sqrt(nearest+negligible))
		nearest = w.Min()
	}
	w.Affine(-0.5, w, nearest/2)
	w.AtLeast(w, -200) // as good as 0, but not subnormal, which is slow
	w.Exp(w)
	return lo, w, f.kernel.Gaussian && nearest <= reach
}

// tilt turns kernel weights into those of a linear fit, and returns their effective number n.
//
// With d = θ − α, and d̄ and S its weighted mean and covariance, the fit's value at α weighs each
// observation by w (1 − (d − d̄)·v), where (S + λI) v = d̄. The ridge λ = (1 + |d̄|²)/4n keeps the
// noise that this adds below that of one observation, however few or far the observations are.
func (f *field) tilt(w vec.Row, total float64, lo int, work *workspace) float64 {
	dim, d, wd := f.theta.Dim, work.offsets.Slice(0, len(w)), work.spare[:len(w)]
	n, ridge := total*total/w.Dot(w), 1.0
	for i, a := range work.alpha {
		d.Row(i).Affine(1, f.theta.Row(i)[lo:], -a)
		wd.Mul(w, d.Row(i))
		work.mean[i] = wd.Sum() / total
		ridge += work.mean[i] * work.mean[i]
		for k := range i + 1 {
			work.covariance[i*dim+k] = wd.Dot(d.Row(k))/total - work.mean[i]*work.mean[k]
		}
	}
	solve(work.v, work.covariance, ridge/(4*n), work.mean)
	wd.Affine(-work.v[0], d.Row(0), 1+vec.Row(work.mean).Dot(work.v))
	for i := 1; i < dim; i++ {
		wd.AddScaled(wd, -work.v[i], d.Row(i))
	}
	w.Mul(w, wd)
	return n
}

// solve sets v = (S + ridge·I)⁻¹ b by Cholesky's method, in place on S's lower triangle.
// It runs once for each chain and step, on a matrix too small to repay a library call.
func solve(v, s []float64, ridge float64, b []float64) {
	n := len(v)
	for i := range n {
		row := s[i*n:][:i+1]
		row[i] += ridge
		v[i] = b[i]
		for j := range i {
			for k := range j {
				row[j] -= row[k] * s[j*n+k]
			}
			row[j] /= s[j*n+j]
			row[i] -= row[j] * row[j]
			v[i] -= row[j] * v[j]
		}
		row[i] = math.Sqrt(row[i])
		v[i] /= row[i]
	}
	for i := n - 1; i >= 0; i-- {
		for j := i + 1; j < n; j++ {
			v[i] -= s[j*n+i] * v[j]
		}
		v[i] /= s[i*n+i]
	}
}
