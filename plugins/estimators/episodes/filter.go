package episodes

import (
	"math"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/matrix"
	"gonum.org/v1/gonum/mat"
)

// A learner is a guess at how the agent learns.
type learner struct {
	pinned   int     // the action whose logit never moves, or free
	baseline bool    // it subtracts a state's mean return in earlier updates
	spread   float64 // the variance of each logit before the first episode, around what the runs share
	noise    float64 // about how far its logits stray from the model over a run
}

const (
	free = -1
	// Most learners start from the uniform policy, and knowing that makes the first updates tell much more.
	uniformStart, nearStart, anyStart = 0.001, 0.2, 2
)

// A filter follows one state's logits y, each less that of the first choice. In each block it sees the
// counts n of the choices, which are drawn from π = softmax(y), and then replays the update
//
//	y ← y − B(M − πΣM)c − κy + noise.
//
// M is the cell's paid, c the unknowns and κ the decay. B is I if the first logit is pinned, and I + 11ᵀ if
// all are free. Beside y's mean and covariance it carries Z, the mean's derivative by the unknowns.
type filter struct {
	mean, residual, point, move, spare vec.Row
	policy                             vec.Row // of every choice
	covariance, mobility               square  // P and B
	fisher, gain, jacobian             square  // F = diag π − ππᵀ, T = (I + NFP)⁻¹, and the update's derivative by y
	left, right                        square  // scratch
	slopes, next                       []vec.Row

	// The information is the costly part, so with many unknowns neighbouring blocks share their rows of it.
	// Slopes change slowly, so that understates it only a little. The score, and so the fit, stay exact.
	pool   []vec.Row
	pooled int

	// The baseline is the ratio of these sums, in which earlier blocks fade.
	returns vec.Row
	visits  float64
}

func newFilter(choices, unknowns int) *filter {
	n := choices - 1
	f := &filter{policy: make(vec.Row, choices), returns: make(vec.Row, unknowns)}
	for _, row := range []*vec.Row{&f.mean, &f.residual, &f.point, &f.move, &f.spare} {
		*row = make(vec.Row, n)
	}
	for _, s := range []*square{&f.covariance, &f.mobility, &f.fisher, &f.gain, &f.jacobian, &f.left, &f.right} {
		*s = newSquare(n)
	}
	for range n {
		f.slopes, f.next = append(f.slopes, make(vec.Row, unknowns)), append(f.next, make(vec.Row, unknowns))
		f.pool = append(f.pool, make(vec.Row, unknowns))
	}
	return f
}

// start begins a track, in which the given choice is pinned, if any.
func (f *filter) start(pinned int, spread float64) {
	clear(f.mean)
	clear(f.returns)
	f.visits = 0
	for _, row := range f.slopes {
		clear(row)
	}
	vec.Row(f.covariance.data).Fill(spread)
	f.covariance.addIdentity(spread)
	vec.Row(f.mobility.data).Fill(1)
	if pinned == 0 {
		clear(f.mobility.data)
	}
	f.mobility.addIdentity(1)
	if pinned > 0 {
		f.mobility.data[(pinned-1)*(f.mobility.n+1)]--
	}
}

// setPolicy sets π and F from some logits.
func (f *filter) setPolicy(logits vec.Row) {
	total := 1.0
	f.policy[0] = 1
	for i, y := range logits {
		f.policy[i+1] = math.Exp(max(-30, min(30, y)))
		total += f.policy[i+1]
	}
	for a := range f.policy {
		f.policy[a] /= total
	}
	n := len(logits)
	for i, p := range f.policy[1:] {
		for j, q := range f.policy[1:] {
			f.fisher.data[i*n+j] = -p * q
		}
		f.fisher.data[i*n+i] += p
	}
}

// observe moves the point to the likeliest logits, by Newton's method on r = n − Nπ(mean + Pr).
// It returns the log-likelihood of the counts.
func (f *filter) observe(counts vec.Row) (logLikelihood float64) {
	total, determinant := counts.Sum(), 1.0
	clear(f.residual)
	copy(f.point, f.mean)
	for range 30 {
		f.setPolicy(f.point)
		f.left.product(total, f.fisher, f.covariance)
		f.left.addIdentity(1)
		determinant = f.gain.invert(f.left)
		for i, r := range f.residual {
			f.spare[i] = counts[i+1] - float64(total*f.policy[i+1]) - r
		}
		f.gain.apply(f.move, f.spare)
		f.covariance.apply(f.spare, f.move)
		size := 0.0
		for _, v := range f.spare {
			size = max(size, math.Abs(v))
		}
		for i := range f.residual {
			f.residual[i] += f.move[i] / max(1, size)
			f.point[i] += f.spare[i] / max(1, size)
		}
		if !(size > 0.01) {
			break
		}
	}
	f.setPolicy(f.point)
	logLikelihood = total*math.Log(f.policy[0]) - math.Log(determinant)/2
	for i, y := range f.point {
		logLikelihood += float64(counts[i+1]*max(-30, min(30, y))) - f.residual[i]*(y-f.mean[i])/2
	}
	return logLikelihood
}

