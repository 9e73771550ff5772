package episodes

import (
	"context"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/combin"
)

// A scorer finds the unknowns under which the filters best predict the actions.
type scorer struct {
	*tally
	ctx     context.Context
	show    func(share float64)
	sweeps  float64
	filters map[int]*filter // by the number of choices
	gram    *gram
}

func newScorer(ctx context.Context, t *tally, show func(float64)) *scorer {
	return &scorer{tally: t, ctx: ctx, show: show, filters: map[int]*filter{}, gram: newGram(t.unknowns())}
}

// A guess is a learner and its unknowns, with what the first blocks say of them.
type guess struct {
	learner
	blocks    int // that it rests on
	unknowns  vec.Row
	variances [kinds]float64 // of the prior
	large     []int          // the unknowns that stand far out from the rest of their kind

	logLikelihood float64
	score         vec.Row
	information   *mat.SymDense
	evidence      float64 // the logarithm of the blocks' chance under this learner, whatever its unknowns
}

// Unknowns of one kind share a prior variance, which is itself fitted.
const (
	ownKind = iota
	levelKind
	endingKind
	largeKind
	decayKind
	kinds
)

func (w *world) kind(g *guess, unknown int) int {
	switch {
	case slices.Contains(g.large, unknown):
		return largeKind
	case unknown < w.level:
		return ownKind
	case unknown == w.level:
		return levelKind
	case unknown < w.decay:
		return endingKind
	}
	return decayKind
}

// each takes every track through its filter. Before each update it calls visit, with the log-likelihood of the cell's counts.
func (s *scorer) each(g *guess, runs int, slopes bool, visit func(state int, c *cell, f *filter, logLikelihood float64)) {
	s.sweeps++
	s.show(s.sweeps / (s.sweeps + 15))
	for run := 0; run < runs && s.ctx.Err() == nil; run++ {
		for _, one := range s.tracks(run) {
			choices := s.Choices[one.state]
			if s.filters[len(choices)] == nil {
				s.filters[len(choices)] = newFilter(len(choices), s.unknowns())
			}
			f := s.filters[len(choices)]
			if g.pinned == free || s.tabled { // with a table, each state pins its own first choice
				f.start(g.pinned, g.spread)
			} else {
				f.start(slices.Index(choices, one.state*s.Actions+g.pinned), g.spread)
			}
			for k := 0; k < len(one.cells) && one.cells[k].block < g.blocks; k++ {
				c := &one.cells[k]
				if visit(one.state, c, f, f.observe(c.counts)); k+1 < len(one.cells) {
					f.update(c, g.unknowns, g.learner, g.noise*g.noise/s.busiest, one.cells[k+1].block-c.block, slopes)
				}
			}
		}
	}
}

// measure fills in a guess's log-likelihood, score and information.
func (s *scorer) measure(g *guess) {
	g.logLikelihood, g.score = 0, make(vec.Row, s.unknowns())
	s.each(g, len(s.runs), true, func(_ int, c *cell, f *filter, logLikelihood float64) {
		g.logLikelihood += logLikelihood
		f.inform(c.counts, g.score, s.gram)
	})
	g.information = s.gram.take()
}

// A posterior is the Gaussian law of the unknowns that a guess's score and information imply.
type posterior struct {
	step vec.Row       // from the guess to its mean
	gain float64       // in the log of the posterior density, from that step
	root *mat.TriDense // R, where the covariance is RRᵀ
}

func (p posterior) variance(unknown int) float64 {
	row := vec.Row(p.root.RawTriangular().Data[unknown*len(p.step):][unknown:len(p.step)])
	return row.Dot(row)
}

func (s *scorer) penalty(g *guess) (sum float64) {
	for i, v := range g.unknowns {
		sum += v * v / g.variances[s.kind(g, i)] / 2
	}
	return sum
}

