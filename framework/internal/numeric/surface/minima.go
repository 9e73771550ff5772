package surface

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

const (
	// LargestSearch is the most coordinates in which minima are looked for.
	LargestSearch = 1024
	// Above this many coordinates, a minimum has only its least and its greatest curvature.
	allCurvatures = 64
	// A figure is taken to be above 0 if it is this many standard errors above it.
	significant = 3.5
)

// A Minimum is a well of the fit. Each of its figures has a standard error.
type Minimum struct {
	At, AtSE                 []float64
	Cost, CostSE             float64 // above the lowest
	Curvatures, CurvaturesSE []float64
}

// Extrema are what a search of the support finds.
type Extrema struct {
	Minima []Minimum // lowest first
	// Valley, if it is not nil, is a direction along which the cost is level, as far as the data
	// tell, where it is lowest.
	Valley []float64
	// Peak, if it is not nil, is a maximum. It is looked for only if there is no minimum and no valley.
	Peak []float64
}

// Searchable reports whether the fit has few enough coordinates for Search.
func (s *Surface) Searchable() bool { return s.scope.Dim <= LargestSearch }

// Search finds the minima that the data establish. If ctx ends, it returns what it has.
func (s *Surface) Search(ctx context.Context) (found Extrema) {
	if s.fit.Minima != nil {
		return Extrema{Minima: s.given()}
	}
	found.Minima, found.Valley = s.newLandscape(1).wells(ctx)
	if found.Minima == nil && found.Valley == nil && s.gradient.Work() < 1<<20 {
		if peaks, _ := s.newLandscape(-1).wells(ctx); peaks != nil {
			found.Peak = peaks[0].At
		}
	}
	return found
}

func (l *landscape) wells(ctx context.Context) (minima []Minimum, valley []float64) {
	var seen []vec.Row
	floor := math.Inf(1) // of the valley
	for _, u := range l.ends() {
		if ctx.Err() != nil {
			break
		}
		b, ok := l.settle(u)
		if !ok || slices.ContainsFunc(seen, func(other vec.Row) bool { return near(other, u) }) {
			continue
		}
		seen = append(seen, u)
		switch m := l.describe(b); {
		case m.Curvatures == nil || l.isSaddle(b, m):
		case l.isolated(b, m):
			minima = append(minima, m)
		case m.Cost < floor:
			floor = m.Cost
			valley = l.liftVectors(l.unscaled(linalg.Points(len(u), b.vectors[0]))).Point(0)
		}
	}
	if minima == nil {
		return nil, valley
	}
	if slices.ContainsFunc(minima, func(m Minimum) bool { return m.Cost < floor }) { // a level stretch above a real well is only a plateau
		valley = nil
	}
	return l.ranked(minima), valley
}

// given returns the estimator's own minima. Their depths are the formula's.
func (s *Surface) given() (minima []Minimum) {
	floats := func(numbers []result.Number) (all []float64) {
		for _, v := range numbers {
			all = append(all, float64(v))
		}
		return all
	}
	for _, m := range s.fit.Minima {
		at, cost := floats(m.At), make(vec.Row, 1)
		s.Value(cost, linalg.Points(len(at), at))
		minima = append(minima, Minimum{At: at, AtSE: floats(m.AtSE), Cost: cost[0], Curvatures: floats(m.Curvatures), CurvaturesSE: floats(m.CurvaturesSE)})
	}
	return s.ranked(minima)
}

// ranked puts the lowest minimum first, and measures the others' costs from it.
func (s *Surface) ranked(minima []Minimum) []Minimum {
	slices.SortStableFunc(minima, func(a, b Minimum) int { return cmp.Compare(a.Cost, b.Cost) })
	for k, m := range slices.Backward(minima) {
		minima[k].Cost -= minima[0].Cost
		minima[k].CostSE = s.CostErrors(linalg.Points(len(m.At), m.At), minima[0].At)[0]
	}
	return minima
}

