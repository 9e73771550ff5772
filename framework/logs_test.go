package framework_test

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/numeric/wasserstein"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/framework/vec"
)

func gaussianDistance(x vec.Row, mean, sd float64) float64 {
	exact := make(vec.Row, 1<<16)
	vec.Seed(9).Stream(0, 0).Normal(exact)
	exact.Affine(sd, exact, mean)
	return wasserstein.NewLine(exact, len(x)).Distance(slices.Clone(x))
}

// bowlLog is SGD on Σ (θᵢ/sᵢ − 0.5)²/2, with the runs interleaved. Each coordinate's rate suits its scale.
func bowlLog(t *testing.T, scales ...float64) string {
	var text strings.Builder
	rng, theta := vec.Seed(1).Rand(0, 0), make([]float64, 2000*len(scales))
	text.WriteString("run,step,w0" + strings.Repeat(",w1", len(scales)-1))
	rate := 0.1 * slices.Min(scales) * slices.Min(scales)
	for row := range 2000 * 100 {
		fmt.Fprintf(&text, "\n%d,%d", row%2000, row/2000)
		for i, s := range scales {
			v := &theta[row%2000*len(scales)+i]
			if row < 2000 {
				*v = 1.5 * s * rng.NormFloat64()
			}
			fmt.Fprintf(&text, ",%.12g", *v)
			*v -= rate * (*v/s - 0.5 + 0.5*rng.NormFloat64()) / s
		}
	}
	return fmt.Sprintf("[problem]\nbeta = 2\n[learner]\nfile = %q\nstep_size = %v\n[sampler.multikernel]\n", write(t, "log.csv", text.String()), rate)
}

func TestALogWithNoCostAndNoTuning(t *testing.T) {
	costly(t)
	t.Parallel()
	out := runWith(t, bowlLog(t, 1), options(t))
	s := out.Result.Samplers["multikernel"]
	between(t, "W2", gaussianDistance(must(table.Points(filepath.Join(out.Dir, "samples/multikernel.csv"))).Row(0), 0.5, math.Sqrt(0.5)), 0, 0.1)
	if len(s.Minima) != 1 || codes(s.Warnings, out.Result.Learner.Warnings) != nil || out.Result.Chosen["sampler.multikernel.bandwidth"] == nil {
		t.Error(s.Minima, s.Warnings, out.Result.Learner.Warnings, out.Result.Chosen)
	}
}

func TestALogWhoseScalesAreFarApart(t *testing.T) {
	costly(t)
	t.Parallel()
	x := draws(t, bowlLog(t, 0.01, 1), "multikernel", "sampler.multikernel.chains=1024")
	for i, scale := range []float64{0.01, 1} {
		between(t, "a marginal's W2 in sds", gaussianDistance(x.Row(i), 0.5*scale, math.Sqrt(0.5)*scale)/(math.Sqrt(0.5)*scale), 0, 0.15)
	}
}

// A training is minibatch logistic regression with three parameters, and how it is logged.
type training struct {
	runs, every            int
	momentum, decay, start float64
	adam, gradients, after bool
	runColumn              string
	rateColumn             bool
}

const examples, trainingRate = 500, 0.2

func regression() (x [][3]float64, y []float64) {
	for rng := vec.Seed(2).Rand(0, 0); len(y) < examples; {
		row := [3]float64{1, rng.NormFloat64(), rng.NormFloat64()}
		x, y = append(x, row), append(y, math.Floor(rng.Float64()+1/(1+math.Exp(-0.5-row[1]+0.7*row[2]))))
	}
	return x, y
}

