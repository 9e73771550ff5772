package twin

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/internal/linalg"
)

// A suspect is one more slope, along which the checkpoints of a true twin's learner do not lie.
type suspect struct {
	name, finding string
	slope         func(start, landing, steps float64) float64
}

func suspects() []suspect {
	return []suspect{
		{"a further decay", "The real weights shrink more or less than the twins', as under another weight decay.",
			func(start, _, steps float64) float64 { return start * steps }},
		{"an L1 term", "The real weights are pulled towards 0 otherwise than the twins', as by an L1 term.",
			func(start, _, steps float64) float64 { return math.Copysign(steps, start) }},
		{"the hops' length", "The real hops are longer or shorter than the twins', as under another rate, batch size or optimiser's state.",
			func(start, landing, _ float64) float64 { return landing - start }},
	}
}

// moments are the equations for the step δ from a probe's guess. With the checkpoints y, the landings a and b of two twins,
// their slopes A and B, and the noise's inverse variances W:
//
//	AᵀW (y − b − Bδ) + BᵀW (y − a − Aδ) = 0
//
// Each twin's slopes are the instruments for the other's residuals, so that no noise is multiplied by itself.
// Further twins have (A + B)/2 as theirs. The columns are the unknowns, and then the suspects.
type moments struct {
	*probe
	noise       *noise
	unknowns    int
	information *mat.Dense   // (AᵀWB + BᵀWA)/2
	jitter      []*mat.Dense // (A − B)ᵀW(A − B)/2 in each hop: the slopes' own noise
	scores      [][]vector   // [hop][twin]: the instruments times W times the residuals
	rounding    float64      // its weighted sum of squares

	inverse   *mat.Dense // of the information on the unknowns, in the directions that it shows
	open      []vector   // the other directions, each with a largest part of 1
	step      vector     // δ
	residuals table      // from the mean of all the twins, after that step
}

type vector = []float64

func newMoments(p *probe, layers []layer) *moments {
	m := &moments{probe: p, noise: newNoise(p, layers), unknowns: len(p.slopes[0])}
	k := m.unknowns + len(suspects())
	m.information = mat.NewDense(k, k, nil)
	for h, y := range p.ends {
		a, b := m.columns(0, h), m.columns(1, h)
		wa, wb := make(table, k), make(table, k)
		for j := range k {
			wa[j], wb[j] = m.noise.weigh(h, a[j]), m.noise.weigh(h, b[j])
		}
		jitter := mat.NewDense(k, k, nil)
		for i := range k {
			for j := range k {
				crossed := (floats.Dot(wa[i], b[j]) + floats.Dot(wb[i], a[j])) / 2
				m.information.Set(i, j, m.information.At(i, j)+crossed)
				jitter.Set(i, j, (floats.Dot(wa[i], a[j])+floats.Dot(wb[i], b[j]))/2-crossed)
			}
		}
		scores := make([]vector, len(p.twins))
		for r, twin := range p.twins {
			residual, shareOfA := difference(y, twin[h]), 0.5
			if r < 2 {
				shareOfA = float64(r)
			}
			for j := range k {
				scores[r] = append(scores[r], shareOfA*floats.Dot(wa[j], residual)+(1-shareOfA)*floats.Dot(wb[j], residual))
			}
		}
		m.jitter, m.scores = append(m.jitter, jitter), append(m.scores, scores)
		for i, sd := range m.noise.sd[h] {
			m.rounding += m.noise.rounding[h][i] / (sd * sd)
		}
	}
	m.invert()
	for j := range m.unknowns {
		m.step = append(m.step, floats.Sum(m.influence(m.inverse.RawRowView(j)).parts))
	}
	for h := range p.ends {
		m.residuals = append(m.residuals, m.residual(h, []int{0, 1, 2, 3}[:len(p.twins)]...))
	}
	return m
}

func (m *moments) columns(twin, hop int) (columns table) {
	for _, slope := range m.slopes[twin] {
		columns = append(columns, slope[hop])
	}
	from, to := m.span(hop)
	for _, s := range suspects() {
		column := make([]float64, len(m.starts[hop]))
		for i, start := range m.starts[hop] {
			column[i] = s.slope(start, m.twins[twin][hop][i], float64(to-from))
		}
		columns = append(columns, column)
	}
	return columns
}

const (
	// collinear is the least eigenvalue of the scaled information. Below it, a finite step's curvature could pass for information.
	collinear = 0.005
	// jitterDirections is how many independent parts the slopes' noise in one hop is taken to have, at most.
	jitterDirections = 16
	// openSD is the standard deviation of a value that could lie anywhere in its range.
	openSD = 0.3
)

// invert sorts the directions among the unknowns into those that the slopes show, and those that they leave open.
// The two sets are orthogonal, so that the truth lies within about a range of the guess along any open one.
func (m *moments) invert() {
	n, k := m.unknowns, m.information.RawMatrix().Cols
	m.inverse = mat.NewDense(k, k, nil)
	if n == 0 {
		return
	}
	sure, positive := m.sift()
	values, vectors := linalg.Eigen(sure)
	for e, value := range values {
		if value > 1/(openSD*openSD) {
			shown := vectors.Slice(0, n, e, n)
			var within mat.Dense
			within.Product(shown.T(), positive, shown)
			values, vectors := linalg.Eigen(&within)
			inverse := linalg.MapEigenvalues(values, vectors, func(v float64) float64 { return 1 / v })
			m.inverse.Slice(0, n, 0, n).(*mat.Dense).Product(shown, inverse, shown.T())
			return
		}
		direction := mat.Col(nil, e, vectors)
		m.open = append(m.open, floats.ScaleTo(direction, 1/floats.Norm(direction, math.Inf(1)), direction))
	}
}

