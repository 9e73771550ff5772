package replay

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/infer"
	"github.com/qsim-project/qsim/plugins/internal/optimiser"
)

// accountForGradients is for a log that holds them. It asks whether they made the steps, and then whether they are the cost's own.
func (l *log) accountForGradients(sample []stretch) {
	if l.span() > 1 || l.PerEpoch && l.UpdatesPerRow == 0 {
		l.Note("the steps cannot be checked against the logged gradients, since not every step is logged")
	} else {
		l.reproduceSteps(l.wholeUpdates(sample))
	}
	l.checkClipping(l.gradients(sample), true)
	m := infer.Pilot(l.data(sample))
	if m == nil || l.span() > 1 {
		return
	}
	switch kept := m.Memory(); {
	case kept > 0.97:
		l.warnUnsound("summed-gradients", "gradients", "Each logged gradient holds all of the one before, so they were not cleared between steps, and are not the cost's. "+
			"Clear them before each step, as PyTorch's zero_grad does, and train again.")
	case kept > 0:
		l.warnUnsound("smoothed-log", "gradients", "Each logged gradient keeps %.2f of the one before, beyond what the weights explain. "+
			"So the gradients or the weights are running averages, or a momentum's buffer was logged. Log each step's own.", kept)
	}
}

// wholeUpdates returns the sample with one row for each update, if gradients accumulate. That row has their mean.
// But if the last of them alone is parallel to the move, each row holds the sum so far, and only the last ones are read.
func (l *log) wholeUpdates(sample []stretch) []stretch {
	if l.accumulate.rows == 0 {
		return sample
	}
	var means, lasts []stretch
	for _, s := range sample {
		mean, last, sum := stretch{first: s.first}, stretch{first: s.first}, make(vec.Row, l.Dim)
		for _, row := range s.rows {
			if sum.AddScaled(sum, l.spacing/l.accumulate.rows, l.Gradient(row)); l.accumulate.ends(row) {
				mean.rows, last.rows = append(mean.rows, slices.Clone(row)), append(last.rows, row)
				copy(l.Gradient(mean.rows[len(mean.rows)-1]), sum)
				clear(sum)
			}
		}
		if len(mean.rows) > 1 {
			means, lasts = append(means, mean), append(lasts, last)
		}
	}
	if e, _ := l.bestExplanation(l.equations(lasts, 0, 0), nil); e.share > 0 && e.exact() {
		l.accumulate.merged = true
		return lasts
	}
	return means
}

// bestExplanation returns the first recipe that explains the steps, with the gradients of their own rows or of the next.
func (l *log) bestExplanation(now, later []equation) (_ explanation, late bool) {
	needed := nearlyAll
	if !l.Rated { // a restart within a run, as a saved stream has, is then no fault
		needed = 0.6
	}
	for k := 0; k < len(recipes()) && len(now) > 0; k++ {
		own, next := explain(now, recipes()[k]), explanation{}
		if len(later) > 0 && !(own.share >= needed && own.exact()) {
			next = explain(later, recipes()[k])
		}
		// On a bowl without noise, the gradient before is a multiple of the row's own, and only the rate tells them apart.
		if next.share >= needed && (own.share < needed || l.Rated && next.exact()) {
			return next, true
		} else if own.share >= needed {
			return own, false
		}
	}
	return explanation{}, false
}

// reproduceSteps looks for the optimiser that makes the steps from the gradients, and compares it with what was declared.
func (l *log) reproduceSteps(sample []stretch) {
	const fewestSteps = 5
	clip := l.findCut(sample)
	ways := [2][]equation{l.equations(sample, 0, clip), l.equations(sample, 1, clip)}
	if min(len(ways[0]), len(ways[1])) < fewestSteps {
		l.Note("the steps cannot be checked against the logged gradients, since too few of them stand out from their rounding")
		return
	}
	e, late := l.bestExplanation(ways[0], ways[1])
	uphill := e.gain() < 0
	if e.share == 0 {
		late, uphill = directions(ways)
	}
	if l.late = late; late {
		l.env.WarnOf("late-rows", "gradients",
			"Each logged gradient matches the move before its row, so θ was logged after the update. Each gradient has been paired with the θ of the row before.")
	}
	if uphill {
		l.env.WarnOf("uphill", "maximize", "The learner moves along its gradients, not against them, so the fitted J is its reward and not its cost. Set learner.maximize = %v.", !l.Maximize)
	}
	if clip > 0 && l.Rated && e.share > 0 {
		l.infer("clip_norm", clip)
	}
	switch {
	case e.share > 0:
		l.compareSettings(e, sample)
	case l.restsOffZero(sample):
		l.warnUnsound("steps-disagree", "gradients", "The runs come to rest where the logged gradients are not 0, and no optimiser that qsim knows makes the steps from them. "+
			"So they are not the gradients that the learner follows: they may be one worker's, or lack a penalty or a constraint. "+
			"Log the whole gradients. Or, to fit what the steps followed, set learner.use_steps.")
	case l.Rated:
		l.warnOfUnexplained(ways[ones(late)])
	}
}

