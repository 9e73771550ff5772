package advantage

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/markov"
)

// A Running fit takes two sparse solves for each observation, so it suits an MDP of any size.
//
// It keeps a cost c, and corrects it after each block of observations:
//
//	r(s,a) = Σ g(s,a) − d(s) π(a|s) advantage(s,a) − λθ(s,a)    over the block, with c's advantages
//	c(s,a) += r(s,a) / Σ d(s) π(a|s)                            over all the observations so far
//
// An advantage is itself a cost with the same gradients. So if all the policies were alike, this
// would be the mean of unbiased estimates of C. Where they differ it converges to C all the same,
// but the errors treat each pair's correction as if it moved no other, and so are approximate.
type Running struct {
	dynamics *problem.Dynamics
	process  *markov.Process
	at       []coordinate

	cost     vec.Row   // c, and then λ
	usage    vec.Row   // Σ dπ
	variety  vec.Row   // Σ dπ(1 − π)
	logits   vec.Row   // Σ θ, for each coordinate
	leverage []float64 // the sum that λ's corrections are divided by
	// These are sums for each cluster of runs.
	misses vec.Block // r, and then λ's
	counts vec.Row
}

// NewRunning returns a fit to no observations.
func NewRunning(d *problem.Dynamics, p *markov.Process, runs int) *Running {
	pairs, clusters := p.Pairs(), min(runs, 64)
	return &Running{
		dynamics: d, process: p, at: coordinates(d),
		cost: make(vec.Row, pairs+1), usage: make(vec.Row, pairs), variety: make(vec.Row, pairs), logits: make(vec.Row, d.Dim()),
		leverage: []float64{0}, misses: vec.NewBlock(pairs+1, clusters), counts: make(vec.Row, clusters),
	}
}

// State returns the numbers that change.
func (r *Running) State() []vec.Row {
	return []vec.Row{r.cost, r.usage, r.variety, r.logits, r.leverage, r.misses.Flat(), r.counts}
}

// rare is a number of visits too small to tell anything by. It keeps the corrections of unvisited pairs finite.
const rare = 0.02

// Add takes in a block of observations, each from the given run.
func (r *Running) Add(runs []int, theta, g vec.Block) {
	pairs, clusters := r.process.Pairs(), len(r.counts)
	stretches := findStretches(runs, clusters)
	addTo := func(sums, values vec.Row) {
		for _, s := range stretches {
			if part := values[s.lo:s.hi]; s.together {
				sums[s.cluster] += part.Sum()
			} else {
				sums[s.cluster:][:len(part)].Add(part, sums[s.cluster:])
			}
		}
	}
	for _, run := range runs {
		r.counts[run%clusters]++
	}
	misses, occupancy := r.predict(theta)
	earlier, decay := slices.Clone(r.logits), r.cost[pairs]
	for i := range misses.Dim {
		misses.Row(i).Sub(g.Row(i), misses.Row(i))
		r.logits[i] += theta.Row(i).Sum()
	}
	addTo(r.misses.Row(pairs), r.correctDecay(theta, misses, occupancy))

	// The first action's gradient would be minus the sum of the others'.
	correction, sums := make(vec.Row, pairs), make(vec.Row, clusters)
	for i, at := range r.at {
		misses.Row(i).AddScaled(misses.Row(i), -r.cost[pairs], theta.Row(i))
		clear(sums)
		addTo(sums, misses.Row(i))
		own, first := at.state*r.process.Actions+at.action, at.state*r.process.Actions+at.first
		r.misses.Row(own).Add(r.misses.Row(own), sums)
		r.misses.Row(first).Sub(r.misses.Row(first), sums)
		// The earlier blocks were corrected with an older λ.
		total := sums.Sum() - (r.cost[pairs]-decay)*earlier[i]
		correction[own] += total
		correction[first] -= total
	}
	for pair, weight := range r.weights() {
		r.cost[pair] += correction[pair] / weight
	}
}

