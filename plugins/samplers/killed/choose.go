package killed

import (
	"context"
	"math"
	"slices"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/laplace"
	"github.com/qsim-project/qsim/plugins/internal/chains"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// firstStep returns a time step in which a particle covers a thirtieth of the domain's least width
// through a point. Without a bounded domain, or with a drift or a rate, it is at most 0.01.
func firstStep(d *problem.Diffusion, point []float64) float64 {
	width := math.Inf(1)
	for i := 0; d.Walls != nil && i < min(len(point), 16); i++ {
		width = min(width, reach(d, point, i, 1)+reach(d, point, i, -1))
	}
	h := width * width / 1000
	if math.IsInf(h, 0) || d.Rate != nil || d.A.Fixed() == nil {
		h = min(h, 0.01)
	}
	return chains.Round(h)
}

// reach returns roughly how far the nearest wall is along an axis.
func reach(d *problem.Diffusion, point []float64, axis int, side float64) float64 {
	x := slices.Clone(point)
	for r := 1e-12; r < 1e12; r *= 1.05 {
		x[axis] = point[axis] + side*r
		if !(slices.Min(d.Walls.At(x)) > 0) {
			return r
		}
	}
	return math.Inf(1)
}

// A trial is some particles whose time step adapts as they go. It finds the problem's own scales.
type trial struct {
	*sampler
	decay float64 // the recent rate of death

	// These are of the last stretch.
	lambda0  float64
	loss     float64 // how fast the weights' variance grew
	variance float64 // in the widest direction
}

const warmingUp = "warming up"

// longestStep is reached only if nothing ever holds the particles together.
const longestStep = 1e8

// newTrial heeds no setting that a warm-up may fill in, so that a run repeats from the scenario in its folder.
func newTrial(o options, env plugin.Env, start vec.Block, d *problem.Diffusion) (*trial, error) {
	plan := &plugin.Plan{Start: start.Pick(cycle(start.Len, 2*vec.Width)), Steps: math.MaxInt}
	plan.StepSize = []float64{firstStep(d, start.Point(0))}
	o.Method, o.Draws, o.Lookahead, env.Seed = "weights", "", 0, env.Seed.For("trial")
	particles, err := newParticles(&o, env, plan, d)
	return &trial{sampler: particles}, err
}

// settle takes ever longer stretches until two are alike, or until it has used a part of the most steps.
func (t *trial) settle(most int) error {
	defer t.env.Show(warmingUp, 1)
	var before vec.Block
	for steps := 250; ; steps *= 2 {
		after, err := t.stretch(steps)
		if err != nil {
			return err
		}
		_, t.variance = chains.Widest(after)
		if steps == 250 && t.leap() {
			continue
		}
		if before.Len > 0 && float64(steps)*t.motion.h > 4*t.variance && alike(before, after) || 8*steps > most {
			return nil
		}
		before = after
	}
}

// warmUp runs a trial until it has settled. It moves the plan's start to where that ended, and fills the plan's unset settings.
func warmUp(o options, env plugin.Env, plan *plugin.Plan, d *problem.Diffusion) error {
	t, err := newTrial(o, env, plan.Start, d)
	if err != nil {
		return err
	}
	most := budget(d, plan.Start)
	if err := t.settle(most); err != nil {
		return err
	}
	if plan.StepSize == nil {
		plan.StepSize = []float64{chains.Round(t.motion.h)}
	}
	if plan.Steps == 0 {
		// The slowest change takes a time of about twice the largest variance. Resampling leaves about
		// chains/(loss × that time) independent particles, and the average over time makes up for it.
		time := max(40*t.variance, 5000*t.loss*t.variance*t.variance/float64(plan.Start.Len))
		plan.Steps = int(chains.Round(max(2000, min(time/plan.StepSize[0], float64(most)))))
	}
	plan.Start.Copy(t.x.Pick(systematic(t.w, 0.5)).Pick(cycle(t.x.Len, plan.Start.Len)))
	return nil
}

// budget returns the most steps that a run takes unasked.
func budget(d *problem.Diffusion, x vec.Block) int {
	work := 20*x.Dim + d.A.Work()
	for _, f := range []*dsl.Func{d.Rate, d.Walls} {
		if f != nil {
			work += 2 * f.Work()
		}
	}
	return max(4000, min(400_000, 3e10/work/min(x.Len, 2048)))
}

// cycle returns n indices that go round 0, …, length−1.
func cycle(length, n int) (picks []int) {
	for j := range n {
		picks = append(picks, j%length)
	}
	return picks
}

// stretch takes some steps, and returns particles from all through them.
func (t *trial) stretch(steps int) (vec.Block, error) {
	const snapshots = 25
	pooled, time := vec.NewBlock(t.x.Dim, snapshots*t.x.Len), 0.0
	alive := t.logSurvival
	t.loss = 0
	for k := range steps {
		counted, survival := 1/t.w.Dot(t.w), t.logSurvival
		if t.step < 100 || k%10 == 0 {
			t.adapt()
		}
		if err := t.Advance(context.Background(), 1, plugin.Batch{}); err != nil {
			return pooled, err
		}
		t.loss, time = t.loss+math.Log(counted/t.effective), time+t.motion.h
		t.decay += (min(1, survival-t.logSurvival)/t.motion.h - t.decay) / min(20, float64(t.step))
		if each := steps / snapshots; k%each == 0 {
			pooled.Slice(k/each*t.x.Len, (k/each+1)*t.x.Len).Copy(t.x.Pick(systematic(t.w, 0.5)))
			t.env.Show(warmingUp, float64(t.step)/float64(t.step+4000))
		}
	}
	t.loss, t.lambda0 = t.loss/time, (alive-t.logSurvival)/time
	return pooled, nil
}

// adapt sets the time step, so that within one the particles spread little, the rate and the drift
// change little, and the walls take few of them.
func (t *trial) adapt() {
	m, x := t.motion, t.x.Pick(systematic(t.w, 0.5))
	values, h := vec.NewBlock(x.Dim, x.Len), min(2*m.h, longestStep)
	m.drift.Eval(values, x)
	for i := range x.Dim {
		if variance := stat.Variance(x.Row(i), nil); variance > 0 && t.step > 0 {
			h = min(h, max(m.h/2, 0.25*variance))
			if m.pull == nil {
				h = min(h, 0.03*math.Sqrt(variance)/stat.StdDev(values.Row(i), nil))
			}
		}
	}
	byWalls := t.decay
	if m.Rate != nil {
		m.Rate.Eval(values.Rows(0, 1), x)
		mean, sd := stat.MeanStdDev(values.Row(0), nil)
		if byWalls -= mean; sd > 0 {
			h = min(h, 0.1/sd)
		}
	}
	if m.Walls != nil && byWalls > 0 {
		h = min(h, 0.04/byWalls)
	}
	m.h = h
}

// leap moves the particles to where the rate is least, if that is so far off that they would take very long to get there.
func (t *trial) leap() bool {
	if t.motion.Rate == nil || t.motion.Walls != nil || t.x.Dim > 100 {
		return false
	}
	from := t.x.Point(floats.MaxIdx(t.w))
	to := laplace.Find(t.motion.Rate, 1, from, t.env.Progress).Mode
	_, variance := chains.Widest(t.x)
	if distance := floats.Distance(from, to, 2); distance*distance < 100*variance || distance > 1e8 {
		return false
	}
	for j := range t.x.Len {
		t.x.SetPoint(j, to)
	}
	t.level()
	return true
}

// alike reports whether two sets of points have about the same means and sds.
func alike(a, b vec.Block) bool {
	for i := range a.Dim {
		mean0, sd0 := stat.MeanStdDev(a.Row(i), nil)
		mean1, sd1 := stat.MeanStdDev(b.Row(i), nil)
		if math.Abs(mean1-mean0) > 0.5*sd1 || math.Abs(sd1-sd0) > 0.25*sd1 {
			return false
		}
	}
	return true
}
