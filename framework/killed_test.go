package framework_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/vec"
)

const pi2, bessel = math.Pi * math.Pi, 2.404825557695773

// The exact values are per coordinate. The last two are the Q-process's.
var killedCases = map[string]struct {
	problem                                   string
	h, time                                   float64
	lambda0, mean, variance, qMean, qVariance float64
}{
	"interval": {"domain = '0 < x < 1'", 0.002, 4, pi2 / 2, 0.5, 0.25 - 2/pi2, 0.5, 1.0/12 - 1/(2*pi2)},
	"disk":     {"dim = 2\ndomain = 'dot(x, x) < 1'", 0.002, 8, bessel * bessel / 2, 0, 0.5 - 2/(bessel*bessel), 0, (1 - 2/(bessel*bessel)) / 6},
	"plane":    {"dim = 2\nkappa = 'dot(x, x)'", 0.02, 40, math.Sqrt2, 0, 1 / math.Sqrt2, 0, 0.5 / math.Sqrt2},
	"ou":       {"J = '(x + 1)^2 / 4'\nA = '-(x - 2)^2 / 16'", 0.05, 100, 17.0 / 64, -1, 2, -2, 4.0 / 3},
	"mixture":  {"J = '-log(0.4 * exp(-(x + 1)^2 / 0.72) + 0.6 * exp(-(x - 1)^2 / 0.72))'", 0.02, 50, 1.351134, 0.2, 1.32, 0.363739, 0.993415},
}

func killedScenario(name string) string {
	c := killedCases[name]
	return fmt.Sprintf("[problem]\n%s\n[sampler.killed]\nchains = 4000\nstep_size = %v\nsteps = %v\nstart = { mean = 0.3, sd = 0 }\n", c.problem, c.h, math.Round(c.time/c.h))
}

func TestKilledSamplerMatchesExactValues(t *testing.T) {
	costly(t)
	t.Parallel()
	for name, c := range killedCases {
		ways := map[string][]string{"weights": nil, "fleming-viot": {"sampler.killed.method=fleming-viot"}, "q-process": {"sampler.killed.q_process=true"}}
		if name == "mixture" {
			ways["thinning"] = []string{"sampler.killed.method=thinning", "sampler.killed.cap=35", "sampler.killed.box=[-4, 4]"}
		}
		for way, sets := range ways {
			t.Run(name+" by "+way, func(t *testing.T) {
				if name != "interval" && name != "ou" {
					costly(t)
				}
				t.Parallel()
				o := options(t, sets...)
				o.SamplesOnly = way != "weights" && way != "q-process" || strings.Contains(c.problem, "dim = 2")
				s := runWith(t, killedScenario(name), o).Result.Samplers["killed"]
				k, mean, variance := s.Killing, c.mean, c.variance
				if way == "q-process" {
					mean, variance = c.qMean, c.qVariance
				} else {
					within(t, "λ₀ over the exact one", float64(k.Lambda0)/c.lambda0, 1, 0.04)
				}
				for i := range k.Mean {
					within(t, "the mean's error in sds", (float64(k.Mean[i])-mean)/math.Sqrt(variance), 0, 0.08)
					within(t, "the variance over the exact one", float64(k.Variance[i])/variance, 1, 0.04)
				}
				if !o.SamplesOnly {
					within(t, "the reference's sd over the exact one", float64(s.Reference.SD[0])/math.Sqrt(variance), 1, 0.005)
				}
				if len(s.Warnings) > 0 {
					t.Error(s.Warnings)
				}
			})
		}
	}
}

func TestTheIslandsReport(t *testing.T) {
	t.Parallel()
	s := run(t, "island", "sampler.killed.chains=1000").Samplers["killed"]
	within(t, "the reference's λ₀", s.Killing.ReferenceLambda0, bessel*bessel/2, 0.005)
	between(t, "W2 over its floor", s.W2.Value/s.W2.Floor, 0.5, 2)
}

func TestWithoutTheBridgeTheIntervalFails(t *testing.T) {
	t.Parallel()
	s := run(t, killedScenario("interval"), "sampler.killed.bridge=false").Samplers["killed"]
	between(t, "λ₀ over the exact one", float64(s.Killing.Lambda0)/(pi2/2), 0.8, 0.96)
	wantWarning(t, s.Warnings, "lambda0", "bridge")
}

func TestKilledSamplerInTenDimensions(t *testing.T) {
	costly(t)
	t.Parallel()
	// With exp(2A) = N(0, 1.25 I) and the target N(0, I), each coordinate adds 0.1 to λ₀.
	k := run(t, "[problem]\ndim = 10\nJ = 'dot(x, x) / 2'\nA = '-dot(x, x) / 5'\n[sampler.killed]\nchains = 4000\nstep_size = 0.05\nsteps = 1000\nstart = { mean = 1, sd = 0 }").Samplers["killed"].Killing
	within(t, "λ₀", k.Lambda0, 1, 0.04)
	within(t, "K", k.ReferenceLambda0, 1, 1e-9)
	for i := range 10 {
		within(t, "a mean", k.Mean[i], 0, 0.08)
		within(t, "a variance", k.Variance[i], 1, 0.04)
	}
}

