package replay

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// roughness measures how the gradients' noise swings. It takes their differences of some order, which
// wipes out the smooth path beneath, and asks how often one has the sign of the next.
// It returns how much smoother that is than white noise, as a share of agreeing signs, with its standard error.
func roughness(gradients [][]vec.Row, order int) (excess, se float64) {
	var shares []float64 // for groups of rows, since a row's coordinates may move together
	var agree, pairs float64
	rows := 0
	for _, g := range gradients {
		for range order {
			g = differences(g)
		}
		for k := 1; k < len(g); k++ {
			for i, v := range g[k] {
				if product := v * g[k-1][i]; product != 0 {
					agree, pairs = agree+float64(ones(product > 0)), pairs+1
				}
			}
			if rows++; rows%8 == 0 && pairs > 0 {
				shares, agree, pairs = append(shares, agree/pairs), 0, 0
			}
		}
	}
	if len(shares) < 8 {
		return 0, math.Inf(1)
	}
	mean, sd := stat.MeanStdDev(shares, nil)
	return mean - agreement(order), max(sd/math.Sqrt(float64(len(shares))), 0.002)
}

// agreement returns the chance that a difference of white noise, of some order, has the sign of the next.
func agreement(order int) float64 { return 0.5 - math.Asin(float64(order)/float64(order+1))/math.Pi }

func differences(g []vec.Row) (out []vec.Row) {
	for k := 1; k < len(g); k++ {
		d := make(vec.Row, len(g[k]))
		d.Sub(g[k], g[k-1])
		out = append(out, d)
	}
	return out
}

// remembers reports whether the gradients' noise is smoother than white. Momentum makes differences of
// every order look like white noise's of about one order less. A smooth path can do that to one order, but not to two.
func remembers(gradients [][]vec.Row) (found, checked bool) {
	second, se2 := roughness(gradients, 2)
	third, se3 := roughness(gradients, 3)
	room2, room3 := agreement(1)-agreement(2), agreement(2)-agreement(3)
	found = second > max(3.5*se2, room2/4) && third > max(2*se3, room3/4) && third > second/4 && third < 3*room3
	return found, 5*se2 < room2 && third < 3*room3
}

// checkMemory looks for an optimiser that remembers more or less than is declared.
// Without noise that shows only at the start: momentum gathers speed, and Adam's first step has one size.
func (l *log) checkMemory(sample []stretch, gradients [][]vec.Row, usual float64) {
	var starts, speeding, unit int
	for _, s := range sample {
		if g := l.gradients([]stretch{{rows: s.rows[:min(4, len(s.rows))]}})[0]; s.first && len(g) > 1 {
			starts, speeding, unit = starts+1, speeding+ones(g[1].Dot(g[0]) > 1.3*g[0].Dot(g[0])), unit+ones(isUnit(g[0]))
		}
	}
	found, checked := remembers(gradients)
	first, se := roughness(gradients, 1)
	switch {
	case 10*unit > 9*starts:
		l.env.WarnOf("optimiser-memory", "optimizer", "Each run's first step has the same size in every coordinate, as Adam's has, so the steps are not gradients. "+
			`Set learner.optimizer = "adam" or "adamw" and give the cost's formula (--cost, for the estimator parametric), or log the gradients.`)
	case l.Momentum > 0 && usual == 1 && first < -max(4*se, 0.02) && l.overshoots(gradients):
		l.env.WarnOf("optimiser-memory", "momentum", "Undoing a momentum of %v makes the gradients swing back and forth, so the cost is distorted. "+
			"Lower learner.momentum, or leave it out. If the momentum was Nesterov's, set learner.nesterov.", l.Momentum)
	case found || starts >= 20 && 10*speeding > 9*starts:
		guess := ""
		if mu := l.fitMomentum(sample, usual); mu > 0.1 && mu < 1 {
			l.infer("momentum", mu)
			guess = fmt.Sprintf(", which looks like %.2f", mu)
		}
		l.env.WarnOf("optimiser-memory", "momentum", "The steps remember earlier gradients, so the cost is distorted, and may be many times too steep. "+
			`For SGD, set learner.momentum%s, with nesterov or dampening if they were used. For Adam, set learner.optimizer = "adam", or log the gradients.`, guess)
	case l.Momentum == 0 && (usual > 5 || !checked && starts < 20):
		l.traits.Caveat = "This log cannot show whether the optimiser had momentum. If it had, the cost is too steep: set learner.momentum."
		l.Note("this log cannot show whether the optimiser had momentum; if it had, set learner.momentum, or the cost comes out too steep")
	}
}

// overshoots reports whether the gradients swing at every order, and so not merely from a steep cost.
func (l *log) overshoots(gradients [][]vec.Row) bool {
	second, se := roughness(gradients, 2)
	return second < -max(3*se, 0.012)
}

