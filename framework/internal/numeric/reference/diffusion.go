package reference

import (
	"context"
	"math"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// A Diffusion is the limit of passive Langevin dynamics (Snow and Krishnamurthy, eq. 2.12, with the sign corrected).
// With time in the sampler's steps, each coordinate follows
//
//	dα = ε π² (∇ln π − (β/2) ∇J) dk + √ε π dW.
//
// On a clock of its own that runs at the speed π², a particle follows the Langevin diffusion of π² exp(−βJ).
// So it takes Metropolis-adjusted moves of one length h for that law, and waits h/π² steps between them.
// The stationary law is then the Gibbs law exactly, and h bears only on how fast it is reached.
type Diffusion struct {
	Cost     problem.Cost
	Beta     float64
	Pi       *problem.Law
	StepSize []float64
	Steps    float64

	h float64
}

// A swarm is some particles, with what is known where they stand. Its rows are x, the drift, ln π and ln(π² exp(−βJ)).
type swarm struct{ vec.Block }

func newSwarm(dim, n int) swarm     { return swarm{vec.NewBlock(2*dim+2, n)} }
func (s swarm) x() vec.Block        { return s.Rows(0, s.Dim/2-1) }
func (s swarm) drift() vec.Block    { return s.Rows(s.Dim/2-1, s.Dim-2) }
func (s swarm) logPi() vec.Row      { return s.Row(s.Dim - 2) }
func (s swarm) logDensity() vec.Row { return s.Row(s.Dim - 1) }

func (d *Diffusion) swarmAt(x vec.Block) swarm {
	s := newSwarm(x.Dim, x.Len)
	s.x().Copy(x)
	d.evaluate(s, vec.NewBlock(x.Dim, x.Len))
	return s
}

func (d *Diffusion) evaluate(s swarm, scratch vec.Block) {
	d.Pi.LogDensity(s.logPi(), s.drift(), s.x())
	d.Cost.Gradient(scratch, s.x())
	for i := range scratch.Dim {
		s.drift().Row(i).AddScaled(s.drift().Row(i), -d.Beta/2, scratch.Row(i))
	}
	log := s.logDensity()
	d.Cost.Value(log, s.x())
	log.Affine(-d.Beta, log, 0)
	log.AddScaled(log, 2, s.logPi())
}

// propose moves each particle into next, and writes the logarithm of the Metropolis ratio.
func (d *Diffusion) propose(ratio vec.Row, next, now swarm, scratch vec.Block, rng *vec.Stream) {
	for i, eps := range d.StepSize {
		next.x().Row(i).AddScaled(now.x().Row(i), d.h*eps, now.drift().Row(i))
		rng.AddNormal(next.x().Row(i), math.Sqrt(d.h*eps))
	}
	d.evaluate(next, scratch)
	ratio.Sub(next.logDensity(), now.logDensity())
	for i, eps := range d.StepSize {
		from, to, term := now.drift().Row(i), next.drift().Row(i), scratch.Row(i)
		term.Sub(now.x().Row(i), next.x().Row(i))
		term.AddScaled(term, d.h*eps/2, from)
		term.AddScaled(term, -d.h*eps/2, to)
		ratio.MulAdd(term, from, ratio)
		ratio.MulAdd(term, to, ratio)
	}
}

// Tune chooses h from points where the particles will be. It is short enough that a typical particle makes
// many moves, and that few are refused, since each refusal slows it. It returns about how many moves one makes.
func (d *Diffusion) Tune(x vec.Block) (moves float64) {
	const fewest, mostRefused = 100, 0.005
	now, next, ratio := d.swarmAt(x), newSwarm(x.Dim, x.Len), make(vec.Row, x.Len)
	speed := make(vec.Row, x.Len)
	speed.Add(now.logPi(), now.logPi())
	speed.Exp(speed)
	time := d.Steps * speed.Sum() / float64(x.Len)
	for moves = fewest; moves < 1e12; moves *= 1.3 {
		d.h = max(time/moves, 1e-300)
		d.propose(ratio, next, now, vec.NewBlock(x.Dim, x.Len), vec.Seed(0).Stream(0, 0))
		refused := 0.0
		for j, log := range ratio {
			if log < 0 {
				refused -= speed[j] * math.Expm1(log)
			}
		}
		if refused <= mostRefused*speed.Sum() {
			break
		}
	}
	return moves
}

// Run takes a block of particles to the end, after Tune. It reports false if one needs more than the most moves.
func (d *Diffusion) Run(ctx context.Context, x vec.Block, most int, seed vec.Seed) bool {
	now, next, scratch := d.swarmAt(x), newSwarm(x.Dim, x.Len), vec.NewBlock(x.Dim, x.Len)
	clock, wait, ratio, logU := make(vec.Row, x.Len), make(vec.Row, x.Len), make(vec.Row, x.Len), make(vec.Row, x.Len)
	rng := seed.Stream(0, 0)
	rng.Uniform(logU) // the first wait is under way, so that the moves are neither early nor late
	for move := 0; move < most && ctx.Err() == nil; move++ {
		wait.Affine(-2, now.logPi(), math.Log(d.h))
		wait.Exp(wait)
		if move == 0 {
			wait.Mul(wait, logU)
		}
		if clock.Add(clock, wait); !(clock.Min() < d.Steps) {
			x.Copy(now.x())
			return true
		}
		rng.Reset(seed, move+1, 0)
		d.propose(ratio, next, now, scratch, rng)
		rng.Uniform(logU)
		logU.Log(logU)
		for j, log := range ratio {
			if !(clock[j] < d.Steps && logU[j] < log) {
				for i := range now.Dim {
					next.Row(i)[j] = now.Row(i)[j]
				}
			}
		}
		now, next = next, now
	}
	return false
}
