package infer

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// Terms are regressors for the gradients, of two kinds.
type Terms struct {
	// Each row of Untied has a number for each row of the data, and takes a weight of its own in each coordinate.
	Untied vec.Block
	// Each of Tied has a vector for each row of the data, and takes one weight.
	Tied []vec.Block
}

// A Model is a fit to some rows, made linear around its estimates. It is what the suspects are tried against.
type Model struct {
	Data
	Noise     Noise
	Predicted vec.Block
	// Predict returns the model's g for rows like its own, but at other points.
	Predict func(Data) vec.Block
	// Names are for the curves of a change: those of the first tied terms, with their Values, or else one for each coordinate.
	Names  []string
	Values []float64

	moving    int  // how many of the first terms a change of cost would move
	rough     bool // the terms are too few to follow the learner into new ground
	likeliest *result.Change

	// The rest is in units of the noise. A model has terms of only one kind.
	untied, tied vec.Block     // each tied term is one row, with its coordinates end to end
	gram         *mat.SymDense // of those terms, with any penalty
	residuals    vec.Block
}

// NewModel returns the model whose terms are the slopes of a basis.
func NewModel(d Data, noise Noise, predict func(Data) vec.Block, predicted vec.Block, b Basis) *Model {
	m := &Model{Data: d, Noise: noise, Predict: predict, Predicted: predicted, tied: vec.NewBlock(b.Size(), d.Theta.Dim*d.Len())}
	standardSlopes(b, d, noise, func(part span, i int, functions []int, slopes vec.Block) {
		for k, f := range functions {
			copy(m.tied.Row(f)[i*d.Len()+part.lo:], slopes.Row(k))
		}
	})
	m.moving = min(MostDims, b.Size())
	m.gram, m.residuals = gram(m.tied), noise.Standard(m.Residuals())
	return m
}

// Residuals returns the gradients less the model's.
func (m *Model) Residuals() vec.Block { return linalg.Difference(m.Grad, m.Predicted) }

// A Trial is what comes of letting further terms into a model.
type Trial struct {
	// Gain is the fall in the squared residuals, and Freedom is how many weights were added.
	Gain, Freedom float64
	// Statistic is the gain in units of the noise. It is χ² if the terms do not belong, and P is its p-value.
	Statistic, P float64
	// Share is the size of what the terms explain, beyond chance, over that of the model's gradients.
	Share float64
	// Weights are those of the added tied terms.
	Weights vec.Row
	// Shift is how far the model's own weights move. Those of untied terms are a row for each.
	Shift *mat.Dense

	untiedWeights mat.Matrix // those of the added untied terms
	residuals     vec.Block
}

// LetIn fits a model together with further terms. That is the score test of those terms.
func (m *Model) LetIn(extra Terms) Trial {
	dim, n := m.residuals.Dim, m.Len()
	var untied vec.Block
	if extra.Untied.Dim > 0 {
		untied = m.Noise.Weighted(extra.Untied)
	}
	tied := vec.NewBlock(len(extra.Tied), dim*n)
	for k, term := range extra.Tied {
		vec.BlockOf(dim, n, tied.Row(k)).Copy(m.Noise.Standard(term))
	}
	return m.letIn(untied, tied)
}

// letIn is LetIn for terms that are in units of the noise.
func (m *Model) letIn(untied, tied vec.Block) Trial {
	dim := m.residuals.Dim
	ownUntied, ownTied := m.untied.Dim, m.tied.Dim
	s := system{untied: []vec.Block{m.untied, untied}, tied: []vec.Block{m.tied, tied}, model: m}
	untiedWeights, tiedWeights, gain := s.solve()

	t := Trial{Gain: gain, Freedom: float64(untied.Dim*dim + tied.Dim), Weights: tiedWeights[ownTied:]}
	if ownUntied > 0 {
		t.Shift = mat.DenseCopyOf(untiedWeights.Slice(0, ownUntied, 0, dim))
	} else {
		t.Shift = linalg.FromRows(tiedWeights[:ownTied])
	}
	if untied.Dim > 0 {
		t.untiedWeights = untiedWeights.Slice(ownUntied, ownUntied+untied.Dim, 0, dim)
	}
	t.residuals = s.leftOf(untiedWeights, tiedWeights)
	variance := m.varianceAlong(t.residuals, untied, tied) * m.dependence(t.residuals)
	t.Statistic = gain / variance
	t.P = survival(t.Statistic, t.Freedom)
	t.Share = math.Sqrt(max(0, gain-variance*t.Freedom) / Squares(m.Noise.Standard(m.Predicted)).Sum())
	return t
}

