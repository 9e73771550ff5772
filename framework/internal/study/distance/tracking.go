package distance

import (
	"context"
	"math"
	"slices"
	"sort"

	"github.com/qsim-project/qsim/framework/internal/numeric/reference"
	"github.com/qsim-project/qsim/framework/internal/numeric/wasserstein"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// Tracking is the study of how a sampler follows a cost that depends on t.
type Tracking struct{}

func (Tracking) Applies(in *study.Input) bool {
	return in.Earlier.W2 != nil && in.Scenario.Problem.Moving != nil && !in.OnFit()
}

// A moment is one recorded step. Its rows hold each coordinate's mean, and then each one's sd.
type moment struct {
	step          int
	w2, floor     float64
	drawn, wanted vec.Row
}

func (Tracking) Run(ctx context.Context, in *study.Input) (found study.Findings, _ error) {
	every := 1
	if in.X.Dim > 2 { // each law then takes far longer
		every = 5
	}
	moments := make([]moment, (len(in.Trace)-1)/every+1)
	in.Cores.Each(len(moments), func(k int) {
		if ctx.Err() == nil {
			moments[k] = measure(in, len(in.Trace)-1-(len(moments)-1-k)*every)
		}
	})
	if moments = slices.DeleteFunc(moments, func(m moment) bool { return m.wanted == nil }); len(moments) < 2 {
		return found, ctx.Err()
	}
	t := &result.Tracking{Lag: result.Number(lag(moments))}
	for _, m := range moments {
		t.Steps, t.W2, t.Floor = append(t.Steps, m.step), append(t.W2, result.Number(m.w2)), append(t.Floor, result.Number(m.floor))
	}
	found.Tracking = t
	drawTracking(in, moments, &found)
	if w := in.Earlier.W2; w.Low > 1.3*w.Floor {
		found.Suspect("lagging", "step_size", "The draws have not caught up with the moving cost. A larger step_size follows faster, and adds some bias.")
	}
	return found, ctx.Err()
}

// measure compares a recorded step with the Gibbs law of that moment, if there is one.
func measure(in *study.Input, k int) (m moment) {
	const repeats, coarse = 16, 20_000
	m.step = in.LearnerStep(k)
	target, x := reference.TargetOf(in.Scenario.Problem.At(m.step)), in.Trace[k]
	target.Work = max(target.Work, coarse) // which keeps the law cheap
	law, err := reference.Gibbs(target)
	if err != nil {
		return m
	}
	lines := wasserstein.NewSlices(law.Dense.Slice(0, min(law.Dense.Len, 1<<16/x.Dim/x.Dim+1024)), x.Len)
	m.w2, m.wanted, m.drawn = lines.Distance(x), slices.Concat(law.Mean, law.SD), make(vec.Row, 2*x.Dim)
	for repeat := range repeats {
		m.floor += lines.Distance(law.Draw(x.Len, in.Seed+vec.Seed(repeat))) / repeats
	}
	for i := range x.Dim {
		m.drawn[i], m.drawn[x.Dim+i] = stat.MeanStdDev(x.Row(i), nil)
	}
	return m
}

// lag returns the delay at which the laws' means and sds best match the draws', after the first tenth of the run.
func lag(moments []moment) (best float64) {
	steps, least := make([]float64, len(moments)), math.Inf(1)
	for k, m := range moments {
		steps[k] = float64(m.step)
	}
	for _, delay := range floats.Span(make([]float64, 500), 0, steps[len(steps)-1]/2) {
		sum := 0.0
		for _, m := range moments[len(moments)/10:] {
			then := max(steps[0], float64(m.step)-delay)
			k := max(1, sort.SearchFloat64s(steps, then))
			share := (then - steps[k-1]) / max(1, steps[k]-steps[k-1])
			for i, v := range m.drawn {
				sum += math.Pow(v-(1-share)*moments[k-1].wanted[i]-share*moments[k].wanted[i], 2)
			}
		}
		if sum < least*(1-1e-9) {
			best, least = delay, sum
		}
	}
	return best
}

func drawTracking(in *study.Input, moments []moment, found *study.Findings) {
	series := func(label, style string, colour int, value func(moment) float64) result.Series {
		s := result.Series{Label: label, Style: style, Colour: colour}
		for _, m := range moments {
			s.X, s.Y = append(s.X, float64(m.step)), append(s.Y, value(m))
		}
		return s
	}
	// The figure shows the mean or the sd that moves most.
	moves, dim := make([]float64, 2*in.X.Dim), in.X.Dim
	for i := range moves {
		values := vec.Row(series("", "", 0, func(m moment) float64 { return m.wanted[i] }).Y)
		moves[i] = values.Max() - values.Min()
	}
	i, time := floats.MaxIdx(moves), result.Axis{Label: "the learner's step"}
	found.Draw("answer", result.Figure{
		Name: "following", Title: "How " + in.Role.Name + " follows the cost", X: time,
		Y:       result.Axis{Label: []string{"mean of ", "standard deviation of "}[i/dim] + in.Record.Coordinates[i%dim]},
		Caption: "The target is the Gibbs law of the cost at each step.",
		Series: []result.Series{
			series("target", "dashed", 0, func(m moment) float64 { return m.wanted[i] }), series("draws", "line", 1, func(m moment) float64 { return m.drawn[i] }),
		},
	})
	found.Draw("answer", result.Figure{
		Name: "tracking", Title: "Distance of " + in.Role.Name + " to the law of the moment", X: time, Y: result.Axis{Label: in.DistanceName(), Log: true},
		Caption: "The distance rises when the cost moves, and falls back towards the floor as the draws catch up.",
		Series: []result.Series{
			series("floor", "dashed", 0, func(m moment) float64 { return m.floor }), series("draws", "line", 1, func(m moment) float64 { return m.w2 }),
		},
	})
}
