// Package wasserstein measures 2-Wasserstein distances between sets of points, which must be finite.
package wasserstein

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/vec"
)

// Exact returns W2 between two samples of any sizes.
func Exact(a, b vec.Block) float64 {
	return exact(a, b, slices.Repeat([]int{b.Len}, a.Len), slices.Repeat([]int{a.Len}, b.Len), [2]float64{float64(a.Len), float64(b.Len)})
}

// Weighted is Exact for points with weights. Those of each sample are not negative, and not all 0.
func Weighted(a, b vec.Block, weightsA, weightsB vec.Row) float64 {
	a, supply := masses(a, weightsA)
	b, demand := masses(b, weightsB)
	return exact(a, b, supply, demand, [2]float64{1 << 21, 1 << 21})
}

// masses shares out 2⁴² units by weight, and drops the points that get none.
func masses(x vec.Block, weights vec.Row) (kept vec.Block, units []int) {
	shares := make(vec.Row, x.Len)
	shares.Affine(1/weights.Max(), weights, 0)
	floats.CumSum(shares, shares)
	var picks []int
	given := 0
	for j, share := range shares {
		if upTo := int(math.Round(share / shares[x.Len-1] * (1 << 42))); upTo > given {
			picks, units, given = append(picks, j), append(units, upTo-given), upTo
		}
	}
	return x.Pick(picks), units
}

// exact takes each point's mass in whole units. Both samples have as many in all: the product of whole.
func exact(a, b vec.Block, supply, demand []int, whole [2]float64) float64 {
	unit := max(extent(a), extent(b))
	if unit == 0 {
		return 0
	}
	_, exponent := math.Frexp(unit)
	a, b = scaled(a, -exponent), scaled(b, -exponent) // exactly, so that no square overflows
	var plan []move
	if a.Dim == 1 {
		orderA, orderB := lineOrder(a.Row(0)), lineOrder(b.Row(0))
		a, b, plan = a.Pick(orderA), b.Pick(orderB), staircase(pick(supply, orderA), pick(demand, orderB))
	} else {
		// Shifting or scaling either sample leaves the best plan as it is, and makes it easier to find.
		plan = transport(standard(a), standard(b), supply, demand)
	}
	total := 0.0
	for _, m := range plan {
		for i := range a.Dim {
			d := a.Row(i)[m.from] - b.Row(i)[m.to]
			total += float64(m.mass) * d * d
		}
	}
	return math.Ldexp(math.Sqrt(total/whole[0]/whole[1]), exponent)
}

// A move carries mass between two points.
type move struct{ from, to, mass int }

// staircase returns the plan that keeps both samples' order.
func staircase(supply, demand []int) (plan []move) {
	to, taken := 0, 0
	for from, left := range supply {
		for left > 0 {
			mass := min(left, demand[to]-taken)
			plan, left, taken = append(plan, move{from, to, mass}), left-mass, taken+mass
			if taken == demand[to] {
				to, taken = to+1, 0
			}
		}
	}
	return plan
}

// lineOrder returns the places of some values, from the least to the greatest.
func lineOrder(values vec.Row) []int {
	order := make([]int, len(values))
	floats.Argsort(slices.Clone(values), order)
	return order
}

func pick(values, places []int) []int {
	picked := make([]int, len(places))
	for k, j := range places {
		picked[k] = values[j]
	}
	return picked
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
