package sweep

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/qsim-project/qsim/framework/vec"
)

// mean returns the mean W2 over the seeds, and half the width of Student's 95% interval.
func (at *setting) mean() (mean, margin float64) {
	if at == nil {
		return math.NaN(), math.NaN()
	}
	mean, sd := stat.MeanStdDev(at.w2, nil)
	n := float64(len(at.w2))
	return mean, distuv.StudentsT{Sigma: 1, Nu: max(1, n-1)}.Quantile(0.975) * sd / math.Sqrt(n)
}

// best returns a sampler's best setting among those that worked on the most seeds, or nil.
func (s *Summary) best(sampler string) (best *setting) {
	for cell := 0; cell < s.Cells(); cell += len(s.Seeds) {
		at := s.settings[fmt.Sprint(sampler, s.places(cell))]
		if at != nil && (best == nil || len(at.w2) > len(best.w2) || len(at.w2) == len(best.w2) && stat.Mean(at.w2, nil) < stat.Mean(best.w2, nil)) {
			best = at
		}
	}
	return best
}

// countTies counts a sampler's settings other than its best, and those that are not shown to be worse.
func (s *Summary) countTies(best *setting) (others, tied int) {
	rivals, worse := s.comparison(best)
	for _, at := range rivals {
		if !worse(at, best) {
			tied++
		}
	}
	return len(rivals), tied
}

// trend says how W2 goes along a line of settings through the best, as far as noise lets that be seen.
func (s *Summary) trend(best *setting, line []*setting) string {
	_, worse := s.comparison(best)
	var words []string
	from := 0 // where the last rise or fall was seen
	for k, at := range line {
		if slices.ContainsFunc(line[from:k], func(before *setting) bool { return worse(at, before) }) {
			words, from = append(words, "rises"), k
		} else if slices.ContainsFunc(line[from:k], func(before *setting) bool { return worse(before, at) }) {
			words, from = append(words, "falls"), k
		}
	}
	return strings.Join(slices.Compact(words), " and then ")
}

// comparison returns a sampler's settings other than its best, and a test of whether one setting is shown to be worse than another.
// It compares ln W2, whose noise differs little between settings. That noise is measured between
// seeds, or with one seed taken from each cell's own interval.
func (s *Summary) comparison(best *setting) (rivals []*setting, worse func(a, b *setting) bool) {
	var squares, freedom float64
	for cell := 0; cell < s.Cells(); cell += len(s.Seeds) {
		at := s.settings[fmt.Sprint(best.sampler, s.places(cell))]
		if at == nil {
			continue
		}
		if at != best {
			rivals = append(rivals, at)
		}
		squares += stat.PopVariance(at.logs(), nil) * float64(len(at.w2))
		freedom += float64(len(at.w2) - 1)
	}
	variance := func(at *setting) float64 {
		if freedom == 0 {
			return at.noise * at.noise
		}
		return squares / freedom / float64(len(at.w2))
	}
	// Any pair of settings could have come out first and last, so the 5% is shared among all pairs.
	pairs := float64(max(1, len(rivals)*(len(rivals)+1)/2))
	limit := distuv.StudentsT{Sigma: 1, Nu: cmp.Or(freedom, 1000)}.Quantile(1 - 0.025/pairs)
	return rivals, func(a, b *setting) bool {
		gap := stat.Mean(a.logs(), nil) - stat.Mean(b.logs(), nil)
		return gap > limit*math.Sqrt(variance(a)+variance(b))
	}
}

func (at *setting) logs() vec.Row {
	logs := make(vec.Row, len(at.w2))
	logs.Log(at.w2)
	return logs
}
