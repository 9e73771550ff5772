package sweep

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/qsim-project/qsim/framework/result"
)

// A Summary gathers cells' results, and keeps only a row of each.
type Summary struct {
	Grid
	out      result.Sweep
	samplers []string
	settings map[string]*setting
}

// A setting is one sampler at one combination of values, over the seeds.
type setting struct {
	sampler    string
	places     []int
	w2, floors []float64
}

// NewSummary returns an empty summary. The samplers are those that a cell with no result would have had.
func NewSummary(g Grid, title string, samplers []string) *Summary {
	return &Summary{Grid: g, out: result.Sweep{Title: title, Keys: g.Keys, Cells: g.Cells()}, samplers: samplers, settings: map[string]*setting{}}
}

func (s *Summary) row(cell int, sampler, status, cause string) result.Row {
	none := result.Number(math.NaN())
	row := result.Row{
		Cell: s.Folder(cell), Seed: s.Seeds[cell%len(s.Seeds)], Sampler: sampler, Status: status, Error: cause,
		W2: none, Floor: none, CostRMSE: none, Lambda0: none, AdvantageError: none,
	}
	for key, place := range s.places(cell) {
		row.Values = append(row.Values, s.shown(key, place))
	}
	return row
}

// AddMissing notes a cell that has no result: it failed with the cause, or without one is unfinished.
func (s *Summary) AddMissing(cell int, cause string) {
	for _, name := range orBlank(s.samplers) {
		status := "failed"
		if cause == "" {
			status = "unfinished"
		}
		s.out.Rows = append(s.out.Rows, s.row(cell, name, status, cause))
	}
	s.out.Failed++
}

// orBlank gives a run without samplers a row too.
func orBlank(names []string) []string {
	if len(names) == 0 {
		return []string{""}
	}
	return names
}

// Add takes in a cell's result.
func (s *Summary) Add(cell int, r *result.Result) {
	failed := false
	for _, name := range orBlank(r.Order) {
		one, learner := cmp.Or(r.Samplers[name], &result.Sampler{}), cmp.Or(r.Learner, &result.Learner{})
		cause := cmp.Or(learner.Error, one.Error)
		if one.Status == "ok" {
			cause = ""
		}
		status := "failed"
		if cause == "" {
			status = "ok"
		}
		row := s.row(cell, name, status, cause)
		for _, w := range slices.Concat(learner.Warnings, one.Warnings) {
			row.Warnings = append(row.Warnings, w.Code)
		}
		if one.W2 != nil {
			row.W2, row.Floor = one.W2.Value, one.W2.Floor
			key := fmt.Sprint(name, s.places(cell))
			at := cmp.Or(s.settings[key], &setting{sampler: name, places: s.places(cell)})
			at.w2, at.floors, s.settings[key] = append(at.w2, float64(row.W2)), append(at.floors, float64(row.Floor)), at
		}
		if one.CostRMSE != nil {
			row.CostRMSE = *one.CostRMSE
		}
		if one.Killing != nil {
			row.Lambda0 = one.Killing.Lambda0
		}
		if one.Theorem != nil {
			row.Verdict = one.Theorem.Verdict
		}
		if r.MDP != nil {
			row.AdvantageError = r.MDP.RelativeError
		}
		if name != "" && !slices.Contains(s.samplers, name) {
			s.samplers = append(s.samplers, name)
		}
		s.out.Rows, failed = append(s.out.Rows, row), failed || cause != "" || learner.Error != ""
	}
	if failed {
		s.out.Failed++
	}
}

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

// Finish adds the best settings, the slopes and the figures.
func (s *Summary) Finish() *result.Sweep {
	var bests []*setting
	for _, name := range s.samplers {
		if at := s.best(name); at != nil {
			mean, margin := at.mean()
			best := result.Best{
				Sampler: name,
				W2:      result.Number(mean),
				Margin:  result.Number(margin),
				Floor:   result.Number(stat.Mean(at.floors, nil)),
			}
			for key, place := range at.places {
				best.Values = append(best.Values, s.shown(key, place))
			}
			s.out.Best, bests = append(s.out.Best, best), append(bests, at)
		}
	}
	for key := range s.Keys {
		if bests != nil {
			s.drawKey(key, bests)
		}
	}
	for _, at := range bests {
		if len(s.Keys) > 1 {
			s.drawHeat(at)
		}
	}
	return &s.out
}
