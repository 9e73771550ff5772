package reinforce

import (
	"math"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
)

// An observer who sees only states and actions (§3.4.2) estimates θ from action counts, and g from
// the difference of two such estimates. If one count entered both the point and the gradient, its
// noise would narrow the recovered law. So the even episodes give the point, and the odd ones g.

func (o outcome) slice(lo, hi int) outcome {
	return outcome{o.gradient.Slice(lo, hi), [2]vec.Block{o.halves[0].Slice(lo, hi), o.halves[1].Slice(lo, hi)}}
}

// estimate writes the log ratios of the counts, with half a count added.
func (s *simulator) estimate(theta vec.Block, counts table) {
	i := 0
	for _, pairs := range s.process.Choices {
		for _, pair := range pairs[1:] {
			row := theta.Row(i)
			for j := range row {
				row[j] = (counts[pair][j] + 0.5) / (counts[pairs[0]][j] + 0.5)
			}
			row.Log(row)
			i++
		}
	}
}

func (l *learner) startWatching() error {
	if l.Episodes < 2 {
		return plugin.Invalid("episodes", `must be at least 2 with observe = "paths", which splits them in halves; 32 works well`)
	}
	dim, n := l.agents.Theta.Dim, l.agents.Theta.Len
	l.ahead = &outcome{vec.NewBlock(dim, n), [2]vec.Block{vec.NewBlock(dim, n), vec.NewBlock(dim, n)}}
	l.Keep(l.ahead.gradient, l.ahead.halves[0], l.ahead.halves[1])
	sim := l.world.newSimulator()
	for lo := 0; lo < n; lo += group {
		hi := min(n, lo+group)
		sim.play(l.ahead.slice(lo, hi), l.agents.Theta.Slice(lo, hi), l.baseline.Slice(lo, hi), l.env.Seed.For("watch").Stream(0, lo))
		l.env.Progress()
	}
	// Two estimates of one θ differ by as much noise as two of consecutive θ do.
	var noise, signal float64
	miss := make(vec.Row, n)
	for i := range dim {
		miss.Sub(l.ahead.halves[0].Row(i), l.ahead.halves[1].Row(i))
		noise += miss.Dot(miss)
		signal += l.ahead.gradient.Row(i).Dot(l.ahead.gradient.Row(i))
	}
	if ratio := math.Sqrt(noise/signal) / l.StepSize; ratio > 10 {
		l.env.WarnOf(
			"path-noise", "episodes",
			"Noise in the action counts, divided by the learning rate, is %.0f times the gradient, and dominates what the observer sees. Raise learner.episodes or learner.step_size.",
			ratio,
		)
	}
	return nil
}

// watch takes one step of the agents from lo on, and writes what the observer makes of it.
func (l *learner) watch(sim *simulator, step, lo int, point, g vec.Block, rng *vec.Stream) error {
	hi := lo + g.Len
	seen := l.ahead.slice(lo, hi)
	point.Copy(seen.halves[0])
	g.Copy(seen.halves[1])
	if err := l.agents.Update(step, lo, seen.gradient); err != nil {
		return err
	}
	sim.play(seen, l.agents.Theta.Slice(lo, hi), l.baseline.Slice(lo, hi), rng)
	for i := range g.Dim {
		g.Row(i).Sub(g.Row(i), seen.halves[1].Row(i))
		g.Row(i).Affine(1/l.StepSize, g.Row(i), 0)
	}
	ended := l.agents.Restart(step, lo, hi, rng)
	fresh := outcome{l.ahead.gradient.Pick(ended), [2]vec.Block{l.ahead.halves[0].Pick(ended), l.ahead.halves[1].Pick(ended)}}
	sim.play(fresh, l.agents.Theta.Pick(ended), l.baseline.Pick(ended), rng)
	for k, j := range ended {
		l.ahead.gradient.SetPoint(j, fresh.gradient.Point(k))
		l.ahead.halves[0].SetPoint(j, fresh.halves[0].Point(k))
		l.ahead.halves[1].SetPoint(j, fresh.halves[1].Point(k))
	}
	return nil
}