func (c training) log(t *testing.T) string {
	var text strings.Builder
	x, y := regression()
	rng := vec.Seed(3).Rand(0, 0)
	text.WriteString(cmp.Or(c.runColumn, "run") + ",step,w0,w1,w2" + map[bool]string{true: ",grad_w0,grad_w1,grad_w2"}[c.gradients] + map[bool]string{true: ",lr"}[c.rateColumn])
	for run := range cmp.Or(c.runs, 200) {
		var w, m, v [3]float64
		for i := range w {
			w[i] = cmp.Or(c.start, 1) * rng.NormFloat64()
		}
		for step := range 300 {
			g, before, rate := [3]float64{}, w, trainingRate/(1+c.decay*float64(step))
			for range 16 {
				k := rng.IntN(examples)
				miss := 1/(1+math.Exp(-vec.Row(w[:]).Dot(x[k][:]))) - y[k]
				vec.Row(g[:]).AddScaled(g[:], miss/16, x[k][:])
			}
			for i := range w {
				m[i] = c.momentum*m[i] + g[i]
				if c.adam {
					v[i] = 0.999*v[i] + 0.001*g[i]*g[i]
					w[i] -= rate * 0.1 * m[i] / (1 - math.Pow(0.9, float64(step+1))) / math.Sqrt(v[i]/(1-math.Pow(0.999, float64(step+1))))
				} else {
					w[i] -= rate * m[i]
				}
			}
			if c.after {
				before = w
			}
			if step%max(1, c.every) == 0 {
				fmt.Fprintf(&text, "\n%d,%d,%.9g,%.9g,%.9g", run, step, before[0], before[1], before[2])
				text.WriteString(map[bool]string{true: fmt.Sprintf(",%.6g,%.6g,%.6g", g[0], g[1], g[2])}[c.gradients] + map[bool]string{true: fmt.Sprint(",", rate)}[c.rateColumn])
			}
		}
	}
	return write(t, "log.csv", text.String())
}

// posterior returns the means and sds of exp(−β · mean loss), by quadrature.
func posterior(beta float64) (mean, sd [3]float64) {
	x, y := regression()
	var points [3][]float64
	var weights []float64
	for k := range 20 * 20 * 20 {
		w, loss := vec.Row{-0.9 + 0.15*float64(k%20), -0.3 + 0.15*float64(k/20%20), -2.2 + 0.15*float64(k/400)}, 0.0
		for j := range y {
			h := w.Dot(x[j][:])
			loss += (math.Log1p(math.Exp(h)) - y[j]*h) / examples
		}
		for i := range points {
			points[i] = append(points[i], w[i])
		}
		weights = append(weights, math.Exp(-beta*(loss-0.5)))
	}
	for i := range points {
		mean[i], sd[i] = stat.PopMeanStdDev(points[i], weights)
	}
	return mean, sd
}

