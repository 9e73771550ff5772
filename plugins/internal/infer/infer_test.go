package infer

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// A descent is SGD on the bowl whose gradient is (θ₀ − minimum, 2θ₁), with noise of size 1.
type descent struct {
	runs, steps int
	epoch, skip int // if there are epochs, the noise of each adds up to 0; the log lacks its first steps
	momentum    float64
	minimum     func(run, step int) float64
}

func (c descent) data(seed int) Data {
	const rate = 0.1
	rng, d := rand.New(rand.NewPCG(uint64(seed), 29)), Data{Reading: plugin.Reading{Averaged: true}}
	var points, steps [][]float64
	for run := range c.runs {
		x, velocity := vec.Row{rng.NormFloat64(), rng.NormFloat64()}, make(vec.Row, 2)
		var noise vec.Block
		for step := range c.steps {
			at := step % max(1, c.epoch)
			if at == 0 {
				noise = vec.NewBlock(2, max(1, c.epoch))
				vec.Seed(rng.Uint64()).Stream(0, 0).Normal(noise.Row(0))
				vec.Seed(rng.Uint64()).Stream(0, 0).Normal(noise.Row(1))
				if mean, _ := Moments(noise); c.epoch > 0 {
					noise = linalg.Shifted(noise, mean)
				}
			}
			g := vec.Row{x[0] + noise.Row(0)[at], 2*x[1] + noise.Row(1)[at]}
			if c.minimum != nil {
				g[0] -= c.minimum(run, step)
			}
			if velocity.AddScaled(g, c.momentum, velocity); step >= c.skip {
				points, steps = append(points, slices.Clone(x)), append(steps, slices.Clone(velocity))
				d.Run, d.Step, d.Rate, d.Updates = append(d.Run, run), append(d.Step, step), append(d.Rate, rate), append(d.Updates, 1)
			}
			x.AddScaled(x, -rate, velocity)
		}
	}
	d.Theta, d.Grad = linalg.Points(2, points...), linalg.Points(2, steps...)
	return d
}

// flatCurvature returns an affine fit's first curvature, which is 1.
func flatCurvature(d Data) float64 {
	g := FitAffine(d)(linalg.Points(2, []float64{0, 0}, []float64{1, 0}))
	return g.Row(0)[1] - g.Row(0)[0]
}

func TestTheFilterTakesOutTheBiasOfShuffledEpochs(t *testing.T) {
	d := descent{runs: 100, steps: 240, epoch: 12, skip: 5}.data(1)
	filtered := d.inEpochs(FitAffine(d)(d.Theta))
	if !filtered.Shuffled() || filtered.Reading.Epochs.Steps() != 12 || filtered.Reading.Epochs.Start != 0 {
		t.Fatal("the epochs found are", filtered.Reading.Epochs)
	}
	_, sd := Moments(d.Theta)
	se := 1 / (sd[0] * math.Sqrt(float64(d.Len()))) // the noise is of size 1
	if got := flatCurvature(filtered); math.Abs(got-1) > 3*se {
		t.Error("with the filter, the curvature is", got)
	}
	if got := flatCurvature(d); math.Abs(got-1) < 6*se {
		t.Error("even without the filter, the curvature is", got)
	}
}

func TestEpochsAreFoundAtAnyPhaseAndNotInvented(t *testing.T) {
	d := descent{runs: 12, steps: 200, epoch: 20}.data(2)
	for j := range d.Step {
		d.Step[j] += 7
	}
	if e := d.findEpochs(FitAffine(d)(d.Theta)); e == nil || *e != (plugin.Epochs{Length: 20, Start: 7}) {
		t.Error(e)
	}
	for seed := range 10 {
		d := descent{runs: 12, steps: 200}.data(seed)
		if e := d.findEpochs(FitAffine(d)(d.Theta)); e != nil {
			t.Error("independent noise shows the epochs", e)
		}
	}
}

func TestSuspectsSeldomFireOnSoundLogs(t *testing.T) {
	const logs = 40
	alarms := 0
	for seed := range logs {
		m := Pilot(descent{runs: 12, steps: 60}.data(seed))
		_, _, changed := m.findChange()
		if changed || m.Memory() != 0 || slices.ContainsFunc(m.Examine(Suspects()), func(f Finding) bool { return f.Significant }) {
			alarms++
		}
	}
	// Those are three sets of tests. The bound is three standard errors above what they should raise.
	if expected := 3 * FalseAlarms * logs; float64(alarms) > expected+3*math.Sqrt(expected) {
		t.Errorf("%d of %d sound logs raise an alarm", alarms, logs)
	}
}

func TestEachCauseIsNamed(t *testing.T) {
	for code, c := range map[string]descent{
		"optimiser-memory": {runs: 12, steps: 100, momentum: 0.5},
		"shuffled-epochs":  {runs: 20, steps: 200, epoch: 12}, // a pilot does not look for them
		"runs-differ":      {runs: 20, steps: 100, minimum: func(run, _ int) float64 { return float64(run%2*2 - 1) }},
	} {
		m := Pilot(c.data(1))
		if w, _ := m.Cause(m.Examine(Suspects())); w.Code != code {
			t.Errorf("%s is blamed on %s", code, w.Code)
		}
	}
}

// Once the true cause is let in, the model's weights are right. So its move is the bias.
func TestASuspectMovesTheAnswerByItsBias(t *testing.T) {
	d := descent{runs: 40, steps: 100, momentum: 0.5}.data(1)
	frame := NewFrame(d)
	f := FitFree(d, EstimateNoise(d, FitAffine(d)(d.Theta), true), frame)
	m, tangent := f.Model(), f.Tangent(frame.Centre)
	trial := m.LetIn(memory().Terms(m))
	se := math.Sqrt(tangent.Between.At(2, 2) * tangent.Within.At(1, 1))
	biased := tangent.At(2, 1)
	if moved := biased + tangent.Of(trial.Shift).At(2, 1); math.Abs(moved-2) > 3*se || math.Abs(trial.Weights[0]-0.5) > 0.05 {
		t.Errorf("the curvature 2 moves from %.2f ± %.2f to %.2f, with a momentum of %.2f", biased, se, moved, trial.Weights[0])
	}
}

func TestAChangeIsPlaced(t *testing.T) {
	m := Pilot(descent{runs: 30, steps: 100, minimum: func(_, step int) float64 { return float64(step / 60) }}.data(1))
	if c, _, ok := m.findChange(); !ok || c.Low > 60 || c.High < 60 || c.High-c.Low > 4 {
		t.Error(c, ok)
	}
}

func TestOnlyRowsThatTheOthersDoNotPredictAreWild(t *testing.T) {
	d := descent{runs: 30, steps: 50}.data(1)
	d.Theta.SetPoint(0, []float64{500, 0})
	d.Grad.SetPoint(0, []float64{500, 0})
	d.Theta.SetPoint(120, []float64{500, 0})
	r := &Report{sample: &Sample{coordinates: []string{"a", "b"}}}
	if tame := r.dropWild(d); tame.Len() != d.Len()-5 || !slices.Equal(r.wild, []string{"run 2 at step 20, where a is 500"}) {
		t.Error(d.Len()-tame.Len(), r.wild)
	}
}
