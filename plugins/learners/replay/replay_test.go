package replay

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/trainlog"
)

// A trainer is SGD on a bowl, and the way in which its log is written.
type trainer struct {
	momentum, decay float64
	keras           bool
	accumulate      int
	rateAhead       bool    // each row has the next one's rate
	gradientScale   float64 // 0 if no gradients are logged
	skipped         float64 // the share of the updates that are not made
	stale           int     // the weights are logged anew only once in so many rows
	offset          float64 // the logged gradients are one worker's, whose first is off by about this
	steps           int     // in each run; 80 by default
	still           bool    // every row has the run's first weights
}

// log returns the table, and the gradient that each step took.
func (c trainer) log() (text string, gradients map[[2]int]vec.Row) {
	rng, every := rand.New(rand.NewPCG(1, 29)), max(1, c.accumulate)
	worker := rand.New(rand.NewPCG(2, 29))
	rate := func(step int) float64 { return 0.05 / float64(int(1)<<(step/20%3)) }
	lines, gradients := []string{"run,step,lr,a,b"}, map[[2]int]vec.Row{}
	if c.gradientScale > 0 {
		lines[0] += ",grad_a,grad_b"
	}
	for run := range 12 {
		x, velocity, mean := vec.Row{2 * rng.NormFloat64(), 2 * rng.NormFloat64()}, make(vec.Row, 2), make(vec.Row, 2)
		var shown vec.Row
		for step := range cmp.Or(c.steps, 80) {
			if step%max(1, c.stale) == 0 {
				shown = slices.Clone(x)
			}
			g := vec.Row{x[0] - 1 + 0.1*rng.NormFloat64(), 2*x[1] + 0.1*rng.NormFloat64()}
			line := fmt.Sprint(run, ",", step, ",", rate(step+ones(c.rateAhead)), ",", shown[0], ",", shown[1])
			if c.gradientScale > 0 {
				line += fmt.Sprint(",", c.gradientScale*g[0]+c.offset*(1+0.1*worker.NormFloat64()), ",", c.gradientScale*g[1])
			}
			lines = append(lines, line)
			if mean.AddScaled(mean, 1/float64(every), g); (step+1)%every > 0 || c.still || c.skipped > 0 && rng.Float64() < c.skipped {
				continue
			}
			gradients[[2]int{run, step / every}] = slices.Clone(mean)
			for i, v := range mean {
				if c.keras {
					velocity[i] = c.momentum*velocity[i] + rate(step)*v
					x[i] -= velocity[i] + rate(step)*c.decay*x[i]
				} else {
					velocity[i] = c.momentum*velocity[i] + v + c.decay*x[i]
					x[i] -= rate(step) * velocity[i]
				}
			}
			clear(mean)
		}
	}
	return strings.Join(lines, "\n") + "\n", gradients
}

func play(t *testing.T, text string, change func(*options)) (*player, error) {
	path := filepath.Join(t.TempDir(), "log.csv")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	o := &options{Options: trainlog.Options{File: []string{path}, UsualNames: true}}
	o.Optimizer, o.Betas, o.Alpha = "sgd", []float64{0.9, 0.999}, 0.99
	change(o)
	learner, err := newLearner(o, plugin.Env{Agents: 1}, nil)
	p, _ := learner.(*player)
	return p, err
}

func TestTheGradientsThatWereTakenAreFound(t *testing.T) {
	for name, c := range map[string]trainer{
		"momentum and decay":            {momentum: 0.9, decay: 0.1},
		"Keras's, and not declared so":  {momentum: 0.9, decay: 0.1, keras: true},
		"micro-batches":                 {accumulate: 4},
		"a rate that is a row ahead":    {rateAhead: true},
		"gradients under a scaler":      {gradientScale: 65536},
		"scaled gradients and momentum": {gradientScale: 0.5, momentum: 0.9},
	} {
		text, want := c.log()
		p, err := play(t, text, func(o *options) { o.Momentum, o.WeightDecay = c.momentum, c.decay })
		if err != nil {
			t.Fatal(name, err)
		}
		rows, _ := p.ReadRows(t.Context(), 0, 1000)
		worst := 0.0
		for j, run := range rows.Run {
			for i, g := range want[[2]int{run, rows.Step[j]}] {
				worst = max(worst, math.Abs(rows.Grad.Row(i)[j]-g))
			}
		}
		if reading := p.Traits().Reading; worst > 1e-6 || rows.Len() < len(want)*9/10 || reading.Unsound != nil || reading.Unscaled != nil {
			t.Errorf("%s: %d of %d gradients, off by up to %g, read as %+v", name, rows.Len(), len(want), worst, reading)
		}
	}
}

func TestWhatCannotBeReadIsMarked(t *testing.T) {
	for c, want := range map[trainer]string{
		{momentum: 0.6}: "[optimiser-memory] []",
		{gradientScale: 1, offset: 2, steps: 300}: "[steps-disagree] []",
		{gradientScale: 1, stale: 5}:              "[] [steps-disagree]",
		{skipped: 0.2}:                            "[] [unknown-scale]",
	} {
		text, _ := c.log()
		if p, _ := play(t, text, func(*options) {}); fmt.Sprint(p.traits.Reading.Unsound, p.traits.Reading.Unscaled) != want {
			t.Errorf("%+v is read as %+v", c, p.traits.Reading)
		}
	}
	text, _ := trainer{still: true, gradientScale: 1}.log()
	if _, err := play(t, text, func(*options) {}); err == nil || !strings.Contains(err.Error(), "never change") {
		t.Error(err)
	}
}

func TestAnAngleIsUnwrapped(t *testing.T) {
	rng, text := rand.New(rand.NewPCG(2, 29)), "run,step,lr,w\n"
	for run := range 20 {
		w := 6 * rng.Float64()
		for step := range 100 {
			text += fmt.Sprintln(run, ",", step, ", 0.05,", math.Remainder(w, 2*math.Pi))
			w -= 0.05 * (math.Sin(w-3) + 0.5*rng.NormFloat64())
		}
	}
	p, _ := play(t, text, func(*options) {})
	if rows, _ := p.ReadRows(t.Context(), 0, 2000); rows.Grad.Row(0).Max() > 4 || p.Traits().Reading.Unsound != nil {
		t.Error(rows.Grad.Row(0).Max(), p.Traits().Reading)
	}
}