// Each way in which a log misleads must end in the right answer, or in a warning that names the cause.
func TestRealLogsMislead(t *testing.T) {
	costly(t)
	t.Parallel()
	const beta, rate = 100, "learner.step_size=0.2"
	mean, sd := posterior(beta)
	for name, c := range map[string]struct {
		training
		sets          []string
		warning, says string // with no warning, the answer must be right
	}{
		"a good log":               {training{}, []string{rate}, "", ""},
		"momentum":                 {training{momentum: 0.9}, []string{rate}, "optimiser-memory", "learner.momentum"},
		"momentum, undone":         {training{momentum: 0.9}, []string{rate, "learner.momentum=0.9"}, "", ""},
		"adam":                     {training{momentum: 0.9, adam: true}, []string{rate}, "optimiser-memory", "Adam"},
		"adam, with gradients":     {training{momentum: 0.9, adam: true, gradients: true}, nil, "", ""},
		"a mean loss at beta 1":    {training{}, []string{rate, "problem.beta=1"}, "no-evidence", "problem.beta"},
		"logged after the update":  {training{gradients: true, after: true}, nil, "late-rows", "after the update"},
		"a decaying rate, unused":  {training{decay: 0.02, rateColumn: true}, []string{rate}, "unused-rate", `"lr"`},
		"a decaying rate, used":    {training{decay: 0.02, rateColumn: true}, nil, "", ""},
		"a decaying rate, hidden":  {training{decay: 0.02}, []string{rate}, "early-late", "learning rate may decay"},
		"every 50th step":          {training{every: 50}, []string{rate}, "coarse-log", "every 50 steps"},
		"all runs start near zero": {training{start: 0.01}, []string{rate}, "narrow-log", "same"},
		"one run":                  {training{runs: 1}, []string{rate}, "narrow-log", "only 1 run"},
		"runs told apart by seed":  {training{runColumn: "seed"}, []string{rate}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if !slices.Contains([]string{"", "late-rows", "no-evidence", "early-late"}, c.warning) { // the log alone shows the others
				c.sets = append(c.sets, "sampler.multikernel={chains=64, steps=10, step_size=0.01, bandwidth=0.1}")
			} else if name != "a good log" {
				costly(t)
			}
			r := run(t, fmt.Sprintf("[problem]\nbeta = %d\n[learner]\nfile = %q\ncolumns = ['w0', 'w1', 'w2']\n[sampler.multikernel]\nchains = 400\nsteps = 300\npool = 2", beta, c.log(t)), c.sets...)
			s := r.Samplers["multikernel"]
			t.Log(codes(r.Learner.Warnings, s.Warnings), *s.Evidence)
			if c.warning != "" {
				wantWarning(t, slices.Concat(r.Learner.Warnings, s.Warnings), c.warning, c.says)
			} else if got := codes(r.Learner.Warnings, s.Warnings); got != nil {
				t.Error("a sound log drew the warnings", got)
			}
			if c.warning == "narrow-log" && (!s.Evidence.Withheld || s.Minima != nil) {
				t.Error("a narrow log gave a confident picture")
			}
			for i := range 3 * map[string]int{"": 1, "late-rows": 1}[c.warning] {
				within(t, "a mean's error in sds", (float64(s.Mean[i])-mean[i])/sd[i], 0, 0.25)
				within(t, "the width", float64(s.SD[i])/sd[i], 1, 0.15)
			}
		})
	}
	_, err := try(t, fmt.Sprintf("[learner]\nfile = %q\nstep_size = 0.2\nusual_names = false\ncolumns = ['w0', 'w1', 'w2']\n[sampler.multikernel]", training{runColumn: "seed", runs: 3}.log(t)), options(t))
	wantError(t, err, 2, "resets within a run", "seed")
	r := run(t, fmt.Sprintf("[learner]\nfile = %q\nstep_size = 0.2\n[sampler.multikernel]\nchains = 400\nsteps = 300", training{}.log(t)))
	if s := r.Samplers["multikernel"]; r.Chosen["problem.beta"] == nil || len(s.Warnings) > 0 || r.Learner.Passes < 1 {
		t.Error("with β left open:", r.Chosen, s.Warnings, r.Learner.Passes)
	}
}

func TestBadLogsAreReportedWithTheirPlace(t *testing.T) {
	t.Parallel()
	body := ""
	for k := range 40 {
		body += fmt.Sprintf("%d,%d,%v\n", k/10, k%10, math.Sin(float64(k)))
	}
	for _, c := range [][]string{
		{"run,step,w\n" + body, "learner.columns=['v']", "log.csv", `"v"`},
		{"run,step,w\n" + body + "3,10,abc\n", "seed=1", "log.csv", "42", `"w"`, "abc"},
		{"run,step,w\n" + body + "3,10,inf\n3,11,1\n", "seed=1", "log.csv", "42", `"w"`},
		{"run,step,w\n0,0,1\n0,1,2\n", "seed=1", "log.csv", "too short"},
		{"run,step,loss\n" + body, "seed=1", "learner.columns", "loss"},
	} {
		_, err := try(t, fmt.Sprintf("[learner]\nfile = %q\nstep_size = 0.1\n[sampler.multikernel]", write(t, "log.csv", c[0])), options(t, c[1]))
		wantError(t, err, 2, c[2:]...)
	}
}

func TestASavedStreamReplays(t *testing.T) {
	costly(t)
	t.Parallel()
	o := options(t, "sampler.psgld.steps=1")
	o.SaveStream, o.SamplesOnly = true, true
	log := filepath.Join(runWith(t, "sgd-converging", o).Dir, "stream", "log.csv")
	r := run(t, fmt.Sprintf("[problem]\nbeta = 2\nJ = '(x - 0.5)^2 / 2'\n[learner]\nfile = %q\n[sampler.multikernel]\nchains = 1024", log))
	between(t, "W2", r.Samplers["multikernel"].W2.Value, 0, 0.1)
	if len(r.Learner.Warnings) > 0 {
		t.Error(r.Learner.Warnings)
	}
}
