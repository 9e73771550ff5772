package framework_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/framework/vec"
)

func TestMDP(t *testing.T) {
	t.Parallel()
	r := run(t, "mdp")
	for name, most := range map[string]float64{"psgld": 0.3, "multikernel": 0.2, "sgld": 0.2} {
		between(t, "W2 of "+name, r.Samplers[name].W2.Value, 0.05, most)
	}
	psgld := r.Samplers["psgld"]
	for i, want := range [][2]float64{{-0.798, 0.814}, {0.951, 0.728}} {
		within(t, "the Gibbs mean", psgld.Reference.Mean[i], want[0], 0.001)
		within(t, "the Gibbs sd", psgld.Reference.SD[i], want[1], 0.001)
	}
	if th := psgld.Theorem; th.Verdict != "hypotheses not met" || !slices.Equal(th.Unmet, []string{"A3.8 (ii)", "A3.8 (iii)", "(3.5)"}) || psgld.Forecast.Verdict != "agrees" {
		t.Error(th.Sentence, psgld.Forecast.Sentence)
	}
	between(t, "the error in C(s,a)", r.MDP.RelativeError, 0, 0.02)
	between(t, "the cost's error", *r.Samplers["sgld"].CostRMSE, 0, 0.1)
	j := must(framework.Evaluate(t.Context(), "mdp", framework.Query{At: []float64{0, 0}}, options(t))).J[0]
	within(t, "J(0, 0)", j, 4.5, 1e-12)
}

func TestThePrintedSignIsWrong(t *testing.T) {
	t.Parallel()
	r := run(t, "double-well")
	ours, printed := r.Samplers["psgld"], r.Samplers["as-printed"]
	between(t, "W2", ours.W2.Value, 0, 0.15)
	between(t, "W2 as printed", printed.W2.Value, 0.4, 2)
	if ours.Forecast.Verdict != "agrees" || printed.Forecast.Verdict != "disagrees" || len(ours.Warnings) > 0 || len(ours.Minima) != 2 {
		t.Error(ours.Forecast.Sentence, printed.Forecast.Sentence, ours.Warnings, ours.Minima)
	}
}

func TestConvergingSGDBiasesOnlyPSGLD(t *testing.T) {
	t.Parallel()
	r := run(t, "sgd-converging")
	between(t, "W2 of psgld", r.Samplers["psgld"].W2.Value, 0.8, 2)
	between(t, "W2 of multikernel", r.Samplers["multikernel"].W2.Value, 0, 0.1)
	wantWarning(t, r.Samplers["psgld"].Warnings, "occupation-bias", "multikernel")
}

// errorsOff returns how many standard errors a sample's mean or variance is from a Gaussian's.
func errorsOff(x vec.Row, mean, variance float64) float64 {
	n := float64(len(x))
	return max(math.Abs(stat.Mean(x, nil)-mean)/math.Sqrt(variance/n), math.Abs(stat.Variance(x, nil)/variance-1)/math.Sqrt(2/n))
}

const bowl = "[problem]\nJ = 'x^2 / 2'\n[sampler.sgld]\nchains = 100_000\nsteps = 1500\nstep_size = 0.01\n"

func TestSGLDHasTheExactVariance(t *testing.T) {
	t.Parallel()
	between(t, "standard errors at β = 1", errorsOff(draws(t, bowl, "sgld").Row(0), 0, 1.0025), 0, 4)
	between(t, "standard errors at β = 4", errorsOff(draws(t, bowl, "sgld", "problem.beta=4").Row(0), 0, 0.2525), 0, 4)
	between(t, "standard errors when 5% too hot", errorsOff(draws(t, bowl, "sgld", "problem.beta=3.8", "sampler.sgld.steps=400").Row(0), 0, 0.2525), 4, 100)
	x := draws(t, bowl, "sgld", "sampler.sgld.chains=10000", "sampler.sgld.steps=3000", "sampler.sgld.preconditioner=1 + tanh(x) / 2")
	between(t, "standard errors with a preconditioner", errorsOff(x.Row(0), 0, 1), 0, 4)
}

