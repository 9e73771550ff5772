package twin

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
)

// Guesses, steps and nudges are shares of each unknown's range.
const (
	firstNudge   = 0.1
	leastNudge   = 0.001
	largestNudge = 0.2
	largestStep  = 0.35
	usualRounds  = 3
	mostRounds   = 9
	// slopeError is the share of the last step that is added to the error, since the slopes are not exact.
	slopeError = 0.15
	// nullDegrees is how many degrees of freedom the twin's own logs should give a variance.
	nullDegrees = 24
)

// A search is one fit in progress.
type search struct {
	*estimator
	layers           []layer
	guess, nudges    vector
	settled          bool
	seeds            int // that have been used
	trained, planned int
}

// run takes Newton steps from the middle of the ranges. It then has the twin write its own logs, and probes each of those.
func (s *search) run(real *log) (found *moments, nulls []*moments, err error) {
	n, hops := len(s.unknowns), len(real.rows)
	s.guess, s.nudges = slices.Repeat(vector{0.5}, n), slices.Repeat(vector{firstNudge}, n)
	logs := min(12, max(3, 1+(nullDegrees+hops-1)/hops))
	round := 2 * (n + 1)
	last := 2 + logs*(round+3) // the trainings that follow the search
	s.planned = min(usualRounds, 1+2*n)*round + last
	for k := 1; ; k++ {
		p, err := s.probe(real, 2)
		if err != nil {
			return nil, nil, err
		}
		guess, nudges := s.next(newMoments(p, s.layers))
		if s.settled || k == mostRounds { // two more twins must bear that out
			more, err := s.land(real.trial, s.newSeeds(2), s.guess, s.guess)
			if err != nil {
				return nil, nil, err
			}
			p.twins = append(p.twins, real.landings(more[0]), real.landings(more[1]))
			found = newMoments(p, s.layers)
			guess, nudges = s.next(found)
		}
		if s.settled || k == mostRounds {
			break
		}
		s.guess, s.nudges = guess, nudges
		s.planned = max(s.planned, s.trained+round+last)
	}
	s.planned = s.trained + last - 2
	trial, seeds := real.trial, s.newSeeds(logs)
	trial.Free = true
	written, err := s.land(trial, seeds, slices.Repeat([]vector{s.guess}, logs)...)
	if err != nil {
		return nil, nil, err
	}
	for k, theta := range written {
		null, err := s.probe(newLog(plugin.Trial{Theta: theta, Run: trial.Run, Step: trial.Step, After: seeds[k]}), 4)
		if err != nil {
			return nil, nil, err
		}
		nulls = append(nulls, newMoments(null, s.layers))
	}
	return found, nulls, nil
}

// next returns the next guess, and nudges that move the landings by about half their noise. It notes whether those are needless.
func (s *search) next(m *moments) (guess, nudges vector) {
	s.settled = true
	numbers := float64(len(m.ends) * len(m.ends[0]))
	for j, step := range m.step {
		se := math.Sqrt(m.influence(m.inverse.RawRowView(j)).variance)
		move := math.Abs(clamp(s.guess[j]+step, 0, 1) - s.guess[j])
		if step != 0 { // a step that is mostly noise is cut short
			step *= 1 - 0.5*se*se/(step*step+se*se)
		}
		guess = append(guess, clamp(s.guess[j]+clamp(step, -largestStep, largestStep), 0, 1))
		nudge := math.Sqrt(numbers/max(m.information.At(j, j), 1e-300)) / 2
		nudges = append(nudges, clamp(nudge, leastNudge, largestNudge))
		if slopeError*move > se/2 || move > max(s.nudges[j], se) || nudges[j] < s.nudges[j]/3 {
			s.settled = false
		}
	}
	return guess, nudges
}

// probe runs some twins of a log. The first is also nudged up in each unknown, and the second down, where the range allows.
func (s *search) probe(l *log, twins int) (*probe, error) {
	seeds, guesses := s.newSeeds(twins), slices.Repeat([]vector{s.guess}, twins)
	for r, sign := range []float64{1, -1} {
		for j, nudge := range s.nudges {
			nudged := slices.Clone(s.guess)
			if nudged[j] += sign * nudge; nudged[j] < 0 || nudged[j] > 1 {
				nudged[j] = s.guess[j] - sign*nudge
			}
			seeds, guesses = append(seeds, seeds[r]), append(guesses, nudged)
		}
	}
	landed, err := s.land(l.trial, seeds, guesses...)
	if err != nil {
		return nil, err
	}
	p := &probe{log: l}
	for k, points := range landed {
		t := l.landings(points)
		if k < twins {
			p.twins = append(p.twins, t)
			continue
		}
		r, j := (k-twins)/len(s.guess), (k-twins)%len(s.guess)
		for h, row := range t {
			floats.Sub(row, p.twins[r][h])
			floats.Scale(1/(guesses[k][j]-s.guess[j]), row)
		}
		p.slopes[r] = append(p.slopes[r], t)
	}
	return p, nil
}

func (s *search) newSeeds(n int) (seeds []vec.Seed) {
	for range n {
		s.seeds++
		seeds = append(seeds, s.seed.For(fmt.Sprint("twin ", s.seeds)))
	}
	return seeds
}

func (s *search) land(trial plugin.Trial, seeds []vec.Seed, guesses ...vector) ([]vec.Block, error) {
	asked := plugin.Trainings{Learner: s.Learner, Trial: trial, Seeds: seeds, Planned: s.planned}
	for _, guess := range guesses {
		settings := maps.Clone(s.known)
		for j, u := range s.unknowns {
			settings[u.name] = u.at(guess[j])
		}
		asked.Settings = append(asked.Settings, settings)
	}
	landed, err := s.train(asked)
	s.trained += len(landed)
	for k, points := range landed {
		if points.NonFinite() >= 0 {
			return nil, fmt.Errorf("the twin's weights stopped being finite at {%s}; "+
				"narrow the ranges to settings at which it trains", s.describe(guesses[k]))
		}
	}
	return landed, err
}

func clamp(v, low, high float64) float64 { return min(high, max(low, v)) }
