package episodes

import (
	"context"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"gonum.org/v1/gonum/mat"
)

// An improver is any agent whose preferences drift towards its cheaper actions. In the window k, of length Δₖ and
// middle tₖ, a state's actions are drawn from softmax(yₖ), where
//
//	yₖ = first + walkₖ + jitterₖ − Σ_{j<k} Δⱼ exp(−leak (tₖ − tⱼ)) √mⱼ Aⱼc.
//
// Aⱼc is the advantages of the cost c under the window's policy, squared and normalised. mⱼ is a pair's visits over the mean
// pair's: the power 0 would be natural policy gradient and 1 the plain one, and ½ is about what Adam and RMSprop do.
// The first preference, the random walk and the jitter are Gaussian, and the runs are pooled.
//
// So y = Xc + noise, a mixed logit model. Newton's method finds c and y, and MacKay's rule the variances.
type improver struct {
	*world
	estimate
	windows []window
	basis   vec.Block
	leak    float64
	noises  [noiseKinds]float64 // their variances
	drifts  []*drift
}

const (
	firstNoise = iota
	walkNoise
	jitterNoise
	noiseKinds
)

const (
	// Preferences pile up, as under policy gradient, or level off, as a value learner's do.
	pilingUp, levellingOff = 0, 10
	clearLead              = 10 // in evidence, that levelling off needs. It says little of the cost, and a short trial flatters it.
	// No real agent follows this model. With these allowances, its intervals held on the agents that it was tuned on.
	modelError = 2   // the factor on its errors
	sizeError  = 0.5 // see [plugin.FittedMDP]
	// The rounds that both leaks get, and that the likelier gets in all.
	trialRounds, mostRounds = 5, 16
)

// usualNoises returns the variances to start from. Each also counts as one observation, since one state says little of them.
func usualNoises() [noiseKinds]float64 { return [...]float64{1, 1, 0.05} }

func fitImproving(ctx context.Context, w *world, runs []run, progress func()) *improver {
	windows := w.windows(runs)
	basis, kinds := w.basis()
	var pushes []vec.Block
	for _, one := range windows {
		pushes = append(pushes, w.pushes(one, basis))
	}
	sums := newGram(len(kinds))
	rounds := func(m *improver, n int) {
		for ; n > 0 && ctx.Err() == nil; n-- {
			progress()
			m.round(sums)
		}
	}
	var best *improver
	for _, leak := range []float64{pilingUp, levellingOff} {
		m := &improver{world: w, windows: windows, basis: basis, leak: leak, noises: usualNoises()}
		m.unknowns, m.kinds = make(vec.Row, len(kinds)), kinds
		for _, kind := range kinds {
			m.variances[kind] = 4
		}
		for state, pairs := range w.Choices {
			if len(pairs) > 1 && w.taken[state*w.Actions:][:w.Actions].Sum() > 0 {
				m.drifts = append(m.drifts, m.newDrift(state, pushes))
			}
		}
		if rounds(m, trialRounds); best == nil || m.evidence > best.evidence+clearLead {
			best = m
		}
	}
	rounds(best, mostRounds-trialRounds)
	best.measure(sums)
	best.solve()
	return best
}

// covariance returns that of one kind of noise in two windows, for a variance of 1.
func (m *improver) covariance(kind, k, j int) float64 {
	switch earlier := m.windows[min(k, j)]; {
	case kind == firstNoise:
		return 1
	case kind == walkNoise:
		return earlier.middle - earlier.length/2
	case k == j && k > 0:
		return 1
	}
	return 0
}

// measure fills in the log-likelihood, score and information, with the noise integrated out.
func (m *improver) measure(sums *gram) {
	m.logLikelihood, m.score = 0, make(vec.Row, len(m.unknowns))
	for _, d := range m.drifts {
		m.logLikelihood += d.linearise(m.noise(d.logits), m.unknowns)
		d.inform(m.score, sums)
	}
	m.information = sums.take()
}

// noise returns the covariance of a state's noise, in its logits of every window.
func (m *improver) noise(logits int) *mat.Dense { return m.mixture(m.noises, logits) }

