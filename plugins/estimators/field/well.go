package field

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

// A neighbourhood is the rows around one minimum, with free fits at several scales, the best first.
type neighbourhood struct {
	data  infer.Data
	noise infer.Noise
	fits  []*infer.Free
}

func fewestRows(d infer.Data) int { return 10 * (1 + d.Theta.Dim) }

// survey fits the rows around a place, or else around where the runs ended.
// Rows count for less as an affine fit misses them more, so that far ones cannot decide the answer.
func survey(d infer.Data, place vec.Row) neighbourhood {
	n, frame := neighbourhood{data: d, noise: infer.EstimateNoise(d, infer.FitAffine(d)(d.Theta), true)}, infer.NewFrame(d)
	if frame.Centre = place; place == nil {
		frame.Centre, _ = infer.Moments(d.Theta.Pick(d.Ends()))
	}
	frame.Scale = max(frame.Distances(d.Theta).Max()/2, 1e-100)
	pilot := findBottom(infer.FitFree(d, n.noise, frame), d)
	n.fits = infer.FitScales(d, n.noise, pilot.frame(d, frame))
	return n
}

// reweighed returns the best fit again, with each row weighed by its own noise alone.
func (n neighbourhood) reweighed() *infer.Free {
	return infer.FitFree(n.data, infer.EstimateNoise(n.data, n.fits[0].Gradients(n.data.Theta), true), n.fits[0].Frame)
}

// A well is a minimum, as the fits of a neighbourhood see it.
type well struct {
	bottom // of the best fit
	space  space
	// The figures are its place in the learner's coordinates, and then its curvatures.
	figures, variances vec.Row
}

// measure averages over the scales. It then leaves out the farthest rows, and adds the change that this makes to the errors.
func (n neighbourhood) measure(s space) *well {
	const kept = 0.85 // of the rows
	w := mix(n.fits, n.data, s)
	frame := w.frame(n.data, n.fits[0].Frame)
	distances := n.data.Reach(frame.Distances(n.data.Theta))
	radius := linalg.Quantile(distances, kept)
	rows := infer.Where(n.data.Len(), func(j int) bool { return distances[j] <= radius })
	if !w.found || len(rows) < fewestRows(n.data) || !(radius > 0) {
		return w
	}
	near := n.data.Pick(rows)
	inner := mix(infer.FitScales(near, n.noise.Pick(rows), frame), near, s)
	for i := 0; i < len(inner.figures) && inner.found; i++ {
		v := inner.figures[i]
		// Chance alone changes a figure by the difference of the two variances (Hausman).
		// The rest counts in full if the fewer rows say nearly as much, or if it is far beyond their noise.
		change, noise := (v-w.figures[i])*(v-w.figures[i]), max(inner.variances[i], 1e-300)
		chance, say := max(0, noise-w.variances[i]), min(1, 3*w.variances[i]/noise)
		w.variances[i] += max(0, (change-chance)*say*say, change-6*noise)
	}
	return w
}

// mix returns the mean and the variance of the figures, over some fits that are weighed by their evidence.
func mix(fits []*infer.Free, d infer.Data, s space) *well {
	const caution = 3 // the evidence is tempered, since no fit is the truth
	var wells []*well
	var weights vec.Row
	for k, f := range fits {
		weight := math.Exp((fits[0].Score - f.Score) / (2 * caution * fits[0].Dependence))
		if weight < 0.01 {
			continue
		}
		w := &well{bottom: findBottom(f, d), space: s}
		if w.draw(); k == 0 || w.found {
			wells, weights = append(wells, w), append(weights, weight)
		}
	}
	mean, variances := make(vec.Row, len(wells[0].figures)), make(vec.Row, len(wells[0].figures))
	weights.Affine(1/weights.Sum(), weights, 0)
	for k, w := range wells {
		mean.AddScaled(mean, weights[k], w.figures)
	}
	for k, w := range wells {
		variances.AddScaled(variances, weights[k], w.variances)
		variances.AddSquaredDiff(variances, weights[k], w.figures, mean)
	}
	wells[0].figures, wells[0].variances = mean, variances
	return wells[0]
}

// figuresAfter returns the figures, were the fit's tangent at the bottom to change.
func (w *well) figuresAfter(change *mat.Dense) vec.Row {
	at, hessian := w.moved(change)
	curvatures, _ := linalg.Eigen(hessian)
	return append(w.space.point(at), curvatures...)
}

// draws is how many are taken to find an error, which is then good to 7%.
const draws = 100

