package cost

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// compareParts fits ∇J at the draws from two parts of the observations. Two halves of the runs differ
// by noise alone. Early and late observations differ by more if the gradients are misread.
func (s *recovery) compareParts(theta, draws vec.Block, near float64) {
	e := s.found.Evidence
	split := func(first func(j int) bool) (a, b []int) {
		for j := range theta.Len {
			if first(j) {
				a = append(a, j)
			} else {
				b = append(b, j)
			}
		}
		return thinned(a, 1<<14), thinned(b, 1<<14)
	}
	even, odd := split(func(j int) bool { return j%s.Seen.Agents%2 == 0 })
	e.Halves = s.difference(theta, draws, even, odd)
	if e.Halves > 0.5 {
		s.found.Warn(
			"noisy-halves", "learner.file",
			"Two halves of the runs give gradients that differ by %.0f%%, so the recovered cost is noisy. Log more runs.",
			100*e.Halves,
		)
	}
	if s.Seen.Ages == nil {
		return
	}
	early, late := split(func(j int) bool { return s.Seen.Ages[j] < 0.5 })
	early, late = match(theta, early, late, near)
	e.EarlyLate = s.difference(theta, draws, early, late)
	// The gradients' sizes, noise and all, show a decaying rate sooner. But a run that comes to rest
	// also has small late gradients, since the two points of a pair differ a little. So the most that
	// ∇J can change within a pair is added to both sizes.
	size := func(part []int) float64 {
		g, sum := s.Seen.Grad.Pick(part), near*float64(len(part))/math.Pow(s.Scenario.Problem.Spec.Beta, 2)
		for i, sd := range s.Part.SD {
			sum += float64(sd*sd) * g.Row(i).Dot(g.Row(i))
		}
		return math.Sqrt(sum)
	}
	cause := cmp.Or(s.Learner.Advice["early-late"], "The learning rate may decay, or the cost may change.")
	if ratio := size(late) / size(early); len(late) > 500 && (ratio < 0.75 || ratio > 1.33) {
		s.found.Warn("early-late", "learner.step_size", "At the same points, late gradients are %.2g times the size of early ones. %s", ratio, cause)
		return
	}
	for k := 0; k < len(early); k += 2 { // with every other pair swapped, only noise is left
		early[k], late[k] = late[k], early[k]
	}
	if noise := s.difference(theta, draws, early, late); e.EarlyLate > 0.25+1.5*noise {
		s.found.Warn(
			"early-late", "learner.step_size",
			"At the same points, early and late gradients differ by %.0f%%, where noise accounts for %.0f%%. %s",
			100*e.EarlyLate,
			100*noise,
			cause,
		)
	}
}

// difference returns the relative root mean square difference between two sets of observations' fits.
// Each draw counts by how well both determine the gradient there.
func (s *recovery) difference(theta, draws vec.Block, left, right []int) result.Number {
	a, b := localFits(theta.Pick(left), s.Seen.Grad.Pick(left), draws), localFits(theta.Pick(right), s.Seen.Grad.Pick(right), draws)
	apart, size, both := 0.0, 0.0, 0
	for j := range a {
		if a[j].g == nil || b[j].g == nil {
			continue
		}
		for i, sd := range s.Part.SD {
			u, v, weight := float64(sd)*a[j].g[i], float64(sd)*b[j].g[i], 1/max(a[j].variance, b[j].variance, 1.0/500)
			apart, size = apart+weight*(u-v)*(u-v), size+weight*(u+v)*(u+v)/4
		}
		both++
	}
	if both < draws.Len/8 {
		return study.Unknown
	}
	return result.Number(math.Sqrt(apart / size))
}

// match pairs observations of one part with close ones of the other. Fits to the two sides of the
// pairs then smooth ∇J alike, however differently the parts are spread.
func match(theta vec.Block, a, b []int, near float64) (left, right []int) {
	free, squares := theta.Pick(a), make(vec.Row, len(a))
	for _, j := range b[:min(len(b), 6000)] {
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

type localFit struct {
	g        vec.Row
	variance float64 // in units of one observation's
}

// localFits returns a kernel-weighted linear fit of g at each point. It is zero where the observations
// are too few, or lie to one side.
func localFits(theta, g, at vec.Block) []localFit {
	dim, fits := theta.Dim, make([]localFit, at.Len)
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
			fits[j] = localFit{mat.Row(nil, dim, &solution), inverse.At(dim, dim)}
		}
	}
	return fits
}
