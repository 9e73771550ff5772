package analysis

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// weighEvidence asks how far the observations bear the draws out. It returns a test of whether
// points have an observation near. All lengths here are in the draws' standard deviations.
func (s *sampler) weighEvidence() func(vec.Block) []bool {
	scale := func(x vec.Block) vec.Block {
		out := vec.NewBlock(x.Dim, x.Len)
		for i, sd := range s.SD {
			out.Row(i).Affine(1/max(float64(sd), 1e-150), x.Row(i), 0)
		}
		return out
	}
	s.Evidence = &result.Evidence{Uncovered: unknown, Halves: unknown, EarlyLate: unknown}
	if s.x.Len < 8 {
		return nil
	}
	theta, draws := scale(s.seen.Theta), scale(s.x.Slice(0, min(s.x.Len, 512)))
	// In many dimensions all points are far apart, so near is judged by the draws' own spacing.
	var spacings []float64
	for j := range draws.Len / 4 {
		spacings = append(spacings, squaredDistances(make(vec.Row, draws.Len-j-1), draws.Slice(j+1, draws.Len), draws.Point(j)).Min())
	}
	slices.Sort(spacings)
	near, squares := max(0.3*0.3, 3*spacings[len(spacings)/2]), make(vec.Row, 2048)
	covered := func(x vec.Block) (flags []bool) {
		for j := range x.Len {
			found, point := false, x.Point(j)
			for lo := 0; lo < theta.Len && !found; lo += len(squares) {
				part := theta.Slice(lo, min(theta.Len, lo+len(squares)))
				found = squaredDistances(squares[:part.Len], part, point).Min() < near
			}
			flags = append(flags, found)
		}
		return flags
	}
	e := s.Evidence
	e.Uncovered = 1 - result.Number(len(slices.DeleteFunc(covered(draws), func(ok bool) bool { return !ok })))/result.Number(draws.Len)
	if e.Uncovered > 0.1 && s.part.FrozenAt == 0 {
		s.warn("no-evidence", "%.0f%% of the draws lie where the learner was never seen, so the cost there is a guess. Raise problem.beta to keep the draws inside the data, or watch runs from more scattered starts.", 100*e.Uncovered)
	}
	e.Withheld = e.Uncovered > 0.5 || slices.ContainsFunc(s.record.Learner.Warnings, func(w result.Warning) bool { return w.Code == "narrow-log" })
	if (s.Problem.Cost == nil || s.seen.Ages != nil) && s.x.Dim <= 12 {
		s.compareParts(theta, draws.Slice(0, min(draws.Len, 96)))
	}
	return func(x vec.Block) []bool { return covered(scale(x)) }
}

func squaredDistances(dst vec.Row, x vec.Block, point []float64) vec.Row {
	dst.Fill(0)
	for i, v := range point {
		dst.AddSquared(dst, x.Row(i), v)
	}
	return dst
}

// compareParts fits ∇J at the draws from two parts of the observations. Two halves of the runs differ
// by noise alone. Early and late observations differ by more if the gradients are misread.
func (s *sampler) compareParts(theta, draws vec.Block) {
	e := s.Evidence
	split := func(first func(j int) bool) result.Number {
		var parts [2][]int
		for j := range theta.Len {
			k := map[bool]int{false: 1}[first(j)]
			parts[k] = append(parts[k], j)
		}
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