// draw finds the figures' errors from draws of the tangent. That holds for curvatures which lie close together too.
// Noise drives such eigenvalues apart, which an error to first order would miss.
func (w *well) draw() {
	dim := len(w.at)
	normals := mat.NewDense(1+dim, dim, nil)
	w.figures = w.figuresAfter(normals)
	w.variances = make(vec.Row, len(w.figures))
	between, within := root(w.tangent.Between), root(w.tangent.Within)
	for k := range draws {
		vec.Seed(0).Stream(k, 0).Normal(normals.RawMatrix().Data)
		w.variances.AddSquaredDiff(w.variances, 1.0/draws, w.figuresAfter(infer.Product(between, normals, within.T())), w.figures)
	}
}

// allowFor widens the errors by how far each finding moves the figures. It returns those findings that matter.
// The findings are about one fit to all the rows.
func (w *well) allowFor(whole *infer.Free, findings []infer.Finding) (matter []infer.Finding) {
	const worthSaying = 0.15 // a move, as a share of a curvature or of the rows' spread
	if len(findings) == 0 {
		return nil
	}
	dim, own := len(w.at), slices.Clone(w.variances)
	tangent, unmoved := whole.Tangent(w.at), w.figuresAfter(mat.NewDense(1+dim, dim, nil))
	places, worst := len(w.figures)-dim, make(vec.Row, len(own))
	for _, f := range findings {
		squares := make(vec.Row, len(own))
		for _, move := range f.Moves {
			squares.AddSquaredDiff(squares, 1, w.figuresAfter(tangent.Of(move)), unmoved)
		}
		matters := false
		for i, square := range squares {
			worst[i] = max(worst[i], square) // the suspects overlap, so their moves do not add up
			size := w.spread
			if i >= places {
				size = w.figures[i]
			}
			matters = matters || square > 4*own[i] && math.Sqrt(square) > worthSaying*math.Abs(size)
		}
		if matters && f.Significant && f.Share > infer.Tolerance/10 {
			matter = append(matter, f)
		}
	}
	w.variances.Add(w.variances, worst)
	return matter
}

// allowForRival widens the errors by how far another model's figures lie from the well's.
// With no noise, errors rest on the prior alone, and a second prior is the only check on that.
func (w *well) allowForRival(rival model) {
	hessian, slope := linalg.ForwardHessian(func(dst, x vec.Block) { dst.Copy(rival.gradients(x)) }, w.at, 1e-6)
	curvatures, _ := linalg.Eigen(hessian)
	at := slices.Clone(w.at)
	at.Sub(at, times(w.undo, slope))
	w.variances.AddSquaredDiff(w.variances, 1, append(w.space.point(at), curvatures...), w.figures)
}

// agrees reports whether two wells have the same figures, within their errors.
func (w *well) agrees(other *well) bool {
	for i, v := range w.figures {
		if math.Abs(v-other.figures[i]) > infer.Clearly*math.Sqrt(w.variances[i]+other.variances[i]) {
			return false
		}
	}
	return true
}

// allowForOrder widens the curvatures' errors by what it does to their order. One that is unsure may pass its neighbours,
// and so move each of them along by a place.
func (w *well) allowForOrder() {
	first := len(w.figures) - len(w.at)
	curvatures, se := w.figures[first:], w.errors()[first:]
	drawn, squares := make(vec.Row, len(se)), make(vec.Row, len(se))
	for k := range draws {
		vec.Seed(1).Stream(k, 0).Normal(drawn)
		drawn.MulAdd(drawn, se, curvatures)
		slices.Sort(drawn)
		squares.AddSquaredDiff(squares, 1.0/draws, drawn, curvatures)
	}
	for i, square := range squares {
		if square > 2*se[i]*se[i] { // less could be the chance of the draws
			w.variances[first+i] = square
		}
	}
}

func (w *well) errors() vec.Row {
	se := make(vec.Row, len(w.variances))
	se.Sqrt(w.variances)
	return se
}

// leastCurvature returns that figure over its standard error.
func (w *well) leastCurvature() float64 {
	least := len(w.figures) - len(w.at)
	return w.figures[least] / w.errors()[least]
}

// stands reports whether the data show that the cost rises from the bottom in every direction.
func (w *well) stands() bool {
	return w.found && w.leastCurvature() > 2 && w.variances.Sum() < math.Inf(1)
}

func (w *well) unsure() bool { return w.leastCurvature() < 10 }

// root returns a matrix R with R Rᵀ equal to a covariance, whose coordinates may have any scales.
func root(covariance mat.Matrix) *mat.Dense {
	correlation := mat.DenseCopyOf(covariance)
	sd := func(i int) float64 { return math.Sqrt(max(covariance.At(i, i), 1e-300)) }
	correlation.Apply(func(i, k int, v float64) float64 { return v / (sd(i) * sd(k)) }, correlation)
	values, vectors := linalg.Eigen(correlation)
	vectors.Apply(func(i, k int, v float64) float64 { return sd(i) * v * math.Sqrt(max(values[k], 1e-14)) }, vectors)
	return vectors
}