func (m *improver) mixture(variances [noiseKinds]float64, logits int) *mat.Dense {
	n := len(m.windows)
	inTime, inState := mat.NewDense(n, n, nil), mat.NewDense(logits, logits, nil)
	inTime.Apply(func(k, j int, sum float64) float64 {
		for kind, variance := range variances {
			sum += variance * m.covariance(kind, k, j)
		}
		return sum
	}, inTime)
	// Each logit is a difference from the first choice's, so they share that one's noise.
	inState.Apply(func(a, b int, _ float64) float64 {
		if a == b {
			return 2
		}
		return 1
	}, inState)
	var all mat.Dense
	all.Kronecker(inTime, inState)
	return &all
}

// round takes one Newton step in the cost and the logits, and one of MacKay's in the variances.
func (m *improver) round(sums *gram) {
	m.measure(sums)
	p, ok := m.solve()
	if ok {
		m.adaptPrior(p)
		m.variances[ownKind] = max(m.variances[ownKind], 1e-6)
		p, ok = m.solve()
	}
	if !ok {
		return
	}
	m.unknowns.Add(m.unknowns, p.step)
	var seen, expected [noiseKinds]float64
	shapes := map[int][]*mat.Dense{} // by the number of logits
	for _, d := range m.drifts {
		d.step(m.unknowns, p.step)
		for kind := len(shapes[d.logits]); kind < noiseKinds; kind++ {
			var unit [noiseKinds]float64
			unit[kind] = 1
			shapes[d.logits] = append(shapes[d.logits], m.mixture(unit, d.logits))
		}
		for kind, shape := range shapes[d.logits] {
			seen[kind] += mat.Inner(d.residual, shape, d.residual)
			expected[kind] += vec.Row(shape.RawMatrix().Data).Dot(d.precision.RawMatrix().Data)
		}
	}
	for kind, was := range m.noises {
		ratio := (seen[kind] + usualNoises()[kind]/was/was) / (expected[kind] + 1/was)
		m.noises[kind] *= max(0.3, min(3, ratio))
	}
}

// costsOf returns the cost of each pair, for some values of the unknowns.
func (m *improver) costsOf(unknowns vec.Row) vec.Row {
	costs := make(vec.Row, m.Pairs())
	for pair := range costs {
		costs[pair] = m.basis.Row(pair).Dot(unknowns)
	}
	return costs
}

// gain returns how much more evidence there is with the cost than with none.
func (m *improver) gain() float64 {
	c := mat.NewVecDense(len(m.unknowns), m.unknowns)
	without := m.logLikelihood - m.score.Dot(m.unknowns) - mat.Inner(c, m.information, c)/2
	return m.evidence - without
}

func (m *improver) answer() plugin.Fit {
	found := finding{estimate: m.estimate, costs: m.costsOf, widen: modelError, sizeError: sizeError, unit: 1}
	costs := m.costsOf(m.unknowns)
	if largest := max(costs.Max(), -costs.Min()); largest > 0 {
		found.unit = 1 / largest
	}
	fit := m.world.answer(found)
	fit.MDP.Learner, fit.Model = "improving", "an agent that improves, and grows ever surer of its best actions"
	if m.leak == levellingOff {
		fit.Model = "an agent that improves, and keeps some taste for worse actions"
	}
	paths := m.newPaths()
	for _, d := range m.drifts {
		predicted := d.predicted(m.unknowns)
		for k, counts := range d.counts {
			if counts.Sum() > 0 {
				paths.add(d.state, m.windows[k].episodes, counts, softmax(predicted[k*d.logits:][:d.logits]))
			}
		}
	}
	if fit.MDP.Paths = paths.clearest(); !(m.gain() > clearGain) {
		fit.Warnings = append(fit.Warnings, result.Warning{Code: "wrong-learner", Text: "The agent does not seem to learn by policy gradient, " +
			"or to improve in any other way: chance explains the changes in its choices about as well as any cost does. " +
			"So the fit says little. Record from the first episode on, for longer or from more agents, and check the discount."})
	}
	return fit
}

// softmax returns the policy whose logits, less that of the first choice, are given.
func softmax(logits []float64) vec.Row {
	policy := slices.Concat(vec.Row{0}, logits)
	top := policy.Max()
	for a, y := range policy {
		policy[a] = math.Exp(max(-60, y-top))
	}
	policy.Affine(1/policy.Sum(), policy, 0)
	return policy
}
