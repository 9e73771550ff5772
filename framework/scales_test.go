package framework_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// An exactProblem is a scenario whose answer is known.
type exactProblem struct {
	scenario string
	mean, sd []float64
	lambda0  float64
}

// judge runs a problem at the defaults. It is right if each mean is within 0.1 sd, and each sd and λ₀ within 10%, beyond sampling error.
func (p exactProblem) judge(t *testing.T, sets ...string) (right bool, s *result.Sampler) {
	t.Helper()
	r := run(t, p.scenario, sets...)
	s, right = r.Samplers[r.Order[0]], true
	noise := 3 / math.Sqrt(2048)
	for i, sd := range p.sd {
		right = right && math.Abs(float64(s.Mean[i])-p.mean[i]) < (0.1+noise)*sd && math.Abs(float64(s.SD[i])/sd-1) < 0.1+noise/math.Sqrt2
	}
	if k := s.Killing; k != nil {
		right = right && math.Abs(float64(k.Lambda0)-p.lambda0) < 0.1*p.lambda0+3*float64(k.Lambda0SE)
	}
	if !right || len(s.Warnings) > 0 {
		t.Logf("right: %v, with %v and %v\n%.300s\nmean %.3g, for %.3g\nsd %.3g, for %.3g", right, s.Warnings, r.Chosen, p.scenario, s.Mean, p.mean, s.SD, p.sd)
	}
	return right, s
}

func TestAwkwardProblemsAreRightAtTheDefaults(t *testing.T) {
	costly(t)
	t.Parallel()
	const interval = 0.21762 // the sd of the law ∝ sin(πx) on (0, 1)
	killed := func(problem, start string) string {
		return fmt.Sprintf("[problem]\n%s\n[sampler.killed]\nstart = {mean = %s, sd = 0}", problem, start)
	}
	for name, p := range map[string]exactProblem{
		"a slow rate": {"[problem]\ndim = 3\nkappa = 'dot(x,x)*1e-3'\n[sampler.killed]", []float64{0, 0, 0}, []float64{4.729, 4.729, 4.729}, 0.06708},
		"a long box": {killed("dim = 3\ndomain = '0<x[0]<1 && 0<x[1]<1 && 0<x[2]<10'", "0.5"),
			[]float64{0.5, 0.5, 5}, []float64{interval, interval, 10 * interval}, 9.919},
		"a shell":     {killed("dim = 3\ndomain = '1 < norm(x) < 1.2'", "[1.1, 0, 0]"), []float64{0, 0, 0}, []float64{0.637, 0.637, 0.637}, 123.4},
		"a thin wall": {killed("domain = '0<x<3 && abs(x-1.01)>0.01'", "0.5"), []float64{0.5}, []float64{interval}, 4.935},
		"correlation": {"[problem]\ndim = 2\nJ = '(x[0]^2 - 1.998*x[0]*x[1] + x[1]^2) / (2 * (1 - 0.999^2))'\n[sampler.sgld]", []float64{0, 0}, []float64{1, 1}, 0},
		"a Gamma law": {"[problem]\nJ = 'x - 2*log(x)'\n[sampler.sgld]\nstart = {mean = 1, sd = 0}", []float64{3}, []float64{math.Sqrt(3)}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			if t.Parallel(); name == "a shell" || name == "a long box" {
				costly(t)
			}
			right, s := p.judge(t)
			if t.Logf("mean %.4g, sd %.4g", s.Mean, s.SD); !right || len(s.Warnings) > 0 {
				t.Error("it is wrong, or draws a warning")
			}
			if k := s.Killing; k != nil {
				within(t, "λ₀", k.Lambda0, p.lambda0, 0.02*p.lambda0+4*float64(k.Lambda0SE))
			}
			if name == "correlation" || name == "a slow rate" {
				key := map[bool]string{true: "sampler.sgld={metric='diagonal', steps=2000}", false: "sampler.killed={warm_up='off', steps=2000}"}[s.Killing == nil]
				if right, _ := p.judge(t, key, "restart.sd=0.3"); right {
					t.Error("it passes without the warm-up too")
				}
			}
		})
	}
}

func TestMinimaAreThoseThatTheDrawsEstablish(t *testing.T) {
	costly(t)
	t.Parallel()
	for name, c := range map[string]struct {
		problem, sampler string
		at, shares       []float64
	}{
		"two wells in 4-D": {"dim = 4\nJ = '(x[0]^2-1)^2 + dot(x[1:],x[1:])/2'", "", []float64{-1, 1}, []float64{0.5, 0.5}},
		"a curved valley":  {"dim = 2\nJ = 'x[0]^2/2 + 5*(x[1]-x[0]^2)^2'", "", []float64{0}, []float64{1}},
		"unequal wells":    {"dim = 3\nJ = '-log(0.3*exp(-(x[0]+2)^2/2) + 0.7*exp(-(x[0]-2)^2/2)) + dot(x[1:],x[1:])/2'", "", []float64{-2, 2}, []float64{0.3, 0.7}},
		"wells far apart":  {"J = '-logsumexp([-x^2/2, -(x-60)^2/2])'", "start = {mean = 30, sd = 10}\nstep_size = 0.05\nsteps = 800", []float64{0, 60}, []float64{0.5, 0.5}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range seeds(1, 10) {
				s := run(t, fmt.Sprintf("seed = %d\n[problem]\n%s\n[sampler.sgld]\n%s", seed, c.problem, c.sampler)).Samplers["sgld"]
				if len(s.Minima) != len(c.at) {
					t.Fatal(s.Minima, s.Warnings)
				}
				slices.SortFunc(s.Minima, func(a, b result.Minimum) int { return cmp.Compare(a.At[0], b.At[0]) })
				for k, m := range s.Minima {
					within(t, "a minimum", m.At[0], c.at[k], 0.6)
					within(t, "its share", m.Share, c.shares[k], 0.05)
				}
				if name == "wells far apart" {
					between(t, "the cost's error", *s.CostRMSE, 0, 0.2)
				}
			}
		})
	}
}

