// Package distance asks how far a sampler's draws lie from the law that they should follow.
package distance

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/numeric/wasserstein"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// Above one dimension, exact transport takes at most so many draws, and resampling fewer.
const (
	exactPoints     = 2048
	resampledPoints = 512
)

// affordable returns how many of some points exact transport can take, at no more cost than in 32 dimensions.
func affordable(points, dim int) int {
	return int(float64(points) * min(1, math.Sqrt(32/float64(dim))))
}

// Gibbs is the study that makes the Gibbs law a sampler's target.
type Gibbs struct{}

func (Gibbs) Applies(in *study.Input) bool { return in.Sampled() && (!in.Killed() || in.OnFit()) }

func (Gibbs) Run(_ context.Context, in *study.Input) (found study.Findings, _ error) {
	target, err := in.Gibbs()
	found.Aim(in, target, err)
	return found, nil
}

// Score is the study that measures W2 from the draws to the target.
type Score struct{}

func (Score) Applies(in *study.Input) bool { return in.Earlier.Target != nil }

func (Score) Run(ctx context.Context, in *study.Input) (found study.Findings, _ error) {
	t := in.Earlier.Target
	most := affordable(exactPoints, in.X.Dim)
	if in.X.Dim == 1 {
		most = 1 << 17
	}
	x := in.X.Slice(0, min(in.X.Len, most))
	ruler := t.Ruler(ctx, x.Len, false)
	if err := ctx.Err(); err != nil {
		return found, err
	}
	value := ruler.Distance(x, 0)
	margin, note := margin(ctx, in, x)
	if x.Len < in.X.Len {
		note += fmt.Sprintf(" W2 and its floor use the first %d draws.", x.Len)
	}
	worst, off := worstMarginal(in)
	found.W2 = &result.W2{
		Value:    result.Number(value),
		Floor:    result.Number(ruler.Floor),
		Low:      result.Number(max(0, value-margin)),
		High:     result.Number(value + margin),
		AtFloor:  value <= ruler.Floor+3*ruler.Spread && off == 0,
		Points:   x.Len,
		Note:     note,
		Sliced:   result.Number(t.Ruler(ctx, x.Len, true).Distance(x, 0)),
		Gelbrich: result.Number(wasserstein.Gelbrich(in.X, t.Dense)),
	}
	found.Reference = describe(t)
	found.Curve = curve(ctx, in)
	if x.Len < 30 {
		found.Warn("few-chains", "chains", "A sample of %d can hardly be told from any law. Raise chains.", x.Len)
	}
	if t.RHat > 1.05 {
		found.Warn("rough-reference", "problem.reference",
			"The reference chains have not mixed (R̂ = %.2f), so W2 may be off. Give draws from the true law as problem.reference.", t.RHat)
	}
	if off > 0 {
		found.Suspect("off-target", "steps",
			"The draws of %s are off by %.2g of its standard deviation. Raise steps if they are still moving, and otherwise check step_size and start.",
			in.Record.Coordinates[worst], off)
	} else if !found.W2.AtFloor {
		checkExcess(in, &found)
	}
	found.FarOff = found.Symptom != nil
	return found, ctx.Err()
}

func describe(t *study.Target) *result.Reference {
	return &result.Reference{
		Law: t.Name, Method: t.Method, Approximate: t.Approximate, Mean: result.Numbers(t.Mean), SD: result.Numbers(t.SD),
		RHat: result.Number(t.RHat), ESS: result.Number(t.ESS),
	}
}

// checkExcess notes a distance that is well beyond sampling noise, and large beside the target's spread.
func checkExcess(in *study.Input, found *study.Findings) {
	w, sd := found.W2, vec.Row(in.Earlier.Target.SD)
	excess := math.Sqrt(float64(w.Value*w.Value-w.Floor*w.Floor) / sd.Dot(sd))
	if excess > 0.2 && w.Low > 1.3*w.Floor {
		settings := "step_size"
		if in.Traits.Bandwidth != nil {
			settings += " or bandwidth"
		}
		found.Suspect("off-target", "steps",
			"Beyond sampling noise, the draws are off by %.0f%% of the target's spread. Raise steps if W2 is still falling, and otherwise lower %s.",
			100*excess, settings)
	}
}

// worstMarginal returns the coordinate that is furthest off in its own standard deviations, and how far,
// or 0 if noise explains them all. W2 itself sees little but the widest coordinates.
func worstMarginal(in *study.Input) (worst int, off float64) {
	t, n := in.Earlier.Target, min(in.X.Len, affordable(exactPoints, in.X.Dim))
	if in.X.Dim == 1 {
		return 0, 0
	}
	exact := []vec.Block{t.Draw(n, in.Seed+1), t.Draw(n, in.Seed+2), t.Draw(n, in.Seed+3)}
	for i, sd := range t.SD {
		line, floor := wasserstein.NewLine(t.Dense.Row(i)[:min(t.Dense.Len, affordable(8192, in.X.Dim))], n), 0.0
		for _, x := range exact {
			floor += line.Distance(x.Row(i)) / sd / float64(len(exact))
		}
		if d := line.Distance(slices.Clone(in.X.Row(i)[:n])) / sd; d > max(off, 0.2+2*floor) {
			worst, off = i, d
		}
	}
	return worst, off
}

// margin returns half the width of a 95% interval, from resamples of whole groups of dependent
// chains. Resamples lie farther off than the sample does, so only their spread is used.
func margin(ctx context.Context, in *study.Input, x vec.Block) (margin float64, note string) {
	groups := x.Len
	switch {
	case in.Resampled():
		note = "Resampled particles share ancestors, so a perfect run lies somewhat above this floor. The interval allows for how W2 wanders over the run's second half."
	case in.Traits.OneAgent && in.Passive() && in.Scenario.Learner.Count >= min(16, x.Len):
		groups, note = min(x.Len, in.Scenario.Learner.Count), "The interval resamples whole groups of chains that watched one agent."
	case in.Passive():
		note = "The chains share their observations, so the interval is conditional on the stream that they saw."
	default:
		note = "The interval resamples the chains, which are independent."
	}
	size, repeats := x.Len, max(24, min(200, 1<<19/x.Len))
	distance := in.Earlier.Target.Ruler(ctx, size, false).Distance
	if x.Dim > 1 {
		size, repeats = min(size, affordable(resampledPoints, x.Dim)), 24
		distance = in.Earlier.Target.Transport(size)
		note += fmt.Sprintf(" Its width is scaled from resamples of %d points.", size)
	}
	_, sd := in.Repeat(ctx, repeats, func(k int) float64 {
		var picks []int
		for rng := in.Seed.For(in.Role.Name).Rand(k, 0); len(picks) < size; {
			for c := rng.IntN(groups); c < x.Len; c += groups {
				picks = append(picks, c)
			}
		}
		return distance(x.Pick(picks[:size]), k+1)
	})
	sd *= math.Sqrt(float64(size) / float64(x.Len))
	if in.Resampled() {
		sd = math.Hypot(sd, wander(ctx, in, min(size, in.Trace[0].Len)))
	}
	return 1.96 * sd, note
}

// wander returns the standard deviation of W2 over the run's second half. It shows what particles share, which no resample of them can.
func wander(ctx context.Context, in *study.Input, size int) float64 {
	distance, late := in.Earlier.Target.Ruler(ctx, size, false).Distance, in.Trace[len(in.Trace)/2:]
	_, sd := in.Repeat(ctx, len(late), func(k int) float64 { return distance(late[k].Slice(0, size), k+1) })
	return sd
}
