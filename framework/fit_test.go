package framework_test

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// The minima of wells, and the depth between them.
var wellPlaces = [2][2]float64{{-1.0241, -0.5121}, {0.9740, 0.4870}}

const wellDepth = 0.2

func wantWells(t *testing.T, e *result.Estimator, margin float64) {
	t.Helper()
	if len(e.Minima) != 2 {
		t.Fatal("the minima are", e.Minima)
	}
	for k, m := range e.Minima {
		for i, v := range m.At {
			within(t, "a coordinate of a well", v, wellPlaces[k][min(i, 1)], margin)
		}
	}
	within(t, "the depth", e.Minima[1].Cost, wellDepth, 3*float64(e.Minima[1].CostSE))
	between(t, "its error", e.Minima[1].CostSE, 0, 0.05)
}

func TestTheTrainingLogGivesBothWellsAndAFormula(t *testing.T) {
	t.Parallel()
	out := runWith(t, "training-log", options(t, "sampler.multikernel={chains=64, steps=20}"))
	e := out.Result.Estimators["field"]
	wantWells(t, e, 0.03)
	// The printed formula is the fit.
	pasted := write(t, "pasted.toml", fmt.Sprintf("[problem]\ndim = 2\nJ = %q", e.Formula))
	there := framework.Query{At: []float64{0.3, -0.7}}
	want := must(framework.Evaluate(t.Context(), out.Dir, there, options(t))).Grad.Point(0)
	got := must(framework.Evaluate(t.Context(), pasted, there, options(t))).Grad.Point(0)
	if !floats.EqualApprox(got, want, 1e-4) {
		t.Error(got, want)
	}
	at := func(x ...float64) *framework.Evaluation {
		return must(framework.Evaluate(t.Context(), out.Dir, framework.Query{At: x}, options(t)))
	}
	within(t, "J in the upper well", at(wellPlaces[1][:]...).J[0], float64(e.Minima[1].Cost), 1e-3)
	if !at(0, 0).Supported[0] || at(9, 0).Supported[0] {
		t.Error("the support is not where the data are")
	}
}

func TestAFitHasAsManyMinimaAsTheCost(t *testing.T) {
	costly(t)
	t.Parallel()
	e, _ := plain(5, wells).fit(t, 1, field)
	wantWells(t, e, 0.1)
	valley := plain(2, func(g, x vec.Row) {
		g[1] = 20 * (x[1] - x[0]*x[0])
		g[0] = 2*(x[0]-1) - 2*x[0]*g[1]
	}).of(200, 100)
	valley.rate, valley.spread = 0.001, 0.8
	if e, _ = valley.fit(t, 1, field); len(e.Minima) != 1 {
		t.Fatal("a curved valley has the minima", e.Minima)
	}
	for i, v := range e.Minima[0].At {
		within(t, "its minimum", v, 1, 4*float64(e.Minima[0].AtSE[i]))
	}
}

func TestALogWithoutNoiseGivesTheCostExactly(t *testing.T) {
	t.Parallel()
	d := plain(2, func(g, x vec.Row) { g[0], g[1] = 2*x[0]*(x[0]*x[0]-1)+0.1, x[1] }).of(50, 20)
	d.noise = 0
	if e, _ := d.fit(t, 1, field); e.Formula != "0.5 * x[0]^4 - 1 * x[0]^2 + 0.5 * x[1]^2 + 0.1 * x[0]" || len(e.Warnings) > 0 {
		t.Error(e.Formula, e.Warnings)
	}
}

func TestLogisticRegressionNeedsNoModel(t *testing.T) {
	t.Parallel()
	c := newClassifier(569, 31, 1, 0.1, 0)
	e, _ := c.descent(1, 1000, 0.5).fit(t, 1, field)
	wantWarning(t, e.Warnings, "flat-direction", "of its 31 directions")
	if len(e.Undetermined) == 0 || len(e.Minima) > 0 {
		t.Error("one run gives", e.Minima)
	}
	costly(t)
	truth, g := make(vec.Row, 31), make(vec.Row, 31)
	for range 2000 {
		c.gradient(g, truth, nil)
		truth.AddScaled(truth, -0.2, g)
	}
	hessian := mat.NewDense(31, 31, nil)
	fd.Jacobian(hessian, func(g, w []float64) { c.gradient(g, w, nil) }, truth, nil)
	var svd mat.SVD
	svd.Factorize(hessian, mat.SVDNone)
	least := svd.Values(nil)[30]
	if e, _ = c.descent(200, 300, 0.5).fit(t, 1, field); len(e.Minima) != 1 {
		t.Fatal(e.Minima, e.Warnings)
	}
	for i, v := range e.Minima[0].At {
		g[i] = float64(v)
	}
	between(t, "the minimum's relative error", floats.Distance(g, truth, 2)/floats.Norm(truth, 2), 0, 0.03)
	within(t, "the least curvature", e.Minima[0].Curvatures[0], least, least/10)
}

func TestOneRunGivesThePenaltiesWeights(t *testing.T) {
	for name, c := range map[string]classifier{"logistic": newClassifier(569, 31, 1, 0.05, 0.02), "softmax": newClassifier(1797, 65, 10, 0.05, 0.02)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.classes > 1 {
				long(t)
			}
			e, _ := c.descent(1, 1000, 0.1).fit(t, 1, c.form(t))
			within(t, "L2", e.Params["l2"].Value[0], 0.05, 0.05*0.05)
			within(t, "L1", e.Params["l1"].Value[0], 0.02, 0.05*0.02)
		})
	}
}