func TestPassiveSamplersFindAGaussian(t *testing.T) {
	t.Parallel()
	const text = "[problem]\nJ = '(x - 0.2)^2 / 2'\nbeta = 8\n[restart]\nsd = 1\n[learner]\nagents = 2048\nnoise = 0.1\n" +
		"[sampler.s]\nsteps = 8000\nstep_size = 0.004\nbandwidth = 0.05\nstart = { sd = 0.2 }\nplugin = 'psgld'\n"
	pooled := []string{"sampler.s.plugin=multikernel", "sampler.s.steps=600", "sampler.s.step_size=0.002", "learner.agents=512"}
	for name, sets := range map[string][]string{
		"psgld": nil, "epanechnikov": {"sampler.s.kernel=epanechnikov", "sampler.s.bandwidth=0.1"}, "a density": {"restart={density='1 / cosh(x)^2'}"},
		"linear": pooled, "mean": append(pooled, "sampler.s.fit=mean"), "compact": append(pooled, "sampler.s.kernel=epanechnikov"),
	} {
		t.Run(name, func(t *testing.T) {
			if name != "psgld" && name != "linear" {
				costly(t)
			}
			between(t, "standard errors", errorsOff(draws(t, text, "s", sets...).Row(0), 0.2, 0.125), 0, 4)
		})
	}
	between(t, "standard errors as printed", errorsOff(draws(t, text, "s", "sampler.s.as_printed=true").Row(0), 0.2, 0.125), 4, 1e9)
}

// With a wide kernel, the weighted mean is biased towards where the data are dense.
func TestTheLinearFitBeatsTheMean(t *testing.T) {
	costly(t)
	t.Parallel()
	sets := []string{"sampler.psgld.steps=1", "sampler.multikernel.bandwidth=0.3"}
	linear := run(t, "sgd-converging", sets...).Samplers["multikernel"].W2
	mean := run(t, "sgd-converging", append(sets, "sampler.multikernel.fit=mean")...).Samplers["multikernel"].W2
	if !linear.AtFloor || linear.High > mean.Low {
		t.Errorf("linear: %+v; mean: %+v", linear, mean)
	}
}

func TestDefaultsWorkAtAnyScale(t *testing.T) {
	t.Parallel()
	for _, scale := range []float64{1e-3, 1e3} {
		text := fmt.Sprintf("[params]\ns = %v\n[problem]\nJ = '(x / s - 0.3)^2'\n[restart]\nsd = 's'\n[learner]\nnoise = '0.3 / s'\n", scale)
		// No tuning frees a psgld chain that starts in π's tail.
		for name, s := range run(t, text+"[sampler.sgld]\nchains = 512\n[sampler.psgld]\nchains = 512\nstart.sd = 's / 2'\n[sampler.multikernel]\nchains = 512\n").Samplers {
			between(t, name+"'s W2 in sds", float64(s.W2.Value)/float64(s.Reference.SD[0]), 0, 0.25)
		}
	}
}

const everything = `
[params]
k = 1.5
[problem]
dim = 2
J = "k * dot(x, x) + sin(x[0])"
[learner]
plugin = "sgd"
agents = 300
noise = 0.3
random_runs = true
[sampler.psgld]
chains = 700
steps = 400
[sampler.multikernel]
chains = 300
steps = 70
[sampler.sgld]
chains = 600
steps = 100
[sampler.killed]
chains = 600
steps = 100
`

func TestSamplesDependOnlyOnTheScenario(t *testing.T) {
	costly(t)
	t.Parallel()
	play := func(scenario string, change func(*framework.Options)) (dir string) {
		o := options(t)
		o.SamplesOnly, o.Jobs = true, 2
		change(&o)
		return runWith(t, scenario, o).Dir
	}
	first := play(everything, func(*framework.Options) {})
	others := map[string]string{
		"one job":           play(everything, func(o *framework.Options) { o.Jobs = 1 }),
		"small batches":     play(everything, func(o *framework.Options) { o.BatchSteps = 3 }),
		"messages":          play(everything, func(o *framework.Options) { o.NoSharedMemory = true }),
		"checkpoints":       play(everything, func(o *framework.Options) { o.CheckpointEvery, o.BatchSteps = 1, 30 }),
		"another sampler":   play(everything, func(o *framework.Options) { o.Sets = []string{"sampler.a={plugin='psgld', steps=900}"} }),
		"its own scenario":  play(filepath.Join(first, "scenario.toml"), func(*framework.Options) {}),
		"a different seed:": play(everything, func(o *framework.Options) { o.Sets = []string{"seed=2"} }),
	}
	for _, name := range []string{"psgld", "multikernel", "sgld", "killed"} {
		file := filepath.Join("samples", name+".csv")
		for how, dir := range others {
			for _, file := range []string{file, filepath.Join("traces", name+".npy")} {
				if same := bytes.Equal(must(os.ReadFile(filepath.Join(first, file))), must(os.ReadFile(filepath.Join(dir, file)))); same == (how == "a different seed:") {
					t.Errorf("%s with %s: the same is %v", file, how, same)
				}
			}
		}
		if x := must(table.Points(filepath.Join(first, file))); name != "killed" && len(slices.Compact(slices.Sorted(slices.Values(x.Row(0))))) < x.Len {
			t.Errorf("two chains of %s are equal", name)
		}
	}
}

