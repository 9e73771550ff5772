package chains

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
)

// A step size of pace·c², on a Gaussian of sd c, makes the draws 1% too wide.
const pace = 0.08

// Tune fills the plan's unset step size and number of steps from a trial run of a few chains.
//
// It follows, for each coordinate, the length c over which βJ changes by about 1, and returns it.
// For a quadratic, c² = sd(α) / (β sd(g)) wherever the chains are. Once they have settled,
// Stein's identity gives c = 1 / (β rms(g)), which also allows for several wells and for noise in g.
// The lengths stay within their limits, and gradient is told their current values.
// It also reports whether such steps will do: whether the chains settled, on a target not much wider than c.
func Tune(env plugin.Env, plan *plugin.Plan, limit []float64, fence Fence, gradient func(g, x vec.Block, c []float64, rng *vec.Stream)) (_ []float64, enough bool) {
	const trial, settled = 400, 300
	dim := plan.Start.Dim
	picks := make([]int, vec.Width/2)
	for j := range picks {
		picks[j] = j % plan.Start.Len
	}
	x, before, g := plan.Start.Pick(picks), vec.NewBlock(dim, len(picks)), vec.NewBlock(dim, len(picks))
	c, eps, stiffness := make([]float64, dim), make([]float64, dim), make([]float64, dim)
	spread, square, length := make([]float64, dim), make([]float64, dim), make([]float64, dim)
	for i := range c {
		c[i] = min(1, limit[i])
	}
	for k := range trial {
		rng := env.Seed.For("tune").Stream(k, 0)
		gradient(g, x, c, rng)
		for i := range dim {
			row := g.Row(i)
			sd := stat.StdDev(x.Row(i), nil)
			usual := 0.0 // a size of gradient that the step is known to bear
			if want := math.Sqrt(sd / (plan.Beta * stat.StdDev(row, nil))); want > 0 && want < math.Inf(1) {
				if k == 0 {
					c[i], stiffness[i] = want, max(0, plan.Beta*stat.Covariance(x.Row(i), row, nil)/(sd*sd))
				}
				if c[i] < 2*want {
					usual = math.Abs(stat.Mean(row, nil)) + stat.StdDev(row, nil)
				}
				c[i] = min(limit[i], 1.1*c[i], max(want, c[i]/2))
			}
			if k >= settled {
				spread[i] += sd * sd / (trial - settled)
				length[i] += c[i] / (trial - settled)
				square[i] += row.Dot(row) / float64(x.Len) / (trial - settled)
			}
			eps[i] = 2 * pace * c[i] * c[i]
			tame := max(usual, 2*c[i]/(eps[i]*plan.Beta)) // a stray chain goes no further than c in a step
			for j, v := range row {
				row[j] = max(-tame, min(tame, v))
			}
		}
		before.Copy(x)
		Langevin(x, g, plan.Beta, eps, rng)
		if fence != nil {
			fence(x, before)
		}
		env.Progress()
	}
	enough = true
	for i := range c {
		c[i] = min(length[i], 1/(plan.Beta*math.Sqrt(square[i])))
		if !(c[i] > 0) {
			c[i] = length[i] // a trial chain left J's domain; the real run will say so
		}
		eps[i] = Round(min(pace*c[i]*c[i], 0.3/stiffness[i])) // stable at the start too
		x.Row(i).Affine(1/c[i], x.Row(i), 0)
		enough = enough && eps[i] > pace*c[i]*c[i]/2 && c[i] > length[i]/3 && math.Abs(stat.Mean(g.Row(i), nil)) < stat.StdDev(g.Row(i), nil)/2
	}
	_, widest := Widest(x)
	enough = enough && widest < 2.5*math.Pow(1+math.Sqrt(float64(dim)/float64(x.Len)), 2)
	if plan.StepSize == nil {
		plan.StepSize = eps
	}
	if plan.Steps == 0 {
		vec.Row(spread).Div(spread, plan.StepSize)
		plan.Steps = 400
		if need := 25 * slices.Max(spread); need > 400 { // about 12 times the time to relax
			plan.Steps = int(Round(min(need, 20_000)))
		}
	}
	return c, enough
}

// Round keeps two significant digits, so that a chosen setting reads well.
func Round(v float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'e', 1, 64), 64)
	return rounded
}
