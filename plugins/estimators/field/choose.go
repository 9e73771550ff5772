package field

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/regress"
)

// A model is a cost that has been fitted to some rows.
type model interface {
	name() string
	gradients(theta vec.Block) vec.Block
	// freedom returns how many numbers were fitted, in effect.
	freedom() float64
	// refit fits the same form to other rows.
	refit(regress.Data, regress.Noise) model
	// cost returns the model as data, with the errors that the rows it was fitted to leave.
	cost(regress.Data, regress.Noise) *plugin.FittedCost
}

// A candidate is a model with the rows that it was fitted to.
type candidate struct {
	model
	data         regress.Data
	noise        regress.Noise
	undetermined []vec.Row // directions, as a quadratic finds them
	supple       *smooth   // the smooth model of the same rows, if that was tried
}

func (c candidate) residuals() vec.Block {
	return regress.Difference(c.data.Grad, c.gradients(c.data.Theta))
}

// choose fits the family that is named, or else the one with the best evidence.
func choose(d regress.Data, family string) candidate {
	bowl := chooseQuadratic(d)
	dim := d.Theta.Dim
	if family == "quadratic" || dim > polynomialDims {
		return bowl
	}
	// The noise is not known until the model is. If the model's residuals show other noise than the
	// quadratic's did, it is chosen again.
	noise := regress.EstimateNoise(d.Grad, bowl.gradients(d.Theta), false)
	best, supple := chooseFlexible(d, noise, family)
	if better := regress.EstimateNoise(d.Grad, best.gradients(d.Theta), false); differ(noise, better) {
		noise = better
		best, supple = chooseFlexible(d, noise, family)
	}
	bowl.supple = supple
	flexible := candidate{model: best, data: d, noise: noise, supple: supple}
	misses := func(c candidate) float64 { return regress.Squares(noise.Standard(c.residuals())).Sum() }
	gain := float64(dim*d.Len()) * math.Log(misses(bowl)/misses(flexible))
	p, isPolynomial := best.(*polynomial)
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

// differ reports whether two estimates of the noise would weigh the rows or the coordinates much differently.
func differ(a, b regress.Noise) bool {
	dim, _ := a.Whiten.Dims()
	ratios := make(vec.Row, dim)
	for i := range ratios {
		ratios[i] = a.Whiten.At(i, i) / b.Whiten.At(i, i)
	}
	rows := make(vec.Row, len(a.Weight))
	rows.Div(a.Weight, b.Weight)
	rows.Log(rows)
	return ratios.Max() > 1.15*ratios.Min() || stat.StdDev(rows, nil) > 0.15
}

// chooseFlexible returns a polynomial or a smooth model, and the smooth one if that was tried.
// Their scores are −2 ln of the evidence, up to a constant.
func chooseFlexible(d regress.Data, noise regress.Noise, family string) (model, *smooth) {
	var s *smooth
	if family == "smooth" || family == "auto" && d.Theta.Dim <= smoothDims {
		s = fitSmooth(d, noise)
	}
	if family == "smooth" {
		return s, s
	}
	p := fitPolynomial(d, noise)
	if s != nil && s.score < p.score && s.gain > clearly*clearly {
		return s, s
	}
	return p, s
}

// A checked is a candidate that has been tested on rows held out.
type checked struct {
	candidate
	check  regress.Check
	bounds []plugin.Region // to which its rows were confined
}

func (c candidate) crossChecked() *checked {
	refit := func(rows []int) vec.Block {
		return c.refit(c.data.Pick(rows), c.noise.Pick(rows)).gradients(c.data.Theta)
	}
	return &checked{candidate: c, check: regress.CrossCheck(c.data, c.noise, refit)}
}