func TestChainsThatDoNotMoveAreNeverClean(t *testing.T) {
	costly(t)
	t.Parallel()
	for _, tuning := range []string{"steps = 500\nstep_size = 0.01\nbandwidth = 0.3", "steps = 500"} {
		s := run(t, "[problem]\ndim = 10\nJ = 'dot(x, x)'\n[restart]\nsd = 1\n[sampler.psgld]\nchains = 64\n"+tuning).Samplers["psgld"]
		wantWarning(t, s.Warnings, "frozen", "did not move")
		if s.Diagnostics.ESS.Known() {
			t.Error("frozen chains have an effective size")
		}
	}
}

func TestDivergenceNamesItsCauseAndSparesTheRest(t *testing.T) {
	t.Parallel()
	const text = "[problem]\nJ = 'x^4'\n[learner]\nplugin = 'sgd'\n[sampler.multikernel]\nsteps = 50\n[sampler.sgld]\nsteps = 50\nstep_size = 0.01\n"
	for _, c := range [][4]string{{"sampler.sgld.step_size=50", "sgld: chain", "lower step_size", "multikernel"}, {"learner.step_size=50", "sgd: agent", "learner.step_size", "sgld"}} {
		out, err := try(t, text, options(t, c[0], "sampler.sgld.start={sd=1}"))
		wantError(t, err, 1, c[1], "stopped being finite at step", c[2])
		if out.Result.Samplers[c[3]].W2 == nil {
			t.Errorf("%s has no result", c[3])
		}
	}
}

func TestBadCostsAreRefusedBeforeAnyWork(t *testing.T) {
	t.Parallel()
	for j, cause := range map[string]string{
		"sqrt(x[0]) + dot(x, x)": "a start point", "log(x[0]) + dot(x, x)": "falls to −∞", "x[0]^2": "no finite integral", "x[0]^3 + x[1]^2": "no finite integral",
		"(x[0] - x[1])^2": "no finite integral", "tanh(dot(x, x))": "no finite integral", "log(1 + dot(x, x))": "no finite integral",
	} {
		o := options(t)
		_, err := try(t, "[problem]\ndim = 2\nJ = '"+j+"'\n[sampler.sgld]", o)
		wantError(t, err, 2, ":3:", "problem.J", cause)
		if len(must(filepath.Glob(o.Out))) > 0 {
			t.Errorf("%s left a folder", j)
		}
	}
}

func TestAGivenReferenceAndExpectations(t *testing.T) {
	t.Parallel()
	text := "x\n"
	for rng, k := vec.Seed(1).Rand(0, 0), 0; k < 3000; k++ {
		text += fmt.Sprintln(2 + rng.NormFloat64())
	}
	sets := []string{"sampler.sgld.chains=2000", "problem.reference=" + write(t, "draws.csv", text)}
	out, err := try(t, bowl, options(t, append(sets, "expect.sgld.max_w2=1")...))
	wantError(t, err, 3, "above the expected 1")
	within(t, "W2", out.Result.Samplers["sgld"].W2.Value, 2, 4*math.Sqrt(1.0/2000+1.0/3000))
	run(t, bowl, append(sets, "expect.sgld.max_w2=3")...)
}

func TestChainsThatRunAwayAreToldToSlowDown(t *testing.T) {
	t.Parallel()
	for _, steps := range []string{"20", "60", "120"} {
		s := run(t, bowl, "sampler.sgld.chains=64", "sampler.sgld.step_size=50", "sampler.sgld.steps="+steps).Samplers["sgld"]
		if len(s.Warnings) != 1 {
			t.Error(s.Warnings)
		}
		wantWarning(t, s.Warnings, "diverged", "Lower step_size")
	}
}
