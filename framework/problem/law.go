package problem

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/vec"
)

// A LawSpec describes a law. Its coordinates are independent unless it is Joint. The zero value is N(0, I).
type LawSpec struct {
	Mean    []float64 `json:"mean,omitempty"`
	SD      []float64 `json:"sd,omitempty"`
	Density *Formula  `json:"density,omitempty"` // of one coordinate, in place of Mean and SD
	Joint   bool      `json:"joint,omitempty"`   // Density is of all the coordinates, even if it would do for one
	Scale   float64   `json:"scale,omitempty"`   // γ of (2.7): the law is that of γx
}

// A Law draws points and evaluates its density. It comes from [NewLaw], is read-only, and is safe for concurrent use.
type Law struct {
	Spec     LawSpec
	Mean, SD []float64 // of each coordinate, with the scale applied

	logPeak float64 // of a Gaussian law
	joint   *joint  // nil if the coordinates are independent

	// A law given by its density is tabulated on the unscaled axis.
	log, score *dsl.Func
	logMass    float64
	edges, cdf []float64
}

// NewLaw compiles a spec. An error is a [*KeyError].
func NewLaw(spec LawSpec, dim int) (*Law, error) {
	spec.Scale = cmp.Or(spec.Scale, 1)
	l := &Law{Spec: spec}
	mean, sd := spec.Mean, spec.SD
	if mean == nil {
		mean = []float64{0}
	}
	if sd == nil {
		sd = []float64{1}
	}
	var err error
	if spec.Density != nil {
		if mean, sd, err = l.integrate(dim); err != nil {
			return nil, &KeyError{"density", err}
		}
	}
	if l.Mean, err = PerCoordinate(mean, dim); err != nil {
		return nil, &KeyError{"mean", err}
	}
	if l.SD, err = PerCoordinate(sd, dim); err != nil {
		return nil, &KeyError{"sd", err}
	}
	vec.Row(l.Mean).Affine(spec.Scale, l.Mean, 0)
	vec.Row(l.SD).Affine(spec.Scale, l.SD, 0)
	if l.Gaussian() {
		for _, sd := range l.SD {
			l.logPeak -= math.Log(sd) + math.Log(2*math.Pi)/2
		}
	}
	return l, nil
}

// integrate prepares a law that is given by its density. A formula that names a second coordinate is a joint one.
func (l *Law) integrate(dim int) (means, sds []float64, err error) {
	density, err := l.Spec.Density.Compile("x", 1)
	if err == nil && (!l.Spec.Joint || dim == 1) {
		mean, sd, err := l.tabulate(density)
		return []float64{mean}, []float64{sd}, err
	}
	if density, err = l.Spec.Density.Compile("x", dim); err != nil {
		return nil, nil, err
	}
	if l.joint, err = newJoint(density, dim); err != nil {
		return nil, nil, err
	}
	for i := range dim {
		mean, sd := stat.MeanStdDev(l.joint.sorted.Row(i), nil)
		means, sds = append(means, mean), append(sds, sd)
	}
	return means, sds, nil
}

func (l *Law) tabulate(density *dsl.Func) (mean, sd float64, err error) {
	l.log = density.Log()
	l.score = l.log.Gradient()
	edges, mass, err := integrateLine(func(dst, x vec.Row) { density.Eval(vec.BlockOf(1, len(x), dst), vec.BlockOf(1, len(x), x)) })
	if err != nil {
		return 0, 0, err
	}
	total := mass.Sum()
	l.edges, l.cdf, l.logMass = edges, make([]float64, len(edges)), math.Log(total)
	for i, m := range mass {
		l.cdf[i+1] = l.cdf[i] + m/total
		mean += m / total * (edges[i] + edges[i+1]) / 2
	}
	for i, m := range mass {
		d := (edges[i]+edges[i+1])/2 - mean
		sd += m / total * d * d
	}
	return mean, math.Sqrt(sd), nil
}

// Gaussian reports whether the law is given by a mean and a standard deviation.
func (l *Law) Gaussian() bool { return l.Spec.Density == nil }

// Joint reports whether the coordinates may depend on each other.
func (l *Law) Joint() bool { return l.joint != nil }

// HasDensity reports whether no coordinate is fixed at one value.
func (l *Law) HasDensity() bool { return !slices.Contains(l.SD, 0) }

// Quantile returns the value below which coordinate i lies with probability p.
func (l *Law) Quantile(i int, p float64) float64 {
	if l.Gaussian() {
		return l.Mean[i] + l.SD[i]*distuv.UnitNormal.Quantile(p)
	}
	if l.Joint() {
		sorted := l.joint.sorted.Row(i)
		return l.Spec.Scale * sorted[min(len(sorted)-1, int(p*float64(len(sorted))))]
	}
	p = min(p, l.cdf[len(l.cdf)-1])
	j := max(1, sort.SearchFloat64s(l.cdf, p))
	within := (p - l.cdf[j-1]) / (l.cdf[j] - l.cdf[j-1])
	return l.Spec.Scale * (l.edges[j-1] + within*(l.edges[j]-l.edges[j-1]))
}

// Draw fills dst with independent draws.
func (l *Law) Draw(dst vec.Block, rng *vec.Stream) {
	if l.Joint() {
		l.joint.draw(dst, rng)
		for i := range dst.Dim {
			dst.Row(i).Affine(l.Spec.Scale, dst.Row(i), 0)
		}
		return
	}
	for i := range dst.Dim {
		row := dst.Row(i)
		if l.Gaussian() {
			rng.Normal(row)
			if l.SD[i] != 1 || l.Mean[i] != 0 {
				row.Affine(l.SD[i], row, l.Mean[i])
			}
			continue
		}
		rng.Uniform(row)
		for j, p := range row {
			row[j] = l.Quantile(i, p)
		}
	}
}

// LogDensity writes ln π at each point of x, and ∇ ln π to score. Where π is 0, so is the score.
func (l *Law) LogDensity(dst vec.Row, score, x vec.Block) {
	if l.Joint() {
		l.joint.logDensity(dst, score, x, l.Spec.Scale)
		return
	}
	if !l.Gaussian() {
		l.tabulatedLogDensity(dst, score, x)
		return
	}
	dst.Fill(l.logPeak)
	for i, sd := range l.SD {
		z := score.Row(i)
		z.Affine(-1/sd, x.Row(i), l.Mean[i]/sd)
		dst.AddProduct(dst, -0.5, z, z)
		if sd != 1 {
			z.Affine(1/sd, z, 0)
		}
	}
}

func (l *Law) tabulatedLogDensity(dst vec.Row, score, x vec.Block) {
	scale := l.Spec.Scale
	y, log := vec.NewBlock(1, x.Len), vec.NewBlock(1, x.Len)
	dst.Fill(-float64(x.Dim) * (l.logMass + math.Log(scale)))
	for i := range x.Dim {
		y.Row(0).Affine(1/scale, x.Row(i), 0)
		l.log.Eval(log, y)
		l.score.Eval(score.Rows(i, i+1), y)
		dst.Add(dst, log.Row(0))
		unscale(score.Row(i), log.Row(0), scale)
	}
}

// unscale turns the score of x into that of scale·x. Where the density underflows, it writes 0.
func unscale(score, log vec.Row, scale float64) {
	score.Affine(1/scale, score, 0)
	for j, v := range log {
		if v < -700 {
			score[j] = 0
		}
	}
}
