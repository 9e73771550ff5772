package change

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/regress"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"
)

// A Model is a fit to some rows, made linear around its estimates.
type Model struct {
	Residuals regress.Data // the rows, with their residuals for gradients
	Predicted vec.Block
	Noise     regress.Noise
	Basis     regress.Basis
	Moving    int // how many of the basis's first functions may change their weights with time
	// Penalty and Weights are those of a penalised fit, and otherwise nil.
	Penalty, Weights []float64
	// Rough says that the model may be off where the learner passes, so that only a sudden change can be told.
	Rough bool
	// Least is the share of the gradients' size below which a change is taken for an error of the model.
	Least float64
	// The first functions have curves in the report. Each shows Units times the weight's change, plus any of Values.
	Names         []string
	Units, Values []float64
}

// A bin holds the sums over the rows of some steps. Z is the slopes of the functions that move, and X those of all.
type bin struct {
	from, rows int        // the first step, and how many rows
	products   *mat.Dense // ZᵀX
	score      vec.Row    // Zᵀr
}

// A timeline is a model's rows in the order of their steps.
type timeline struct {
	*Model
	steps  []int
	bins   []bin
	others regress.Equations // of all the functions, if some do not move
}

func newTimeline(m *Model) *timeline {
	d := m.Residuals
	order := regress.Where(d.Len(), func(int) bool { return true })
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(d.Step[a], d.Step[b]) })
	sorted := *m
	sorted.Residuals, sorted.Predicted, sorted.Noise = d.Pick(order), m.Predicted.Pick(order), m.Noise.Pick(order)
	t := &timeline{Model: &sorted, steps: sorted.Residuals.Step}
	t.reweigh(t.tally(t.edges(0, len(order))), order)
	if m.Basis.Size() > m.Moving {
		t.others = regress.NewEquations(m.Basis, sorted.Residuals, sorted.Noise)
	}
	return t
}

// fewest is the least number of rows on either side of a change.
const fewest = 30

// edges returns the rows at which bins begin, among the rows lo, …, hi−1. They lie closer near both ends.
func (t *timeline) edges(lo, hi int) (all []int) {
	even := max(24, min(160, 1600/t.Moving))
	for k := range even {
		all = append(all, lo+k*(hi-lo)/even)
	}
	for near := fewest; near < 4*(hi-lo)/even && near < hi-lo; near += near / 3 {
		all = append(all, lo+near, hi-near)
	}
	for k, row := range all {
		all[k] = t.rowAt(t.steps[row])
	}
	return all
}

// rowAt returns the first row of a step, or of the next one that has any.
func (t *timeline) rowAt(step int) int { return sort.SearchInts(t.steps, step) }

// tally makes the bins that begin at some rows. It returns each row's own score.
func (t *timeline) tally(edges []int) vec.Block {
	n, moving := len(t.steps), t.Moving
	edges = slices.Compact(slices.Sorted(slices.Values(append(edges, 0, n))))
	t.bins = nil
	for k, row := range edges[:len(edges)-1] {
		t.bins = append(t.bins, bin{t.steps[row], edges[k+1] - row, mat.NewDense(moving, t.Basis.Size(), nil), make(vec.Row, moving)})
	}
	standard, scores := t.Noise.Standard(t.Residuals.Grad), vec.NewBlock(moving, n)
	for lo := 0; lo < n; lo += vec.Width {
		hi := min(n, lo+vec.Width)
		regress.StandardSlopes(t.Basis, t.Residuals.Slice(lo, hi), t.Noise.Slice(lo, hi), func(i int, functions []int, slopes vec.Block) {
			for a, f := range functions {
				if f >= moving {
					continue
				}
				scores.Row(f)[lo:hi].MulAdd(slopes.Row(a), standard.Row(i)[lo:], scores.Row(f)[lo:])
				for k := sort.SearchInts(edges, lo+1) - 1; edges[k] < hi; k++ {
					from, to, sums := max(lo, edges[k])-lo, min(hi, edges[k+1])-lo, t.bins[k].products.RawRowView(f)
					for b, other := range functions {
						sums[other] += slopes.Row(a)[from:to].Dot(slopes.Row(b)[from:])
					}
				}
			}
		})
	}
	for k, b := range t.bins {
		for f := range moving {
			b.score[f] = scores.Row(f)[edges[k]:edges[k+1]].Sum()
		}
	}
	return scores
}

