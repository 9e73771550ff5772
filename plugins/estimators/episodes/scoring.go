package episodes

import (
	"context"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
)

// A scorer finds the unknowns under which the filters best predict the actions.
type scorer struct {
	*tally
	ctx      context.Context
	progress func()          // is called before each sweep
	filters  map[int]*filter // by the number of choices
	gram     *gram
}

func newScorer(ctx context.Context, t *tally, progress func()) *scorer {
	return &scorer{tally: t, ctx: ctx, progress: progress, filters: map[int]*filter{}, gram: newGram(t.size())}
}

// A guess is a learner and its unknowns, with what the first blocks say of them.
type guess struct {
	learner
	estimate
	blocks int // that it rests on
}

// each takes every track through its filter. Before each update it calls visit, with the log-likelihood of the cell's counts.
func (s *scorer) each(g *guess, runs int, slopes bool, visit func(state int, c *cell, f *filter, logLikelihood float64)) {
	s.progress()
	for run := 0; run < runs && s.ctx.Err() == nil; run++ {
		for _, one := range s.tracks(run) {
			choices := s.Choices[one.state]
			if s.filters[len(choices)] == nil {
				s.filters[len(choices)] = newFilter(len(choices), s.size())
			}
			f := s.filters[len(choices)]
			if g.pinned == free || s.tabled { // with a table, each state pins its own first choice
				f.start(g.pinned, g.spread)
			} else {
				f.start(slices.Index(choices, one.state*s.Actions+g.pinned), g.spread)
			}
			s.prefer(f, choices, g.unknowns)
			for k := 0; k < len(one.cells) && one.cells[k].block < g.blocks; k++ {
				c := &one.cells[k]
				if visit(one.state, c, f, f.observe(c.counts)); k+1 < len(one.cells) {
					f.update(c, g.unknowns, g.learner, g.noise*g.noise/s.busiest, one.cells[k+1].block-c.block, slopes)
				}
			}
			f.flush(s.gram)
		}
	}
}

// prefer starts a filter from the first preferences that the runs share.
func (s *scorer) prefer(f *filter, choices []int, unknowns vec.Row) {
	for i := 0; i < len(f.mean) && s.first < s.decay; i++ {
		slope := f.slopes[i][s.first:s.decay]
		s.describe(slope, 1, choices[i+1])
		s.describe(slope, -1, choices[0])
		f.mean[i] = f.slopes[i].Dot(unknowns)
	}
}

// measure fills in a guess's log-likelihood, score and information.
func (s *scorer) measure(g *guess) {
	g.logLikelihood, g.score = 0, make(vec.Row, s.size())
	s.each(g, len(s.runs), true, func(_ int, c *cell, f *filter, logLikelihood float64) {
		g.logLikelihood += logLikelihood
		f.inform(c.counts, g.score, s.gram)
	})
	g.information = s.gram.take()
}

// improve takes up to some steps of Fisher scoring from a guess.
func (s *scorer) improve(g guess, steps int) guess {
	s.measure(&g)
	for ; ; steps-- {
		p, ok := g.settlePrior()
		if !ok || steps == 0 || p.gain < 0.5 || s.ctx.Err() != nil || !s.advance(&g, p.step) {
			g.evidence -= max(0, p.gain-5) // a large gain that was not had is no evidence
			return g
		}
	}
}

// advance takes as much of a step as gains anything, and reports whether any did.
func (s *scorer) advance(g *guess, step vec.Row) bool {
	for _, share := range []float64{1, 0.3} {
		next := *g
		next.unknowns = make(vec.Row, len(step))
		next.unknowns.AddScaled(g.unknowns, share, step)
		if s.measure(&next); next.logLikelihood-next.penalty() > g.logLikelihood-g.penalty() {
			*g = next
			return true
		}
	}
	return false
}
