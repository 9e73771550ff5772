package analysis

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/vec"
)

// A density is a Gaussian kernel estimate. Its kernel is the draws' covariance times h², and the draws
// are shrunk towards their mean by √(1 − h²), so that smoothing leaves the covariance as it is.
// h is the multiple of Scott's rule that best predicts draws that are left out.
type density struct {
	mean    []float64
	root    mat.TriDense
	draws   vec.Block // whitened
	h       float64
	squares vec.Row
	cores   cores
}

// newDensity returns nil if the draws do not fill their space, or have too many coordinates.
func (a *run) newDensity(x vec.Block) *density {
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
	d := &density{squares: make(vec.Row, x.Len), cores: a.cores}
	factor.LTo(&d.root)
	for i := range x.Dim {
		d.mean = append(d.mean, stat.Mean(x.Row(i), nil))
	}
	d.draws = d.whiten(x)
	scott, best, chosen := math.Pow(float64(x.Len), -1/float64(x.Dim+4)), math.Inf(-1), 0.5
	for _, multiple := range []float64{0.25, 0.4, 0.65, 1, 1.6, 2.5} {
		d.h = min(0.9, multiple*scott)
		// A few far draws would otherwise decide, and ask for too much smoothing.
		scores := d.leftOut(512)
		slices.Sort(scores)
		scores.AtLeast(scores, scores[len(scores)/200])
		if score := scores.Sum(); score > best {
			best, chosen = score, d.h
		}
	}
	d.h = chosen
	return d
}

func (d *density) whiten(x vec.Block) vec.Block {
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
func (d *density) weigh(z []float64, leave bool) float64 {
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
func (d *density) weighAll(z vec.Block, leave bool) vec.Row {
	out, parts := make(vec.Row, z.Len), cap(d.cores)
	d.cores.each(parts, func(k int) {
		own := *d
		own.squares = make(vec.Row, len(d.squares)) // weigh's scratch
		for j := k * z.Len / parts; j < (k+1)*z.Len/parts; j++ {
			out[j] = own.weigh(z.Point(j), leave)
		}
	})
	return out
}

// log returns ln density at each point.
func (d *density) log(x vec.Block) vec.Row { return d.weighAll(d.whiten(x), false) }

// leftOut returns ln density at each of up to n first draws, from the other draws.
func (d *density) leftOut(n int) vec.Row {
	return d.weighAll(d.draws.Slice(0, min(n, d.draws.Len)), true)
}

// level returns the ln density above which a share of the draws lie.
func (d *density) level(share float64) float64 {
	values := d.leftOut(1024)
	slices.Sort(values)
	return values[int((1-share)*float64(len(values)))]
}

// A peak is a local maximum of a density, and the share of draws that climb to it.
type peak struct {
	z          vec.Row
	log, share float64
}

// peaks climbs from some draws by mean shift. Two ends with no real dip between them are one peak.
func (d *density) peaks() (found []peak) {
	climbers, shrink := min(128, d.draws.Len), math.Sqrt(1-d.h*d.h)
	var ends []peak
	for j := range climbers {
		p := peak{z: d.draws.Point(j), share: 1 / float64(climbers)}
		for moved, round := 1.0, 0; moved > 0.003*d.h && round < 60; round++ {
			p.log, moved = d.weigh(p.z, false), 0
			total := d.squares.Sum()
			for i, old := range p.z {
				p.z[i] = shrink * d.squares.Dot(d.draws.Row(i)) / total
				moved = max(moved, math.Abs(p.z[i]-old))
			}
		}
		ends = append(ends, p)
	}
	slices.SortStableFunc(ends, func(a, b peak) int { return cmp.Compare(b.log, a.log) })
	for _, p := range ends {
		if k := slices.IndexFunc(found, func(higher peak) bool { return !d.dips(p, higher) }); k >= 0 {
			found[k].share += p.share
		} else {
			found = append(found, p)
		}
	}
	return slices.DeleteFunc(found, func(p peak) bool { return p.share < 0.04 })
}

func (d *density) dips(from, to peak) bool {
	z := make(vec.Row, len(from.z))
	d.weigh(from.z, false)
	depth := max(0.3, 4/math.Sqrt(d.squares.Sum())) // few draws under the kernel make dips by chance
	for t := 0.125; t < 1; t += 0.125 {
		z.Sub(to.z, from.z)
		z.AddScaled(from.z, t, z)
		if d.weigh(z, false) < from.log-depth {
			return true
		}
	}
	return false
}

// position undoes the whitening of a point.
func (d *density) position(z []float64) []float64 {
	x := slices.Clone(d.mean)
	for i := range x {
		for k := range i + 1 {
			x[i] += d.root.At(i, k) * z[k]
		}
	}
	return x
}
