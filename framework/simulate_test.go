package framework_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// A descent is SGD that a test simulates by itself, with gradients written by hand.
type descent struct {
	dim, runs, steps    int
	rate, noise, spread float64
	// gradient writes ∇J at x, or a minibatch's estimate of it if rng is not nil.
	gradient func(g, x vec.Row, rng *rand.Rand)
	spoil    func(iterate func(run, step int) vec.Row)
}

// plain is 300 runs of 20 steps, on a field that needs no minibatch.
func plain(dim int, field func(g, x vec.Row)) descent {
	return descent{dim: dim, runs: 300, steps: 20, rate: 0.02, noise: 1, spread: 1, gradient: func(g, x vec.Row, _ *rand.Rand) { field(g, x) }}
}

func (d descent) of(runs, steps int) descent {
	d.runs, d.steps = runs, steps
	return d
}

// iterates returns every θ, by run, step and coordinate.
func (d descent) iterates(seed int) vec.Row {
	rng := rand.New(rand.NewPCG(uint64(seed), 16))
	all, g := make(vec.Row, d.runs*(d.steps+1)*d.dim), make(vec.Row, d.dim)
	iterate := func(run, step int) vec.Row { return all[(run*(d.steps+1)+step)*d.dim:][:d.dim] }
	for run := range d.runs {
		for i := range d.dim {
			iterate(run, 0)[i] = d.spread * rng.NormFloat64()
		}
		for step := range d.steps {
			d.gradient(g, iterate(run, step), rng)
			for i, v := range iterate(run, step) {
				iterate(run, step+1)[i] = v - d.rate*(g[i]+d.noise*rng.NormFloat64())
			}
		}
	}
	if d.spoil != nil {
		d.spoil(iterate)
	}
	return all
}

func saveArray(t *testing.T, data []float64, shape ...int) string {
	dir := folder.Folder(t.TempDir())
	if err := dir.WriteArray("array.npy", data, shape...); err != nil {
		t.Fatal(err)
	}
	return dir.Path("array.npy")
}

// commas writes some numbers as the cells of a CSV row.
func commas(x vec.Row) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(x), "[]"), " ", ",")
}

// scenario saves a log, and returns the text of a scenario that plays it.
func (d descent) scenario(t *testing.T, seed int, rest string) string {
	return fmt.Sprintf("[learner]\nfile = %q\nstep_size = %v\n%s\n", saveArray(t, d.iterates(seed), d.runs, d.steps+1, d.dim), d.rate, rest)
}

// fit runs a scenario whose only estimator is described by rest.
func (d descent) fit(t *testing.T, seed int, rest string) (*result.Estimator, *framework.Outcome) {
	t.Helper()
	out := runWith(t, d.scenario(t, seed, rest), options(t))
	return out.Result.Estimators[out.Result.EstimatorOrder[0]], out
}

const field = "[estimator.field]"

// A tally compares estimates with the truth.
type tally struct{ count, covered, errors, squares float64 }

func (c *tally) add(estimate, se, truth float64) {
	c.count, c.errors, c.squares = c.count+1, c.errors+se, c.squares+(estimate-truth)*(estimate-truth)
	if math.Abs(estimate-truth) <= 1.96*se {
		c.covered++
	}
}

func (c *tally) coverage() float64 { return c.covered / c.count }

// caution is the mean standard error over the errors' rms.
func (c *tally) caution() float64 { return c.errors / c.count / math.Sqrt(c.squares/c.count) }

// addGradients compares a run's fit with the true ∇J, at the supported points of runs that it has not seen.
func (c *tally) addGradients(t *testing.T, d descent, seed int, dir string) {
	all := d.of(10, d.steps).iterates(-1 - seed)
	points := slices.Collect(slices.Chunk(all, d.dim))
	rand.New(rand.NewPCG(0, 0)).Shuffle(len(points), reflect.Swapper(points))
	points = points[:min(200, len(points))]
	q := framework.Query{Points: saveArray(t, slices.Concat(points...), len(points), d.dim)}
	e, truth := must(framework.Evaluate(t.Context(), dir, q, options(t))), make(vec.Row, d.dim)
	for j, x := range points {
		d.gradient(truth, x, nil)
		for i := 0; i < d.dim && e.Supported[j]; i++ {
			c.add(e.Grad.Row(i)[j], e.GradSE.Row(i)[j], truth[i])
		}
	}
}