func TestKilledSamplerNamesWhatIsWrong(t *testing.T) {
	costly(t)
	t.Parallel()
	for _, c := range []struct {
		scenario string
		sets     []string
		status   int
		cause    string
	}{
		{"island", []string{"sampler.killed.start.mean=[2, 0]"}, 2, "outside the domain"},
		{"killed-bm", []string{"problem.kappa=-1"}, 2, "not negative"},
		{"killed-bm", []string{"problem.kappa=x[0] - 1"}, 2, "not negative"},
		{"killed-ou", []string{"params.tau2=1.5"}, 2, "assumption 1 fails: the derived killing rate is unbounded below"},
		{"killed-ou", []string{"params.tau2=2", "params.nu=-1"}, 2, "assumption 1 fails"},
		{"killed-bm", []string{"sampler.killed.method=thinning", "sampler.killed.cap=1"}, 2, "above the cap"},
		{"island", []string{"sampler.killed.step_size=1e6"}, 1, "every particle died"},
		{"killed-bm", []string{"problem.kappa=1e9", "sampler.killed.method=fleming-viot"}, 1, "every particle died"},
	} {
		_, err := try(t, c.scenario, options(t, c.sets...))
		wantError(t, err, c.status, c.cause)
	}
	s := run(t, killedScenario("interval"), "problem.kappa=1e9").Samplers["killed"]
	within(t, "λ₀ less 1e9", s.Killing.Lambda0-1e9, pi2/2, 0.04*pi2/2)
	wantWarning(t, run(t, killedScenario("interval"), "problem.kappa=1e9 * x").Samplers["killed"].Warnings, "few-particles", "step_size")
}

func TestAFarWellIsFound(t *testing.T) {
	t.Parallel()
	const scenario = "[problem]\nkappa = 'min(x[0]^2 + 0.5, (x[0]-6)^2) + x[1]^2 + x[2]^2'\n[sampler.killed]\n"
	s := run(t, scenario).Samplers["killed"]
	within(t, "λ₀", s.Killing.Lambda0, 1.5*math.Sqrt2, 3*float64(s.Killing.Lambda0SE))
	between(t, "its error", s.Killing.Lambda0SE, 0, 0.03)
	within(t, "the mean", s.Mean[0], 6, 0.1)

	// Particles that are kept from it say so, and their error reaches it.
	s = run(t, scenario, "sampler.killed.warm_up=off").Samplers["killed"]
	between(t, "the error that it adds", s.Killing.Errors["rare_survivors"], 0.4, 0.6)
	wantWarning(t, s.Warnings, "rare-survivors", "warm_up")
}

func TestTheErrorHoldsTheBiasOfADiffusionWithNoGap(t *testing.T) {
	t.Parallel()
	k := run(t, "[problem]\nA = '-x[0] - x[1]^2 - x[2]^2'\ndomain = 'x[0] > 0'\n[sampler.killed]\nstart = { mean = 1, sd = 0 }").Samplers["killed"].Killing
	within(t, "λ₀", k.Lambda0, 0.5, 3*float64(k.Lambda0SE))
	between(t, "its miss, in errors of noise alone", (k.Lambda0-0.5)/k.Errors["noise"], 3, 100)
}

func TestTheSpectraAgreeWithTheClosedForm(t *testing.T) {
	costly(t)
	t.Parallel()
	// With σ² = 2 and τ² = 4 on the line, the slides' eigenvalues are 3n/8. In the plane they come in pairs.
	for problem, want := range map[string][]float64{
		killedCases["ou"].problem:                            {0, 0.375, 0.75, 1.125, 1.5},
		"dim = 2\nJ = 'dot(x, x) / 2'\nA = '-dot(x, x) / 8'": {0, 0.75, 0.75, 1.5, 1.5},
	} {
		k := run(t, "[problem]\n"+problem+"\n[sampler.killed]\nchains = 256\nsteps = 200\nstep_size = 0.1").Samplers["killed"].Killing
		for n, v := range want {
			within(t, "the closed form", k.ExactSpectrum[n], v, 1e-9)
			within(t, "the killed generator's", k.Spectrum[n]-k.Spectrum[0], v, 0.01*v)
			within(t, "the Q-process's", k.QSpectrum[n], v, 0.01*v)
		}
	}
}

// Particles that share ancestors cross between the modes together, so W2 varies more than resampling them would show.
func TestW2sIntervalHoldsItsSpreadOverSeeds(t *testing.T) {
	costly(t)
	t.Parallel()
	var values, claimed vec.Row
	for seed := range seeds(12, 60) {
		w := run(t, "bimodal", fmt.Sprint("seed=", seed), "sampler.killed.chains=1024", "sampler.killed.steps=1000", "sampler.sgld.steps=1").Samplers["killed"].W2
		values, claimed = append(values, float64(w.Value)), append(claimed, float64(w.High-w.Value)/1.96)
	}
	noise := 2 / math.Sqrt(2*float64(len(values)))
	between(t, "the spread over the one that is claimed", stat.StdDev(values, nil)/stat.Mean(claimed, nil), 0.4, 1+noise)
}

func TestAFarChamberIsFound(t *testing.T) {
	costly(t)
	t.Parallel()
	// A thin tube joins the unit ball to a ball of radius 2, and hardly lowers that one's λ₀.
	const domain = "max(max(1 - dot(x, x), 4 - (x[0]-5)^2 - x[1]^2 - x[2]^2), min(0.09 - x[1]^2 - x[2]^2, x[0] * (5 - x[0]))) > 0"
	k := run(t, "[problem]\ndim = 3\ndomain = '"+domain+"'\n[sampler.killed]\nchains = 512\nstart = { sd = 0 }").Samplers["killed"].Killing
	within(t, "λ₀", k.Lambda0, pi2/8, 3*float64(k.Lambda0SE))
}
