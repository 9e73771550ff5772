package sweep

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/internal/verdict"
)

// A Summary gathers cells' results, and keeps only a row of each.
type Summary struct {
	Grid
	out        result.Sweep
	samplers   []string
	estimators []string
	settings   map[string]*setting
}

// A setting is one sampler at one combination of values, over the seeds.
type setting struct {
	sampler    string
	places     []int
	w2, floors []float64
	noise      float64 // the standard error of ln W2 in one cell, by that cell's own interval

	parts       []*result.Parts
	log10Mixing result.Number // of 1/(β c_LS)
}

// NewSummary returns an empty summary. Each cell gets a row for each of the estimators, and for each
// of its samplers. The samplers given are those that a cell with no result would have had.
func NewSummary(g Grid, title string, samplers, estimators []string) *Summary {
	out := result.Sweep{Title: title, Keys: g.Keys, Cells: g.Cells()}
	return &Summary{Grid: g, out: out, samplers: samplers, estimators: estimators, settings: map[string]*setting{}}
}

func (s *Summary) row(cell int, sampler, status, cause string) result.Row {
	none := result.Number(math.NaN())
	row := result.Row{
		Cell: s.Folder(cell), Seed: s.Seeds[cell%len(s.Seeds)], Sampler: sampler, Status: status, Error: cause,
		W2: none, Floor: none, CostRMSE: none, Lambda0: none, AdvantageError: none, GradientError: none,
	}
	for key, place := range s.places(cell) {
		row.Values = append(row.Values, s.shown(key, place))
	}
	return row
}

// AddMissing notes a cell that has no result: it failed with the cause, or without one is unfinished.
func (s *Summary) AddMissing(cell int, cause string) {
	status := "failed"
	if cause == "" {
		status = "unfinished"
	}
	for _, name := range s.orBlank(s.samplers) {
		s.out.Rows = append(s.out.Rows, s.row(cell, name, status, cause))
	}
	for _, name := range s.estimators {
		row := s.row(cell, "", status, cause)
		row.Estimator = name
		s.out.Rows = append(s.out.Rows, row)
	}
	s.out.Failed++
}

// orBlank gives a row to a run that has neither samplers nor estimators.
func (s *Summary) orBlank(samplers []string) []string {
	if len(samplers)+len(s.estimators) == 0 {
		return []string{""}
	}
	return samplers
}

// Add takes in a cell's result.
func (s *Summary) Add(cell int, r *result.Result, hasReport bool) {
	first := len(s.out.Rows)
	for _, name := range s.orBlank(r.Order) {
		s.addSampler(cell, name, r)
	}
	for _, name := range s.estimators {
		s.addEstimator(cell, name, r)
	}
	for i := first; i < len(s.out.Rows); i++ {
		s.out.Rows[i].HasReport = hasReport
	}
	s.addWarnings(r)
	failed := r.Learner != nil && r.Learner.Error != ""
	for _, one := range r.Samplers {
		failed = failed || one.Error != ""
	}
	for _, one := range r.Estimators {
		failed = failed || one.Error != ""
	}
	if failed {
		s.out.Failed++
	}
}

// addWarnings counts a cell's warnings, each kind once.
func (s *Summary) addWarnings(r *result.Result) {
	counted := map[int]bool{}
	add := func(who string, warnings []result.Warning) {
		for _, w := range warnings {
			i := slices.IndexFunc(s.out.Warnings, func(known result.SweepWarning) bool { return known.Who == who && known.Code == w.Code })
			if i < 0 {
				i = len(s.out.Warnings)
				s.out.Warnings = append(s.out.Warnings, result.SweepWarning{Warning: w, Who: who})
			}
			counted[i] = true
		}
	}
	if r.Learner != nil {
		add("learner", r.Learner.Warnings)
	}
	for _, name := range r.EstimatorOrder {
		add(name, r.Estimators[name].Warnings)
	}
	for _, name := range r.Order {
		add(name, r.Samplers[name].Warnings)
	}
	for i := range counted {
		s.out.Warnings[i].Cells++
	}
	s.out.Warned += min(1, len(counted))
}

// outcomeRow returns the parts of a row that samplers and estimators share.
func (s *Summary) outcomeRow(cell int, r *result.Result, own result.Outcome) result.Row {
	learner := cmp.Or(r.Learner, &result.Learner{})
	row := s.row(cell, "", "ok", "")
	if cause := cmp.Or(learner.Error, own.Error); cause != "" && own.Status != "ok" {
		row.Status, row.Error = "failed", cause
	}
	for _, w := range slices.Concat(learner.Warnings, own.Warnings) {
		row.Warnings = append(row.Warnings, w.Code)
	}
	if r.MDP != nil {
		row.AdvantageError = r.MDP.RelativeError
	}
	return row
}

func (s *Summary) addSampler(cell int, name string, r *result.Result) {
	one := cmp.Or(r.Samplers[name], &result.Sampler{})
	row := s.outcomeRow(cell, r, one.Outcome)
	row.Sampler = name
	if one.W2 != nil {
		row.W2, row.Floor = one.W2.Value, one.W2.Floor
		key := fmt.Sprint(name, s.places(cell))
		at := cmp.Or(s.settings[key], &setting{sampler: name, places: s.places(cell)})
		at.w2, at.floors = append(at.w2, float64(row.W2)), append(at.floors, float64(row.Floor))
		at.noise = float64((one.W2.High - one.W2.Value) / one.W2.Value / 1.96)
		if t := one.Theorem; t != nil && t.Parts != nil && t.Parts.Diffusion.Known() {
			row.Parts, at.parts = t.Parts, append(at.parts, t.Parts)
			at.log10Mixing = -t.Bound.Log10["c_LS"] - result.Number(math.Log10(float64(r.Beta)))
		}
		s.settings[key] = at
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
	if name != "" && !slices.Contains(s.samplers, name) {
		s.samplers = append(s.samplers, name)
	}
	s.out.Rows = append(s.out.Rows, row)
}

func (s *Summary) addEstimator(cell int, name string, r *result.Result) {
	one := cmp.Or(r.Estimators[name], &result.Estimator{})
	row := s.outcomeRow(cell, r, one.Outcome)
	row.Estimator, row.Params = name, one.Params
	if one.Score != nil {
		row.GradientError, row.CostRMSE = one.Score.GradientError, one.Score.CostRMSE
	}
	s.out.Rows = append(s.out.Rows, row)
}

// Finish adds the best settings, the rates, the slopes and the figures.
func (s *Summary) Finish() *result.Sweep {
	s.out.Verdict = verdict.OfSweep(&s.out)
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
			best.Others, best.Tied = s.countTies(at)
			for key, place := range at.places {
				best.Values = append(best.Values, s.shown(key, place))
			}
			s.out.Best, bests = append(s.out.Best, best), append(bests, at)
		}
	}
	for _, at := range bests {
		for key := range s.Keys {
			s.addRate(at.sampler, "discretisation", key)
			s.addRate(at.sampler, "diffusion", key)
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
