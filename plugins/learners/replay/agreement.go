package replay

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// With logged gradients, a log can be checked against itself. Under SGD of any kind, a step per unit of rate is
//
//	u = a·g + b·(the g before) + μ·(the u before) + c·θ
//
// and under Adam it is a·(Adam's own step) + c·θ. A regression finds those weights, and they name the optimiser.

// The terms of that regression.
const (
	ownGradient = iota
	earlierGradient
	earlierStep
	earlierMove // the same, for a momentum that holds the rate
	position
	adamStep
	termCount
)

// recipes lists the sets of terms to try, the simplest first.
var recipes = [][]int{
	{ownGradient}, {ownGradient, position},
	{ownGradient, earlierStep}, {ownGradient, earlierMove}, {ownGradient, earlierStep, position}, {ownGradient, earlierMove, position},
	{adamStep}, {adamStep, position},
	{ownGradient, earlierGradient, earlierStep}, {ownGradient, earlierGradient, earlierStep, position},
}

// An equation is one step, with the terms that might explain it.
type equation struct {
	step  vec.Row
	terms [termCount]vec.Row
	slack float64 // how far rounding alone could put it off
}

// An explanation is a recipe's weights, and the share of the steps that they explain.
type explanation struct {
	weights [termCount]float64
	share   float64
}

// checkAgreement asks whether the steps follow from the logged gradients, in the way that is declared.
func (l *log) checkAgreement(sample []stretch, usual float64) {
	if usual != 1 || l.PerEpoch && l.UpdatesPerRow == 0 {
		l.Note("the steps cannot be checked against the logged gradients, since not every step is logged")
		return
	}
	clip := l.findCut(sample)
	ways := [2][]equation{l.equations(sample, 0, clip), l.equations(sample, 1, clip)}
	if len(ways[0]) < 5 {
		l.Note("the steps cannot be checked against the logged gradients, since too few rows in a row have them")
		return
	}
	// Without a rate, a restart within a run, as a saved stream has, is no fault.
	needed := map[bool]float64{true: 0.9, false: 0.6}[l.Rated]
	for _, recipe := range recipes {
		now, late := explain(ways[0], recipe), explain(ways[1], recipe)
		// On a bowl without noise, the gradient before is a multiple of the row's own, and only the rate tells them apart.
		if l.late = late.share >= needed && (now.share < needed || l.Rated && late.exact() && !now.exact()); l.late {
			now = late
		}
		if now.share >= needed {
			l.report(now, clip)
			return
		}
	}
	l.checkDirections(ways)
	if l.Rated {
		l.env.WarnOf("steps-disagree", "step_size", "The steps do not follow from the logged gradients and the learning rate, by SGD or Adam with any settings. "+
			"The fit uses the gradients as they are, so it is right if they are the whole cost's. Check that the rate is the one that was used, and that nothing else moved "+
			"the parameters. If the rows are several updates apart, log each row's true step, or set learner.updates_per_row. "+
			"To fit what the steps followed, set learner.use_steps. For another optimiser, leave the rate out.")
	}
}

func (e explanation) gain() float64 {
	return e.weights[ownGradient] + e.weights[earlierGradient] + e.weights[adamStep]
}
func (e explanation) exact() bool { return math.Abs(math.Abs(e.gain())-1) < 0.002 }

// findCut returns the length to which the logged gradients were cut before they were used, or 0.
func (l *log) findCut(sample []stretch) float64 {
	for _, momentum := range []float64{0, l.Momentum, 0.9} {
		bySteps := *l
		bySteps.Log = new(*l.Log)
		bySteps.Logged, bySteps.training = false, new(*l.training)
		bySteps.Optimizer, bySteps.Momentum = "sgd", momentum
		var lengths [][]float64
		for _, g := range bySteps.gradients(sample) {
			lengths = append(lengths, norms(g))
		}
		if norm := commonLength(lengths); norm > 0 {
			return norm
		}
	}
	return l.ClipNorm
}

