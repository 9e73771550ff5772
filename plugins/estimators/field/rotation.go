package field

import (
	"math"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/regress"
)

// rotation returns the share of the gradients' size that is no gradient of any cost, or 0 if none is shown.
//
// A model's residuals hold whatever a gradient field cannot explain. So each of their coordinates is
// regressed on some monomials, with no tie between the coordinates. If that explains them, and a wrong
// choice of cost does not, then the steps circle.
func rotation(c *checked) float64 {
	dim, n := c.data.Theta.Dim, c.data.Len()
	if dim == 1 {
		return 0
	}
	degree := 1
	if _, isQuadratic := c.model.(*quadratic); !isQuadratic && dim <= 4 {
		degree = 3
	}
	mean, sd := regress.Moments(c.data.Theta)
	terms := monomials{frame{mean, sd}, allPowers(dim, degree)}
	roots := make(vec.Row, n)
	roots.Sqrt(c.noise.Weight)
	features := regress.Scaled(terms.valuesWithOne(c.data.Theta), roots)
	whiten, _ := regress.Whitening(features, 1e-10, make([]float64, features.Dim))
	residuals := c.noise.Standard(c.residuals())
	along := regress.Products(regress.Multiply(whiten, features), residuals).RawMatrix().Data
	explained := vec.Row(along).Dot(along) / float64(n)

	// Noise alone explains about one unit for each coefficient. A path that wanders adds its own loops.
	count := float64(len(along))
	noise := (regress.Squares(residuals).Sum() - explained) / max(1, float64(n*dim)-count)
	wander := beyondChance(c.data) - clearly
	byChance := noise * (count + 6*math.Sqrt(2*count) + 12 + wander*wander*count/float64(dim))
	signal := regress.Squares(c.noise.Standard(c.gradients(c.data.Theta))).Sum()
	mostOfTheError := explained > 0.5*float64(n)*c.check.Bias()/c.check.Pairs
	if explained > byChance && mostOfTheError && explained > regress.Tolerance*regress.Tolerance*signal {
		return math.Sqrt(explained / (explained + signal))
	}
	// With few runs, a flexible cost can mimic a rotation along each, and leave little in its residuals.
	// It then fails on the runs held out, where the untied regression of the gradients themselves passes.
	if c.check.Fails(regress.Tolerance) {
		untied := regress.CrossCheck(c.data, c.noise, func(rows []int) vec.Block { return regressOn(terms, c.data.Pick(rows), c.data.Theta) })
		if share := c.check.Share(); !untied.Fails(regress.Tolerance) && untied.Residuals < c.check.Residuals/4 {
			return math.Sqrt(share / (1 + share))
		}
	}
	return 0
}

// regressOn fits each coordinate of the gradients by itself, and returns the predictions at some points.
func regressOn(terms monomials, d regress.Data, at vec.Block) vec.Block {
	features := terms.valuesWithOne(d.Theta)
	whiten, _ := regress.Whitening(features, 1e-10, make([]float64, features.Dim))
	weights := product(regress.Products(d.Grad, features), whiten.T(), whiten)
	weights.Scale(1/float64(d.Len()), weights)
	return regress.Multiply(weights, terms.valuesWithOne(at))
}
