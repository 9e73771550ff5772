package infer

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// A ridgePath gives a regression's marginal likelihood for any penalty on all but its first terms, which are affine.
// In the eigenvectors of the penalised terms, each adds to it by itself.
type ridgePath struct {
	affine, responses int
	spreads, squares  vec.Row // of each eigenvector: its eigenvalue, and its squared products with the responses
	left, least, size float64 // the squared residuals of the affine terms, those of rounding, and the terms' trace
}

func newRidgePath(g *mat.SymDense, scores *mat.Dense, total float64, affine int) ridgePath {
	size, responses := scores.Dims()
	p := ridgePath{affine: affine, responses: responses, least: total*RoundingShare/10 + 1e-300}
	all := mat.DenseCopyOf(g)
	solution := factorise(g.SliceSym(0, affine).(*mat.SymDense))
	overlap, first := all.Slice(0, affine, affine, size), mat.DenseCopyOf(scores.Slice(0, affine, 0, responses))
	mimics := solution.divideEach(overlap)
	p.left = total - inner(first, solution.divideEach(first))
	rest, restScores := Product(overlap.T(), mimics), Product(mimics.T(), first)
	rest.Sub(all.Slice(affine, size, affine, size), rest)
	restScores.Sub(scores.Slice(affine, size, 0, responses), restScores)
	values, vectors := linalg.Eigen(rest)
	for k, row := range linalg.RowsOf(Product(vectors.T(), restScores)) {
		p.spreads, p.squares = append(p.spreads, max(0, values[k])), append(p.squares, vec.Row(row).Dot(row))
		p.size += g.At(affine+k, affine+k)
	}
	return p
}

// choose returns a penalty for rows that are worth so many independent ones, and the squared residuals with it.
// It also returns the best score, which is −2 ln of the marginal likelihood.
//
// The penalty is the least that scores nearly as well as the best. So what the data cannot rule out stays in the errors.
func (p ridgePath) choose(rows float64) (ridge, best, squares float64) {
	const nearly = 2
	best = math.Inf(1)
	for decades := -1.0; decades <= 12; decades += 0.25 {
		penalty, left, logDet := max(p.size, 1e-200)*math.Pow(10, -decades), p.left, 0.0
		for k, spread := range p.spreads {
			left -= p.squares[k] / (spread + penalty)
			logDet += math.Log1p(spread / penalty)
		}
		left = max(left, p.least)
		score := float64(p.responses) * ((rows-float64(p.affine))*math.Log(left) + logDet)
		if best = min(best, score); score <= best+nearly {
			ridge, squares = penalty, left
		}
	}
	return ridge, best, squares
}
