package fit

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/english"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/internal/markov"
)

// A policy is the best one under a fitted cost, with how sure that is.
type policy struct {
	*markov.Process
	states, actions []string
	fit             *plugin.FittedMDP
	truth           *problem.MDP

	cost vec.Row // the fitted costs or advantages; see fittedCost
	best []int   // the pair of each state
	// gaps is how much more each pair costs than its state's best, and noise is the standard error of that.
	gaps, noise vec.Row
	// tie is the gap below which two actions are as good as each other.
	// finalTie is a guess at what that will be, once the gaps are clear.
	tie, finalTie float64
	// sure is the standard errors beyond which a rival is known to be dearer, or nearly as good.
	sure float64
	// mixes says that a budget binds. The best policy then mixes some actions, whose gaps are 0 by construction.
	mixes bool
}

func findPolicy(fit *plugin.FittedMDP, truth *problem.MDP) *policy {
	p := &policy{fit: fit, truth: truth, sure: 3}
	if w := fit.World; w != nil {
		process := markov.Process{States: len(w.States), Actions: len(w.Actions), Start: w.Start, Discount: w.Discount, Choices: w.Choices}
		for _, move := range w.Moves {
			process.Moves = append(process.Moves, markov.Move(move))
		}
		p.Process, p.states, p.actions = markov.New(process), w.States, w.Actions
	} else {
		p.Process, p.states, p.actions = markov.Of(markov.Dense(truth.Dynamics)), truth.States, truth.Actions
	}
	var fitted vec.Row
	if p.cost = p.fittedCost(); fit.SizeError > 0 && fit.Habit != nil {
		p.sure = 2 // such a fit is made once, and not watched until it is settled
		fitted = slices.Clone(p.cost)
		p.keepHabit()
	}
	cost := p.cost
	if _, priced := p.withinFittedBudgets(); priced != nil && !slices.Equal(priced, cost) {
		cost, p.mixes = priced, true
	}
	p.best = p.Optimal(cost)
	p.gaps, p.noise = p.against(p.best, cost)
	for pair, was := range fitted { // what keeping the habit added to a cost is in doubt too
		p.noise[pair] = math.Hypot(p.noise[pair], p.cost[pair]-was)
	}
	p.findTie()
	return p
}

// fittedCost returns the fit's costs, with one so high where they are unknown that the best policy avoids those pairs if it can.
// If the fit has no costs, it returns the advantages, with 0 where they are unknown.
func (p *policy) fittedCost() vec.Row {
	if p.fit.Costs == nil {
		return orZero(slices.Concat(p.fit.Advantages...))
	}
	given := slices.Concat(p.fit.Costs...)
	cost := orZero(given)
	worst := (cost.Max() - cost.Min()) / (1 - p.Discount)
	for pair, c := range given {
		if !c.Known() && p.known(pair/p.Actions) {
			cost[pair] = worst
		}
	}
	return cost
}

// against returns how much more each pair costs than a policy's own, with the standard errors of that.
func (p *policy) against(pairs []int, cost vec.Row) (gaps, noise vec.Row) {
	always := p.Always(pairs)
	return p.Advantages(always, markov.Repeated(cost, 1)).Point(0), lengths(p.Advantages(always, ErrorDraws(p.fit)))
}

// lengths returns that of each row.
func lengths(b vec.Block) (all vec.Row) {
	for i := range b.Dim {
		all = append(all, math.Sqrt(b.Row(i).Dot(b.Row(i))))
	}
	return all
}

func orZero(numbers []result.Number) vec.Row {
	values := make(vec.Row, len(numbers))
	for i, v := range numbers {
		if v.Known() {
			values[i] = float64(v)
		}
	}
	return values
}

// ErrorDraws returns some costs whose outer products add up to the fit's covariance.
func ErrorDraws(fit *plugin.FittedMDP) vec.Block {
	errors := orZero(slices.Concat(fit.AdvantagesSE...))
	draws := vec.NewBlock(len(errors), cmp.Or(len(fit.Factor), 64))
	for k, row := range fit.Factor {
		draws.SetPoint(k, row)
	}
	for pair := 0; pair < len(errors) && fit.Factor == nil; pair++ {
		vec.Seed(0).Stream(pair, 0).AddNormal(draws.Row(pair), errors[pair]/math.Sqrt(float64(draws.Len)))
	}
	return draws
}

// known reports whether the fit says anything of a state.
func (p *policy) known(state int) bool {
	return slices.ContainsFunc(p.fit.Advantages[state], result.Number.Known)
}

// untried reports whether a fit to episodes has no cost for a pair, since the agent never took it.
func (p *policy) untried(pair int) bool {
	return p.fit.Costs != nil && !p.fit.Costs[pair/p.Actions][pair%p.Actions].Known()
}

// rivals returns a state's pairs that might be better than its best.
func (p *policy) rivals(state int) []int {
	return slices.DeleteFunc(slices.Clone(p.Choices[state]), func(pair int) bool { return pair == p.best[state] || p.untried(pair) })
}