// equations returns an equation for some of the steps. Each takes its gradient from so many rows later.
func (l *log) equations(sample []stretch, later int, clip float64) (all []equation) {
	most := max(20, 100_000/l.Dim)
	for _, s := range sample {
		var before equation
		forward := adamRun{m: make(vec.Row, l.Dim), v: make(vec.Row, l.Dim)}
		if g := l.Gradient(s.rows[0]); later == 1 && g.Dot(g) > 0 { // the update that it made came before the first row
			forward.step(l, cut(g, clip), l.Theta(s.rows[0]))
		}
		for k := 0; k+1 < len(s.rows) && k <= max(8, most/len(sample)) && len(all) < 2*most; k++ {
			row, next := s.rows[k], s.rows[k+1]
			rate, g := s.rows[k+later].Rate(), cut(l.Gradient(s.rows[k+later]), clip)
			if !l.Rated {
				rate = 1
			}
			e := equation{step: make(vec.Row, l.Dim)}
			e.step.Sub(l.Theta(row), l.Theta(next))
			e.step.Affine(1/rate, e.step, 0)
			e.terms[ownGradient], e.terms[position] = g, l.Theta(row)
			if s.first {
				e.terms[adamStep] = forward.step(l, g, l.Theta(row))
			}
			e.slack = 0.002*math.Sqrt(e.step.Dot(e.step)) + 2*(rounding(l.Theta(row))/rate+rounding(g)/math.Sqrt(g.Dot(g))*math.Sqrt(e.step.Dot(e.step)))
			sound := l.updates(row, next) == 1 && result.Number(e.step.Sum()+g.Sum()).Known() && e.slack > 0
			if sound && before.step != nil {
				e.terms[earlierGradient], e.terms[earlierStep], e.terms[earlierMove] = before.terms[ownGradient], before.step, make(vec.Row, l.Dim)
				e.terms[earlierMove].Sub(l.Theta(s.rows[k-1]), l.Theta(row))
				e.terms[earlierMove].Affine(1/rate, e.terms[earlierMove], 0)
				all = append(all, e)
			}
			if before = e; !sound {
				before = equation{}
			}
		}
	}
	return all
}

// cut returns a copy of a gradient that is no longer than clip, unless that is 0.
func cut(g vec.Row, clip float64) vec.Row {
	g = slices.Clone(g)
	if size := math.Sqrt(g.Dot(g)); clip > 0 && size > clip {
		g.Affine(clip/size, g, 0)
	}
	return g
}

// An adamRun is Adam, run forwards from a run's start.
type adamRun struct {
	m, v vec.Row
	t    float64
}

func (a *adamRun) step(l *log, gradient, theta vec.Row) vec.Row {
	a.t++
	step, beta1, beta2 := make(vec.Row, l.Dim), l.Betas[0], l.Betas[1]
	for i, g := range gradient {
		if l.Optimizer == "adam" {
			g += l.WeightDecay * theta[i]
		}
		a.m[i], a.v[i] = beta1*a.m[i]+(1-beta1)*g, beta2*a.v[i]+(1-beta2)*g*g
		step[i] = a.m[i] / (1 - math.Pow(beta1, a.t)) / (math.Sqrt(a.v[i]/(1-math.Pow(beta2, a.t))) + l.Epsilon + 1e-300)
	}
	return step
}

// rounding returns how far a vector may be from the truth, by the digits that it was saved with. That is at least a float32's error.
func rounding(v vec.Row) float64 {
	sum := 0.0
	for _, x := range v {
		mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(math.Abs(x), 'e', -1, 64), "e")
		power, _ := strconv.Atoi(exponent)
		unit := max(math.Pow10(power-max(3, len(mantissa)-2)), 2e-7*math.Abs(x))
		if x != 0 {
			sum += unit * unit
		}
	}
	return math.Sqrt(sum)
}

