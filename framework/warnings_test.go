package framework_test

import (
	"fmt"
	"strings"
	"testing"
)

// Each of these runs is wrong in a way that W2 and its floor alone would hide or misname.
func TestWrongRunsAreNotCalledRight(t *testing.T) {
	costly(t)
	t.Parallel()
	for _, c := range []struct{ j, rest, code, says string }{
		{"x[0]^2 / 2 + (x[1] / 100)^2 / 2", "steps = 400\nstep_size = [1e-9, 500]\nstart = { mean = [8, 0], sd = [0.01, 100] }", "frozen", "did not move"},
		{"x[0]^2 / 2 + (x[1] / 100)^2 / 2", "steps = 400\nstep_size = [3, 500]", "off-target", "x0"},
		{"log(1 + x^2)", "steps = 200\nstep_size = 0.1\nstart.mean = 50", "no-reference", "finite variance"},
		{"x - 2 * log(x)", "steps = 200\nstep_size = 0.5\nstart = { mean = 3, sd = 0.5 }", "off-target", "lower step_size"},
		{"x - 2 * log(x)", "plugin = 'multikernel'\nsteps = 200\nstep_size = 0.5\n[restart]\nmean = 3\nsd = 0.5", "undefined", "exp(x)"},
		{"3 * abs(x) + x^2 / 2", "plugin = 'killed'", "rough-cost", "abs"},
		{"x^2 / 2", "plugin = 'psgld'\nsteps = 2000\nstep_size = 100", "thrown", "Lower step_size"},
		{"x^2 / 2", "plugin = 'psgld'\nsteps = 2000\nstart.mean = 100", "frozen", "Set start"},
		{"x^2 / 2", "plugin = 'psgld'\nsteps = 4000\n[restart]\ndensity = 'abs(x) < 3 ? 1 : 0'", "outside-restart", "restart.density"},
	} {
		s := run(t, fmt.Sprintf("[problem]\nJ = '%s'\n[sampler.sgld]\nchains = 256\n%s", c.j, c.rest)).Samplers["sgld"]
		wantWarning(t, s.Warnings, c.code, c.says)
		if s.W2 != nil && s.W2.AtFloor {
			t.Errorf("%s is as good as exact", c.j)
		}
	}
}

func TestWellsGetDepthsOnlyIfChainsCross(t *testing.T) {
	costly(t)
	t.Parallel()
	var log strings.Builder
	log.WriteString("run,x,grad_x\n")
	for k := range 2000 {
		x := float64(k*37%2000)/500 - 2
		fmt.Fprintf(&log, "%d,%v,%v\n", k%200, x, 4*x*(x*x-1)+0.3)
	}
	text := fmt.Sprintf("[learner]\nfile = %q\n[sampler.multikernel]\nchains = 1024\nsteps = 3000\npool = 1", write(t, "log.csv", log.String()))
	cold := run(t, text, "problem.beta=8").Samplers["multikernel"]
	wantWarning(t, cold.Warnings, "unmixed", "problem.beta")
	warm := run(t, text, "problem.beta=1.5").Samplers["multikernel"]
	if len(cold.Minima) != 2 || cold.Minima[1].Cost.Known() || len(warm.Minima) != 2 || len(warm.Warnings) > 0 {
		t.Fatal(cold.Minima, warm.Minima, warm.Warnings)
	}
	// The logarithm of the wells' ratio has a standard error of 0.07.
	within(t, "the upper well's height", warm.Minima[1].Cost, 0.6, 4*0.07/1.5)
}

func TestAutomaticSettingsComeFromAfar(t *testing.T) {
	costly(t)
	t.Parallel()
	for _, j := range []string{"(x / 1e-3)^2 / 2", "(x - 1000)^2 / 2", "(x[0] + 50 * x[1] - 20)^2 * 100 + (x[1] - 0.3)^2 * 8e4"} {
		s := run(t, "[problem]\nJ = '"+j+"'\n[sampler.sgld]\nchains = 512").Samplers["sgld"]
		for i, sd := range s.Reference.SD {
			within(t, j+": the mean's error in standard errors", (s.Mean[i]-s.Reference.Mean[i])/sd*22.6, 0, 4)
			within(t, j+": the width", s.SD[i]/sd, 1, 4.0/32)
		}
	}
	for _, width := range []float64{0.001, 100} {
		k := run(t, fmt.Sprintf("[problem]\ndomain = '1000 < x < 1000 + %v'\n[sampler.killed]\nstart = { mean = '1000 + %[1]v / 2', sd = 0 }", width)).Samplers["killed"].Killing
		within(t, "λ₀ over the exact one", float64(k.Lambda0)*width*width/(pi2/2), 1, 0.04)
	}
}

// The chains' fate says nothing of the learner, and no bandwidth or β would bring them back in reach.
// Nor do the places where they stick show wells of the cost.
func TestStrandedChainsStillGetTheLearnerChecked(t *testing.T) {
	costly(t)
	t.Parallel()
	for _, set := range []string{"step_size=15", "step_size=100", "start.mean=100"} {
		s := run(t, "[problem]\nJ = 'x^2 / 2'\n[sampler.psgld]\nchains = 256\nsteps = 2000", "sampler.psgld."+set).Samplers["psgld"]
		if !s.Diagnostics.Occupation.Known() || strings.Contains(fmt.Sprint(s.Warnings), "problem.beta") {
			t.Errorf("with %s, the occupation is %v, and the warnings are %v", set, s.Diagnostics.Occupation, s.Warnings)
		}
		if len(s.Minima) > 0 {
			t.Errorf("with %s, the cost has the minima %v", set, s.Minima)
		}
	}
}