// findTie sets tie to a fifth of the usual gap from a state's best action to the next that is clearly dearer.
// Actions that truly tie can never be told apart, and without this they would be watched for ever.
// While most states have no such gap, the few that are clear may be far above the rest, so nothing counts as a tie.
func (p *policy) findTie() {
	var clear, all []float64
	for s := range p.States {
		if !p.known(s) || len(p.Choices[s]) < 2 {
			continue
		}
		least := 0.0
		for _, pair := range p.rivals(s) {
			if gap := p.gaps[pair]; gap > p.sure*p.noise[pair] {
				least = min(gap, cmp.Or(least, gap))
			}
			all = append(all, p.gaps[pair])
		}
		clear = append(clear, least)
	}
	rounding := p.rounding()
	p.tie, p.finalTie = rounding+tieWidth(clear), rounding+tieWidth(all)
}

// rounding returns a gap that is too small to be more than an error of arithmetic.
func (p *policy) rounding() float64 { return 1e-9 * max(p.cost.Max(), -p.cost.Min()) }

// tieWidth returns a fifth of the usual gap.
func tieWidth(gaps []float64) float64 {
	if len(gaps) == 0 {
		return 0
	}
	return linalg.Quantile(gaps, 0.5) / 5
}

// shortfall returns how many times as many observations would settle a state. It is at most 1 if it is settled.
func (p *policy) shortfall(state int, tie float64) (factor float64) {
	for _, pair := range p.rivals(state) {
		if p.mixes && p.gaps[pair] <= 1e-6*p.noise[pair] {
			continue
		} else if !p.fit.AdvantagesSE[state][pair%p.Actions].Known() && p.known(state) {
			return math.Inf(1)
		} else if p.known(state) && p.noise[pair] > 0 {
			factor = max(factor, math.Pow(p.sure*p.noise[pair]/(p.gaps[pair]+tie), 2))
		}
	}
	return factor
}

// Settled reports whether the policy that a fit leads to is as sure as more observations could make it.
func Settled(fit *plugin.Fit, truth *problem.MDP) bool {
	if fit.MDP == nil {
		return true
	}
	p := findPolicy(fit.MDP, truth)
	for s := range p.States {
		if factor := p.shortfall(s, p.tie); factor > 1 && !math.IsInf(factor, 1) {
			return false
		}
	}
	return true
}

// describe fills in the best actions.
func (p *policy) describe(m *result.MDP) {
	m.Policy, m.Best, m.Uncertain = make([]string, p.States), make([][]string, p.States), make([]bool, p.States)
	rounding := p.rounding()
	for s, pairs := range p.Choices {
		if m.Best[s] = []string{}; !p.known(s) || len(pairs) == 0 {
			continue
		}
		m.Policy[s], m.Uncertain[s] = p.actions[p.best[s]%p.Actions], p.shortfall(s, p.tie) > 1
		for _, pair := range pairs {
			if !p.untried(pair) && p.gaps[pair] <= rounding+2*p.noise[pair] {
				m.Best[s] = append(m.Best[s], p.actions[pair%p.Actions])
			}
		}
	}
}

// settle sets how many more observations would settle every state. It returns the open ones, and the factor by which the observations must grow.
func (p *policy) settle(m *result.MDP, rows int) (names []string, factor float64) {
	factor = 1
	for s, uncertain := range m.Uncertain {
		if uncertain {
			names, factor = append(names, "“"+p.states[s]+"”"), max(factor, p.shortfall(s, max(p.tie, p.finalTie)))
		}
	}
	factor *= 2 // a gap that is mostly noise will shrink too
	if names != nil && factor <= hopeless && p.fit.SizeError == 0 {
		m.ToSettle = result.Number(math.Ceil((factor - 1) * float64(rows)))
	}
	return names, factor
}

// hopeless is the factor from which two actions are taken to tie.
const hopeless = 2e6

// warn says if the policy rests on noise.
func (p *policy) warn(in *study.Input, found *study.Findings) {
	if in.Role == nil {
		return
	}
	names, factor := p.settle(found.MDP, in.Rows)
	if names == nil {
		return
	}
	const text = "The best action rests on noise in %d of the %d states, such as %s. They are marked in the table. "
	if math.IsInf(factor, 1) {
		found.Warn("uncertain-policy", "learner.agents", text+"Some of their errors are unknown. Watch more agents, with more varied policies.", len(names), p.States, names[0])
		return
	}
	if factor > hopeless {
		found.Warn("uncertain-policy", "learner.steps", text+"Some of their actions seem to tie, and no number of observations can settle a tie.", len(names), p.States, names[0])
		return
	}
	advice := "Log more runs, or more observations in each."
	if steps := in.Record.Learner.Steps; steps > 0 && in.Record.Learner.Distinct == 0 {
		advice = fmt.Sprintf("Raise learner.steps to %d.", roughly(factor*float64(in.Rows)/float64(in.Scenario.Learner.Count)))
	}
	found.Warn("uncertain-policy", "learner.steps", text+"To settle them all would take about %s more observations, and perhaps more. %s",
		len(names), p.States, names[0], english.Count(roughly(float64(found.MDP.ToSettle))), strings.TrimSpace(advice+" "+in.Learner.Advice["uncertain-policy"]))
}

// roughly rounds a count up to two significant digits.
func roughly(n float64) int {
	unit := math.Pow(10, max(0, math.Floor(math.Log10(n))-1))
	return int(math.Ceil(n/unit) * unit)
}

// visits returns how often the policy visits each state.
func (p *policy) visits() []float64 {
	return p.Under(markov.Repeated(p.Always(p.best), 1)).Occupancy().Point(0)
}
