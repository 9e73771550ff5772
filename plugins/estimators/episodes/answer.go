package episodes

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/internal/markov"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// probes is how many random draws stand for the errors that are each pair's own.
const probes = 64

// A finding is what a model makes of the unknowns.
type finding struct {
	estimate
	costs func(unknowns vec.Row) vec.Row // of each pair
	widen float64                        // the factor on the posterior's errors
	// sizeError is as in [plugin.FittedMDP].
	sizeError float64
	unit      float64 // the factor on everything
}

// answer turns a finding into advantages under the uniform policy.
func (w *world) answer(f finding, notes ...string) plugin.Fit {
	n, unknown := len(f.unknowns), result.Number(math.NaN())
	posterior, ok := f.solve()
	scaled := func(factor float64, unknowns vec.Row) vec.Row {
		costs := f.costs(unknowns)
		costs.Affine(factor, costs, 0)
		return costs
	}
	costs, errors := scaled(f.unit, f.unknowns), vec.NewBlock(w.Pairs(), n+probes)
	for k := 0; k < n && ok; k++ {
		errors.SetPoint(k, scaled(f.unit*f.widen, mat.Col(nil, k, posterior.root)))
	}
	for pair, variance := range w.ownVariances(costs, f.unit*f.unit*f.variances[ownKind]) {
		vec.Seed(0).Stream(pair, 0).AddNormal(errors.Row(pair)[n:], math.Sqrt(variance/probes))
	}
	errors = w.Advantages(w.Uniform(), errors)
	advantages := w.Advantages(w.Uniform(), markov.Repeated(costs, 1)).Point(0)
	values, spreads := slices.Repeat([]result.Number{unknown}, w.Pairs()), slices.Repeat([]result.Number{unknown}, w.Pairs())
	prices := slices.Clone(values)
	for _, pair := range slices.Concat(w.Choices...) {
		if w.priced(pair) && ok {
			prices[pair] = result.Number(costs[pair])
			values[pair], spreads[pair] = result.Number(advantages[pair]), result.Number(math.Sqrt(errors.Row(pair).Dot(errors.Row(pair))))
		}
	}
	m := &plugin.FittedMDP{
		Advantages: slices.Collect(slices.Chunk(values, w.Actions)), AdvantagesSE: slices.Collect(slices.Chunk(spreads, w.Actions)),
		WeightDecay: unknown, WeightDecaySE: unknown, ScaleUnknown: true, SizeError: f.sizeError, Weights: map[string]result.Param{},
		Costs: slices.Collect(slices.Chunk(prices, w.Actions)),
	}
	for k := range errors.Len {
		m.Factor = append(m.Factor, errors.Point(k))
	}
	for k, name := range w.names {
		value, se := unknown, unknown
		if ok && w.spreads[k] < math.Inf(1) {
			value = result.Number(f.unit * f.unknowns[k] / w.spreads[k])
			se = result.Number(f.unit * math.Hypot(f.widen*math.Sqrt(posterior.variance(k)), f.sizeError*f.unknowns[k]) / w.spreads[k])
		}
		m.Weights[name] = result.Param{Value: result.Values{value}, SE: result.Values{se}}
	}
	if !w.tabled {
		notes = append([]string{"The transitions were counted from the episodes."}, notes...)
		m.World = &plugin.World{States: w.states, Actions: w.actions, Start: w.Start, Discount: w.Discount, Choices: w.Choices}
		for _, move := range w.Moves {
			m.World.Moves = append(m.World.Moves, plugin.Move(move))
		}
	}
	return plugin.Fit{MDP: m, Note: strings.Join(notes, " ")}
}

// ownVariances returns the error of each pair that the unknowns leave out. A pair that was never taken
// may cost anything that the prior allows. Counted transitions have the noise of the next state's value.
func (w *world) ownVariances(costs vec.Row, prior float64) vec.Row {
	variances, means := make(vec.Row, w.Pairs()), make(vec.Row, w.Pairs())
	values := w.Under(markov.Repeated(w.Uniform(), 1)).Values(markov.Repeated(costs, 1)).Point(0)
	for _, m := range w.Moves {
		means[m.Pair] += m.Chance * values[m.Next]
		variances[m.Pair] += m.Chance * values[m.Next] * values[m.Next]
	}
	anywhere := stat.PopVariance(values, nil) // counts as one more outcome, since a few that agree prove little
	for pair, n := range w.followed {
		spread := max(0, variances[pair]-means[pair]*means[pair])
		if variances[pair] = 0; !w.tabled && w.taken[pair] > 0 {
			variances[pair] = w.Discount * w.Discount * (n*spread + anywhere) / (n + 1) / max(1, n)
		} else if !w.priced(pair) {
			variances[pair] = prior
		}
	}
	return variances
}

func (l learner) describe(w *world) string {
	text := "REINFORCE"
	if l.baseline {
		text += " with a baseline"
	}
	switch {
	case l.pinned == free:
		return text + ", all logits free"
	case w.tabled:
		return text + ", each state's first logit pinned"
	}
	return fmt.Sprintf("%s, the logit of “%s” pinned", text, w.actions[l.pinned])
}

// answer returns the fit of REINFORCE. It has that model's own errors only if the model was borne out, by predicting later episodes with little noise.
func (s *scorer) answer(best guess, borneOut bool) plugin.Fit {
	found := finding{estimate: best.estimate, costs: s.costs, widen: 1, unit: 1}
	var notes []string
	if s.perBlock > 1 {
		notes = append(notes, fmt.Sprintf("Each run's policy was followed in up to %d stretches, and taken to be steady within one.", s.blocks))
	}
	if !borneOut {
		found.widen, found.sizeError = modelError, sizeError
		notes = append(notes, "The episodes do not show that the agent is of that kind, so the errors allow for any that improves.")
	} else if s.features == nil && s.sparse(s.costs(best.unknowns)) {
		found.widen = 2
		notes = append(notes, "The reward is sparse: a few actions hold nearly all of it. The errors were doubled to allow for that.")
	}
	fit := s.world.answer(found, notes...)
	fit.Model, fit.MDP.Learner, fit.MDP.Paths = best.describe(s.world), "reinforce", s.paths(best)
	return fit
}

// sparse reports whether a tenth of the pairs hold three quarters of the costs' variation.
func (w *world) sparse(costs vec.Row) bool {
	var seen vec.Row
	for pair, cost := range costs {
		if w.priced(pair) {
			seen = append(seen, cost)
		}
	}
	seen.Affine(1, seen, -linalg.Median(seen))
	seen.Mul(seen, seen)
	slices.Sort(seen)
	return len(seen) >= 10 && seen[len(seen)*9/10:].Sum() > 0.75*seen.Sum()
}

// paths returns how the first run came to prefer an action.
func (s *scorer) paths(best guess) []plugin.PolicyPath {
	played := []float64{0}
	for block := range slices.Chunk(s.runs[0].updates(), s.perBlock) {
		played = append(played, played[len(played)-1]+float64(len(slices.Concat(block...))))
	}
	paths := s.newPaths()
	s.each(&best, 1, false, func(state int, c *cell, f *filter, _ float64) {
		f.setPolicy(f.mean)
		paths.add(state, played[c.block], c.counts, f.policy)
		f.setPolicy(f.point)
	})
	return paths.clearest()
}
