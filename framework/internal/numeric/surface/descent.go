package surface

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/internal/numeric/search"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// A landscape is the fit as a search sees it. Its points u are z divided by the support's extent,
// so that all coordinates have one scale.
//
// The cost may have a corner where a coordinate is 0, as an L1 penalty has. It is then taken as a
// smooth part plus Σ corners[i]·|u[i]|, and a descent can come to rest in the corner exactly.
type landscape struct {
	*Surface
	sign    float64 // −1 turns the cost upside down
	corners vec.Row
}

func (s *Surface) newLandscape(sign float64) *landscape {
	dim := s.scope.Dim
	l := &landscape{Surface: s, sign: sign, corners: make(vec.Row, dim)}
	// A corner shows as a jump in the gradient, between points just either side of the origin.
	const hair = 1e-100
	u, g := vec.NewBlock(dim, 2), vec.NewBlock(dim, 2)
	for i := range dim {
		copy(u.Row(i), []float64{hair, -hair})
	}
	l.Gradient(g, u)
	for i := range dim {
		if jump := (g.Row(i)[0] - g.Row(i)[1]) / 2; jump > 1e-50 && jump < math.Inf(1) {
			l.corners[i] = jump
		}
	}
	return l
}

// unscaled returns z for each u.
func (l *landscape) unscaled(u vec.Block) vec.Block {
	z := vec.NewBlock(u.Dim, u.Len)
	for i, extent := range l.extent {
		z.Row(i).Affine(extent, u.Row(i), 0)
	}
	return z
}

// Value writes the cost. It is infinite far outside the support, where a fit may fall without end.
func (l *landscape) Value(dst vec.Row, u vec.Block) {
	l.value.Eval(vec.BlockOf(1, u.Len, dst), l.unscaled(u))
	dst.Affine(l.sign, dst, 0)
	for i, extent := range l.extent {
		for j, v := range u.Row(i) {
			if math.Abs(v-l.centre[i]/extent) > 2 {
				dst[j] = math.Inf(1)
			}
		}
	}
}

// Gradient writes the gradient of the cost's smooth part.
func (l *landscape) Gradient(dst, u vec.Block) {
	l.gradient.Eval(dst, l.unscaled(u))
	for i, extent := range l.extent {
		g := dst.Row(i)
		g.Affine(l.sign*extent, g, 0)
		for j, v := range u.Row(i) {
			if v != 0 {
				g[j] -= math.Copysign(l.corners[i], v)
			}
		}
	}
}

// shrink ends a step of a descent by moving each coordinate towards its corner, and no further.
func (l *landscape) shrink(u vec.Row, step float64) {
	for i, corner := range l.corners {
		u[i] = math.Copysign(max(0, math.Abs(u[i])-step*corner), u[i])
	}
}

// Points that differ by less than this in every coordinate of u are one minimum.
const samePlace = 0.01

func near(a, b vec.Row) bool { return floats.Distance(a, b, math.Inf(1)) < samePlace }

// ends descends from the support's points, and returns the distinct places where that leads, lowest first.
// For a costly formula it takes fewer starts and steps.
func (l *landscape) ends() (distinct []vec.Row) {
	starts, work := l.inside(), l.gradient.Work()
	if starts.Len == 0 {
		return nil
	}
	count := min(starts.Len, max(4, min(256, 1<<23/work)))
	picks := make([]int, count)
	for k := range picks {
		picks[k] = starts.Len - 1 - k*starts.Len/count
	}
	u := starts.Pick(picks)
	for i, extent := range l.extent {
		u.Row(i).Affine(1/extent, u.Row(i), 0)
	}
	ends := search.Descend(l, u, max(60, min(400, 1<<28/work)), l.shrink)
	slices.SortStableFunc(ends, func(a, b search.Minimum) int { return cmp.Compare(a.Value, b.Value) })
	for _, end := range ends {
		known := slices.ContainsFunc(distinct, func(other vec.Row) bool { return near(other, end.X) })
		if end.X != nil && !known && len(distinct) < max(1, min(count/4, 1<<24/work)) {
			distinct = append(distinct, end.X)
		}
	}
	return distinct
}

// smallStep is the step in u of a finite difference.
const smallStep = 1e-5

// A bowl is the cost's shape at one point.
type bowl struct {
	u       vec.Row
	hessian *mat.SymDense
	// The eigenvalues and eigenvectors of the Hessian among the coordinates that are not in a corner.
	values  []float64
	vectors []vec.Row
}

func (l *landscape) bowlAt(u vec.Row) bowl {
	b := bowl{u: u, hessian: linalg.Hessian(l.Gradient, u, smallStep)}
	var free []int
	for i, v := range u {
		if v != 0 || l.corners[i] == 0 {
			free = append(free, i)
		}
	}
	if free == nil {
		return b
	}
	var among mat.SymDense
	among.SubsetSym(b.hessian, free)
	values, vectors := eigen(&among)
	for k, short := range vectors {
		v := make(vec.Row, len(u))
		for m, i := range free {
			v[i] = short[m]
		}
		b.values, b.vectors = append(b.values, values[k]), append(b.vectors, v)
	}
	return b
}

// level reports whether an eigenvalue is too small to tell from 0.
func (b bowl) level(k int) bool {
	return !(math.Abs(b.values[k]) > 1e-8*math.Abs(b.values[len(b.values)-1]))
}

// solve returns −H⁻¹g for each g, leaving out the first skip eigenvectors and any that are level.
func (b bowl) solve(g vec.Block, skip int) vec.Block {
	out := vec.NewBlock(g.Dim, g.Len)
	for k, v := range b.vectors {
		if k < skip || b.level(k) {
			continue
		}
		along := linalg.Multiply(linalg.FromRows(v), g).Row(0)
		for i, weight := range v {
			out.Row(i).AddScaled(out.Row(i), -weight/math.Abs(b.values[k]), along)
		}
	}
	return out
}

// newton takes one Newton step from u with the bowl's curvature, and returns its length.
// No coordinate passes its corner.
func (l *landscape) newton(b bowl, u vec.Row, skip int) (length float64) {
	g := vec.NewBlock(len(u), 1)
	l.Gradient(g, linalg.Points(len(u), u))
	for i, v := range u {
		g.Row(i)[0] += math.Copysign(l.corners[i], v)
	}
	for i, step := range b.solve(g, skip).Point(0) {
		if l.corners[i] > 0 && u[i]*(u[i]+step) <= 0 {
			step = -u[i]
		}
		u[i] += step
		length = max(length, math.Abs(step))
	}
	return length
}

// settle takes the end of a descent to the bottom of its bowl, and reports whether there is one.
func (l *landscape) settle(u vec.Row) (b bowl, ok bool) {
	rounds := 3
	if len(u)*l.gradient.Work() > 1<<28 { // one Hessian takes seconds
		rounds = 1
	}
	length := math.Inf(1)
	for range rounds {
		b = l.bowlAt(u)
		for range 4 {
			length = l.newton(b, u, 0)
		}
	}
	return b, length < samePlace/10 && l.supports(l.unscaled(linalg.Points(len(u), u)))[0]
}