// predict returns the gradients under the cost so far, without weight decay, and the occupancies. It adds to the usage.
func (r *Running) predict(theta vec.Block) (g, occupancy vec.Block) {
	p := r.process
	g, occupancy = vec.NewBlock(theta.Dim, theta.Len), vec.NewBlock(p.States, theta.Len)
	cost, used := markov.Repeated(r.cost[:p.Pairs()], min(theta.Len, p.Width())), make(vec.Row, p.Width())
	for lo := 0; lo < theta.Len; lo += cost.Len {
		hi := min(theta.Len, lo+cost.Len)
		policy := r.dynamics.Policy(theta.Slice(lo, hi))
		chains := p.Under(policy)
		_, advantage := chains.Evaluate(cost.Slice(0, hi-lo))
		visits, used := chains.Occupancy(), used[:hi-lo]
		chains.Gradient(g.Slice(lo, hi), visits, advantage)
		occupancy.Slice(lo, hi).Copy(visits)
		for pair := range p.Pairs() {
			used.Mul(visits.Row(pair/p.Actions), policy.Row(pair))
			total := used.Sum()
			r.usage[pair] += total
			r.variety[pair] += total - used.Dot(policy.Row(pair))
		}
	}
	return g, occupancy
}

// correctDecay regresses the misses on θ, and returns what is left of each observation's part in that.
// A coordinate's noise grows with the visits to its state, so the seldom visited ones count most.
func (r *Running) correctDecay(theta, misses, occupancy vec.Block) vec.Row {
	n, decay := theta.Len, &r.cost[len(r.cost)-1]
	withMisses, withTheta, lever := make(vec.Row, n), make(vec.Row, n), make(vec.Row, n)
	for i, at := range r.at {
		lever.Affine(1, theta.Row(i), -r.logits[i]/r.counts.Sum())
		lever.Affine(1/(occupancy.Row(at.state).Sum()/float64(n)+1e-4), lever, 0)
		withMisses.MulAdd(lever, misses.Row(i), withMisses)
		withTheta.MulAdd(lever, theta.Row(i), withTheta)
	}
	if r.leverage[0] += withTheta.Sum(); r.leverage[0] > 1e-6 {
		*decay += (withMisses.Sum() - *decay*withTheta.Sum()) / r.leverage[0]
	}
	withMisses.AddScaled(withMisses, -*decay, withTheta)
	return withMisses
}

// weights returns what each pair's r is divided by. Policies that differ say less of a state than
// their mean would, since each all but settles on its own action. So the usage is lowered by that ratio.
func (r *Running) weights() vec.Row {
	weights, actions := make(vec.Row, len(r.usage)), r.process.Actions
	for lo := 0; lo < len(weights); lo += actions {
		usage, ratio := r.usage[lo:lo+actions], 0.0
		if ofMean := usage.Sum() - usage.Dot(usage)/usage.Sum(); ofMean > 0 {
			ratio = min(1, r.variety[lo:lo+actions].Sum()/ofMean)
		}
		weights[lo:lo+actions].Affine(max(0, ratio), usage, rare)
	}
	return weights
}

// Solve returns the cost so far.
func (r *Running) Solve() *Estimate {
	p, pairs := r.process, r.process.Pairs()
	e := newEstimate(r.dynamics, len(r.counts))
	for _, count := range r.counts {
		e.Clusters += int(min(1, count))
	}
	for k := range e.Pulls.Dim { // a cluster's pull is what it has beyond its share of the sum
		e.Pulls.Row(k).AddScaled(r.misses.Row(k), -r.misses.Row(k).Sum()/r.counts.Sum(), r.counts)
	}
	decay := e.Pulls.Row(pairs)
	decay.Affine(1/max(r.leverage[0], 1e-6), decay, 0)
	e.Value[pairs], e.Open[pairs] = r.cost[pairs], r.leverage[0] <= 1e-6
	for i, at := range r.at {
		own, first := e.Pulls.Row(at.state*p.Actions+at.action), e.Pulls.Row(at.state*p.Actions+at.first)
		own.AddScaled(own, -r.logits[i], decay)
		first.AddScaled(first, r.logits[i], decay)
	}
	// A pair that was never taken shows no noise. So each gets that of one more visit.
	pulls := e.Pulls.Rows(0, pairs)
	visit := math.Sqrt(vec.Row(pulls.Flat()).Dot(pulls.Flat()) / r.usage.Sum() / float64(pulls.Len))
	for pair, weight := range r.weights() {
		state := pair / p.Actions
		vec.Seed(0).Stream(pair, 0).AddNormal(pulls.Row(pair), visit)
		pulls.Row(pair).Affine(1/weight, pulls.Row(pair), 0)
		e.Open[pair] = e.Open[pair] || r.usage[state*p.Actions:][:p.Actions].Sum() == 0
	}
	pulls.Copy(p.Advantages(p.Uniform(), pulls))
	copy(e.Value, p.Advantages(p.Uniform(), markov.Repeated(r.cost[:pairs], 1)).Point(0))
	return e
}
