// Package analysis turns what sampling left in a run folder into a result, figures included.
// It needs no plugin, and gives the same result each time.
package analysis

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/record"
	"github.com/qsim-project/qsim/framework/internal/store"
	"github.com/qsim-project/qsim/framework/internal/theorem"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/scenarios"
)

var unknown = result.Number(math.NaN())

// A run holds what the samplers' analyses share.
type run struct {
	*scenarios.Scenario
	folder store.Folder
	record *record.Record
	cores  cores
	halted func() error // once it gives an error, work may be skipped
	seed   vec.Seed
	seen   record.Seen
	pi     *problem.Law // nil without a stream

	gibbs, given func() (*target, error)
	setting      func() (*theorem.Setting, error)
}

// A sampler is the analysis of one sampler.
type sampler struct {
	*run
	*result.Sampler
	role      *scenarios.Role
	part      *record.Sampler
	x         vec.Block
	trace     []vec.Block
	target    *target            // nil if the true law is unknown
	diffusion *problem.Diffusion // of a killed sampler
	worst     int                // the coordinate that is furthest from the target,
	worstOff  float64            // in its standard deviations
	curve     result.Series
	figures   []result.Figure
}

// Analyse completes a [Summary]. If ctx ends, it returns at once, and r must be dropped: the tasks
// in hand write to it until they next ask halted.
func Analyse(ctx context.Context, r *result.Result, s *scenarios.Scenario, rec *record.Record, folder store.Folder, jobs int) (err error) {
	a := &run{Scenario: s, folder: folder, record: rec, cores: newCores(jobs), halted: ctx.Err, seed: vec.Seed(s.Seed).For("analysis")}
	if a.seen, err = record.ReadSeen(folder, rec.Dim); err != nil {
		return err
	}
	if rec.Learner.Steps > 0 {
		if a.pi, err = problem.NewLaw(rec.Restart, rec.Dim); err != nil {
			return err
		}
	}
	a.gibbs, a.given, a.setting = once(a.cores, a.gibbsTarget), once(a.cores, a.givenTarget), once(a.cores, a.theoremSetting)
	done := make(chan error, 1)
	go func() { done <- a.complete(r) }()
	select {
	case <-ctx.Done():
	case err = <-done:
	}
	return cmp.Or(ctx.Err(), err)
}

func (a *run) complete(r *result.Result) error {
	var all []*sampler
	var tasks []func() error
	for _, role := range a.Samplers {
		one := &sampler{run: a, Sampler: r.Samplers[role.Name], role: role, part: a.record.Samplers[role.Name]}
		all, tasks = append(all, one), append(tasks, one.analyse)
	}
	tasks = append(tasks, func() error { return a.recover(r) })
	errs := make([]error, len(tasks))
	a.cores.each(len(tasks), func(k int) { errs[k] = tasks[k]() })
	if err := cmp.Or(a.halted(), cmp.Or(errs...)); err != nil {
		return err
	}
	if figure := convergence(all); figure.Series != nil {
		r.Figures = append(r.Figures, figure)
	}
	for _, one := range all {
		r.Figures, r.Missed = append(r.Figures, one.figures...), append(r.Missed, one.missed()...)
	}
	return nil
}

func (s *sampler) analyse() (err error) {
	judged := s.role.Plugin.Name == "psgld"
	if s.Error != "" || s.halted() != nil {
		if judged {
			s.Theorem = theorem.NotEvaluable(fmt.Errorf("the sampler failed"))
		}
		return nil
	}
	if s.x, err = table.Points(s.folder.Path(record.Samples(s.role.Name))); err != nil {
		return store.Refuse("%v", err)
	}
	if s.trace, err = record.ReadTrace(s.folder, s.role.Name); err != nil {
		return err
	}
	if s.x.Dim != s.record.Dim || len(s.trace) != len(s.part.Steps) || s.trace[0].Dim != s.x.Dim {
		return store.Refuse("the files of the sampler %s in %s do not belong to this run", s.role.Name, s.folder)
	}
	if s.role.Plugin.Needs == "diffusion" {
		s.target, err = s.killedTarget()
	} else {
		s.target, err = s.gibbs()
	}
	if given, errGiven := s.given(); given != nil || errGiven != nil {
		s.target, err = given, errGiven
	}
	if err != nil {
		s.warn("no-reference", "There is no reference law to score against: %v. Draws from the true law can be given as problem.reference.", err)
	}
	if judged {
		var forecast *result.Figure
		s.cores.together(func() { forecast = s.forecast() }, s.measure)
		if err := s.halted(); err != nil {
			return err
		}
		s.judge()
		s.showForecast(forecast)
	} else {
		s.measure()
	}
	s.explainDistance()
	return nil
}

// measure does what every sampler gets. Each stage may use the findings of those before it.
func (s *sampler) measure() {
	if s.target != nil {
		s.score()
	}
	if s.halted() != nil {
		return
	}
	s.diagnose()
	s.drawDraws()
	if s.role.Plugin.Needs == "diffusion" {
		s.killing()
	} else {
		s.recoverCost()
	}
}

func warns(warnings []result.Warning, codes ...string) bool {
	return slices.ContainsFunc(warnings, func(w result.Warning) bool { return slices.Contains(codes, w.Code) })
}

func (s *sampler) warn(code, format string, args ...any) {
	s.Warnings = append(s.Warnings, result.Warning{Code: code, Text: fmt.Sprintf(format, args...)})
}

func (s *sampler) add(f result.Figure) {
	f.Name, f.Sampler = s.role.Name+"-"+f.Name, s.role.Name
	s.figures = append(s.figures, f)
}

// series returns the first number of a named series at each recorded step, NaN where there is none.
func (s *sampler) series(name string) []float64 {
	out := slices.Repeat([]float64{math.NaN()}, len(s.part.Steps))
	for k, values := range s.part.Series[name] {
		if len(values) > 0 && k < len(out) {
			out[k] = float64(values[0])
		}
	}
	return out
}

func (s *sampler) missed() (all []string) {
	switch limit := s.role.MaxW2; {
	case limit == nil:
	case s.W2 == nil:
		all = append(all, fmt.Sprintf("%s: W2 should be at most %g, but was not measured", s.role.Name, *limit))
	case !(float64(s.W2.Value) <= *limit):
		all = append(all, fmt.Sprintf("%s: W2 is %.4g, above the expected %g", s.role.Name, s.W2.Value, *limit))
	}
	if want := s.role.Verdict; want != "" && s.Theorem.Verdict != want {
		all = append(all, fmt.Sprintf("%s: the verdict is %q, not the expected %q", s.role.Name, s.Theorem.Verdict, want))
	}
	return all
}