// restsOffZero reports whether, late in the runs, some gradient keeps its sign far more than any move does.
// Whatever the optimiser, a gradient that it follows cannot do that.
func (l *log) restsOffZero(sample []stretch) bool {
	const farMore = 5
	// Each is a mean of (Σx)²/Σx², which is 1 for noise.
	pulls, drifts := make(vec.Row, l.Dim), make(vec.Row, l.Dim)
	for _, s := range sample {
		for i := range l.Dim {
			var g, moves vec.Row
			for k, row := range s.rows[:len(s.rows)-1] {
				if v := l.Gradient(row)[i]; result.Number(v).Known() {
					g, moves = append(g, v), append(moves, l.Theta(row)[i]-l.Theta(s.rows[k+1])[i])
				}
			}
			persistence := func(x vec.Row, slight float64) float64 {
				late := x[len(x)/2:]
				return late.Sum() * late.Sum() / (late.Dot(late) + slight*slight*x.Dot(x) + 1e-300) / float64(len(sample))
			}
			pulls[i] += persistence(g, infer.Tolerance)
			drifts[i] += persistence(moves, 0)
		}
	}
	return pulls.Max() > farMore*max(1, drifts.Max())
}

// findCut returns the length to which the logged gradients were cut before they were used, or 0.
func (l *log) findCut(sample []stretch) float64 {
	for _, momentum := range []float64{0, l.Momentum, 0.9} {
		bySteps := *l
		bySteps.logged, bySteps.accumulate.merged = false, l.accumulate.rows > 0
		bySteps.Optimizer, bySteps.Momentum = "sgd", momentum
		if norm := commonLength(lengths(bySteps.gradients(sample))); norm > 0 {
			return norm
		}
	}
	return l.ClipNorm
}

// declared describes the optimiser as the user or the recording gave it, or returns "" if neither did.
func (l *log) declared() string {
	switch {
	case !l.env.Given("optimizer") && !l.env.Given("momentum"):
		return ""
	case l.Kind().Adaptive:
		return l.Optimizer
	}
	return fmt.Sprintf("SGD with a momentum of %v", l.Momentum)
}

// compareSettings says where an explanation departs from what was declared.
func (l *log) compareSettings(e explanation, sample []stretch) {
	const noticed = 0.02 // a smaller departure may be rounding
	gain, momentum := math.Abs(e.gain()), e.weights[earlierStep]+e.weights[earlierMove]
	decay, adaptive := e.weights[position]/gain, l.Kind().Adaptive
	found, same := fmt.Sprintf("SGD with a momentum of %.3g", momentum), !adaptive && math.Abs(momentum-l.Momentum) < noticed
	switch {
	case e.first == declaredStep:
		same, momentum, decay = true, l.Momentum, decay+l.WeightDecay
	case e.first > declaredStep:
		found, adaptive = optimiser.Kinds()[e.first-declaredStep-1].Name, true
		same, decay = found == l.Optimizer, decay+l.WeightDecay
	default:
		adaptive = false
	}
	if !same && l.declared() != "" {
		l.env.WarnOf("steps-disagree", "optimizer", "The steps are those of %s, where %s was declared. The fit uses the logged gradients, so it stands. "+
			"Check which optimiser was meant, and correct the training or the settings.", found, l.declared())
	}
	if math.Abs(momentum) > noticed {
		l.infer("momentum", momentum)
		if damped := math.Abs(gain+momentum-1) < noticed || l.firstStepsAreWhole(sample); gain < 1-noticed && l.Rated && damped {
			l.infer("dampening", 1-gain)
			gain = 1
		}
	}
	if decay != 0 {
		l.infer("weight_decay", decay)
	}
	// Keras's decay lies outside the momentum, where it acts as a smaller one would inside.
	matches := func(declared float64) bool { return math.Abs(decay-declared) <= 0.1*math.Abs(decay) }
	if e.weights[position] != 0 && !matches(l.WeightDecay) && !matches(l.WeightDecay*(1-momentum)) {
		l.env.WarnOf("steps-disagree", "weight_decay", "The optimiser has a weight decay of %.3g, where %v was declared, and the logged gradients lack it. So the fitted J is the loss without it, "+
			"and the learner settles nearer to 0 than J's minimum. If you want that loss, set learner.weight_decay = %.3[1]g. To fit the loss with its decay, set learner.use_steps.", decay, l.WeightDecay)
	}
	if l.Rated && math.Abs(gain-1) > noticed {
		l.infer("gradient_scale", gain)
		l.takeFactor(gain, adaptive)
	}
}

