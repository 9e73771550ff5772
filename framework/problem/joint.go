package problem

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/internal/numeric/search"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// A joint is a law that is given by a density of all its coordinates. A Student law with four degrees of
// freedom is fitted to it by adaptive importance sampling. That gives its integral, and then draws by rejection.
type joint struct {
	log, score *dsl.Func
	logMass    float64
	sorted     vec.Block // each coordinate of many draws

	centre  []float64    // of the Student law
	root    mat.TriDense // of its scale matrix
	ceiling float64      // on ln(density / Student's density)
}

const (
	mostJoint       = 20   // coordinates
	leastAcceptance = 0.01 // the share of proposals that must be kept
)

var errIrregular = errors.New("it has no finite integral, or its tails are too heavy or its peaks too far apart to draw from")

func newJoint(density *dsl.Func, dim int) (*joint, error) {
	if dim > mostJoint {
		return nil, errors.New("a density of all the coordinates together is limited to 20 of them")
	}
	j := &joint{log: density.Log()}
	j.score = j.log.Gradient()
	if err := j.fit(dim); err != nil {
		return nil, err
	}
	x, logW := j.propose(1<<17, vec.Seed(1).Stream(0, 0))
	values := vec.NewBlock(1, x.Len)
	if density.Eval(values, x); slices.ContainsFunc(values.Row(0), func(v float64) bool { return v < 0 }) {
		return nil, errors.New("it is negative in places")
	}
	j.logMass = floats.LogSumExp(logW) - math.Log(float64(x.Len))
	j.ceiling = logW.Max() + 0.1 // since the sample falls a little short of the supremum
	if !(j.logMass-j.ceiling > math.Log(leastAcceptance)) {
		return nil, errIrregular
	}
	j.sorted = vec.NewBlock(dim, 1<<14)
	j.draw(j.sorted, vec.Seed(2).Stream(0, 0))
	for i := range dim {
		slices.Sort(j.sorted.Row(i))
	}
	return j, nil
}

// fit starts from the density's peaks, and moves the Student law to the weighted moments of its own draws.
func (j *joint) fit(dim int) error {
	scope := dsl.Scope{Var: "x", Dim: dim, Funcs: map[string]*dsl.Func{"log_density": j.log}}
	energy, err := dsl.Compile("-log_density", scope)
	if err != nil {
		return err
	}
	peaks := search.Minima(formulaCost{energy, energy.Gradient()}, make([]float64, dim), 4096)
	if len(peaks) == 0 {
		return errors.New("it is 0 everywhere that qsim looked")
	}
	var points [][]float64
	for _, peak := range peaks {
		if peak.Value < peaks[0].Value+10 {
			points = append(points, peak.X)
		}
	}
	for i := range dim {
		for _, side := range []float64{-1, 1} {
			x := slices.Clone(peaks[0].X)
			for step := 1e-9; step < search.Far && energy.At(x)[0] < peaks[0].Value+2; step *= 1.5 {
				x[i] += side * step
			}
			points = append(points, x)
		}
	}
	x, weights := linalg.Points(dim, points...), vec.Row(nil)
	for round := 0; j.match(x, weights); round++ {
		if round == 10 {
			return nil
		}
		x, weights = j.propose(1<<13, vec.Seed(0).Stream(round, 0))
		temper(weights)
	}
	return errIrregular
}

// temper turns logarithms into weights that sum to their number. It flattens them until a twentieth count.
func temper(logW vec.Row) {
	n := float64(len(logW))
	logW.Affine(1, logW, -logW.Max())
	logW.Exp(logW)
	for round := 0; round < 12 && logW.Sum()*logW.Sum() < logW.Dot(logW)*n/20; round++ {
		logW.Sqrt(logW)
	}
	logW.Affine(n/logW.Sum(), logW, 0)
}

// match takes the mean and the covariance of weighted points, and reports whether they are sound.
func (j *joint) match(x vec.Block, weights []float64) bool {
	j.centre = nil
	for i := range x.Dim {
		j.centre = append(j.centre, stat.Mean(x.Row(i), weights))
	}
	var covariance mat.SymDense
	var factor mat.Cholesky
	stat.CovarianceMatrix(&covariance, mat.NewDense(x.Dim, x.Len, x.Flat()).T(), weights)
	if !(covariance.Trace() < search.Far*search.Far) || !factor.Factorize(&covariance) {
		return false
	}
	factor.LTo(&j.root)
	return true
}

// propose returns draws from the Student law, each with the logarithm of its importance weight.
func (j *joint) propose(n int, rng *vec.Stream) (x vec.Block, logW vec.Row) {
	dim := len(j.centre)
	z, shrink, square := vec.NewBlock(dim, n), make(vec.Row, n), make(vec.Row, n)
	rng.Uniform(shrink)
	rng.Uniform(square)
	shrink.Mul(shrink, square)
	shrink.Log(shrink)
	shrink.Affine(-0.5, shrink, 0) // χ²/4, with four degrees of freedom
	shrink.Sqrt(shrink)
	square.Fill(0)
	half := float64(dim) / 2
	logPeak, _ := math.Lgamma(2 + half)
	logPeak -= half * math.Log(4*math.Pi)
	x = vec.NewBlock(dim, n)
	for i := range dim {
		rng.Normal(z.Row(i))
		z.Row(i).Div(z.Row(i), shrink)
		square.AddSquared(square, z.Row(i), 0)
		logPeak -= math.Log(j.root.At(i, i))
		x.Row(i).Fill(j.centre[i])
		for k := range i + 1 {
			x.Row(i).AddScaled(x.Row(i), j.root.At(i, k), z.Row(k))
		}
	}
	square.Affine(0.25, square, 1)
	square.Log(square)
	square.Affine(2+half, square, -logPeak) // −ln of Student's density
	logW = make(vec.Row, n)
	j.log.Eval(vec.BlockOf(1, n, logW), x)
	logW.Add(logW, square)
	for k, v := range logW {
		if math.IsNaN(v) {
			logW[k] = math.Inf(-1)
		}
	}
	return x, logW
}

func (j *joint) draw(dst vec.Block, rng *vec.Stream) {
	for done := 0; done < dst.Len; {
		x, logW := j.propose(min(1024, 8+2*(dst.Len-done)), rng)
		logU := make(vec.Row, x.Len)
		rng.Uniform(logU)
		logU.Log(logU)
		var kept []int
		for k, u := range logU {
			if u < logW[k]-j.ceiling && done+len(kept) < dst.Len {
				kept = append(kept, k)
			}
		}
		dst.Slice(done, done+len(kept)).Copy(x.Pick(kept))
		done += len(kept)
	}
}

// logDensity is [Law.LogDensity] for the law of scale·x.
func (j *joint) logDensity(dst vec.Row, score, x vec.Block, scale float64) {
	y := vec.NewBlock(x.Dim, x.Len)
	for i := range x.Dim {
		y.Row(i).Affine(1/scale, x.Row(i), 0)
	}
	j.log.Eval(vec.BlockOf(1, x.Len, dst), y)
	j.score.Eval(score, y)
	for i := range x.Dim {
		unscale(score.Row(i), dst, scale)
	}
	dst.Affine(1, dst, -j.logMass-float64(x.Dim)*math.Log(scale))
}
