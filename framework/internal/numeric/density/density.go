// Package density estimates the density of some draws, and finds its peaks.
package density

import (
	"cmp"
	"math"
	"slices"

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
	d.draws = d.Whiten(x)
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

// Whiten returns the points in units in which the draws have mean 0 and covariance I.
func (d *Estimate) Whiten(x vec.Block) vec.Block {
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
func (d *Estimate) Log(x vec.Block) vec.Row { return d.weighAll(d.Whiten(x), false) }

// LeftOut returns ln density at each of up to n first draws, from the other draws.
func (d *Estimate) LeftOut(n int) vec.Row {
	return d.weighAll(d.draws.Slice(0, min(n, d.draws.Len)), true)
}

// Level returns the ln density above which a share of the draws lie.
func (d *Estimate) Level(share float64) float64 {
	values := d.LeftOut(1024)
	slices.Sort(values)
	return values[int((1-share)*float64(len(values)))]
}

// A Peak is a local maximum of a density, and the share of draws that climb to it.
type Peak struct {
	Z          vec.Row // whitened
	Log, Share float64
}

// Peaks climbs from some draws by mean shift. Two ends with no real dip between them are one peak.
func (d *Estimate) Peaks() (found []Peak) {
	climbers, shrink := min(128, d.draws.Len), math.Sqrt(1-d.h*d.h)
	var ends []Peak
	for j := range climbers {
		p := Peak{Z: d.draws.Point(j), Share: 1 / float64(climbers)}
		for moved, round := 1.0, 0; moved > 0.003*d.h && round < 60; round++ {
			p.Log, moved = d.weigh(p.Z, false), 0
			total := d.squares.Sum()
			for i, old := range p.Z {
				p.Z[i] = shrink * d.squares.Dot(d.draws.Row(i)) / total
				moved = max(moved, math.Abs(p.Z[i]-old))
			}
		}
		ends = append(ends, p)
	}
	slices.SortStableFunc(ends, func(a, b Peak) int { return cmp.Compare(b.Log, a.Log) })
	for _, p := range ends {
		if k := slices.IndexFunc(found, func(higher Peak) bool { return !d.dips(p, higher) }); k >= 0 {
			found[k].Share += p.Share
		} else {
			found = append(found, p)
		}
	}
	return slices.DeleteFunc(found, func(p Peak) bool { return p.Share < 0.04 })
}

func (d *Estimate) dips(from, to Peak) bool {
	z := make(vec.Row, len(from.Z))
	d.weigh(from.Z, false)
	depth := max(0.3, 4/math.Sqrt(d.squares.Sum())) // few draws under the kernel make dips by chance
	for t := 0.125; t < 1; t += 0.125 {
		z.Sub(to.Z, from.Z)
		z.AddScaled(from.Z, t, z)
		if d.weigh(z, false) < from.Log-depth {
			return true
		}
	}
	return false
}

// Position undoes the whitening of a point.
func (d *Estimate) Position(z []float64) []float64 {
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
