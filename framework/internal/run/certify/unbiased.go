package certify

import (
	"errors"
	"fmt"
	"math"

	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/vec"
)

// unbiased tests that g − ∇J has mean 0, alone and times ∇J, within five standard errors.
func (b *Bench) unbiased() error {
	if !b.Unbiased {
		return unclaimed("it does not claim them")
	}
	s, err := b.start(Manner{}, nil)
	if err != nil {
		return err
	}
	defer s.close()
	offered, cost := &host.Offered{Learner: s.Process}, s.problem.Cost
	if cost == nil && !s.OffersCost {
		return errors.New("it has no cost for its gradients to be those of")
	} else if cost == nil {
		cost = offered
	}
	theta, g := b.usual.Pooled()
	exact, term, n := vec.NewBlock(theta.Dim, theta.Len), make(vec.Row, theta.Len), float64(theta.Len)
	cost.Gradient(exact, theta)
	if offered.Err != nil {
		return offered.Err
	}
	for i := range theta.Dim {
		term.Sub(g.Row(i), exact.Row(i))
		size := math.Sqrt(exact.Row(i).Dot(exact.Row(i)) / n)
		for _, name := range []string{"g − ∇J", "(g − ∇J) ∇J"} {
			// The last term allows for arithmetic in single precision.
			if mean, se := term.Sum()/n, math.Sqrt(term.Dot(term))/n; !(math.Abs(mean) <= 5*se+1e-5*size) {
				return fmt.Errorf("in coordinate %d, the mean of %s is %.3g, which is %.0f standard errors from 0", i, name, mean, math.Abs(mean)/se)
			}
			term.Mul(term, exact.Row(i))
			size *= size
		}
	}
	return nil
}