// firstStepsAreWhole reports whether the runs begin with a plain step, as PyTorch's do under dampening.
func (l *log) firstStepsAreWhole(sample []stretch) bool {
	return slices.ContainsFunc(sample, func(s stretch) bool {
		if !s.first || len(s.rows) < 2 {
			return false
		}
		size := floats.Norm(l.move(s.rows[0], s.rows[1]), 2) / s.rows[0].Rate()
		return math.Abs(size/floats.Norm(l.Gradient(s.rows[0]), 2)-1) < 10*exactly
	})
}

// takeFactor deals with steps that are some factor off. The log cannot tell a wrong rate from scaled gradients.
// A rate that the trainer logged is believed, and so is the large power of two that a scaler or a sum over a batch leaves.
func (l *log) takeFactor(gain float64, adaptive bool) {
	found := fmt.Sprintf("The steps are %.3g times what the logged gradients and the declared learning rate give.", gain)
	_, typed := l.StepSize.(float64)
	power := math.Log2(gain)
	switch {
	case adaptive:
		l.env.WarnOf("steps-disagree", "step_size", "%s This optimiser's steps do not depend on the gradients' size, so the rate is wrong: correct learner.step_size. The fit stands.", found)
	case math.Abs(gain/l.accumulate.rows-1) < 10*exactly:
		l.warnUnscaled("steps-disagree", "gradients", "%s Each move is the sum of %v rows' steps, so the cost's scale is unknown. "+
			"If those are micro-batches whose loss was divided by their number, set learner.use_steps. "+
			"If the weights were logged less often than the gradients, keep only the rows in which they were.", found, l.accumulate.rows)
	case !typed || math.Abs(power) > 2.5 && math.Abs(power-math.Round(power)) < 10*exactly:
		l.factor = gain
		l.env.WarnOf("steps-disagree", "step_size", "%s So the gradients were scaled before they were logged, and that factor has been taken off. "+
			"To leave them aside, set learner.use_steps. If it is the rate that is wrong, correct learner.step_size.", found)
	default:
		l.warnUnscaled("steps-disagree", "step_size", "%s So the cost's scale is unknown. If the rate is wrong, correct learner.step_size. "+
			"If the gradients were scaled before they were logged, set learner.use_steps.", found)
	}
}

// warnOfUnexplained is for steps that no optimiser reproduces. That is no fault, unless they contradict what was declared.
func (l *log) warnOfUnexplained(all []equation) {
	var parallel, whole float64
	for _, q := range all {
		g := q.terms[ownGradient]
		gain := q.step.Dot(g) / g.Dot(g)
		parallel += float64(ones(gain*q.step.Dot(g) > (1-exactly*exactly)*q.step.Dot(q.step)-q.slack*q.slack)) / float64(len(all))
		whole += float64(ones(math.Abs(gain-1) < 10*exactly))
	}
	const uneven = "Each step lies along its logged gradient, but its length is not what the declared learning rate gives. " +
		"If the rate changed, log it, and give its column as learner.step_size. If the gradients were scaled or cut before they were logged, set learner.use_steps."
	switch {
	case parallel > nearlyAll && l.Dim > 1 && whole == 0:
		l.warnUnscaled("steps-disagree", "step_size", uneven)
	case parallel > nearlyAll && l.Dim > 1:
		l.env.WarnOf("steps-disagree", "step_size", uneven)
	case l.declared() != "" && !roughlyDeclared(all):
		l.env.WarnOf("steps-disagree", "optimizer", "The steps do not follow from the logged gradients by %s, as was declared, nor by any other optimiser that qsim knows. "+
			"The fit uses the gradients as they are, so it is right if they are the whole cost's. Check that nothing else moved the parameters. "+
			"If the rows are several updates apart, log each row's true step, or set learner.updates_per_row. To fit what the steps followed, set learner.use_steps.", l.declared())
	default:
		l.Note("no optimiser that qsim knows reproduces the steps, so the logged gradients are taken at the size that they have")
	}
}

// directions is for an optimiser that no recipe explains. It asks only which steps the gradients point along.
func directions(ways [2][]equation) (late, uphill bool) {
	var along, changing [2]float64
	dim := len(ways[0][0].step)
	for way, all := range ways {
		for _, e := range all {
			for i, g := range e.terms[ownGradient] {
				share := 1 / float64(len(all)*dim)
				along[way] += share * sign(g*e.step[i])
				changing[way] += share * sign((g-e.terms[earlierGradient][i])*(e.step[i]-e.terms[earlierStep][i]))
			}
		}
	}
	margin := 0.15 + 3/math.Sqrt(float64(len(ways[0])*min(dim, 3)))
	// A step leaves its own mark on the next gradient, against its direction. So only a likeness counts.
	late = changing[1]*sign(along[1]) > math.Abs(changing[0])+margin
	return late, along[ones(late)] < -margin
}

func sign(v float64) float64 { return float64(ones(v > 0) - ones(v < 0)) }
