package parametric

import (
	"fmt"
	"math"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

// slips returns the suspects of a formula: the terms that people leave out, and then any constant or any slope.
func (a answer) slips() []infer.Suspect {
	if a.linear.ScaleUnknown || a.linear.clips() { // such gradients are not in proportion to the formula's
		return nil
	}
	theta, dim := a.model.Theta, a.model.Theta.Dim
	signs := vec.NewBlock(dim, theta.Len)
	for i := range dim {
		for j, v := range theta.Row(i) {
			signs.Row(i)[j] = math.Copysign(1, v)
		}
	}
	all := []infer.Suspect{
		slip(infer.Terms{Tied: []vec.Block{a.predicted}}, func(w vec.Row) string {
			return fmt.Sprintf("The learner's gradients are about %.2f times the formula's. Give it an unknown factor.", 1+w[0])
		}),
		slip(infer.Terms{Tied: []vec.Block{theta}}, func(w vec.Row) string {
			return fmt.Sprintf("The log shows an L2 term of about %.2g that the formula lacks. Add l2 * dot(x, x) / 2, with l2 unknown.", w[0])
		}),
		slip(infer.Terms{Tied: []vec.Block{signs}}, func(w vec.Row) string {
			return fmt.Sprintf("The log shows an L1 term of about %.2g that the formula lacks. Add l1 * sum(abs(x)), with l1 unknown.", w[0])
		}),
		slip(infer.Terms{Untied: infer.Ones(theta.Len)}, func(vec.Row) string {
			return "The gradients differ from the formula's by a steady amount. Weights on the classes, other labels or other data would do that."
		}),
	}
	if dim > 1 && dim*dim*theta.Len <= mostSlopes {
		all = append(all, slip(infer.Terms{Tied: eachCoordinate(theta)}, func(vec.Row) string {
			return "Each weight is pulled towards 0 by its own amount, beyond what the formula says. Dropout on the inputs would do that."
		}))
	}
	if dim <= infer.MostDims && theta.Len > 20*dim {
		mean, _ := infer.Moments(theta)
		all = append(all, slip(infer.Terms{Untied: infer.Stack(infer.Ones(theta.Len), linalg.Shifted(theta, mean))}, func(vec.Row) string {
			return "The cost has other curvatures than the formula. Dropout, weights on the classes or other data would do that."
		}))
		all[len(all)-1].Wanders = true
	}
	return all
}

func slip(terms infer.Terms, words func(weights vec.Row) string) infer.Suspect {
	return infer.Suspect{
		Likely: len(terms.Tied) == 1,
		Terms:  func(*infer.Model) infer.Terms { return terms },
		Blame: func(_ *infer.Model, t infer.Trial) result.Warning {
			return result.Warning{Code: "missing-term", Key: "J", Text: words(t.Weights)}
		},
	}
}

// eachCoordinate returns a term for each coordinate, which is 0 in the others.
func eachCoordinate(x vec.Block) (terms []vec.Block) {
	for i := range x.Dim {
		term := vec.NewBlock(x.Dim, x.Len)
		copy(term.Row(i), x.Row(i))
		terms = append(terms, term)
	}
	return terms
}
