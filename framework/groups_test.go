package framework_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/yardstick"
)

// twoKinds is two dozen runs on a bowl. The second dozen have their minimum moved along the first coordinate.
func twoKinds(seed int, moved float64) string {
	rng, log := rand.New(rand.NewPCG(uint64(seed), 30)), &strings.Builder{}
	log.WriteString("kind,run,step,lr,a,b\n")
	for run := range 24 {
		x, best := vec.Row{1 + rng.NormFloat64(), 1 + rng.NormFloat64()}, 1+moved*float64(run/12)
		for step := range 120 {
			fmt.Fprintf(log, "%s,%d,%d,0.05,%s\n", []string{"plain", "moved"}[run/12], run, step, commas(x))
			x.AddScaled(x, -0.05, vec.Row{x[0] - best + 0.3*rng.NormFloat64(), 2*(x[1]-1) + 0.3*rng.NormFloat64()})
		}
	}
	return log.String()
}

func TestRunsThatDoNotShareACostAreNoticed(t *testing.T) {
	t.Parallel()
	_, e := fitText(t, twoKinds(1, 0.3), "columns = ['a', 'b']\n"+field)
	wantWarning(t, e.Warnings, "runs-differ", "--by")
	for _, m := range e.Minima {
		between(t, "the error of a place that is 1 for some runs, and 1.3 for others", m.AtSE[0], 0.075, 1)
	}
	costly(t)
	for moved, differ := range map[float64]bool{0.3: true, 0: false} {
		r, e := fitText(t, twoKinds(1, moved), "group_column = 'kind'\n"+field)
		if *r.GroupsDiffer != differ || len(e.Warnings)+len(e.Minima) > 0 {
			t.Fatal(moved, *r.GroupsDiffer, e.Warnings, e.Minima)
		}
		for name, want := range map[string]float64{"plain": 1, "moved": 1 + moved} {
			m := r.Groups[name].Minima[0]
			within(t, name+" runs' minimum", m.At[0], want, min(0.05, 4*float64(m.AtSE[0])))
		}
	}
}

func TestTheOddClientIsFound(t *testing.T) {
	t.Parallel()
	n, found, placed := seeds(2, 20), 0, 0
	for seed := 1; seed <= n; seed++ {
		log, minima := yardstick.Federation(seed)
		var sets []string
		if seed > 1 { // the first is the scenario's own
			sets = append(sets, fmt.Sprintf("learner.file=%q", write(t, "log.csv", string(log))))
		}
		r := run(t, "federated", sets...)
		if r.OddGroup == "d" {
			found++
		}
		for name, truth := range minima {
			m := r.Groups[name].Params["m"]
			z := max(math.Abs(float64(m.Value[0])-truth[0])/float64(m.SE[0]), math.Abs(float64(m.Value[1])-truth[1])/float64(m.SE[1]))
			if z < 3 {
				placed++
			} else if t.Log(seed, name, m, truth); seed == 1 {
				t.Error("the scenario's own client is misplaced")
			}
		}
		t.Log(codes(r.Learner.Warnings, r.Estimators["parametric"].Warnings))
	}
	atLeast(t, "seeds in which the odd client is found", found, n, 0.9)
	atLeast(t, "clients within three errors", placed, 5*n, 0.97)
}

// Each round begins with steps that are far longer than the rest, and say most.
func TestFirstStepsAreNotWild(t *testing.T) {
	t.Parallel()
	d := plain(2, func(g, x vec.Row) { g[0], g[1] = x[0], 0.9*x[1] }).of(40, 12)
	d.rate, d.noise, d.spread = 0.95, 0.002, 3
	if e, _ := d.fit(t, 1, field); len(e.Warnings) > 0 || e.RowsUsed != e.Rows {
		t.Error(e.Warnings, e.RowsUsed, e.Rows)
	}
}