// drawProblem returns a random problem of one of five kinds.
func drawProblem(kind int, rng *rand.Rand) (p exactProblem) {
	logUniform := func(low, high float64) float64 { return low * math.Pow(high/low, rng.Float64()) }
	list := func(v []float64) string { return strings.ReplaceAll(fmt.Sprint(v), " ", ", ") }
	dim, scale := 1+rng.IntN([]int{20, 20, 6, 6, 20}[kind]), logUniform(0.01, 100)
	var terms []string
	for i := range dim {
		size := scale * logUniform(0.5, 2)
		centre := 3 * scale * rng.NormFloat64()
		p.mean, p.sd = append(p.mean, centre), append(p.sd, size)
		switch kind {
		case 0:
			p.sd[i] = logUniform(0.01, 100)
		case 2:
			terms, p.lambda0 = append(terms, fmt.Sprintf("(x[%d] - %v)^2 * %v", i, centre, 0.5/math.Pow(size, 4))), p.lambda0+0.5/(size*size)
		case 3:
			terms = append(terms, fmt.Sprintf("%v < x[%d] < %v", centre-size/2, i, centre+size/2))
			p.sd[i], p.lambda0 = 0.21762*size, p.lambda0+math.Pi*math.Pi/(2*size*size)
		}
	}
	head := fmt.Sprintf("[params]\nm = %s\ns = %s\n", list(p.mean), list(p.sd))
	switch kind {
	case 0: // each coordinate has the correlation rho with the one before
		rho, cost := 1-logUniform(0.001, 1), "z[0]^2/2"
		for i := 1; i < dim; i++ {
			cost += fmt.Sprintf(" + (z[%d] - %v*z[%d])^2 / %v", i, rho, i-1, 2*(1-rho*rho))
		}
		p.scenario = fmt.Sprintf("%s[problem]\ndim = %d\nJ = 'let z = (x - m) / s; %s'\n[sampler.sgld]", head, dim, cost)
	case 2:
		p.scenario = fmt.Sprintf("[problem]\ndim = %d\nkappa = '%s'\n[sampler.killed]", dim, strings.Join(terms, " + "))
	case 3:
		p.scenario = fmt.Sprintf("[problem]\ndim = %d\ndomain = '%s'\n[sampler.killed]\nstart = {mean = %s, sd = 0}", dim, strings.Join(terms, " && "), list(p.mean))
	default: // two Gaussians at ±u, whose barrier is about |u|²/2 − ln 2
		barrier, weight, u := map[int]float64{1: 0.5 + 3*rng.Float64(), 4: 16 + 20*rng.Float64()}[kind], 0.3+0.4*rng.Float64(), make(vec.Row, dim)
		for i := range u {
			u[i] = rng.NormFloat64()
		}
		u.Affine(math.Sqrt(2*(barrier+math.Ln2)/u.Dot(u)), u, 0)
		p.scenario = fmt.Sprintf("%sv = %s\n[problem]\ndim = %d\nJ = 'let z = (x - m) / s; -logsumexp([%v - dot(z-v, z-v)/2, %v - dot(z+v, z+v)/2])'\n[sampler.sgld]",
			head, list(u), dim, math.Log(weight), math.Log(1-weight))
		for i, v := range u {
			p.mean[i], p.sd[i] = p.mean[i]+p.sd[i]*v*(2*weight-1), p.sd[i]*math.Sqrt(1+4*weight*(1-weight)*v*v)
		}
	}
	return p
}

func TestRandomProblemsAreRightOrWarn(t *testing.T) {
	costly(t)
	t.Parallel()
	n, right, quiet := seeds(8, 200), 0, 0
	for k := range n {
		ok, s := drawProblem(k%4, rand.New(rand.NewPCG(uint64(k), 20))).judge(t)
		if ok {
			right, quiet = right+1, quiet+1-min(1, len(s.Warnings))
		} else if len(s.Warnings) == 0 {
			t.Errorf("problem %d is wrong, with no warning", k)
		}
	}
	atLeast(t, "problems that are right", right, n, 0.9)
	atLeast(t, "of those, with no warning", quiet, right, 0.9)
	for k := range seeds(2, 20) {
		if ok, s := drawProblem(4, rand.New(rand.NewPCG(uint64(k), 21))).judge(t); !ok {
			wantWarning(t, s.Warnings, "unmixed", "")
		}
	}
}

func TestInManyCoordinatesMultikernelSendsTheUserToAFit(t *testing.T) {
	costly(t)
	t.Parallel()
	bowl := plain(31, func(g, x vec.Row) { g.Affine(1, x, 0) }).of(300, 60)
	scenario := "[problem]\nbeta = 4\n" + bowl.scenario(t, 1, "")
	s := run(t, scenario+"[sampler.multikernel]\nchains = 128\nsteps = 50").Samplers["multikernel"]
	wantWarning(t, s.Warnings, "many-coordinates", "[estimator.field]")
	s = run(t, scenario+"[estimator.field]\nsamplers = ['sgld']\n[sampler.sgld]").Samplers["sgld"]
	within(t, "the least sd", slices.Min(s.SD), 0.5, 0.05)
	within(t, "the greatest sd", slices.Max(s.SD), 0.5, 0.05)
}
