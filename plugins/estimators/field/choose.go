package field

import (
	"math"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

// A model is a cost that has been fitted to some rows.
type model interface {
	name() string
	gradients(theta vec.Block) vec.Block
	// freedom returns how many numbers were fitted, in effect.
	freedom() float64
	// refit fits the same form to other rows.
	refit(infer.Data, infer.Noise) model
	// cost returns the model as data, with the errors that the rows it was fitted to leave.
	cost(infer.Data, infer.Noise) *plugin.FittedCost
}

// A candidate is a model with the rows that it was fitted to.
type candidate struct {
	model
	data         infer.Data
	noise        infer.Noise
	undetermined []vec.Row // directions, as a quadratic finds them
	lead         float64   // of a polynomial: by how much its score beats the smooth model's, if that was tried
}

func (c candidate) residuals() vec.Block {
	return linalg.Difference(c.data.Grad, c.gradients(c.data.Theta))
}

// choose fits the family that is named, or else the one with the best evidence. A pilot's predictions show it the noise.
func choose(d infer.Data, family string, pilot vec.Block) candidate {
	bowl := chooseQuadratic(d)
	dim := d.Theta.Dim
	if family == "quadratic" || dim > polynomialDims {
		return bowl
	}
	noise := infer.EstimateNoise(d, pilot, false)
	flexible := candidate{data: d, noise: noise}
	flexible.model, flexible.lead = chooseFlexible(d, noise, family)
	misses := func(c candidate) float64 { return infer.Squares(noise.Standard(c.residuals())).Sum() }
	gain := float64(dim*d.Len()) * math.Log(misses(bowl)/misses(flexible))
	p, isPolynomial := flexible.model.(*polynomial)
	wanders := bowl.undetermined != nil && !(gain > 2*math.Pow(beyondChance(d), 2)) // which makes any flexible model look good
	switch {
	case wanders && family != "auto":
		flexible.undetermined = bowl.undetermined
	case family != "auto":
	case wanders:
		return bowl
	case isPolynomial && p.degree() <= 2 && p.complete:
		return bowl // the same family, with better weights for correlated noise
	}
	return flexible
}

// chooseFlexible returns a polynomial or a smooth model, and the polynomial's lead.
// Their scores are −2 ln of the evidence, up to a constant.
func chooseFlexible(d infer.Data, noise infer.Noise, family string) (_ model, lead float64) {
	var s *smooth
	if family == "smooth" || family == "auto" && d.Theta.Dim <= smoothDims {
		s = fitSmooth(d, noise)
	}
	if family == "smooth" {
		return s, 0
	}
	p := fitPolynomial(d, noise)
	if s == nil {
		return p, math.Inf(1)
	} else if s.score < p.score && s.gain > infer.Clearly*infer.Clearly {
		return s, 0
	}
	return p, s.score - p.score
}

// A checked is a candidate that has been tested on rows held out.
type checked struct {
	candidate
	check    infer.Check
	widening float64
	bounds   []plugin.Region // to which its rows were confined
	places   []vec.Row       // see attractors
}

func (c candidate) crossChecked() *checked {
	var halves []model
	check := infer.CrossCheck(c.data, c.noise, func(rows []int) vec.Block {
		halves = append(halves, c.refit(c.data.Pick(rows), c.noise.Pick(rows)))
		return halves[len(halves)-1].gradients(c.data.Theta)
	})
	// A flexible model claims to know less of the other half's paths than of its own.
	leverage := 2 * c.freedom()
	type linear interface{ solved() *infer.Solution }
	if first, ok := halves[0].(linear); ok {
		second := halves[1].(linear)
		leverage = first.solved().Leverage(second.solved()) + second.solved().Leverage(first.solved())
	}
	variance := infer.Squares(c.noise.Uncorrelated().Standard(c.residuals())).Sum() / float64(c.data.Len()*c.data.Theta.Dim)
	return &checked{candidate: c, check: check, widening: check.Widening(c.freedom(), variance, leverage)}
}

// established reports whether the model is a short polynomial that the data single out, and that leaves nothing unexplained.
// Its errors are then the whole truth, and smaller than a free fit's.
func (c *checked) established() bool {
	const decisive = 20 // a lead in −2 ln of the evidence
	p, isPolynomial := c.model.(*polynomial)
	exact := c.widening == 1 || c.check.Share() < infer.RoundingShare
	return isPolynomial && p.degree() > 2 && !p.complete && c.lead > decisive && exact
}
