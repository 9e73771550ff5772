package episodes

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/combin"
)

// An estimate is some values of the unknowns, with their Gaussian prior and what the episodes say of them there.
type estimate struct {
	unknowns  vec.Row
	kinds     []int          // of each
	variances [kinds]float64 // of the prior
	large     []int          // the unknowns that stand far out from the rest of their kind

	logLikelihood float64
	score         vec.Row
	information   *mat.SymDense
	evidence      float64 // the logarithm of the actions' chance under this learner, whatever its unknowns
}

// Unknowns of one kind share a prior variance, which is itself fitted. Those before firstKind are costs.
const (
	ownKind = iota
	levelKind
	endingKind
	arrivalKind
	largeKind
	firstKind
	decayKind
	kinds
)

func (g *estimate) kind(unknown int) int {
	if slices.Contains(g.large, unknown) {
		return largeKind
	}
	return g.kinds[unknown]
}

// A posterior is the Gaussian law of the unknowns that an estimate's score and information imply.
type posterior struct {
	step vec.Row       // from the estimate to its mean
	gain float64       // in the log of the posterior density, from that step
	root *mat.TriDense // R, where the covariance is RRᵀ
}

func (p posterior) variance(unknown int) float64 {
	row := vec.Row(p.root.RawTriangular().Data[unknown*len(p.step):][unknown:len(p.step)])
	return row.Dot(row)
}

func (g *estimate) penalty() (sum float64) {
	for i, v := range g.unknowns {
		sum += v * v / g.variances[g.kind(i)] / 2
	}
	return sum
}

// solve returns the posterior, and sets the evidence by Laplace's method. It fails if a filter has diverged.
func (g *estimate) solve() (p posterior, ok bool) {
	n := len(g.unknowns)
	precision, slope, logPrior := mat.NewSymDense(n, nil), slices.Clone(g.score), 0.0
	precision.CopySym(g.information)
	for i, v := range g.unknowns {
		variance := g.variances[g.kind(i)]
		precision.SetSym(i, i, precision.At(i, i)+1/variance)
		slope[i] -= v / variance
		logPrior += math.Log(variance)
	}
	upper, ok := lapack64.Potrf(precision.RawSymmetric())
	if g.evidence = math.Inf(-1); !ok || !lapack64.Trtri(upper) {
		return p, false
	}
	p.root, p.step = mat.NewTriDense(n, mat.Upper, upper.Data), slices.Clone(slope)
	for _, how := range []blas.Transpose{blas.Trans, blas.NoTrans} {
		blas64.Trmv(how, upper, blas64.Vector{N: n, Data: p.step, Inc: 1})
	}
	p.gain = p.step.Dot(slope) / 2
	evidence := g.logLikelihood - g.penalty() + p.gain - logPrior/2 - combin.LogGeneralizedBinomial(float64(n), float64(len(g.large)))
	for i := range n {
		evidence += math.Log(p.root.At(i, i))
	}
	if evidence-evidence != 0 {
		return p, false
	}
	g.evidence = evidence
	return p, true
}

// adaptPrior moves each variance towards the one with the most evidence (MacKay's rule), and reports whether any had far to go.
func (g *estimate) adaptPrior(p posterior) (moved bool) {
	var squares, determined [kinds]float64
	for i, v := range g.unknowns {
		kind := g.kind(i)
		squares[kind] += math.Pow(v+p.step[i], 2)
		determined[kind] += 1 - p.variance(i)/g.variances[kind]
	}
	for kind, was := range g.variances {
		if determined[kind] > 1e-9 && kind != firstKind {
			g.variances[kind] = max(was/10, min(was*10, squares[kind]/determined[kind]))
			moved = moved || determined[kind] > 2 && math.Abs(math.Log(g.variances[kind]/was)) > 0.7
		}
	}
	// A variance that fell to 0 could never rise again. That of the first preferences counts one more, of the usual size.
	floor := 1e-4 * slices.Max(g.variances[:firstKind])
	for kind := range firstKind {
		g.variances[kind] = max(g.variances[kind], floor)
	}
	g.variances[firstKind] = (squares[firstKind] + anyStart) / (determined[firstKind] + 1)
	g.variances[decayKind] = max(g.variances[decayKind], 1e-8)
	return moved
}

// settlePrior is solve, with the prior's variances fitted.
func (g *estimate) settlePrior() (posterior, bool) {
	p, ok := g.solve()
	for round, moved := 0, true; ok && moved && round < 8; round++ {
		moved = g.adaptPrior(p)
		p, ok = g.solve()
	}
	return p, ok
}

// clearGain is the evidence that an unknown must add to stay large.
const clearGain = 4

// pickLarge gives the unknowns that stand out a variance of their own, one at a time, while that has more evidence.
// A sparse reward would otherwise be smeared over all the pairs.
func (g guess) pickLarge() guess {
	for range 16 {
		p, ok := g.solve()
		best, clearest, size := -1, 9.0, 0.0
		for i := 0; ok && i < len(g.unknowns); i++ {
			kind := g.kind(i)
			share := 1 - p.variance(i)/g.variances[kind]           // of the unknown that the data determine
			square := math.Pow((g.unknowns[i]+p.step[i])/share, 2) // without the prior's pull
			if z := square * share / p.variance(i); (kind == ownKind || kind == endingKind) && share > 1e-9 && square > 4*g.variances[kind] && z > clearest {
				best, clearest, size = i, z, square
			}
		}
		if best < 0 {
			break
		}
		trial := g
		trial.large, trial.variances[largeKind] = append(slices.Clip(g.large), best), max(size, g.variances[largeKind])
		if trial.settlePrior(); trial.evidence < g.evidence {
			break
		}
		g = trial
	}
	// An early pick may only have stood in for a later one.
	for k := len(g.large) - 1; k >= 0; k-- {
		g.solve()
		trial := g
		trial.large = slices.Delete(slices.Clone(g.large), k, k+1)
		if trial.solve(); trial.evidence > g.evidence-clearGain {
			g = trial
		}
	}
	return g
}
