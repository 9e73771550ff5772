package problem

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/vec"
)

// A LawSpec describes a law whose coordinates are independent. The zero value is N(0, I).
type LawSpec struct {
	Mean    []float64 `json:"mean,omitempty"`
	SD      []float64 `json:"sd,omitempty"`
	Density *Formula  `json:"density,omitempty"` // of one coordinate, in place of Mean and SD
	Scale   float64   `json:"scale,omitempty"`   // γ of (2.7): the law is that of γx
}

// A Law draws points and evaluates its density. It comes from [NewLaw], is read-only, and is safe for concurrent use.
type Law struct {
	Spec     LawSpec
	Mean, SD []float64 // of each coordinate, with the scale applied

	logPeak float64 // of a Gaussian law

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
		if mean[0], sd[0], err = l.tabulate(); err != nil {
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

func (l *Law) tabulate() (mean, sd float64, err error) {
	density, err := l.Spec.Density.Compile("x", 1)
	if err != nil {
		return 0, 0, err
	}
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

// HasDensity reports whether no coordinate is fixed at one value.
func (l *Law) HasDensity() bool { return !slices.Contains(l.SD, 0) }

// Quantile returns the value below which coordinate i lies with probability p.
func (l *Law) Quantile(i int, p float64) float64 {
	if l.Gaussian() {
		return l.Mean[i] + l.SD[i]*distuv.UnitNormal.Quantile(p)
	}
	p = min(p, l.cdf[len(l.cdf)-1])
	j := max(1, sort.SearchFloat64s(l.cdf, p))
	within := (p - l.cdf[j-1]) / (l.cdf[j] - l.cdf[j-1])
	return l.Spec.Scale * (l.edges[j-1] + within*(l.edges[j]-l.edges[j-1]))
}

// Draw fills dst with independent draws.
func (l *Law) Draw(dst vec.Block, rng *vec.Stream) {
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
		s := score.Row(i)
		s.Affine(1/scale, s, 0)
		for j, v := range log.Row(0) {
			if v < -700 {
				s[j] = 0
			}
		}
	}
}