// own returns ZᵀZ, summed over some bins.
func (t *timeline) own(bins ...bin) *mat.Dense {
	sum := mat.NewDense(t.Moving, t.Moving, nil)
	for _, b := range bins {
		sum.Add(sum, b.products.Slice(0, t.Moving, 0, t.Moving))
	}
	return sum
}

// reweigh lowers the weight of any stretch whose scores vary more than the noise allows for.
// That happens where the noise is larger, where it lasts from step to step, and where runs share it.
func (t *timeline) reweigh(scores vec.Block, places []int) {
	const together = 4 // consecutive rows of a run
	shared, row := t.sharedNoise(), 0
	for lo, hi := 0, 0; lo < len(t.bins); lo = hi {
		rows := 0
		for ; hi < len(t.bins) && (rows < max(128, len(t.steps)/32) || len(t.steps)-row-rows < 128); hi++ {
			rows += t.bins[hi].rows
		}
		groups := map[int]int{}
		for _, place := range places[row : row+rows] {
			if _, ok := groups[place/together]; !ok {
				groups[place/together] = len(groups)
			}
		}
		sums := vec.NewBlock(t.Moving, len(groups))
		for j, place := range places[row : row+rows] {
			for f := range t.Moving {
				sums.Row(f)[groups[place/together]] += scores.Row(f)[row+j]
			}
		}
		excess := max(1, shared, regress.Squares(regress.Multiply(inverseRoot(t.own(t.bins[lo:hi]...)), sums)).Sum()/float64(t.Moving))
		for _, b := range t.bins[lo:hi] {
			b.products.Scale(1/excess, b.products)
			b.score.Affine(1/excess, b.score, 0)
		}
		weights := t.Noise.Weight[row : row+rows]
		weights.Affine(1/excess, weights, 0)
		row += rows
	}
}

// sharedNoise returns how much more the mean scores of neighbouring bins differ than they should, if that is clear.
// It takes a median, which a change cannot sway.
func (t *timeline) sharedNoise() float64 {
	var ratios []float64
	for k := 1; k < len(t.bins); k++ {
		a, b := t.bins[k-1], t.bins[k]
		factor, gap, covariance := float64(b.rows)/float64(a.rows), make(vec.Row, t.Moving), t.own(a)
		gap.AddScaled(b.score, -factor, a.score)
		covariance.Scale(factor*factor, covariance)
		covariance.Add(covariance, t.own(b))
		ratios = append(ratios, explained(covariance, gap)/distuv.ChiSquared{K: float64(t.Moving)}.Quantile(0.5))
	}
	if len(ratios) < 8 || regress.Quantile(ratios, 0.5) < 1+8/math.Sqrt(float64(len(ratios)*t.Moving)) {
		return 1
	}
	return regress.Quantile(ratios, 0.5)
}

// inverseRoot returns L⁻¹, where LLᵀ is a symmetric matrix. Directions in which that is singular get the least ridge that does.
func inverseRoot(m *mat.Dense) *mat.TriDense {
	n, _ := m.Dims()
	for ridge := 1e-10; ridge < 1; ridge *= 100 {
		trial := mat.DenseCopyOf(m)
		for i := range n {
			trial.Set(i, i, max(m.At(i, i)*(1+ridge), 1e-200))
		}
		lower, ok := lapack64.Potrf(blas64.Symmetric{N: n, Stride: n, Data: trial.RawMatrix().Data, Uplo: blas.Lower})
		if ok && lapack64.Trtri(lower) {
			return mat.NewTriDense(n, mat.Lower, lower.Data)
		}
	}
	return mat.NewTriDense(n, mat.Lower, nil)
}

// explained returns uᵀM⁻¹u.
func explained(m *mat.Dense, u vec.Row) float64 {
	white := mat.NewVecDense(len(u), nil)
	white.MulVec(inverseRoot(m), mat.NewVecDense(len(u), u))
	return mat.Dot(white, white)
}