// explain fits a recipe. It fits again to the steps that it explains best, so that a few odd ones do not sway it.
func explain(all []equation, recipe []int) (e explanation) {
	all = slices.DeleteFunc(slices.Clone(all), func(q equation) bool { return q.terms[recipe[0]] == nil })
	misses, limit := make([]float64, len(all)), math.Inf(1)
	for range 4 {
		gram, right := mat.NewDense(len(recipe), len(recipe), nil), mat.NewVecDense(len(recipe), nil)
		for k, q := range all {
			for i, term := range recipe {
				if weight := 1 / (q.slack*q.slack + 1e-4*q.terms[recipe[0]].Dot(q.terms[recipe[0]])*e.gain()*e.gain()); misses[k] <= limit {
					right.SetVec(i, right.AtVec(i)+weight*q.terms[term].Dot(q.step))
					for j, other := range recipe {
						gram.Set(i, j, gram.At(i, j)+weight*q.terms[term].Dot(q.terms[other]))
					}
				}
			}
		}
		right.SolveVec(gram, right) // if it fails, the weights explain nothing
		for i, term := range recipe {
			e.weights[term] = right.AtVec(i)
		}
		e.share = 0
		for k, q := range all {
			left := slices.Clone(q.step)
			for _, term := range recipe {
				left.AddScaled(left, -e.weights[term], q.terms[term])
			}
			misses[k] = math.Sqrt(left.Dot(left)) / q.slack
			e.share += float64(ones(misses[k] <= 1)) / float64(len(all))
		}
		limit = max(1, median(misses))
	}
	return e
}

// report compares an explanation with what was declared.
func (l *log) report(e explanation, clip float64) {
	l.warnOfDirection(e.gain() < 0)
	gain, momentum := math.Abs(e.gain()), e.weights[earlierStep]+e.weights[earlierMove]
	decay, declared := e.weights[position]/gain, l.WeightDecay
	if clip > 0 && l.Rated {
		l.infer("clip_norm", clip)
	}
	if e.weights[adamStep] != 0 {
		if l.Optimizer == "adam" {
			declared = 0 // it is within Adam's own step
		} else if l.Optimizer == "sgd" {
			l.Note("the steps are Adam's; that does no harm, since the gradients are logged")
		}
	}
	if math.Abs(momentum) > 0.005 {
		l.infer("momentum", momentum)
		if gain < 0.98 && l.Rated {
			l.infer("dampening", 1-gain)
			gain = 1
		}
	}
	if decay != 0 {
		l.infer("weight_decay", decay)
	}
	if math.Abs(decay-declared) > 0.1*math.Abs(decay) && decay != 0 {
		l.env.WarnOf("steps-disagree", "weight_decay", "The optimiser has a weight decay of %.3g, which the logged gradients lack. So the fitted J is the loss without it, "+
			"and the learner settles nearer to 0 than J's minimum. If you want that loss, set learner.weight_decay = %.3[1]g. To fit the loss with its decay, set learner.use_steps.", decay)
	}
	if l.Rated && math.Abs(gain-1) > 0.02 {
		l.infer("gradient_scale", gain)
		l.env.WarnOf("steps-disagree", "step_size", "The steps are %.3g times what the logged gradients and the learning rate give. The fit uses the gradients as they are. "+
			"If the rate is wrong, correct learner.step_size. If the gradients were scaled before they were logged, the cost is off by that factor: set learner.use_steps.", gain)
	}
}

// checkDirections is for an optimiser that no recipe explains. It asks only which steps the gradients point along.
func (l *log) checkDirections(ways [2][]equation) {
	var along, changing [2]float64
	for way, all := range ways {
		for _, e := range all {
			for i, g := range e.terms[ownGradient] {
				share := 1 / float64(len(all)*l.Dim)
				along[way] += share * sign(g*e.step[i])
				changing[way] += share * sign((g-e.terms[earlierGradient][i])*(e.step[i]-e.terms[earlierStep][i]))
			}
		}
	}
	margin := 0.15 + 3/math.Sqrt(float64(len(ways[0])*min(l.Dim, 3)))
	l.late = math.Abs(changing[1]) > math.Abs(changing[0])+margin && changing[1]*along[1] > 0
	l.warnOfDirection(along[ones(l.late)] < -margin)
}

func sign(v float64) float64 { return float64(ones(v > 0) - ones(v < 0)) }

func (l *log) warnOfDirection(uphill bool) {
	if l.late {
		l.env.WarnOf("late-rows", "gradients",
			"Each logged gradient matches the move before its row, so θ was logged after the update. Each gradient has been paired with the θ of the row before.")
	}
	if uphill {
		l.env.WarnOf("uphill", "maximize", "The learner moves along its gradients, not against them, so the fitted J is its reward and not its cost. Set learner.maximize = %v.", !l.Maximize)
	}
}