// bump is not linear in its unknowns, which are 1.5, 0.8 and (0.5, −0.25).
const bump = "[estimator.parametric]\nJ = 'dot(x, x) / 10 - h * exp(-k * dot(x - m, x - m))'\nunknown = {h = 1, k = 0.3, m = [0, 0]}"

func bumpField(g, x vec.Row) {
	a, b := x[0]-0.5, x[1]+0.25
	pull := 2 * 1.5 * 0.8 * math.Exp(-0.8*(a*a+b*b))
	g[0], g[1] = x[0]/5+pull*a, x[1]/5+pull*b
}

func TestAFormsMistakesAreNamed(t *testing.T) {
	t.Parallel()
	text := plain(2, bumpField).of(20, 20).scenario(t, 1, bump)
	for set, part := range map[string]string{
		"unknown={h=1, k=1, m=[0, 0], q=1}": "J does not use q", "unknown={h=1, k=1}": `"m"`, "unknown={x=1}": "already has a meaning",
		"J=h * k * m[0] * sqrt(x[0])": "no finite gradient",
	} {
		_, err := try(t, text, options(t, "estimator.parametric."+set))
		wantError(t, err, 2, part)
	}
}

func TestAFitHasTheSameBitsHoweverItIsRun(t *testing.T) {
	t.Parallel()
	wantOneFit(t, "[problem]\ndim = 2\nJ = 'dot(x, x) + cos(x[0])'\n[learner]\nplugin = 'sgd'\nnoise = 1\nagents = 40\nsteps = 30\n"+field+"\n"+bump,
		"fits/field.json", "fits/parametric.json")
}

func TestAWideLogIsFittedInItsLeadingDirections(t *testing.T) {
	t.Parallel()
	d := plain(5000, func(g, x vec.Row) { g.Affine(1, x, 0) }).of(3, 60)
	d.noise = 0.01
	e, _ := d.fit(t, 1, field)
	wantWarning(t, e.Warnings, "leading-directions", "5000 coordinates")
	between(t, "the directions", float64(e.Directions), 1, 24)
	between(t, "the share explained", e.HeldOut.Explained, 0.99, 1)
}

func TestSGLDOnAFitHasTheTrueLaw(t *testing.T) {
	costly(t)
	t.Parallel()
	// The principal axes are the coordinates' own, reflected in the plane across the diagonal.
	const dim, beta = 10, 20
	reflect := func(v vec.Row) { v.Affine(1, v, -2*v.Sum()/dim) }
	curvature := func(i int) float64 { return 1 + float64(i)/3 }
	text := plain(dim, func(g, x vec.Row) {
		copy(g, x)
		reflect(g)
		for i := range g {
			g[i] = curvature(i) * (g[i] - 0.2)
		}
		reflect(g)
	}).of(300, 60).scenario(t, 1, field+"\n[sampler.sgld]\nchains = 2048\nsteps = 500\nstep_size = 0.002")
	for _, used := range []float64{beta, beta / 2, 2 * beta} {
		x := draws(t, text, "sgld", fmt.Sprint("problem.beta=", used))
		for j := range x.Len {
			point := x.Point(j)
			reflect(point)
			x.SetPoint(j, point)
		}
		var shift, stretch float64
		for i := range dim {
			mean, sd := stat.MeanStdDev(x.Row(i), nil)
			want := 1 / math.Sqrt(beta*curvature(i))
			shift, stretch = max(shift, math.Abs(mean-0.2)/want), max(stretch, math.Abs(sd/want-1))
		}
		t.Logf("at beta %v, means are off by up to %.3f sd, and sds by %.3f", used, shift, stretch)
		if passes := shift <= 0.15 && stretch <= 0.1; passes != (used == beta) {
			t.Error("passes:", passes)
		}
	}
}

func TestSamplersOnAFitStayInItsSupport(t *testing.T) {
	t.Parallel()
	text := plain(1, func(g, x vec.Row) { g[0] = x[0] }).scenario(t, 1, field+"\n[sampler.sgld]\nchains = 1024\n[sampler.killed]\nchains = 1024\nsteps = 200")
	r := run(t, text, "problem.beta=4")
	for _, name := range r.Order {
		within(t, name+"'s sd", r.Samplers[name].SD[0], 0.5, 4*0.5/math.Sqrt(2*1024))
		if !r.Samplers[name].Passive {
			t.Error(name, "is not passive")
		}
	}
	out := runWith(t, text, options(t, "problem.beta=0.01", "sampler.killed.steps=1"))
	wantWarning(t, out.Result.Samplers["sgld"].Warnings, "no-evidence", "press against the edge")
	e := must(framework.Evaluate(t.Context(), out.Dir, framework.Query{Points: filepath.Join(out.Dir, "samples", "sgld.csv")}, options(t)))
	if slices.Contains(e.Supported, false) {
		t.Error("a chain left the support")
	}
	_, err := try(t, plain(11, wells).of(5, 20).scenario(t, 1, field+"\n[sampler.killed]"), options(t))
	wantError(t, err, 2, "limited to 10 coordinates")
}

func TestSGLDStaysWhereItsCostIsDefined(t *testing.T) {
	t.Parallel()
	// The gradient is finite below 0 too, and leads away without end. The law is Gamma(1.1, 1).
	x := draws(t, "[problem]\nJ = 'x - log(x) / 10'\n[sampler.sgld]\nsteps = 8000\nstep_size = 0.002\nchains = 2048\nstart = {mean = 1, sd = 0}\n", "sgld").Row(0)
	between(t, "the least draw", x.Min(), 0, 1)
	within(t, "the median", slices.Sorted(slices.Values(x))[1024], 0.7900, 4*0.024)
}