// inform adds what the counts say of the unknowns: Zᵀr to the score, and Zᵀ(NTF)Z to the information.
func (f *filter) inform(counts, score vec.Row, information *gram) {
	f.left.product(counts.Sum(), f.gain, f.fisher)
	f.right.root(f.left)
	for i, slope := range f.slopes {
		score.AddScaled(score, f.residual[i], slope)
		for j := i; j < len(f.slopes); j++ {
			f.pool[i].AddScaled(f.pool[i], f.right.at(i, j), f.slopes[j])
		}
	}
	if f.pooled++; f.pooled >= min(mostPooled, len(score)/100) {
		f.flush(information)
	}
}

const mostPooled = 6

// flush adds the pooled rows to the information.
func (f *filter) flush(information *gram) {
	if f.pooled == 0 {
		return
	}
	for _, row := range f.pool {
		row.Affine(1/math.Sqrt(float64(f.pooled)), row, 0)
		information.add(row)
		clear(row)
	}
	f.pooled = 0
}

// update replays a block's update, which the given number of blocks follow until the state's next.
func (f *filter) update(c *cell, unknowns vec.Row, l learner, noise float64, blocks int, slopes bool) {
	n, decay := len(f.mean), len(unknowns)-1
	baseline := 0.0 // what the sums of returns are multiplied by
	if l.baseline && f.visits > 0 {
		baseline = 1 / f.visits
	}
	usual, total := baseline*f.returns.Dot(unknowns), 0.0
	for a, paid := range c.paid {
		excess := paid.Dot(unknowns) - float64(c.visits[a]*usual)
		if total += excess; a > 0 {
			f.spare[a-1] = excess
		}
	}
	f.spare.AddScaled(f.spare, -total, f.policy[1:])
	f.mobility.apply(f.move, f.spare)
	kept := 1 - float64(unknowns[decay]*float64(blocks))
	for i, y := range f.point {
		f.mean[i] = float64(kept*y) - f.move[i]
	}
	f.jacobian.product(total, f.mobility, f.fisher)
	f.jacobian.addIdentity(kept)
	if slopes {
		f.updateSlopes(c, baseline)
		for i := range n {
			f.slopes[i][decay] -= float64(float64(blocks) * f.point[i])
		}
	}

	// P ← JPTJᵀ + noise × BFBᵀ
	f.left.product(1, f.covariance, f.gain)
	f.right.product(1, f.jacobian, f.left)
	f.covariance.productByTranspose(1, f.right, f.jacobian)
	if noise > 0 {
		f.left.product(noise*c.shake, f.mobility, f.fisher)
		f.right.product(1, f.left, f.mobility)
		vec.Row(f.covariance.data).Add(f.covariance.data, f.right.data)
	}
	if l.baseline {
		const fading = 0.8
		f.returns.Affine(fading, f.returns, 0)
		for _, paid := range c.paid {
			f.returns.Add(f.returns, paid)
		}
		f.visits = float64(fading*f.visits) + c.visits.Sum()
	}
}

// updateSlopes sets Z to JTᵀZ − B(M − πΣM), where each row of M is less its visits times the baseline.
func (f *filter) updateSlopes(c *cell, baseline float64) {
	f.left.productByTranspose(1, f.jacobian, f.gain)
	f.mobility.apply(f.spare, f.policy[1:])
	for i, row := range f.next {
		clear(row)
		for j, slope := range f.slopes {
			row.AddScaled(row, f.left.at(i, j), slope)
		}
		visits := 0.0
		for a, paid := range c.paid {
			weight := f.spare[i]
			if a > 0 {
				weight -= f.mobility.at(i, a-1)
			}
			row.AddScaled(row, weight, paid)
			visits += float64(weight * c.visits[a])
		}
		if baseline > 0 {
			row.AddScaled(row, -visits*baseline, f.returns)
		}
	}
	f.slopes, f.next = f.next, f.slopes
}

// A gram is a sum of rows' outer products.
type gram struct {
	waiting  matrix.Panel // a column for each row that has not been added yet
	count    int
	products matrix.Products
}

func newGram(n int) *gram {
	return &gram{waiting: matrix.NewPanel(n), products: matrix.NewProducts(n, n)}
}

func (g *gram) add(row vec.Row) {
	g.waiting.SetColumn(g.count, row)
	if g.count++; g.count == vec.Width {
		g.flush()
	}
}

// flush adds to the lower triangle, a band of rows at a time.
func (g *gram) flush() {
	const band = 16
	for lo := 0; lo < g.waiting.Rows; lo += band {
		upTo := g.waiting.First(min(lo+band, g.waiting.Rows))
		g.products.Add(lo, upTo.From(lo), upTo, g.count)
	}
	g.count = 0
}

// take returns the sum, and starts a new one.
func (g *gram) take() *mat.SymDense {
	g.flush()
	sum := mat.NewSymDense(g.waiting.Rows, nil)
	for i := range g.waiting.Rows {
		for j := range i + 1 {
			sum.SetSym(j, i, g.products.At(i, j))
		}
	}
	g.products.Clear(g.waiting.Rows)
	return sum
}
