// Package advantage finds an MDP's cost C(s,a) from a learner's gradients and the dynamics alone.
//
// Only the advantages under the uniform policy can be identified, so C is taken to sum to 0 over
// each state's actions, which leaves one unknown c for each coordinate. The gradient is linear in c
// and the weight decay λ. For the coordinate i = (s,a),
//
//	gᵢ = wᵢ cᵢ + Σₖ W(i, sₖ) mₖ cₖ + λθᵢ + noise,
//
// where wᵢ = d(s) π(a|s), mₖ = π(aₖ|sₖ) − π(0|sₖ), and W(i, s′) is wᵢ times the extra visits to s′
// that follow from taking a in s.
package advantage

import (
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// Equations are the normal equations of that regression, kept apart for each cluster of runs.
type Equations struct {
	// Sums holds the lower triangle, row by row, of the products of the columns c, λ and g. Each entry
	// is a row of one number for each cluster. Run j is in cluster j mod Clusters.
	Sums     []float64
	Clusters int
}

// Entries returns how many sums one cluster has, for a policy of dim coordinates.
func Entries(dim int) int { return (dim + 2) * (dim + 3) / 2 }

// NewEquations returns empty equations.
func NewEquations(d *problem.Dynamics, runs int) *Equations {
	clusters := min(runs, vec.Width, max(8, 1<<22/Entries(d.Dim())))
	return &Equations{Sums: make([]float64, Entries(d.Dim())*clusters), Clusters: clusters}
}

// Work estimates the operations that one observation costs.
func Work(d *problem.Dynamics) int {
	states, dim := len(d.States), d.Dim()
	return states*states*(states+dim) + 3*dim*dim
}

func (e *Equations) at(k, l int) vec.Row { return e.Sums[(k*(k+1)/2+l)*e.Clusters:][:e.Clusters] }

// A stretch is some neighbouring observations that go to one cluster, or to neighbouring clusters.
// Either way, one vector operation adds them all.
type stretch struct {
	lo, hi, cluster int
	together        bool // they all go to that cluster
}

func findStretches(runs []int, clusters int) (all []stretch) {
	cluster := func(j int) int { return runs[j] % clusters }
	for lo := 0; lo < len(runs); {
		s := stretch{lo: lo, hi: lo + 1, cluster: cluster(lo)}
		s.together = s.hi < len(runs) && cluster(s.hi) == s.cluster
		stride := 1
		if s.together {
			stride = 0
		}
		for s.hi < len(runs) && cluster(s.hi) == s.cluster+stride*(s.hi-lo) {
			s.hi++
		}
		all, lo = append(all, s), s.hi
	}
	return all
}

// Add takes in some observations, each from the given run.
func (e *Equations) Add(d *problem.Dynamics, runs []int, theta, g vec.Block) {
	dim, n, states, at := theta.Dim, theta.Len, len(d.States), coordinates(d)
	w, m, extra := features(d, theta)
	stretches := findStretches(runs, e.Clusters)
	sum := func(k, l int, a, b vec.Row) {
		for _, s := range stretches {
			if sums := e.at(k, l)[s.cluster:]; s.together {
				sums[0] += a[s.lo:s.hi].Dot(b[s.lo:])
			} else {
				sums[:s.hi-s.lo].MulAdd(a[s.lo:], b[s.lo:], sums)
			}
		}
	}
	// project writes Σᵢ W(i, s) yᵢ for each state s up to the last.
	projected, term := vec.NewBlock(states, n), make(vec.Row, n)
	project := func(y vec.Block, last int) {
		for s := range last + 1 {
			out := projected.Row(s)
			out.Fill(0)
			for i := range dim {
				out.MulAdd(extra[s].Row(i), y.Row(i), out)
			}
		}
	}
	for k := range dim {
		if k == 0 || at[k].state != at[k-1].state {
			project(extra[at[k].state], at[k].state)
		}
		sum(k, k, w.Row(k), w.Row(k))
		for l := range k + 1 {
			term.Mul(m.Row(k), projected.Row(at[l].state))
			term.MulAdd(w.Row(k), extra[at[l].state].Row(k), term)
			sum(k, l, term, m.Row(l))
			term.Mul(w.Row(l), extra[at[k].state].Row(l))
			sum(k, l, term, m.Row(k))
		}
	}
	for column, y := range []vec.Block{theta, g} {
		project(y, states-1)
		for k := range dim {
			sum(dim+column, k, w.Row(k), y.Row(k))
			sum(dim+column, k, m.Row(k), projected.Row(at[k].state))
			sum(dim+column, dim, theta.Row(k), y.Row(k))
		}
	}
}

// features returns w, m, and W(·, s′) for each state s′.
func features(d *problem.Dynamics, theta vec.Block) (w, m vec.Block, extra []vec.Block) {
	states, actions := len(d.States), len(d.Actions)
	policy := d.Policy(theta)
	visits, occupancy := d.Visits(policy)
	w, m = vec.NewBlock(theta.Dim, theta.Len), vec.NewBlock(theta.Dim, theta.Len)
	for range states {
		extra = append(extra, vec.NewBlock(theta.Dim, theta.Len))
	}
	for i, at := range coordinates(d) {
		s, a := at.state, at.action
		w.Row(i).Mul(occupancy.Row(s), policy.Row(s*actions+a))
		m.Row(i).Sub(policy.Row(s*actions+a), policy.Row(s*actions+at.first))
		for to := range states {
			row := extra[to].Row(i)
			row.Affine(-1, visits.Row(s*states+to), 0)
			for next, p := range d.Transitions[s][a] {
				if p > 0 {
					row.AddScaled(row, d.Discount*p, visits.Row(next*states+to))
				}
			}
			row.Mul(row, w.Row(i))
		}
	}
	return w, m, extra
}

// A coordinate is the logit of an action in a state, less that of the state's first action.
type coordinate struct{ state, action, first int }

func coordinates(d *problem.Dynamics) (all []coordinate) {
	for s := range d.States {
		first := -1
		for a := range d.Actions {
			if d.Offers(s, a) && first < 0 {
				first = a
			} else if d.Offers(s, a) {
				all = append(all, coordinate{s, a, first})
			}
		}
	}
	return all
}
