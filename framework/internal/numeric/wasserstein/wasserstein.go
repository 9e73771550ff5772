// Package wasserstein measures 2-Wasserstein distances between sets of equally weighted points,
// which must be finite.
package wasserstein

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/vec"
)

// Exact returns W2 between two samples of any sizes.
func Exact(a, b vec.Block) float64 {
	unit := max(extent(a), extent(b))
	if unit == 0 {
		return 0
	}
	_, exponent := math.Frexp(unit)
	a, b = scaled(a, -exponent), scaled(b, -exponent) // exactly, so that no square overflows
	var plan []move
	if a.Dim == 1 {
		slices.Sort(a.Row(0))
		slices.Sort(b.Row(0))
		plan = staircase(a.Len, b.Len)
	} else {
		// Shifting or scaling either sample leaves the best plan as it is, and makes it easier to find.
		plan = transport(standard(a), standard(b))
	}
	total := 0.0
	for _, m := range plan {
		for i := range a.Dim {
			d := a.Row(i)[m.from] - b.Row(i)[m.to]
			total += float64(m.mass) * d * d
		}
	}
	return math.Ldexp(math.Sqrt(total/float64(a.Len)/float64(b.Len)), exponent)
}

// A move carries mass between two points. Each of n points has m units for m points that take n.
type move struct{ from, to, mass int }

// staircase returns the plan that keeps both samples' order.
func staircase(n, m int) (plan []move) {
	for done := 0; done < n*m; {
		from, to := done/m, done/n
		mass := min((from+1)*m, (to+1)*n) - done
		plan, done = append(plan, move{from, to, mass}), done+mass
	}
	return plan
}

func extent(x vec.Block) (size float64) {
	for i := range x.Dim {
		size = max(size, x.Row(i).Max(), -x.Row(i).Min())
	}
	return size
}

func scaled(x vec.Block, exponent int) vec.Block {
	flat := x.Flat()
	for i, v := range flat {
		flat[i] = math.Ldexp(v, exponent)
	}
	return vec.BlockOf(x.Dim, x.Len, flat)
}

// centred returns the points less their mean, and that mean.
func centred(x vec.Block) (vec.Block, vec.Row) {
	out, mean := vec.NewBlock(x.Dim, x.Len), make(vec.Row, x.Dim)
	for i := range mean {
		mean[i] = x.Row(i).Sum() / float64(x.Len)
		out.Row(i).Affine(1, x.Row(i), -mean[i])
	}
	return out, mean
}

// standard returns the points with mean 0 and mean square 1.
func standard(x vec.Block) vec.Block {
	x, _ = centred(x)
	flat := vec.Row(x.Flat())
	if size := math.Sqrt(flat.Dot(flat) / float64(x.Len)); size > 1e-150 {
		flat.Affine(1/size, flat, 0)
	}
	return vec.BlockOf(x.Dim, x.Len, flat)
}

// Gelbrich returns the lower bound on W2 that means and covariances give:
//
//	W2² ≥ |μ − μ′|² + tr(Σ + Σ′ − 2 (Σ^½ Σ′ Σ^½)^½).
//
// Above 200 dimensions it uses the variances alone, which gives a lower bound too.
func Gelbrich(a, b vec.Block) float64 {
	a, shift := centred(a)
	b, mean := centred(b)
	shift.Sub(shift, mean)
	total, cross := shift.Dot(shift), 0.0
	for i := range a.Dim {
		u, v := covariance(a, i, i), covariance(b, i, i)
		total, cross = total+u+v, cross+math.Sqrt(u*v)
	}
	if a.Dim <= 200 {
		matrix := func(x vec.Block) *mat.Dense {
			m := mat.NewDense(x.Dim, x.Dim, nil)
			m.Apply(func(i, j int, _ float64) float64 { return covariance(x, i, j) }, m)
			return m
		}
		var product mat.Dense
		var eigen mat.Eigen
		product.Mul(matrix(a), matrix(b))
		if cross < 1e150 && eigen.Factorize(&product, mat.EigenNone) {
			cross = 0
			for _, v := range eigen.Values(nil) {
				cross += math.Sqrt(max(0, real(v)))
			}
		}
	}
	return math.Sqrt(max(0, total-2*cross))
}

func covariance(centred vec.Block, i, j int) float64 {
	return centred.Row(i).Dot(centred.Row(j)) / float64(centred.Len)
}