// wells is the gradient of (x₀² − 1)²/2 + x₀/10 + Σ (xᵢ − x₀/2)².
func wells(g, x vec.Row) {
	g[0] = 2*x[0]*(x[0]*x[0]-1) + 0.1
	for i := 1; i < len(x); i++ {
		g[i] = 2 * (x[i] - x[0]/2)
		g[0] -= g[i] / 2
	}
}

// A classifier is softmax regression with penalties. With one class, it is logistic regression.
// Its features are strongly correlated, as measured ones are, and the last of them is 1.
type classifier struct {
	features []vec.Row
	labels   []int
	classes  int
	l2, l1   float64
}

func newClassifier(rows, features, classes int, l2, l1 float64) classifier {
	const factors = 6
	rng, c := rand.New(rand.NewPCG(7, 7)), classifier{classes: classes, l2: l2, l1: l1}
	normals := func(n int, sd float64) (v vec.Row) {
		for range n {
			v = append(v, sd*rng.NormFloat64())
		}
		return v
	}
	loadings, centres := normals(features*factors, 1/math.Sqrt(factors+1)), normals(max(2, classes)*factors, 0.7)
	for row := range rows {
		label := row % max(2, classes)
		hidden, x := normals(factors, 0.7), normals(features, 0.2)
		hidden.Add(hidden, centres[label*factors:])
		for i := range x {
			x[i] += hidden.Dot(loadings[i*factors:])
		}
		x[features-1] = 1
		c.features, c.labels = append(c.features, x), append(c.labels, label)
	}
	return c
}

// gradient takes batches of 32.
func (c classifier) gradient(g, w vec.Row, rng *rand.Rand) {
	for i, v := range w {
		g[i] = c.l2*v + math.Copysign(c.l1, v)
	}
	batch, width, odds := len(c.labels), len(c.features[0]), make(vec.Row, c.classes)
	if rng != nil {
		batch = 32
	}
	for row := range batch {
		if rng != nil {
			row = rng.IntN(len(c.labels))
		}
		for k := range odds {
			odds[k] = math.Exp(c.features[row].Dot(w[k*width:]))
		}
		total, label := odds.Sum(), c.labels[row]
		if c.classes == 1 {
			total, label = total+1, 1-label
		}
		for k, odd := range odds {
			miss := odd / total
			if k == label {
				miss--
			}
			part := g[k*width:][:width]
			part.AddScaled(part, miss/float64(batch), c.features[row])
		}
	}
}

func (c classifier) descent(runs, steps int, spread float64) descent {
	return descent{dim: c.classes * len(c.features[0]), runs: runs, steps: steps, rate: 0.05, spread: spread, gradient: c.gradient}
}

// form returns the tables of a scenario that gives the classifier's cost, but for the penalties' weights.
func (c classifier) form(t *testing.T) string {
	return c.formAround(t, "LOSS + l2 * dot(x, x) / 2 + l1 * sum(abs(x))", "l2 = 0.01, l1 = 0.01")
}

// formAround is form for any formula, in which LOSS stands for the classifier's mean loss.
func (c classifier) formAround(t *testing.T, formula, unknown string) string {
	width := len(c.features[0])
	text := strings.Join(folder.Numbered("f", width), ",") + ",y\n"
	for row, x := range c.features {
		text += commas(x) + fmt.Sprint(",", c.labels[row], "\n")
	}
	loss := `mean(d, let z = dot(row("f*"), x); softplus(z) - .y * z)`
	if c.classes > 1 {
		loss = fmt.Sprintf(`mean(d, let z = dot(reshape(x, %d, %d), row("f*")); logsumexp(z) - z[.y])`, c.classes, width)
	}
	return fmt.Sprintf("[data]\nd = %q\n[estimator.parametric]\nJ = '%s'\nunknown = {%s}",
		write(t, "table.csv", text), strings.Replace(formula, "LOSS", loss, 1), unknown)
}