// sift returns the part of the information on the unknowns that stands out from the slopes' noise, and all its positive part.
func (m *moments) sift() (sure, positive *mat.Dense) {
	n, k := m.unknowns, m.information.RawMatrix().Cols
	scale := make(vector, n)
	for j := range n {
		energy := m.information.At(j, j)
		for _, jitter := range m.jitter {
			energy += jitter.At(j, j)
		}
		scale[j] = math.Sqrt(max(energy, 0) + 1/(openSD*openSD))
	}
	var scaled mat.Dense
	scaled.Apply(func(i, j int, v float64) float64 { return v / scale[i] / scale[j] }, m.information.Slice(0, n, 0, n))
	values, vectors := linalg.Eigen(&scaled)
	sure, positive = mat.NewDense(n, n, nil), mat.NewDense(n, n, nil)
	for e, value := range values {
		direction, part := mat.NewVecDense(k, nil), mat.NewVecDense(n, nil)
		for j := range n {
			direction.SetVec(j, vectors.At(j, e)/scale[j])
			part.SetVec(j, vectors.At(j, e)*scale[j])
		}
		chance := 0.0 // the variance of an eigenvalue that the slopes' noise alone gives
		for _, jitter := range m.jitter {
			chance += math.Pow(mat.Inner(direction, jitter, direction), 2) / float64(min(jitterDirections, len(m.ends[0])))
		}
		positive.RankOne(positive, max(0, value), part, part)
		if value > max(collinear, 2*math.Sqrt(chance)) {
			sure.RankOne(sure, value, part, part)
		}
	}
	return sure, positive
}

// A statistic is a sum over the hops.
type statistic struct {
	parts    []float64
	variance float64   // that it has at least
	byTwin   []float64 // the whole sum, with each twin's noise in place of the learner's
}

// influence returns a linear function of the scores, with the variance that the twins' own noise and rounding give it.
func (m *moments) influence(weights vector) (s statistic) {
	byHop := make(table, len(m.scores))
	s.byTwin = make([]float64, len(m.twins))
	for h, scores := range m.scores {
		for _, score := range scores {
			byHop[h] = append(byHop[h], floats.Dot(weights, score))
		}
		s.parts = append(s.parts, stat.Mean(byHop[h], nil))
		floats.Add(s.byTwin, byHop[h])
	}
	s.variance = pooledVariance(byHop) * (1 + 1/float64(len(m.twins)))
	w := mat.NewVecDense(len(weights), weights)
	s.variance += m.rounding * max(0, mat.Inner(w, m.information, w)) // at worst, it all lies along this slope
	return s
}

// distinct is the least share of a suspect's information that must be its own, and not an unknown's.
const distinct = 0.02

// score returns a suspect's score, less what the unknowns account for, over its information.
// It also returns how far δ would move for each unit of that, were the suspect let in. That is nil if it is too like an unknown.
func (m *moments) score(suspect int) (_ statistic, shift vector) {
	column := m.unknowns + suspect
	var regression mat.VecDense
	regression.MulVec(m.inverse, m.information.ColView(column))
	whole := m.information.At(column, column)
	own := whole - mat.Dot(&regression, m.information.ColView(column))
	weights := slices.Clone(regression.RawVector().Data)
	weights[column] = -1
	floats.Scale(-1/max(math.Abs(whole), 1e-300), weights)
	if whole > 0 && own > distinct*whole {
		shift = floats.ScaleTo(make(vector, len(weights)), whole/own, regression.RawVector().Data)
	}
	return m.influence(weights), shift
}

// residual returns how far a checkpoint lies from the mean of some twins, after the step δ.
func (m *moments) residual(hop int, twins ...int) []float64 {
	residual := slices.Clone(m.ends[hop])
	share := 1 / float64(len(twins))
	for _, r := range twins {
		floats.AddScaled(residual, -share, m.twins[r][hop])
		for j, step := range m.step {
			floats.AddScaled(residual, -share*step, m.slopes[r%2][j][hop])
		}
	}
	return residual
}

// pooledVariance returns that of a sum over the hops, from a few samples of each.
// Hidden state makes neighbours covary, and that is added up under a flat-top window.
func pooledVariance(byHop table) float64 {
	var own, neighbours float64
	window := int(math.Sqrt(float64(len(byHop))))
	for h, samples := range byHop {
		own += stat.Variance(samples, nil)
		for lag := 1; lag <= min(h, window); lag++ {
			taper := min(1, 2*(1-float64(lag)/float64(window+1)))
			neighbours += 2 * taper * stat.Covariance(samples, byHop[h-lag], nil)
		}
	}
	return own + max(0, neighbours)
}