// fitMomentum regresses each move on the one before, beside a curve in θ that stands for the gradient.
func (l *log) fitMomentum(sample []stretch, usual float64) float64 {
	const mostCoordinates, mostRows = 32, 20_000
	dim := min(l.Dim, mostCoordinates)
	var terms, moves []float64
	for _, s := range sample {
		for k := 1; k+1 < len(s.rows) && len(moves) < mostRows*2*dim; k++ {
			before, here, next := l.Theta(s.rows[k-1])[:dim], l.Theta(s.rows[k])[:dim], l.Theta(s.rows[k+1])[:dim]
			terms = append(terms, 1)
			for i, v := range here {
				terms = append(terms, v, v*v, v*v*v)
				moves = append(moves, (v-next[i])/s.rows[k].Rate(), (before[i]-v)/s.rows[k-1].Rate())
			}
		}
	}
	n := len(moves) / (2 * dim)
	if n < 10*(1+3*dim) || !result.Number(vec.Row(moves).Sum()).Known() {
		return math.NaN()
	}
	x, y := mat.NewDense(n, 1+3*dim, terms), mat.NewDense(n, 2*dim, moves)
	var weights, left mat.Dense
	weights.Solve(x, y) // its error says only that the terms are nearly alike
	left.Mul(x, &weights)
	left.Sub(y, &left)
	var products, squares float64
	for pair := range slices.Chunk(left.RawMatrix().Data, 2) {
		products, squares = products+pair[0]*pair[1], squares+pair[1]*pair[1]
	}
	return math.Pow(products/squares, 1/usual)
}

// checkDampening uses PyTorch's habit of taking a run's first gradient whole, and damping the later ones.
func (l *log) checkDampening(sample []stretch) {
	var ratios []float64
	for _, s := range sample {
		if !s.first || len(s.rows) < 3 || s.rows[0].Step() > 1 || l.Nesterov {
			continue
		}
		first := make(vec.Row, l.Dim)
		first.Sub(l.Theta(s.rows[0]), l.Theta(s.rows[1]))
		first.Affine(1/s.rows[0].Rate(), first, 0)
		first.AddScaled(first, -l.WeightDecay, l.Theta(s.rows[0]))
		if g := l.gradients([]stretch{{rows: s.rows[:3]}})[0]; len(g) == 1 && first.Dot(first) > 0 {
			ratios = append(ratios, math.Sqrt(g[0].Dot(g[0])/first.Dot(first)))
		}
	}
	// One run's two gradients may differ by chance, if they have few coordinates.
	if len(ratios)*l.Dim < 8 {
		l.Note("this log cannot show whether the momentum was damped; if it was, set learner.dampening, or the cost comes out too flat")
	} else if ratio := median(ratios); ratio < 0.6 && (len(ratios) >= 8 || ratio < 0.3) {
		dampening := 1 - ratio*(1-l.Dampening)
		l.infer("dampening", dampening)
		l.env.WarnOf("optimiser-memory", "dampening", "A run's second gradient comes out only %.2g times the size of its first, as it does if the momentum is damped. "+
			"The cost is then too flat by that factor. Set learner.dampening, which looks like %.2f.", ratio, dampening)
	}
}

// chooseVelocity finds out where the momentum keeps the rate. The wrong choice puts a spike into
// the gradient wherever the rate jumps. If the rate only drifts, the two cannot be told apart.
func (l *log) chooseVelocity(sample []stretch) {
	drift := 0.0
	for _, s := range sample {
		for k := 1; k < len(s.rows); k++ {
			if change := math.Abs(s.rows[k-1].Rate()/s.rows[k].Rate() - 1); change-change == 0 {
				drift += min(change, 1) / float64(len(s.rows)*len(sample))
			}
		}
	}
	if l.Velocity != "" || drift == 0 {
		return
	}
	l.Velocity = "keras"
	inside := l.gradients(sample)
	l.Velocity = "pytorch"
	outside := l.gradients(sample)
	// The choices differ by d. Each gradient's departure from its neighbours is regressed on d's: the slope is 0 for PyTorch, and 1 for Keras.
	var products, squares, spread float64
	for s := range outside {
		a, b := differences(differences(outside[s])), differences(differences(inside[s]))
		for k := range a {
			b[k].Sub(a[k], b[k])
			weight := 1 / max(a[k].Dot(a[k])+b[k].Dot(b[k]), 1e-300)
			product, square := weight*a[k].Dot(b[k]), weight*b[k].Dot(b[k])
			products, squares, spread = products+product, squares+square, spread+(product-square/2)*(product-square/2)
		}
	}
	switch evidence := (products - squares/2) / math.Sqrt(spread); {
	case evidence > 1.5 && products > 0.75*squares && products < 1.25*squares:
		l.Velocity = "keras"
		l.Note("the steps show that the momentum holds the rate inside it, as Keras's does")
	case !(evidence < -1.5) && drift*l.Momentum/(1-l.Momentum) > 0.005:
		l.Note(`the momentum is taken to be PyTorch's or optax's; if it was Keras's, set learner.velocity = "keras", since the rate changes`)
	}
}
