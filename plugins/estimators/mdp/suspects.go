package mdp

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/advantage"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/internal/markov"
)

// If the gradients are the policy gradient of a cost plus noise, then no function of θ predicts the residuals.
// A suspect is such a function. One that does predict them matters by how far the answer moves when it is let in.
type suspect struct {
	like      string // a learner that it would catch
	regressor vec.Block
}

const (
	falseAlarms = 1e-4 // for all the suspects together
	fewClusters = 20
	// tolerable is the share of the answer, or of the gradients, that a suspect may take before the answer is withheld.
	tolerable = 0.1
	// A suspect shows only part of a misfit, so the errors grow by this multiple of the move.
	widening = 2
)

// testedRows returns how many observations the tests may take, since each suspect costs a regression.
func (m method) testedRows() int {
	work := m.process.Work()
	if m.exact {
		work = advantage.Work(m.dynamics)
	}
	return max(1<<10, min(1<<14, 1e8/work))
}

// suspects returns them all, under the fitted cost.
func (s *search) suspects() []suspect {
	theta, p := s.data.Theta, s.process
	fresh := func() vec.Block { return vec.NewBlock(theta.Dim, theta.Len) }
	natural, even, entropy := fresh(), fresh(), fresh()
	cost, once := markov.Repeated(s.estimate.Value[:p.Pairs()], p.Width()), markov.Repeated(slices.Repeat(vec.Row{1}, p.States), p.Width())
	for lo := 0; lo < theta.Len; lo += cost.Len {
		hi := min(theta.Len, lo+cost.Len)
		policy := s.dynamics.Policy(theta.Slice(lo, hi))
		chains := p.Under(policy)
		_, advantages := chains.Evaluate(cost.Slice(0, hi-lo))
		chains.Gradient(even.Slice(lo, hi), once.Slice(0, hi-lo), advantages)
		logits, i := vec.NewBlock(p.Pairs(), hi-lo), 0
		for _, pairs := range p.Choices {
			for _, pair := range pairs[1:] {
				natural.Row(i)[lo:hi].Sub(advantages.Row(pair), advantages.Row(pairs[0]))
				i++
			}
			for _, pair := range pairs {
				for j, chance := range policy.Row(pair) {
					logits.Row(pair)[j] = math.Log(max(chance, 1e-300))
				}
			}
		}
		_, advantages = chains.Evaluate(logits)
		chains.Gradient(entropy.Slice(lo, hi), chains.Occupancy(), advantages)
	}
	fitted := linalg.Difference(s.data.Grad, s.residuals)
	shortening := markov.Products(fitted, fitted)
	for j, square := range shortening {
		shortening[j] = 1 / math.Sqrt(square+1e-300)
	}
	return []suspect{
		{"natural policy gradient", natural},
		{"a learner that weighs the states otherwise, as with another discount or a short horizon", even},
		{"an entropy bonus", entropy},
		{"a learner that clips or normalises its gradients", linalg.Scaled(fitted, shortening)},
		{"a learner that scales its gradients by its policy", linalg.Scaled(fitted, markov.Products(theta, theta))},
	}
}

// test puts the residuals to each suspect. If the one that explains most is beyond chance, it widens the fit's errors or withholds it.
func (s *search) test(fit *plugin.Fit) {
	if s.estimate.Clusters < 2 {
		return
	}
	rows := min(s.data.Len(), s.testedRows())
	s.data, s.residuals = s.data.Slice(0, rows), s.residuals.Slice(0, rows)
	suspects, pairs := s.suspects(), s.process.Pairs()
	// So few runs would leave a clustered test no power. The rows then count apart, as they may if each one's noise is new.
	law, byRow := distuv.StudentsT{Sigma: 1, Nu: float64(s.estimate.Clusters - 1)}, s.estimate.Clusters < fewClusters
	if byRow {
		law.Nu = float64(rows - 1)
	}
	critical := law.Quantile(1 - falseAlarms/2/float64(len(suspects)))
	var like string
	var explained float64 // its sum of squares
	var move vec.Row
	for _, one := range suspects {
		mimic, own := s.explain(one.regressor)
		squares := markov.Products(own, own)
		weights, pulls := s.solve(1, func(int, int) vec.Row { return squares }, func(int) vec.Row { return markov.Products(own, s.residuals) })
		weight, se := weights[0], s.estimate.Error(pulls[0])
		if byRow {
			scores := markov.Products(own, s.residuals)
			scores.AddScaled(scores, -weight, squares)
			se = math.Sqrt(scores.Dot(scores)) / squares.Sum()
		}
		if sum := weight * weight * squares.Sum(); math.Abs(weight) > critical*se && sum > explained {
			like, explained, move = one.like, sum, mimic.Value
			move.Affine(weight, move, 0)
		}
	}
	if move == nil {
		return
	}
	fitted, value := linalg.Difference(s.data.Grad, s.residuals), s.estimate.Value[:pairs]
	share := math.Sqrt(max(move[:pairs].Dot(move)/value.Dot(value), explained/markov.Products(fitted, fitted).Sum()))
	outcome := "So no cost is given"
	switch {
	case share < 1e-6: // which is only rounding
		return
	case share < tolerable:
		widen(fit.MDP, move)
		outcome = "The errors were widened to allow for that"
	default:
		withhold(fit.MDP)
	}
	fit.Warnings = append(fit.Warnings, result.Warning{Code: "unexplained", Text: fmt.Sprintf(
		"The gradients are not the policy gradient of any cost in this MDP. They look more like those of %s. %s. "+
			"Give the plain gradient, before any change to it, and check the discount. Or give the episodes, which need no such model.", like, outcome)})
}

// widen adds an error that moves the advantages, and then the weight decay, together.
func widen(m *plugin.FittedMDP, move vec.Row) {
	move.Affine(widening, move, 0)
	grow := func(se *result.Number, by float64) { *se = result.Number(math.Hypot(float64(*se), by)) }
	for state, row := range m.AdvantagesSE {
		for action := range row {
			grow(&row[action], move[state*len(row)+action])
		}
	}
	if grow(&m.WeightDecaySE, move[len(move)-1]); m.Factor != nil {
		m.Factor = append(m.Factor, move[:len(move)-1])
	}
}

func withhold(m *plugin.FittedMDP) {
	unknown := result.Number(math.NaN())
	for _, row := range slices.Concat(m.Advantages, m.AdvantagesSE) {
		for action := range row {
			row[action] = unknown
		}
	}
	m.WeightDecay, m.WeightDecaySE, m.Factor, m.Constraints = unknown, unknown, nil, nil
}
