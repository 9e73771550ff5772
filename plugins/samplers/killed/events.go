package killed

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/laplace"
	"github.com/qsim-project/qsim/plugins/internal/chains"
	"github.com/qsim-project/qsim/plugins/internal/oracle"
	"gonum.org/v1/gonum/mat"
)

// events move particles as in ScaLE (Pollock, Fearnhead, Johansen and Roberts, arXiv 1609.03436).
//
// The particles follow Brownian motion in the coordinates u in which the target is about N(0, I).
// With U = −βJ, the rate that makes exp(U) quasistationary is φ = (|∇U|² + ∆U)/2. At the events of
// a Poisson process of rate Λ, a particle's weight is multiplied by 1 − φ̂/Λ, where
//
//	φ̂ = (∇U(first minibatch)·∇U(second minibatch) + ∆U(second minibatch))/2.
//
// The mean of φ̂ is φ, and Λ is fixed before each event, so the weights have no bias at any time step.
// A factor below 0 means that Λ was no bound. That particle is killed, and the failure is counted.
type events struct {
	laplace.Gaussian
	slopes, both *oracle.Centred // ∇U by u, and that followed by ∆U
	rows         int
	rate         float64 // Λ at the mode
	h            float64

	count, failed int64
	excess        int64 // Σ (φ̂/Λ − 1) over the failures, in thousandths, so that the order of the sum does not matter
}

// mostSubsampled is the limit on the coordinates, since the Laplacian takes the whole Hessian of each row.
const mostSubsampled = 32

func newSubsampled(o *options, env plugin.Env, plan *plugin.Plan, p *problem.Problem) (plugin.Sampler, error) {
	switch {
	case p.J == nil || !p.J.Unbiased():
		return nil, plugin.Invalid("minibatch", "needs a J that sums over a [data] table and is linear in that sum; otherwise the rate's estimate is biased")
	case p.A != nil || p.Kappa != nil || p.Walls != nil || p.Support != nil || o.QProcess:
		return nil, plugin.Invalid("minibatch", "works from J alone, with no A, kappa, domain, fit or q_process")
	case p.Spec.Dim > mostSubsampled:
		return nil, plugin.Invalid("minibatch", "is limited to %d coordinates; use sgld with control_variate = true", mostSubsampled)
	}
	e := &events{Gaussian: laplace.Find(p.J, plan.Beta, plan.Start.Point(0), env.Progress), rows: o.Minibatch}
	if e.Root == nil {
		return nil, plugin.Invalid("minibatch", "needs a mode from which J rises in every direction, and none was found from the start; add a prior, or change start")
	}
	if err := e.compile(p); err != nil {
		return nil, plugin.Invalid("minibatch", "cannot derive the rate: %v", err)
	}
	e.Draw(plan.Start, 1, env.Seed.For("start").Stream(0, 0))
	if o.EventRate == 0 {
		o.EventRate = chains.Round(e.findRate(p, env.Seed.For("trial")))
	}
	if plan.StepSize == nil { // the weights are looked at often enough to resample in time
		plan.StepSize = []float64{chains.Round(0.1 / math.Sqrt(float64(p.Spec.Dim)))}
	}
	// The particles forget their start in a time of about 1.
	e.rate, e.h = o.EventRate, plan.StepSize[0]
	plan.Steps = cmp.Or(plan.Steps, int(chains.Round(max(50, 30/e.h))))
	o.Draws = cmp.Or(o.Draws, "pooled")
	still, _ := dsl.Compile("0", dsl.Scope{Var: "x", Dim: p.Spec.Dim})
	s, err := newParticles(o, env, plan, &problem.Diffusion{A: still})
	s.events = e
	s.Keep(&e.count, &e.failed, &e.excess)
	return s, err
}

// compile builds ∇U and ∆U from the graph of J. With x = mode + Ru, they are R∇ₓU and the sum of R² times the Hessian in x.
func (e *events) compile(p *problem.Problem) error {
	dim, gradient := p.Spec.Dim, p.J.Gradient()
	var covariance mat.Dense
	covariance.Mul(e.Root, e.Root)
	scope := dsl.Scope{Var: "x", Dim: dim, Funcs: map[string]*dsl.Func{"J": p.J, "hessian": gradient.Gradient()}, Params: map[string]dsl.Value{
		"beta": {Data: []float64{p.Spec.Beta}}, "R": {Shape: []int{dim, dim}, Data: e.Root.RawMatrix().Data},
		"covariance": {Shape: []int{dim * dim}, Data: covariance.RawMatrix().Data},
	}}
	const slopes = "-beta * dot(R, grad(J))"
	first, err := dsl.CompileAll(scope, slopes)
	if err != nil {
		return err
	}
	second, err := dsl.CompileAll(scope, slopes, "-beta * sum(covariance * hessian)")
	if err == nil {
		e.slopes, e.both = oracle.NewCentred(first, e.Mode), oracle.NewCentred(second, e.Mode)
	}
	return err
}

