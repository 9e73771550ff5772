package study

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/numeric/cores"
	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/scenarios"
)

// Shared is what all the studies of one qsim run have in common. It comes from [NewShared].
type Shared struct {
	Scenario *scenarios.Scenario
	Record   *record.Record
	Folder   folder.Folder
	Cores    cores.Pool
	Seed     vec.Seed
	Progress func(part string, done, total int)

	Learner plugin.Traits
	Seen    record.Seen  // a sample of the stream
	Pi      *problem.Law // the restart law that passive samplers were told; nil without a stream

	// Gibbs returns the Gibbs law of the true cost, and Given the draws in problem.reference.
	// Each is worked out once, and is nil if the scenario has no such thing.
	Gibbs, Given func() (*Target, error)
}

// NewShared reads the stream's sample from a folder. The caller holds one of the cores.
func NewShared(s *scenarios.Scenario, rec *record.Record, dir folder.Folder, jobs int) (*Shared, error) {
	shared := &Shared{Scenario: s, Record: rec, Folder: dir, Cores: cores.New(jobs), Seed: vec.Seed(s.Seed).For("analysis")}
	shared.Progress = func(string, int, int) {}
	shared.Learner = rec.Learner.Declared()
	shared.Gibbs = cores.Once(shared.Cores, shared.gibbsTarget)
	shared.Given = cores.Once(shared.Cores, shared.givenTarget)
	var err error
	if shared.Seen, err = record.ReadSeen(dir, rec.Dim); err != nil {
		return nil, err
	}
	if rec.Learner.Steps > 0 {
		shared.Pi, err = problem.NewLaw(rec.Restart, rec.Dim)
	}
	return shared, err
}

// At returns what the studies share, with the cost as it was at one of the learner's steps.
func (s *Shared) At(step int) *Shared {
	if s.Scenario.Problem.Moving == nil {
		return s
	}
	return s.with(s.Scenario.Problem.At(step))
}

// CooledFor returns what the studies share, with β as it was at the last of a sampler's steps.
func (s *Shared) CooledFor(steps int) *Shared {
	if s.Scenario.Annealing == nil {
		return s
	}
	p := *s.Scenario.Problem
	if p.Spec.Beta = s.Scenario.Annealing.At(steps - 1)[0]; p.Spec.Beta == s.Scenario.Problem.Spec.Beta {
		return s
	}
	return s.with(&p)
}

func (s *Shared) with(p *problem.Problem) *Shared {
	then, scenario := *s, *s.Scenario
	then.Scenario, scenario.Problem = &scenario, p
	then.Gibbs = cores.Once(s.Cores, then.gibbsTarget)
	return &then
}

// Repeat returns the mean and the standard deviation of a measurement, which it makes on all cores.
// Once ctx has ended, they mean nothing.
func (s *Shared) Repeat(ctx context.Context, n int, measure func(k int) float64) (mean, sd float64) {
	values := make([]float64, n)
	s.Cores.Each(n, func(k int) {
		if ctx.Err() == nil {
			values[k] = measure(k)
		}
	})
	return stat.MeanStdDev(values, nil)
}

// Input is one plugin's output, with all that is known about it. It is read-only.
type Input struct {
	*Shared
	Role    *scenarios.Role
	Traits  plugin.Traits
	Earlier Values // found by the stages before this one

	// These are a sampler's.
	Part  *record.Sampler
	X     vec.Block   // the final draws; empty if it failed
	Trace []vec.Block // some of the chains, at each of Part.Steps

	// Fit is an estimator's, or the one that a sampler ran on. It is nil if the estimator failed.
	Fit *plugin.Fit
	// Rows is how many an estimator was shown.
	Rows int
}

// Sampled reports whether the plugin is a sampler that left draws.
func (in *Input) Sampled() bool { return in.X.Len > 0 }

// Passive reports whether the sampler read the stream.
func (in *Input) Passive() bool { return in.Role.Plugin.Kind == "passive" }

// OnFit reports whether the sampler ran on an estimator's fit.
func (in *Input) OnFit() bool { return in.Role.On != "" }

// Killed reports whether the sampler follows a killed diffusion.
func (in *Input) Killed() bool { return in.Role.Plugin.Needs == "diffusion" }

// PassiveLangevin reports whether the sampler follows eq. 2.9 of Snow and Krishnamurthy.
func (in *Input) PassiveLangevin() bool { return in.Role.Plugin.Dynamics == plugin.PassiveLangevin }

// Scheduled reports whether β or the sampler's step size depends on t.
func (in *Input) Scheduled() bool { return in.Scenario.Annealing != nil || in.Role.StepSchedule != nil }

// Resampled reports whether the chains are weighted particles, which share ancestors.
func (in *Input) Resampled() bool { return in.Part.Series["effective"] != nil }

// Steps returns how many steps the sampler took.
func (in *Input) Steps() int { return in.Part.Steps[len(in.Part.Steps)-1] }

// LearnerStep returns the learner's last step that the sampler had seen by one of its recorded steps.
func (in *Input) LearnerStep(k int) int { return max(0, in.Part.Steps[k]*max(1, in.Part.Stride)-1) }

// Series returns the first number of a named series at each recorded step, NaN where there is none.
func (in *Input) Series(name string) []float64 {
	out := slices.Repeat([]float64{math.NaN()}, len(in.Part.Steps))
	for k, values := range in.Part.Series[name] {
		if len(values) > 0 && k < len(out) {
			out[k] = float64(values[0])
		}
	}
	return out
}

// CurvePoints picks the draws of the trace that curves show, closer together at first.
func (in *Input) CurvePoints() (picks []int) {
	for _, percent := range []int{0, 2, 4, 6, 8, 12, 16, 20, 24, 30, 40, 50, 60, 70, 80, 90, 100} {
		picks = append(picks, percent*(len(in.Trace)-1)/100)
	}
	return slices.Compact(picks)
}

// DistanceName names the distance that curves show.
func (in *Input) DistanceName() string {
	if in.X.Dim == 1 {
		return "W2"
	}
	return "sliced distance"
}

// Quantiles returns n evenly spaced quantiles of a law's coordinate i.
func Quantiles(law *problem.Law, i, n int) vec.Row {
	out := make(vec.Row, n)
	for k := range out {
		out[k] = law.Quantile(i, (float64(k)+0.5)/float64(n))
	}
	return out
}
