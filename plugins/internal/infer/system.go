package infer

import (
	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// A system is the least squares of a model's residuals on its own terms and some further ones.
// The untied terms have one Gram matrix for all coordinates, so they are solved out first (Frisch, Waugh and Lovell).
type system struct {
	untied, tied []vec.Block // the model's own, and the further ones
	model        *Model
}

// gramOf returns the products of the model's own terms of one kind, which it knows, and of the further ones.
func (s system) gramOf(terms []vec.Block) *mat.SymDense {
	own, further := terms[0], terms[1]
	all := mat.NewSymDense(own.Dim+further.Dim, nil)
	if own.Dim > 0 {
		all.CopySym(s.model.gram)
	}
	for k, row := range linalg.RowsOf(across(terms, further)) {
		for l, v := range row {
			all.SetSym(k, own.Dim+l, v)
		}
	}
	return all
}

// across returns the products of each of some terms with each row of a block.
func across(terms []vec.Block, x vec.Block) *mat.Dense {
	var rows [][]float64
	for _, some := range terms {
		if some.Dim > 0 && x.Dim > 0 {
			rows = append(rows, linalg.RowsOf(linalg.Products(some, x))...)
		}
	}
	if rows == nil {
		return &mat.Dense{}
	}
	return linalg.FromRows(rows...)
}

// tiedTerms returns each tied term as a vector for each row.
func (s system) tiedTerms() (all []vec.Block) {
	for _, some := range s.tied {
		for k := range some.Dim {
			all = append(all, vec.BlockOf(s.model.residuals.Dim, s.model.Len(), some.Row(k)))
		}
	}
	return all
}

func inner(a, b *mat.Dense) float64 { return vec.Row(a.RawMatrix().Data).Dot(b.RawMatrix().Data) }

// solve returns the weights, and the fall in the squared residuals.
func (s system) solve() (untied *mat.Dense, tied vec.Row, gain float64) {
	r, terms := s.model.residuals, s.tiedTerms()
	var e Equations
	if len(terms) > 0 {
		e.Gram, e.Right = s.gramOf(s.tied), across(s.tied, vec.BlockOf(1, r.Dim*r.Len, r.Flat())).RawMatrix().Data
	}
	var mimics []*mat.Dense // the untied weights that come nearest to each tied term
	if size := s.untied[0].Dim + s.untied[1].Dim; size > 0 {
		solution := factorise(s.gramOf(s.untied))
		scores := across(s.untied, r)
		clear(scores.RawMatrix().Data[:s.untied[0].Dim*r.Dim]) // the model's own are balanced by its penalty
		untied = solution.divideEach(scores)
		gain = inner(untied, scores)
		for k, term := range terms {
			overlap := across(s.untied, term)
			mimics = append(mimics, solution.divideEach(overlap))
			e.Right[k] -= inner(overlap, untied)
			whole := e.Gram.At(k, k)
			for l, mimic := range mimics {
				e.Gram.SetSym(l, k, e.Gram.At(l, k)-inner(overlap, mimic))
			}
			e.Gram.SetSym(k, k, max(e.Gram.At(k, k), 0)+alike*whole)
		}
	}
	if len(terms) == 0 {
		return untied, nil, gain
	}
	penalty := make([]float64, len(terms))
	for k := s.tied[0].Dim; k < len(terms); k++ {
		penalty[k] = alike * e.Gram.At(k, k)
	}
	tied = e.Solve(penalty).Weights
	for k, mimic := range mimics {
		weights := vec.Row(untied.RawMatrix().Data)
		weights.AddScaled(weights, -tied[k], mimic.RawMatrix().Data)
	}
	return untied, tied, gain + tied.Dot(e.Right)
}

// alike is a share of a term's square. One that the others mimic to within that adds nothing, and gets no weight.
const alike = 1e-8

// leftOf returns the residuals, less the terms with some weights.
func (s system) leftOf(untied *mat.Dense, tied vec.Row) vec.Block {
	left, first := Stack(s.model.residuals), 0
	for _, some := range s.untied {
		if some.Dim > 0 {
			left = linalg.Difference(left, linalg.Multiply(untied.Slice(first, first+some.Dim, 0, left.Dim).T(), some))
		}
		first += some.Dim
	}
	for k, term := range s.tiedTerms() {
		for i := range left.Dim {
			left.Row(i).AddScaled(left.Row(i), -tied[k], term.Row(i))
		}
	}
	return left
}
