package regress

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/qsim-project/qsim/framework/vec"
)

// rhythms returns the lengths that an epoch may have, clearest first. It takes epochs to begin at multiples of their length.
// The gradients then add up to much less over one epoch than from the middle of one to the middle of the next.
func (d Data) rhythms(unbroken []span) []int {
	var totals runningTotals
	for _, i := range Thin(d.Grad.Dim, 8) {
		total := make(vec.Row, d.Len()+1)
		floats.CumSum(total[1:], d.Grad.Row(i))
		totals = append(totals, total)
	}
	origin := min(1, slices.Min(d.Step)) // a counter starts at 0 or 1
	spans, clarity := slices.Clone(unbroken), map[int]float64{}
	for length := 2; len(spans) > 0; length++ {
		spans = slices.DeleteFunc(spans, func(s span) bool { return s.hi-s.lo < 2*length })
		var dips []float64
		for _, s := range spans {
			first := s.lo + length - (d.Step[s.lo]-origin)%length
			dips = append(dips, totals.dips(s, first, length)...)
		}
		n := float64(len(dips))
		if n < 8 {
			break
		}
		mean, sd := stat.MeanStdDev(dips, nil)
		if t := mean / sd * math.Sqrt(n); t > 0 && (distuv.StudentsT{Sigma: 1, Nu: n - 1}).CDF(-t) < 1e-7 {
			clarity[length] = t
		}
	}
	return slices.SortedFunc(maps.Keys(clarity), func(a, b int) int { return cmp.Or(cmp.Compare(clarity[b], clarity[a]), a-b) })
}

// runningTotals hold, for some coordinates, the sum of the gradients before each row.
type runningTotals []vec.Row

// dips cuts a span into stretches from some row on. For each, it returns how much smaller the sum is than
// those half a stretch earlier and later, as a logarithm. A steady trend cancels in that.
func (t runningTotals) dips(s span, first, length int) (all []float64) {
	for lo := first; lo+length+length/2 <= s.hi; lo += length {
		later := lo + length/2
		if later-length < s.lo {
			continue
		}
		if dip := (t.logSize(later-length, length)+t.logSize(later, length))/2 - t.logSize(lo, length); !math.IsNaN(dip) {
			all = append(all, dip)
		}
	}
	return all
}

// logSize returns the mean logarithm of the sizes of a stretch's sums, less any that are 0.
func (t runningTotals) logSize(lo, length int) float64 {
	var logs, count float64
	for _, total := range t {
		if sum := total[lo+length] - total[lo]; sum != 0 {
			logs, count = logs+math.Log(math.Abs(sum)), count+1
		}
	}
	return logs / count
}
