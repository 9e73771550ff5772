package problem

import (
	"errors"
	"fmt"
	"math"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/spell"
	"github.com/qsim-project/qsim/framework/vec"
)

// A Kernel is a function K(u) that meets (2.11) of Snow and Krishnamurthy: it is bounded, even and
// nowhere negative, with integral 1 and a finite second moment. It is safe for concurrent use.
type Kernel struct {
	// Gaussian says that K is the density of N(0, SD² I).
	Gaussian bool
	// SD is the root mean square of one coordinate under K.
	SD float64
	// Radius is a distance beyond which K holds under 1e-6 of its mass.
	Radius float64
	// LogPeak is ln K(0).
	LogPeak float64

	log     *dsl.Func
	logMass float64
}

// NewKernel checks and normalises a formula in u, or the kernel named gaussian or epanechnikov.
func NewKernel(f Formula, dim int) (*Kernel, error) {
	switch f.Source {
	case "gaussian":
		f.Source = "exp(-dot(u, u) / 2)"
	case "epanechnikov":
		f.Source = "max(0, 1 - dot(u, u))"
	}
	fn, err := f.Compile("u", dim)
	if err != nil {
		if hint := spell.Suggest(f.Source, []string{"gaussian", "epanechnikov"}); hint != "" {
			return nil, fmt.Errorf("unknown kernel %q%s", f.Source, hint)
		}
		return nil, err
	}
	k := &Kernel{log: fn.Log()}
	radial, err := k.probe(fn, dim)
	if err == nil && !k.Gaussian {
		err = k.integrate(dim, radial)
	}
	if err != nil {
		return nil, fmt.Errorf("the kernel breaks condition (2.11): %w", err)
	}
	k.LogPeak = k.log.At(make([]float64, dim))[0] - k.logMass
	return k, nil
}

// probe checks K at random points of many sizes, and recognises radial and Gaussian kernels.
func (k *Kernel) probe(fn *dsl.Func, dim int) (radial bool, err error) {
	origin := make([]float64, dim)
	peak := k.log.At(origin)[0]
	if !(peak < math.Inf(1)) {
		return false, fmt.Errorf("it must be bounded and not negative, but K(0) = %v", fn.At(origin)[0])
	}
	axis := func(r float64) float64 { return k.log.At(append([]float64{r}, origin[1:]...))[0] }
	near := func(a, b float64) bool { return a == b || math.Abs(a-b) <= 1e-9*(1+math.Abs(a)) && !math.IsInf(a, 0) }
	precision := 2 * (peak - axis(1))
	radial, k.Gaussian = true, precision > 0 && !math.IsInf(precision, 0)
	u := make(vec.Row, dim)
	for i := range 128 {
		vec.Seed(0).Stream(i, 0).Normal(u)
		r := math.Exp2(float64(i)/10 - 7)
		u.Affine(r/math.Sqrt(u.Dot(u)), u, 0)
		here := k.log.At(u)[0]
		if v := fn.At(u)[0]; !(v >= 0) {
			return false, fmt.Errorf("it must not be negative, but K(%.3g) = %.3g", u[:min(dim, 5)], v)
		}
		u.Affine(-1, u, 0)
		if !near(here, k.log.At(u)[0]) {
			return false, fmt.Errorf("it must have K(u) = K(−u), but does not at %.3g", u[:min(dim, 5)])
		}
		radial = radial && near(here, axis(r))
		k.Gaussian = k.Gaussian && near(here, peak-precision*r*r/2)
	}
	if k.Gaussian {
		k.SD = 1 / math.Sqrt(precision)
		k.Radius = k.SD * (math.Sqrt(float64(dim)) + 4)
		k.logMass = peak + float64(dim)/2*math.Log(2*math.Pi/precision)
	}
	if !radial && dim > 3 {
		return false, errors.New("above 3 dimensions it must depend on norm(u) alone")
	}
	return radial, nil
}

// directions returns unit vectors that sample the sphere evenly, up to sign.
func directions(dim int, radial bool) [][]float64 {
	if radial {
		return [][]float64{append([]float64{1}, make([]float64, dim-1)...)}
	}
	count := map[int]int{2: 48, 3: 160}[dim]
	all := make([][]float64, count)
	for i := range all {
		t := (float64(i) + 0.5) / float64(count)
		all[i] = []float64{math.Cos(math.Pi * t), math.Sin(math.Pi * t)}
		if dim == 3 { // a Fibonacci lattice on the upper half
			sin, cos := math.Sincos(2 * math.Pi * float64(i) / math.Phi)
			all[i] = []float64{cos * math.Sqrt(1-t*t), sin * math.Sqrt(1-t*t), t}
		}
	}
	return all
}

// integrate finds K's mass and second moment along rays, in the logarithm of the radius.
func (k *Kernel) integrate(dim int, radial bool) error {
	const lo, hi = -14.0, 14.0
	cells := 1 << 13
	if radial {
		cells = 1 << 17 / max(1, dim/8)
	}
	h, n := (hi-lo)/float64(cells), float64(dim)
	logR, r, shells := make(vec.Row, cells), make(vec.Row, cells), make(vec.Row, cells)
	for i := range logR {
		logR[i] = lo + h*(float64(i)+0.5)
	}
	r.Exp(logR)
	rays := directions(dim, radial)
	u, log := vec.NewBlock(dim, cells), vec.NewBlock(1, cells)
	for _, ray := range rays {
		for i, v := range ray {
			u.Row(i).Affine(v, r, 0)
		}
		k.log.Eval(log, u)
		for i, v := range log.Row(0) {
			if v == v {
				shells[i] += math.Exp(v + n*logR[i])
			}
		}
	}
	mass := shells.Sum()
	r.Mul(r, r)
	second, tail := shells.Dot(r), cells-cells/14
	switch {
	case mass == 0:
		return errors.New("it is 0 everywhere that qsim looked")
	case !(shells[tail:].Sum() < 1e-3*mass):
		return errors.New("it has no finite integral")
	case !(shells[tail:].Dot(r[tail:]) < 1e-2*second):
		return errors.New("it has no finite second moment")
	}
	logGamma, _ := math.Lgamma(n / 2)
	k.logMass = math.Log(2*mass*h/float64(len(rays))) + n/2*math.Log(math.Pi) - logGamma
	k.SD = math.Sqrt(second / mass / n)
	for i, outside := cells-1, 0.0; outside < 1e-6*mass; i-- {
		outside += shells[i]
		k.Radius = math.Exp(logR[i] + h/2)
	}
	return nil
}

// Log writes ln K at each point of u.
func (k *Kernel) Log(dst vec.Row, u vec.Block) {
	k.log.Eval(vec.BlockOf(1, u.Len, dst), u)
	dst.Affine(1, dst, -k.logMass)
}
