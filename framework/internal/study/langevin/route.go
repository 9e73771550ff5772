package langevin

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/markov"
)

// Route is the study that reads an MDP's cost from a passive sampler's draws (Snow and Krishnamurthy, §3.4.2).
//
// The draws' density is exp(−βJ), and the dynamics make J linear in the costs and the weight decay:
// J = Σ C(s,a) d_θ(s,a) + λ|θ|²/2. Integration by parts matches the two with no kernel to bias them:
//
//	E ∇J = 0,  E θ·∇J = N/β.
//
// Shaping changes J only by a constant, so each state's first action is given the cost 0. That leaves
// N costs and λ, for N + 1 equations.
type Route struct{}

const (
	mostRouteCoordinates = 32
	routeGroups          = 32 // of chains, for the jackknife
)

func (Route) Applies(in *study.Input) bool {
	p := in.Scenario.Problem
	onTarget := in.Earlier.Verdict == study.Usable && !in.Earlier.Doubtful && !in.Earlier.FarOff
	return in.Sampled() && in.Passive() && onTarget && p.Spec.MDP != nil && p.Spec.MDP.Constraints == nil &&
		in.X.Dim <= mostRouteCoordinates && in.Trace[0].Len >= 16*routeGroups && in.Pi.HasDensity()
}

func (Route) Run(_ context.Context, in *study.Input) (found study.Findings, _ error) {
	world := in.Scenario.Problem.Spec.MDP.Dynamics
	r := router{world: world, process: markov.Of(markov.Dense(world)), beta: in.Scenario.Problem.Spec.Beta}
	groups := r.equations(in.X.Slice(0, min(in.X.Len, 1<<14)))
	fitted := r.solve(groups)
	if fitted == nil || !(fitted.WeightDecay > 0) {
		return found, nil
	}
	values := r.answers(fitted)

	// Each variant is how far one source of error shifts the answers. Their squares add up to the variance.
	var variants []vec.Row
	add := func(other *problem.MDP, factor float64) {
		shift := slices.Repeat(vec.Row{math.NaN()}, len(values))
		if other != nil {
			shift.Sub(r.answers(other), values)
		}
		shift.Affine(factor, shift, 0)
		variants = append(variants, shift)
	}
	for k := range groups { // the draws' own noise, by the jackknife
		add(r.solve(slices.Delete(slices.Clone(groups), k, k+1)), math.Sqrt(1-1.0/routeGroups))
	}
	add(r.solve(r.equations(in.Trace[len(in.Trace)/2])), 1) // what still moves, and what the chains share
	noise, blur := distortions(in, fitted, in.Trace[len(in.Trace)-1])
	pairs := len(values) - 1
	typical := math.Sqrt(values[:pairs].Dot(values[:pairs]) / float64(pairs))
	errors := make(vec.Row, len(values))
	for k, v := range values {
		errors[k] = math.Hypot(noise, blur) * v
		if k < pairs {
			errors[k] = math.Hypot(noise, blur) * max(math.Abs(v), typical)
		}
		for _, shift := range variants {
			errors[k] = math.Hypot(errors[k], shift[k])
		}
	}
	if !math.IsNaN(errors.Sum()) {
		found.Route = r.describe(values, errors, in.Seed.For("route"))
	}
	return found, nil
}

type router struct {
	world   problem.Dynamics
	process *markov.Process
	beta    float64
}

// with returns the MDP with some unknowns: the cost of each pair that has a logit, and then λ.
func (r router) with(unknowns []float64) *problem.MDP {
	m := &problem.MDP{Dynamics: r.world, WeightDecay: unknowns[len(unknowns)-1]}
	for s := range m.States {
		costs, first := make([]float64, len(m.Actions)), true
		for a := range costs {
			if m.Offers(s, a) && !first {
				costs[a], unknowns = unknowns[0], unknowns[1:]
			}
			first = first && !m.Offers(s, a)
		}
		m.Cost = append(m.Cost, costs)
	}
	return m
}

// equations returns the matrix of the equations' means for each group of chains, with a column for each unknown.
// Chains that watch one agent fall in one group, if the groups divide the agents.
func (r router) equations(x vec.Block) (groups []*mat.Dense) {
	size, each := x.Dim+1, x.Len/routeGroups
	for range routeGroups {
		groups = append(groups, mat.NewDense(size, size, nil))
	}
	terms := vec.NewBlock(size, x.Len) // ∇J, and then θ·∇J
	for unknown := range size {
		unit := make([]float64, size)
		unit[unknown] = 1
		r.with(unit).Gradient(terms.Rows(0, x.Dim), x)
		terms.Row(x.Dim).Fill(0)
		for i := range x.Dim {
			terms.Row(x.Dim).MulAdd(x.Row(i), terms.Row(i), terms.Row(x.Dim))
		}
		for i := range size {
			for j, v := range terms.Row(i)[:each*routeGroups] {
				group := groups[j%routeGroups]
				group.Set(i, unknown, group.At(i, unknown)+v/float64(each))
			}
		}
	}
	return groups
}

// solve returns the MDP that meets some groups' equations, or nil if they do not settle it.
func (r router) solve(groups []*mat.Dense) *problem.MDP {
	size, _ := groups[0].Dims()
	sum, right := mat.NewDense(size, size, nil), mat.NewVecDense(size, nil)
	for _, group := range groups {
		sum.Add(sum, group)
	}
	right.SetVec(size-1, float64(len(groups)*(size-1))/r.beta)
	if right.SolveVec(sum, right) != nil {
		return nil
	}
	return r.with(right.RawVector().Data)
}

// answers returns each pair's advantage under the uniform policy, and then λ.
func (r router) answers(m *problem.MDP) vec.Row {
	costs := markov.Repeated(slices.Concat(m.Cost...), 1)
	return append(r.process.Advantages(r.process.Uniform(), costs).Point(0), m.WeightDecay)
}

// describe names a state's best action only if it stays best when the advantages are drawn within their errors.
func (r router) describe(values, errors vec.Row, seed vec.Seed) *result.Route {
	const trials, leastShare = 100, 0.9
	pairs, actions := len(values)-1, len(r.world.Actions)
	route := &result.Route{WeightDecay: result.Number(values[pairs]), WeightDecaySE: result.Number(errors[pairs])}
	best, stays := r.process.Optimal(values[:pairs]), make([]float64, len(r.world.States))
	for trial := range trials {
		drawn := make(vec.Row, pairs)
		seed.Stream(trial, 0).Normal(drawn)
		drawn.MulAdd(drawn, errors[:pairs], values[:pairs])
		for s, pair := range r.process.Optimal(drawn) {
			if pair == best[s] {
				stays[s]++
			}
		}
	}
	for s := range r.world.States {
		own, se := result.Numbers(values[s*actions:][:actions]), result.Numbers(errors[s*actions:][:actions])
		for a := range own {
			if !r.world.Offers(s, a) {
				own[a], se[a] = study.Unknown, study.Unknown
			}
		}
		name := ""
		if best[s] >= 0 && stays[s] >= leastShare*trials {
			name = r.world.Actions[best[s]%actions]
		}
		route.Advantages, route.AdvantagesSE = append(route.Advantages, own), append(route.AdvantagesSE, se)
		route.Policy = append(route.Policy, name)
	}
	return route
}
