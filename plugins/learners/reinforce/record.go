package reinforce

import (
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/episodic"
)

// showEpisodes returns a learner that takes the same steps, and shows only their states and actions.
// An agent begins a new run at each restart.
func (l *learner) showEpisodes() plugin.Learner {
	n, sim := l.env.Agents, l.world.newSimulator()
	runs, count := make([]int, n), n
	for j := range runs {
		runs[j] = j
	}
	var shown *episodic.Learner
	shown = episodic.New(l.env, &l.world.Dynamics, func(update int) error {
		for lo := 0; lo < n; lo += group {
			hi, rng := min(n, lo+group), l.env.Seed.Stream(update, lo/group)
			sim.walked = func() {
				for j, run := range runs[lo:hi] {
					pairs, terminated := sim.episode(j)
					shown.Record(run, pairs, terminated)
				}
			}
			g := vec.NewBlock(l.agents.Theta.Dim, hi-lo)
			sim.play(outcome{gradient: g}, l.agents.Theta.Slice(lo, hi), l.baseline.Slice(lo, hi), rng)
			if err := l.agents.Update(update, lo, g); err != nil {
				return err
			}
			for _, j := range l.agents.Restart(update, lo, hi, rng) {
				runs[j] = count
				count++
			}
		}
		return nil
	})
	return shown
}

// episode returns the pairs of an agent's last episode.
func (s *simulator) episode(agent int) (pairs []int, terminated bool) {
	for t := range s.horizon {
		pairs = append(pairs, int(s.path[t][agent]))
		if int(s.path[t+1][agent]) >= s.states*s.actions {
			return pairs, true
		}
	}
	return pairs, false
}