// solve returns the posterior, and sets the evidence by Laplace's method. It fails if a filter has diverged.
func (s *scorer) solve(g *guess) (p posterior, ok bool) {
	n := s.unknowns()
	precision, slope, logPrior := mat.NewSymDense(n, nil), slices.Clone(g.score), 0.0
	precision.CopySym(g.information)
	for i, v := range g.unknowns {
		variance := g.variances[s.kind(g, i)]
		precision.SetSym(i, i, precision.At(i, i)+1/variance)
		slope[i] -= v / variance
		logPrior += math.Log(variance)
	}
	upper, ok := lapack64.Potrf(precision.RawSymmetric())
	if g.evidence = math.Inf(-1); !ok || !lapack64.Trtri(upper) {
		return p, false
	}
	p.root, p.step = mat.NewTriDense(n, mat.Upper, upper.Data), slices.Clone(slope)
	for _, how := range []blas.Transpose{blas.Trans, blas.NoTrans} {
		blas64.Trmv(how, upper, blas64.Vector{N: n, Data: p.step, Inc: 1})
	}
	p.gain = p.step.Dot(slope) / 2
	evidence := g.logLikelihood - s.penalty(g) + p.gain - logPrior/2 - combin.LogGeneralizedBinomial(float64(n), float64(len(g.large)))
	for i := range n {
		evidence += math.Log(p.root.At(i, i))
	}
	if evidence-evidence != 0 {
		return p, false
	}
	g.evidence = evidence
	return p, true
}

// adaptPrior moves each variance towards the one with the most evidence (MacKay's rule), and reports whether any had far to go.
func (s *scorer) adaptPrior(g *guess, p posterior) (moved bool) {
	var squares, determined [kinds]float64
	for i, v := range g.unknowns {
		kind := s.kind(g, i)
		squares[kind] += math.Pow(v+p.step[i], 2)
		determined[kind] += 1 - p.variance(i)/g.variances[kind]
	}
	for kind, was := range g.variances {
		if determined[kind] > 1e-9 {
			g.variances[kind] = max(was/10, min(was*10, squares[kind]/determined[kind]))
			moved = moved || determined[kind] > 2 && math.Abs(math.Log(g.variances[kind]/was)) > 0.7
		}
	}
	// A variance that fell to 0 could never rise again.
	floor := 1e-4 * slices.Max(g.variances[:decayKind])
	for kind, least := range [kinds]float64{floor, floor, floor, floor, 1e-8} {
		g.variances[kind] = max(g.variances[kind], least)
	}
	return moved
}

// settlePrior is solve, with the prior's variances fitted.
func (s *scorer) settlePrior(g *guess) (posterior, bool) {
	p, ok := s.solve(g)
	for round, moved := 0, true; ok && moved && round < 8; round++ {
		moved = s.adaptPrior(g, p)
		p, ok = s.solve(g)
	}
	return p, ok
}

// clearGain is the evidence that an unknown must add to stay large.
const clearGain = 4

// pickLarge gives the unknowns that stand out a variance of their own, one at a time, while that has more evidence.
// A sparse reward would otherwise be smeared over all the pairs.
func (s *scorer) pickLarge(g guess) guess {
	for range 16 {
		p, ok := s.solve(&g)
		best, clearest, size := -1, 9.0, 0.0
		for i := 0; ok && i < s.decay; i++ {
			kind := s.kind(&g, i)
			share := 1 - p.variance(i)/g.variances[kind]           // of the unknown that the data determine
			square := math.Pow((g.unknowns[i]+p.step[i])/share, 2) // without the prior's pull
			if z := square * share / p.variance(i); kind != largeKind && kind != levelKind && share > 1e-9 && square > 4*g.variances[kind] && z > clearest {
				best, clearest, size = i, z, square
			}
		}
		if best < 0 {
			break
		}
		trial := g
		trial.large, trial.variances[largeKind] = append(slices.Clip(g.large), best), max(size, g.variances[largeKind])
		if s.settlePrior(&trial); trial.evidence < g.evidence {
			break
		}
		g = trial
	}
	// An early pick may only have stood in for a later one.
	for k := len(g.large) - 1; k >= 0; k-- {
		s.solve(&g)
		trial := g
		trial.large = slices.Delete(slices.Clone(g.large), k, k+1)
		if s.solve(&trial); trial.evidence > g.evidence-clearGain {
			g = trial
		}
	}
	return g
}

// improve takes up to some steps of Fisher scoring from a guess.
func (s *scorer) improve(g guess, steps int) guess {
	s.measure(&g)
	for ; ; steps-- {
		p, ok := s.settlePrior(&g)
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
		if s.measure(&next); next.logLikelihood-s.penalty(&next) > g.logLikelihood-s.penalty(g) {
			*g = next
			return true
		}
	}
	return false
}