// survival returns the p-value of a χ² statistic.
func survival(statistic, freedom float64) float64 {
	if !(statistic > 0) {
		return 1
	}
	return distuv.ChiSquared{K: freedom}.Survival(statistic)
}

// varianceAlong returns the residuals' variance in the rows where some terms are large, or overall if that is more.
func (m *Model) varianceAlong(residuals, untied, tied vec.Block) float64 {
	squares, leverage := Squares(residuals), make(vec.Row, m.Len())
	add := func(term vec.Row) {
		size := max(term.Dot(term), 1e-300)
		for part := range slices.Chunk(term, m.Len()) {
			leverage.AddProduct(leverage, 1/size, part, part)
		}
	}
	for k := range untied.Dim {
		add(untied.Row(k))
	}
	for k := range tied.Dim {
		add(tied.Row(k))
	}
	rows := float64(len(Where(m.Len(), func(j int) bool { return m.Noise.Weight[j] > 0 })) - untied.Dim)
	rounding := RoundingShare * Squares(m.Noise.Standard(m.Grad)).Sum()
	overall := max(squares.Sum(), rounding) / max(1, rows)
	return max(overall, squares.Dot(leverage)/max(leverage.Sum(), 1e-300)) / float64(residuals.Dim)
}

// numbersInARun is how many independent rows a run is worth, at the least.
// With no noise, its residuals are the model's own error along a smooth path, which about so many numbers describe.
const numbersInARun = 12

// dependence returns how many rows it takes to say as much as one independent row would.
// That is more than one if residuals last from step to step, or if the runs share their noise.
func (d Data) dependence(residuals vec.Block) float64 {
	total, lasting := Squares(residuals).Sum(), 0.0
	count := float64(residuals.Dim * d.Len())
	for lag := 1; lag <= 2 && lag < d.Len(); lag++ { // steps that swing repeat at every other row
		products := 0.0
		for i := range residuals.Dim {
			products += residuals.Row(i)[lag:].Dot(residuals.Row(i))
		}
		lasting = max(lasting, products/total)
	}
	factor := 1.0
	if lasting > Clearly/math.Sqrt(count) {
		factor = min((1+lasting)/(1-lasting), float64(d.Len())/float64(numbersInARun*d.Runs()))
	}
	column := map[int]int{}
	for _, step := range d.Step {
		if _, known := column[step]; !known {
			column[step] = len(column)
		}
	}
	sums := vec.NewBlock(residuals.Dim, len(column))
	for j, step := range d.Step {
		at := column[step]
		for i := range residuals.Dim {
			sums.Row(i)[at] += residuals.Row(i)[j]
		}
	}
	if shared := Squares(sums).Sum() / total; shared > 1+Clearly*math.Sqrt(2/float64(sums.Len)) {
		factor = max(factor, shared)
	}
	return max(1, factor)
}

// uneven reports whether a few rows hold most of the residuals, though each was weighed by its noise.
// Those are then the model's own error, as in the long first steps of a training with no noise.
func (m *Model) uneven() bool {
	squares := Squares(m.residuals)
	return linalg.Median(squares) < squares.Sum()/float64(len(squares))/10
}

// Noiseless reports whether the residuals are mostly the model's own error.
func (m *Model) Noiseless() bool { return m.uneven() || m.dependence(m.residuals) > smoothFrom }

// smoothFrom is the dependence from which residuals are a model's error rather than noise.
const smoothFrom = 3

// Widening returns the factor by which errors that take the rows to be independent must grow.
func (m *Model) Widening() float64 { return math.Sqrt(m.dependence(m.residuals)) }

// Doubt returns how far the worst of some findings moves a free fit's gradients, summed over its rows in units of their noise.
func (m *Model) Doubt(found []Finding) (worst float64) {
	for _, f := range found {
		squares := 0.0
		for _, move := range f.Moves {
			squares += inner(move, Product(m.gram, move))
		}
		worst = max(worst, math.Sqrt(squares))
	}
	return worst
}
