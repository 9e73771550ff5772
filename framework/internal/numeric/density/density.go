// Package density estimates the density of some draws, and finds their wells.
package density

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/numeric/cores"
	"github.com/qsim-project/qsim/framework/vec"
)

// An Estimate is a Gaussian kernel estimate. Its kernel is the draws' covariance times h², and the draws
// are shrunk towards their mean by √(1 − h²), so that smoothing leaves the covariance as it is.
// h is the multiple of Scott's rule that best predicts draws that are left out.
type Estimate struct {
	mean    []float64
	root    mat.TriDense
	draws   vec.Block // whitened
	h       float64
	squares vec.Row
	cores   cores.Pool
}

// New returns nil if the draws do not fill their space, or have too many coordinates.
func New(x vec.Block, pool cores.Pool) *Estimate {
	x = x.Slice(0, min(x.Len, 8192))
	var covariance mat.SymDense
	var factor mat.Cholesky
	if x.Dim > 32 || x.Len < 8*x.Dim {
		return nil
	}
	stat.CovarianceMatrix(&covariance, mat.NewDense(x.Dim, x.Len, x.Flat()).T(), nil)
	if !(covariance.Trace() < 1e200) || !factor.Factorize(&covariance) {
		return nil
	}
	d := &Estimate{squares: make(vec.Row, x.Len), cores: pool}
	factor.LTo(&d.root)
	for i := range x.Dim {
		d.mean = append(d.mean, stat.Mean(x.Row(i), nil))
	}
	d.draws = d.whiten(x)
	scott, best, chosen := math.Pow(float64(x.Len), -1/float64(x.Dim+4)), math.Inf(-1), 0.5
	for _, multiple := range []float64{0.25, 0.4, 0.65, 1, 1.6, 2.5} {
		d.h = min(0.9, multiple*scott)
		// A few far draws would otherwise decide, and ask for too much smoothing.
		scores := d.LeftOut(512)
		slices.Sort(scores)
		scores.AtLeast(scores, scores[len(scores)/200])
		if score := scores.Sum(); score > best {
			best, chosen = score, d.h
		}
	}
	d.h = chosen
	return d
}

// whiten returns the points in units in which the draws have mean 0 and covariance I.
func (d *Estimate) whiten(x vec.Block) vec.Block {
	z := vec.NewBlock(x.Dim, x.Len)
	for i, mean := range d.mean {
		z.Row(i).Affine(1, x.Row(i), -mean)
		for k := range i {
			z.Row(i).AddScaled(z.Row(i), -d.root.At(i, k), z.Row(k))
		}
		z.Row(i).Affine(1/d.root.At(i, i), z.Row(i), 0)
	}
	return z
}

// weigh returns ln density, up to a constant, at a whitened point, and leaves each draw's weight in
// squares. If leave is set, it leaves out the draws at that very point.
func (d *Estimate) weigh(z []float64, leave bool) float64 {
	shrink, w := math.Sqrt(1-d.h*d.h), d.squares
	w.Fill(0)
	for i, v := range z {
		w.AddSquared(w, d.draws.Row(i), v/shrink)
	}
	for j, v := range d.draws.Row(0) {
		if !leave {
			break
		} else if v == z[0] {
			w[j] = math.Inf(1)
		}
	}
	nearest, scale := w.Min(), shrink*shrink/(2*d.h*d.h)
	w.Affine(-scale, w, scale*nearest)
	w.AtLeast(w, -200)
	w.Exp(w)
	return math.Log(w.Sum()) - scale*nearest - float64(len(z))*math.Log(d.h)
}

// weighAll calls weigh at each whitened point, on all cores.
func (d *Estimate) weighAll(z vec.Block, leave bool) vec.Row {
	out, parts := make(vec.Row, z.Len), cap(d.cores)
	d.cores.Each(parts, func(k int) {
		own := *d
		own.squares = make(vec.Row, len(d.squares)) // weigh's scratch
		for j := k * z.Len / parts; j < (k+1)*z.Len/parts; j++ {
			out[j] = own.weigh(z.Point(j), leave)
		}
	})
	return out
}

// Log returns ln density at each point.
func (d *Estimate) Log(x vec.Block) vec.Row { return d.weighAll(d.whiten(x), false) }

// LeftOut returns ln density at each of up to n first draws, from the other draws.
func (d *Estimate) LeftOut(n int) vec.Row {
	return d.weighAll(d.draws.Slice(0, min(n, d.draws.Len)), true)
}

// Level returns the ln density above which a share of the draws lie.
func (d *Estimate) Level(share float64) float64 { return level(d.LeftOut(1024), share) }

// peak climbs from the densest of the first draws, and returns where that ends, with its standard errors.
// It smooths by at least Scott's rule, since a peak's place is noisier than the density. The errors hold
// the noise, by the bootstrap, and the bias of smoothing, which grows as h².
func (d *Estimate) peak() (at, se []float64) {
	const resamples, wider = 24, 1.5
	d = new(*d)
	d.Widen(min(0.9, math.Pow(float64(d.draws.Len), -1/float64(d.draws.Dim+4))))
	top := d.climb(d.draws.Point(floats.MaxIdx(d.LeftOut(256))))
	at = d.position(top)
	variance := make(vec.Row, len(at))
	add := func(other *Estimate, factor float64) {
		variance.AddSquaredDiff(variance, factor, d.position(other.climb(top)), at)
	}
	other, picks := *d, make([]int, d.draws.Len)
	for k := range resamples {
		for j, rng := 0, vec.Seed(0).Rand(k, 0); j < len(picks); j++ {
			picks[j] = rng.IntN(len(picks))
		}
		other.draws = d.draws.Pick(picks)
		add(&other, 1.0/resamples)
	}
	other = *d
	for _, other.h = range []float64{d.h / wider, min(0.99, d.h*wider)} {
		add(&other, math.Pow(other.h*other.h/(d.h*d.h)-1, -2)/2)
	}
	variance.Sqrt(variance)
	return at, variance
}

// climb goes uphill from a whitened point, by mean shift.
func (d *Estimate) climb(from []float64) []float64 {
	z, shrink := slices.Clone(from), math.Sqrt(1-d.h*d.h)
	for moved, round := 1.0, 0; moved > 0.003*d.h && round < 60; round++ {
		d.weigh(z, false)
		moved = 0
		total := d.squares.Sum()
		for i, old := range z {
			z[i] = shrink * d.squares.Dot(d.draws.Row(i)) / total
			moved = max(moved, math.Abs(z[i]-old))
		}
	}
	return z
}

// position undoes the whitening of a point.
func (d *Estimate) position(z []float64) []float64 {
	x := slices.Clone(d.mean)
	for i := range x {
		for k := range i + 1 {
			x[i] += d.root.At(i, k) * z[k]
		}
	}
	return x
}

// Widen makes the kernel at least h times as wide as the draws.
func (d *Estimate) Widen(h float64) { d.h = max(d.h, h) }