// estimate writes φ̂ at each point. Its scratch has 2N + 1 rows.
func (e *events) estimate(phi vec.Row, x, scratch vec.Block, rng *vec.Stream) {
	first, second := scratch.Rows(0, x.Dim), scratch.Rows(x.Dim, scratch.Dim)
	e.slopes.Estimate(first, x, e.rows, rng)
	e.both.Estimate(second, x, e.rows, rng)
	phi.Affine(0.5, second.Row(x.Dim), 0)
	for i := range x.Dim {
		phi.AddProduct(phi, 0.5, first.Row(i), second.Row(i))
	}
}

// growth writes how many times higher Λ is at each u than at the mode. φ̂ and its noise both grow with |u|².
func growth(dst vec.Row, u vec.Block) {
	dst.Fill(0)
	for i := range u.Dim {
		dst.AddSquared(dst, u.Row(i), 0)
	}
	const most = 5 // or a few far particles would hold up their whole block
	dst.Affine(-1/float64(u.Dim), dst, -1)
	dst.AtLeast(dst, -most)
	dst.Affine(-1, dst, 0)
}

// findRate returns a Λ that bounds all but about one in 10,000 estimates around the mode, with room to spare.
// It is also high enough that the estimates' noise spreads the weights no faster than the rate itself does.
func (e *events) findRate(p *problem.Problem, seed vec.Seed) float64 {
	const blocks, repeats = 16, 16
	dim := len(e.Mode)
	x, scratch := vec.NewBlock(dim, vec.Width), vec.NewBlock(2*dim+1, vec.Width)
	var shares vec.Row
	for block := range blocks {
		rng := seed.Stream(block, 0)
		u := e.Draw(x, 1.2, rng)
		likely := e.likely(p, x, u)
		x, phi, factors := x.Pick(likely), make(vec.Row, len(likely)), make(vec.Row, len(likely))
		growth(factors, u.Pick(likely))
		for range repeats {
			e.estimate(phi, x, scratch.Slice(0, x.Len), rng)
			phi.Div(phi, factors)
			shares = append(shares, phi...)
		}
	}
	slices.Sort(shares)
	return max(1.5*shares[len(shares)-1-len(shares)/10_000], shares.Dot(shares)/float64(len(shares)), 5*float64(dim))
}

// likely returns those of the Gaussian's points where the target has mass too. Only a short table's law can be skewed enough to have none.
func (e *events) likely(p *problem.Problem, x, u vec.Block) (picks []int) {
	const unlikely = 2 // in βJ, beyond the Gaussian's own
	costs, lowest := make(vec.Row, x.Len), math.Inf(1)
	if p.J.Rows() < laplace.TallRows {
		p.Cost.Value(costs, x)
		lowest = p.J.At(e.Mode)[0]
	}
	for j, cost := range costs {
		if own := vec.Row(u.Point(j)); p.Spec.Beta*(cost-lowest) < own.Dot(own)/2+unlikely {
			picks = append(picks, j)
		}
	}
	return picks
}

// step moves a block of particles for the time h. Those that have yet to get there stay at the block's front.
func (e *events) step(x vec.Block, logW vec.Row, rng *vec.Stream) error {
	dim, n := x.Dim, x.Len
	all := vec.NewBlock(dim+4, n) // u, and then each particle's time left, weight, Λ and place in x
	u, left, weights, rates, places := all.Rows(0, dim), all.Row(dim), all.Row(dim+1), all.Row(dim+2), all.Row(dim+3)
	e.Whiten(u, x)
	left.Fill(e.h)
	weights.Fill(1)
	for j := range places {
		places[j] = float64(j)
	}
	scratch, waits, spare := vec.NewBlock(2*dim+1, n), make(vec.Row, n), make(vec.Row, n)
	var count, failed, excess int64
	for n > 0 {
		growth(rates[:n], u.Slice(0, n))
		rates[:n].Affine(e.rate, rates, 0)
		rng.Uniform(waits[:n])
		waits[:n].Log(waits)
		for j := range n {
			waits[j] = min(-waits[j]/rates[j], left[j])
		}
		left[:n].Sub(left, waits)
		waits[:n].Sqrt(waits)
		for i := range dim {
			rng.Normal(spare[:n])
			u.Row(i)[:n].MulAdd(waits, spare, u.Row(i))
		}
		for j := n - 1; j >= 0; j-- {
			if left[j] == 0 {
				n--
				for i := range all.Dim {
					row := all.Row(i)
					row[j], row[n] = row[n], row[j]
				}
			}
		}
		e.Place(x.Slice(0, n), u.Slice(0, n))
		e.estimate(spare[:n], x.Slice(0, n), scratch.Slice(0, n), rng)
		for j, phi := range spare[:n] {
			if weights[j] *= 1 - phi/rates[j]; !(phi <= rates[j]) {
				weights[j], left[j] = 0, 0
				if failed++; phi-phi == 0 {
					excess += int64(1000 * min(1e6, phi/rates[j]-1))
				}
			}
		}
		count += int64(n)
	}
	order := make([]int, x.Len)
	for j, place := range places {
		order[int(place)] = j
		logW[int(place)] += math.Log(weights[j])
	}
	e.Place(x, u.Pick(order))
	atomic.AddInt64(&e.count, count)
	atomic.AddInt64(&e.failed, failed)
	atomic.AddInt64(&e.excess, excess)
	return nil
}