// describe measures the bottom of a bowl. The cost that it gives is not yet relative to any other.
func (l *landscape) describe(b bowl) (m Minimum) {
	dim := len(b.u)
	z := l.unscaled(linalg.Points(dim, b.u))
	m.At, m.Cost = l.lift(z).Point(0), l.sign*l.value.At(z.Point(0))[0]

	// If the params are off, the gradient here changes, and the minimum moves by −H⁻¹ times that.
	var drift vec.Block
	l.changes(l.looseGradient, dim, z, vec.Block{}, func(_ int, g vec.Block) {
		for i, extent := range l.extent {
			g.Row(i).Affine(l.sign*extent, g.Row(i), 0)
		}
		drift = l.unscaled(b.solve(g, 0))
	})
	m.AtSE = l.sizes(l.liftVectors(drift))

	hessian := mat.NewSymDense(dim, nil) // in z
	for i := range dim {
		for k := range i + 1 {
			hessian.SetSym(i, k, b.hessian.At(i, k)/(l.extent[i]*l.extent[k]))
		}
	}
	values, vectors := eigen(hessian)
	for k, v := range vectors {
		if len(m.At) <= allCurvatures || k == 0 || k == dim-1 {
			m.Curvatures = append(m.Curvatures, values[k])
			m.CurvaturesSE = append(m.CurvaturesSE, l.curvatureError(z.Point(0), v, drift))
		}
	}
	return m
}

// curvatureError returns the standard error of the curvature along a unit vector, at a minimum that
// drifts with the params. Both points of the difference lie to one side, so that no corner is between them.
func (l *landscape) curvatureError(z, along vec.Row, drift vec.Block) float64 {
	dim := len(z)
	scaled := make(vec.Row, dim)
	scaled.Div(along, l.extent)
	h := 100 * smallStep / math.Sqrt(scaled.Dot(scaled))
	first, second := make(vec.Row, dim), make(vec.Row, dim)
	first.AddScaled(z, h, along)
	second.AddScaled(z, 2*h, along)
	var slopes [2]vec.Block
	l.changes(l.looseGradient, dim, linalg.Points(dim, first, second), drift, func(j int, g vec.Block) {
		slopes[j] = linalg.Multiply(linalg.FromRows(along), g)
	})
	slopes[1].Row(0).Sub(slopes[1].Row(0), slopes[0].Row(0))
	return l.sizes(slopes[1])[0] / h
}

// exceeds reports whether a figure is clearly above 0. An unknown error counts as none.
func exceeds(value, se float64) bool { return value > 0 && !(value <= significant*se) }

func (l *landscape) isSaddle(b bowl, m Minimum) bool {
	return len(b.values) > 0 && b.values[0] < 0 && !b.level(0) && exceeds(-m.Curvatures[0], m.CurvaturesSE[0])
}

// isolated reports whether the cost clearly rises from the bottom in every direction. Its curvature
// usually shows that. Where it does not, as for x⁴, the cost is compared some way off to either side,
// on the floor of any valley that may run there.
func (l *landscape) isolated(b bowl, m Minimum) bool {
	const away = 0.1
	if len(b.values) == 0 || !b.level(0) && exceeds(m.Curvatures[0], m.CurvaturesSE[0]) {
		return true
	}
	dim := len(b.u)
	bottom := l.unscaled(linalg.Points(dim, b.u))
	for k := 0; k == 0 || k < len(b.values) && b.level(k); k++ {
		for _, side := range []float64{-away, away} {
			u := make(vec.Row, dim)
			u.AddScaled(b.u, side, b.vectors[k])
			for range 8 {
				l.newton(b, u, k+1)
			}
			z := l.unscaled(linalg.Points(dim, u))
			rise := l.sign*l.value.At(z.Point(0))[0] - m.Cost
			if rise < 1e-8*b.values[len(b.values)-1] || !exceeds(rise, l.costErrors(z, bottom)[0]) {
				return false
			}
		}
	}
	for i := range m.AtSE { // the linear errors mean nothing where the curvature does not
		if l.fit.Projection == nil {
			m.AtSE[i] = min(m.AtSE[i], away*l.extent[i])
		}
	}
	return true
}
