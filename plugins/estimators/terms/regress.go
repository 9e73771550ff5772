package terms

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/internal/linalg"
)

// One step's gradient g and its terms' gradients t, on the tensor i, obey
//
//	g_i = Σ_k w_k t_ki + e_i
//
// where e_i is rounding alone, and has a length of about σ_i. The weights are by generalised least squares.
// Their errors take each e_i to lie wholly along the terms, which is the worst case.

const (
	// resolution is the share of a gradient below which sums in single precision differ by their order.
	resolution = 2e-6
	// tolerated is how many times σ a residual may be, before it is taken for more than rounding.
	tolerated = 5
	// spill is the share of the whole model's rounding that any one tensor may have. A small tensor's own is
	// measured too roughly to go by.
	spill = 0.25
)

// An estimate is NaN where it is unknown.
type estimate struct{ Value, SE float64 }

func unknown() estimate        { return estimate{math.NaN(), math.NaN()} }
func (e estimate) known() bool { return !math.IsNaN(e.Value) }

// A model is a regression of some tensors' gradients.
type model struct {
	tensors   []tensor
	columns   []int   // one for each term
	suspect   int     // a further column, with a coefficient of its own in each tensor; or 0
	precision float64 // the unit roundoff
	floor     float64 // the least σ
}

// A solution is a model's fit.
type solution struct {
	weights   []estimate
	residuals []float64 // their length in each tensor
	sigmas    []float64
	suspects  []float64 // the suspect's coefficient in each tensor, or 0 where it may be rounding
}

func (s solution) explains() bool {
	for i, residual := range s.residuals {
		if !(residual <= tolerated*s.sigmas[i]) {
			return false
		}
	}
	return true
}

func (m model) solve() solution {
	s := solution{sigmas: slices.Repeat([]float64{1}, len(m.tensors))}
	even := slices.Clone(s.sigmas)
	var basis []int // of terms that those before them do not account for
	for k := range m.columns {
		if m.distinct(k, basis, even) {
			basis = append(basis, k)
		}
	}
	w, _ := m.regress(0, basis, even)
	s.sigmas = m.rounding(w)
	w, variances := m.regress(0, basis, s.sigmas)
	for k := range m.columns {
		e := unknown()
		if m.distinct(k, m.termsBut(k), even) {
			// The loop's own weight was rounded too.
			e = estimate{w[k], math.Hypot(math.Sqrt(variances[k]), m.precision*w[k]/2)}
		}
		s.weights = append(s.weights, e)
	}
	for i, t := range m.tensors {
		s.residuals = append(s.residuals, m.residual(t, 0, w))
		s.suspects = append(s.suspects, m.suspectIn(t, w, s.sigmas[i]))
	}
	return s
}

func (m model) termsBut(k int) (others []int) {
	for other := range m.columns {
		if other != k {
			others = append(others, other)
		}
	}
	return others
}

// product returns the inner product of two columns, less their parts along the suspect (Frisch, Waugh and Lovell).
func (m model) product(t tensor, a, b int) float64 {
	g, s := t.Products, m.suspect
	if s == 0 || g.at(s, s) == 0 {
		return g.at(a, b)
	}
	return g.at(a, b) - g.at(a, s)*g.at(b, s)/g.at(s, s)
}

// regress returns the weights of some terms in a column, with their variances. The other terms get 0.
func (m model) regress(target int, terms []int, sigmas []float64) (w, variances []float64) {
	w, variances = make([]float64, len(m.columns)), make([]float64, len(m.columns))
	if len(terms) == 0 {
		return w, variances
	}
	sum := func(a, b int) (total float64) {
		for i, t := range m.tensors {
			if sigmas[i] > 0 {
				total += m.product(t, a, b) / (sigmas[i] * sigmas[i])
			}
		}
		return total
	}
	scales := make([]float64, len(terms))
	for a, k := range terms {
		if square := sum(m.columns[k], m.columns[k]); square > 0 {
			scales[a] = 1 / math.Sqrt(square)
		}
	}
	correlations := mat.NewDense(len(terms), len(terms), nil)
	correlations.Apply(func(a, b int, _ float64) float64 {
		return scales[a] * scales[b] * sum(m.columns[terms[a]], m.columns[terms[b]])
	}, correlations)
	values, vectors := linalg.Eigen(correlations)
	inverse := linalg.MapEigenvalues(values, vectors, func(v float64) float64 { return 1 / max(v, 1e-14) })
	for a, k := range terms {
		for b, other := range terms {
			w[k] += scales[a] * inverse.At(a, b) * scales[b] * sum(m.columns[other], target)
		}
		variances[k] = scales[a] * inverse.At(a, a) * scales[a]
	}
	return w, variances
}

// residual returns the length of what some weights leave of a column.
func (m model) residual(t tensor, target int, w []float64) float64 {
	square := m.product(t, target, target)
	for k, a := range m.columns {
		square -= 2 * w[k] * m.product(t, a, target)
		for other, b := range m.columns {
			square += w[k] * w[other] * m.product(t, a, b)
		}
	}
	return math.Sqrt(max(0, square))
}

// distinct reports whether some other terms leave more of a term's gradient than its rounding.
func (m model) distinct(k int, others []int, even []float64) bool {
	w, _ := m.regress(m.columns[k], others, even)
	var residual, rounding float64
	for _, t := range m.tensors {
		residual = math.Hypot(residual, m.residual(t, m.columns[k], w))
		rounding = math.Hypot(rounding, t.Noise[k]+(m.precision+resolution)*t.Products.length(m.columns[k]))
	}
	return residual > tolerated*rounding
}

// rounding returns σ for each tensor. It adds what was measured, what the precision implies, and a floor.
func (m model) rounding(w []float64) (sigmas []float64) {
	var whole float64
	for _, t := range m.tensors {
		size, measured := t.Products.length(0), 0.0
		for k, column := range m.columns {
			size = math.Hypot(size, w[k]*t.Products.length(column))
			measured = math.Hypot(measured, w[k]*t.Noise[k])
		}
		sigmas = append(sigmas, math.Hypot(measured, m.precision*size/2))
		whole = math.Hypot(whole, size)
	}
	floor := max(m.floor, resolution*whole, spill*floats.Norm(sigmas, 2))
	for i := range sigmas {
		sigmas[i] = math.Hypot(sigmas[i], floor)
	}
	return sigmas
}

func (m model) suspectIn(t tensor, w []float64, sigma float64) float64 {
	if m.suspect == 0 {
		return 0
	}
	along, length := t.Products.at(0, m.suspect), t.Products.length(m.suspect)
	for k, column := range m.columns {
		along -= w[k] * t.Products.at(column, m.suspect)
	}
	if math.Abs(along) <= tolerated*sigma*length {
		return 0
	}
	return along / (length * length)
}

// length returns that of a column over some tensors.
func length(tensors []tensor, column int) (total float64) {
	for _, t := range tensors {
		total = math.Hypot(total, t.Products.length(column))
	}
	return total
}
