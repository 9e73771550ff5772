package mdp

import (
	"context"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/advantage"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/internal/markov"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

// A learner under a budget b with the penalty ρ has the gradient
//
//	g = (that of C and the weight decay) + ρ·max(J_D − b, 0)·∇J_D
//
// where J_D is what its policy spends of the constraint's cost D. That is linear in all but b.
// Candidates are taken in one at a time, while one explains the residuals beyond chance (scan.go).
// All the budgets and penalties are then fitted together, by Gauss-Newton steps.
type constrained struct {
	*infer.Sample
	method
	task *plugin.Task
}

func newConstrained(m method, task *plugin.Task) *constrained {
	return &constrained{infer.NewSample(m.env, task, math.MaxInt), m, task}
}

// beyondChance is the number of standard errors from which a penalty is taken to be there.
// It is high, since the best of many budgets is chosen.
const beyondChance = 4

// A candidate is a constraint that the learner may be under.
type candidate struct {
	name     string
	spent    vec.Row   // J_D at each row
	gradient vec.Block // ∇J_D
	// The rest holds if it is active.
	active, tried       bool
	budget, penalty     float64
	budgetSE, penaltySE float64
	unknownBudget       bool // all the policies seem to lie above it
}

// excess returns each row's excess over the budget, and 1 where it has any.
func (c *candidate) excess() (excess, above vec.Row) {
	excess, above = make(vec.Row, len(c.spent)), make(vec.Row, len(c.spent))
	for j, spent := range c.spent {
		if spent > c.budget {
			excess[j], above[j] = spent-c.budget, 1
		}
	}
	return excess, above
}

// A search is the state of one fit.
type search struct {
	method
	data       infer.Data
	candidates []*candidate
	estimate   *advantage.Estimate
	residuals  vec.Block
}

func (m method) newSearch(data infer.Data) *search {
	return &search{method: m, data: data.Pick(vec.Seed(0).Rand(0, 0).Perm(data.Len()))} // a running regression wants every block to be typical
}

func (e *constrained) Fit(ctx context.Context) (fit plugin.Fit, _ error) {
	e.env.Await(func() { fit = e.fit(ctx) })
	return fit, ctx.Err()
}

func (e *constrained) fit(ctx context.Context) plugin.Fit {
	s := e.newSearch(e.Data())
	for _, c := range e.task.Constraints {
		spent, gradient := s.evaluate(slices.Concat(c.Cost...))
		s.candidates = append(s.candidates, &candidate{name: c.Name, spent: spent, gradient: gradient})
	}
	for s.refit(); ctx.Err() == nil && s.admit(); {
		s.refit()
		for _, c := range s.candidates {
			if c.active && !(c.penalty > beyondChance*c.penaltySE) {
				c.active = false
				s.refit()
			}
		}
	}
	fit := s.report(s.estimate)
	fit.Used, fit.MDP.Constraints = s.data.Len(), map[string]result.Constraint{}
	for _, c := range s.candidates {
		fit.MDP.Constraints[c.name] = c.report()
		if c.active && c.unknownBudget {
			fit.Warnings = append(fit.Warnings, result.Warning{Code: "unknown-budget", Key: "restart", Text: "The learner is penalised for “" + c.name +
				"”, but too few of its policies keep within the budget to show where that lies. A lower budget would look like a higher cost, " +
				"so the advantages may be off by a multiple of that constraint's. Watch policies on both sides of the budget, as with a wider [restart]."})
		}
	}
	s.test(&fit)
	return fit
}

func (c *candidate) report() result.Constraint {
	unknown := result.Number(math.NaN())
	out := result.Constraint{
		Active: c.active, Budget: unknown, BudgetSE: unknown, Penalty: unknown, PenaltySE: unknown,
		Least: result.Number(c.spent.Min()), Most: result.Number(c.spent.Max()),
	}
	if c.active {
		out.Penalty, out.PenaltySE = result.Number(c.penalty), result.Number(c.penaltySE)
	}
	if c.active && !c.unknownBudget {
		out.Budget, out.BudgetSE = result.Number(c.budget), result.Number(c.budgetSE)
	}
	return out
}

// evaluate returns each row's expected discounted sum of a cost, and its gradient.
func (s *search) evaluate(cost vec.Row) (total vec.Row, gradient vec.Block) {
	theta, costs := s.data.Theta, markov.Repeated(cost, s.process.Width())
	gradient = vec.NewBlock(theta.Dim, theta.Len)
	for lo := 0; lo < theta.Len; lo += costs.Len {
		hi := min(theta.Len, lo+costs.Len)
		chains := s.process.Under(s.dynamics.Policy(theta.Slice(lo, hi)))
		values, advantages := chains.Evaluate(costs.Slice(0, hi-lo))
		chains.Gradient(gradient.Slice(lo, hi), chains.Occupancy(), advantages)
		total = append(total, chains.FromStart(values)...)
	}
	return total, gradient
}

// explain regresses some gradients on the cost and the weight decay, and returns what is left of them.
func (s *search) explain(g vec.Block) (*advantage.Estimate, vec.Block) {
	r, theta := s.begin(), s.data.Theta
	for lo := 0; lo < g.Len; lo += s.blockSize() {
		hi := min(g.Len, lo+s.blockSize())
		r.add(s.data.Run[lo:hi], theta.Slice(lo, hi), g.Slice(lo, hi))
	}
	e := r.solve()
	return e, s.left(g, e)
}

// left returns some gradients, less those of a cost and a weight decay.
func (s *search) left(g vec.Block, e *advantage.Estimate) vec.Block {
	theta, pairs := s.data.Theta, s.process.Pairs()
	_, left := s.evaluate(e.Value[:pairs])
	for i := range left.Dim {
		left.Row(i).Sub(g.Row(i), left.Row(i))
		left.Row(i).AddScaled(left.Row(i), -e.Value[pairs], theta.Row(i))
	}
	return left
}

// An unknown is a budget or a penalty, with the change in the gradients for each unit of it.
type unknown struct {
	value, se *float64
	mimic     *advantage.Estimate // the cost that best mimics that change
	own       vec.Block           // what is left of it
}

// linearise fits the cost at the present budgets and penalties, and returns those as unknowns.
func (s *search) linearise() (unknowns []unknown) {
	g := s.data.Grad
	add := func(value, se *float64, change vec.Block) {
		mimic, own := s.explain(change)
		unknowns = append(unknowns, unknown{value, se, mimic, own})
	}
	for _, c := range s.candidates {
		if !c.active {
			continue
		}
		excess, above := c.excess()
		add(&c.penalty, &c.penaltySE, linalg.Scaled(c.gradient, excess))
		if !c.unknownBudget {
			above.Affine(-c.penalty, above, 0)
			add(&c.budget, &c.budgetSE, linalg.Scaled(c.gradient, above))
		}
		excess.Affine(c.penalty, excess, 0)
		g = linalg.Difference(g, linalg.Scaled(c.gradient, excess))
	}
	s.estimate, s.residuals = s.explain(g)
	return unknowns
}

// refit fits the cost with the active constraints, until a step is small beside the errors.
func (s *search) refit() {
	const mostSteps = 12
	for range mostSteps {
		unknowns := s.linearise()
		var changes []vec.Block
		for _, u := range unknowns {
			changes = append(changes, u.own)
		}
		steps, pulls := s.solve(len(changes), func(k, l int) vec.Row { return markov.Products(changes[k], changes[l]) },
			func(k int) vec.Row { return markov.Products(changes[k], s.residuals) })
		settled := true
		for k, u := range unknowns {
			*u.value, *u.se = *u.value+steps[k], s.estimate.Error(pulls[k])
			settled = settled && !(math.Abs(steps[k]) > *u.se/3)
			s.estimate.Value.AddScaled(s.estimate.Value, -steps[k], u.mimic.Value)
			for entry, mimic := range u.mimic.Value {
				row := s.estimate.Pulls.Row(entry)
				row.AddScaled(row, -mimic, pulls[k])
			}
		}
		if settled {
			return
		}
	}
}
