package sweep

import (
	"cmp"
	"fmt"
	"math"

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
// It compares ln W2, whose noise differs little between settings. That noise is measured between
// seeds, or with one seed taken from each cell's own interval.
func (s *Summary) countTies(best *setting) (others, tied int) {
	var rivals []*setting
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
	for _, at := range rivals {
		gap := stat.Mean(at.logs(), nil) - stat.Mean(best.logs(), nil)
		if !(gap > limit*math.Sqrt(variance(at)+variance(best))) {
			tied++
		}
	}
	return len(rivals), tied
}

func (at *setting) logs() vec.Row {
	logs := make(vec.Row, len(at.w2))
	logs.Log(at.w2)
	return logs
}
