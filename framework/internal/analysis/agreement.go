package analysis

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// compareParts fits ∇J at the draws from two parts of the observations. Two halves of the runs differ
// by noise alone. Early and late observations differ by more if the gradients are misread.
func (s *sampler) compareParts(theta, draws vec.Block, near float64) {
	e := s.Evidence
	split := func(first func(j int) bool) result.Number {
		var parts [2][]int
		for j := range theta.Len {
			k := map[bool]int{false: 1}[first(j)]
			parts[k] = append(parts[k], j)
		}
		parts[0], parts[1] = match(theta, parts[0], parts[1], near)
		a, b := localFits(theta.Pick(parts[0]), s.seen.Grad.Pick(parts[0]), draws), localFits(theta.Pick(parts[1]), s.seen.Grad.Pick(parts[1]), draws)
		apart, size, both := 0.0, 0.0, 0
		for j := range a {
			if a[j] == nil || b[j] == nil {
				continue
			}
			for i, sd := range s.SD {
				u, v := float64(sd)*a[j][i], float64(sd)*b[j][i]
				apart, size = apart+(u-v)*(u-v), size+(u+v)*(u+v)/4
			}
			both++
		}
		if both < draws.Len/8 {
			return unknown
		}
		return result.Number(math.Sqrt(apart / size))
	}
	if e.Halves = split(func(j int) bool { return j%s.seen.Agents%2 == 0 }); e.Halves > 0.5 {
		s.warn("noisy-halves", "Two halves of the runs give gradients that differ by %.0f%%, so the recovered cost is noisy. Log more runs.", 100*e.Halves)
	}
	if s.seen.Ages == nil {
		return
	}
	if e.EarlyLate = split(func(j int) bool { return s.seen.Ages[j] < 0.5 }); e.EarlyLate > 0.25 && e.EarlyLate > 4*e.Halves {
		s.warn("early-late", "At the same points, early and late gradients differ by %.0f%%, where two halves of the runs differ by %.0f%%. The learning rate may decay, or the cost may change. Give learner.step_size as a column.", 100*e.EarlyLate, 100*e.Halves)
	}
}

// match pairs observations of one part with close ones of the other. Fits to the two sides of the
// pairs then smooth ∇J alike, however differently the parts are spread.
func match(theta vec.Block, a, b []int, near float64) (left, right []int) {
	const most = 4096
	a = thinned(a, 4*most)
	free, squares := theta.Pick(a), make(vec.Row, len(a))
	for _, j := range thinned(b, most) {
		if least := squaredDistances(squares, free, theta.Point(j)).Min(); least < near/float64(1+8/theta.Dim) {
			k := slices.Index(squares, least)
			left, right, free.Row(0)[k] = append(left, a[k]), append(right, j), math.Inf(1)
		}
	}
	return left, right
}

// thinned returns at most n of the indices, at random.
func thinned(indices []int, n int) []int {
	vec.Seed(0).Rand(0, 0).Shuffle(len(indices), func(p, q int) { indices[p], indices[q] = indices[q], indices[p] })
	return indices[:min(n, len(indices))]
}

// localFits returns a kernel-weighted linear fit of g at each point, or nil where the observations
// are too few, or lie to one side.
func localFits(theta, g, at vec.Block) []vec.Row {
	dim, fits := theta.Dim, make([]vec.Row, at.Len)
	terms, w, weighted := vec.NewBlock(dim+1, theta.Len), make(vec.Row, theta.Len), make(vec.Row, theta.Len)
	terms.Row(dim).Fill(1)
	for j := range at.Len {
		squaredDistances(w, theta, at.Point(j)).Affine(-2/float64(dim), w, 0)
		w.AtLeast(w, -200)
		w.Exp(w)
		for i, v := range at.Point(j) {
			terms.Row(i).Affine(1, theta.Row(i), -v)
		}
		gram, right := mat.NewDense(dim+1, dim+1, nil), mat.NewDense(dim+1, dim, nil)
		for k := range dim + 1 {
			weighted.Mul(w, terms.Row(k))
			for l := range dim + 1 {
				gram.Set(k, l, weighted.Dot(terms.Row(l)))
			}
			for i := range dim {
				right.Set(k, i, weighted.Dot(g.Row(i)))
			}
		}
		var inverse, solution mat.Dense
		if inverse.Inverse(gram) == nil && inverse.At(dim, dim) < 1.0/50 { // as good as 50 observations at the point
			solution.Mul(&inverse, right)
			fits[j] = mat.Row(nil, dim, &solution)
		}
	}
	return fits
}
