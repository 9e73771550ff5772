package bound

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/internal/numeric/reference"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

type inputs map[string]float64

// stretched returns inputs that hold for J(Sy), if S is diagonal and its entries lie between low and high.
func (in inputs) stretched(low, high float64) inputs {
	out := maps.Clone(in)
	for name, factor := range (inputs{
		"L_J": high, "B": high, "L_grad": high * high, "zeta": high * high, "m": low * low, "eta": 1 / (low * low),
	}) {
		if v, ok := in[name]; ok {
			out[name] = v * factor
		}
	}
	return out
}

// Given is what a scenario and its learner tell the theorem. Only Problem is required.
type Given struct {
	Problem  *problem.Problem
	Declared map[string]float64 // inputs that are not to be estimated
	Box      [][2]float64       // one interval, one for each coordinate, or none
	Schedule bool               // the run follows the theorem's own schedule

	Restart     *problem.Law
	Theta, Grad vec.Block // a sample of the stream
	Low, High   []float64 // the range of all θ
	NoiseSD     *float64  // of each coordinate of g, if it is known exactly
	StepSize    float64   // the learner's, if it has one
}

// A Run is the settings of one sampler.
type Run struct {
	Steps    int
	StepSize []float64
}

// A Setting is what the theorem needs to know of a problem.
type Setting struct {
	given   Given
	gibbs   *reference.Law
	box     [][2]float64
	survey  *survey
	inputs  inputs
	sources map[string]string // of each input

	// These come with a run.
	base    *base
	eps     float64
	stretch vec.Row
}

func (s *Setting) clone() *Setting {
	c := *s
	c.inputs, c.sources = maps.Clone(s.inputs), maps.Clone(s.sources)
	return &c
}

// listed returns the inputs that have been taken, in the paper's order.
func (s *Setting) listed() (all []result.Input) {
	const order = "N beta delta L_J L_grad m b A B zeta eta C kappa0 I I_prime M run_k run_eps run_gamma"
	for name := range strings.FieldsSeq(order) {
		if v, ok := s.inputs[name]; ok {
			all = append(all, result.Input{Name: name, Value: result.Number(v), Source: s.sources[name]})
		}
	}
	return all
}

// New gathers the inputs that no run bears on: those that are declared, and the rest from the problem.
// Its errors, and Bound's, are [*problem.KeyError]s.
func New(given Given, gibbs *reference.Law) (*Setting, error) {
	p := given.Problem
	if p.Cost == nil || gibbs == nil {
		return nil, invalid("problem.J", "the theorem needs a cost that has a Gibbs law")
	}
	s := &Setting{given: given, gibbs: gibbs, inputs: inputs{}, sources: map[string]string{}}
	s.box = s.chooseBox()
	for _, name := range slices.Sorted(maps.Keys(given.Declared)) {
		if err := checkRange(name, given.Declared[name]); err != nil {
			return nil, invalid("theorem."+name, "%w", err)
		}
	}
	s.survey = newSurvey(p, s.box)
	in, box := s.inputs, s.survey
	s.take("N", "exact", float64(p.Spec.Dim))
	s.take("beta", "exact", p.Spec.Beta)
	s.take("delta", "default", 0.1)
	s.take("L_J", "estimated", box.steepest())
	s.take("L_grad", "estimated", box.curvature())
	height, slope := box.origin()
	s.take("A", "estimated", height)
	s.take("B", "exact", slope)
	s.takeNoise()
	s.take("C", "default", 1)
	for _, one := range s.listed() {
		if err := checkRange(one.Name, in[one.Name]); err != nil {
			return nil, invalid(
				"theorem."+one.Name,
				"its estimate on the box is %v, but it %w; declare it, or a smaller box",
				in[one.Name],
				err,
			)
		}
	}
	if in["L_grad"] < given.Declared["m"] {
		return nil, invalid("theorem.m", "must be at most L_grad, which is %.4g", in["L_grad"])
	}
	return s, nil
}

func (s *Setting) take(name, source string, value float64) {
	if declared, ok := s.given.Declared[name]; ok {
		source, value = "declared", declared
	}
	s.inputs[name], s.sources[name] = value, source
}

func checkRange(name string, v float64) error {
	switch {
	case name == "delta" && !(v > 0 && v < 1):
		return errors.New("must be between 0 and 1")
	case !(v >= 0 && v < math.Inf(1)):
		return errors.New("must be finite and not negative")
	case v == 0 && !slices.Contains([]string{"L_J", "b", "A", "B", "zeta"}, name):
		return errors.New("must be above 0")
	}
	return nil
}

// takeNoise finds ζ and η from the learner.
func (s *Setting) takeNoise() {
	switch given := s.given; {
	case given.NoiseSD != nil:
		sd := *given.NoiseSD
		s.take("zeta", "exact", s.inputs["N"]*sd*sd)
	case given.Theta.Len > 0:
		s.take("zeta", "estimated", vec.Row(Noise(given.Problem, given.Theta, given.Grad)).Sum())
	default:
		s.take("zeta", "default", 0)
	}
	if s.given.StepSize > 0 || s.given.Declared["eta"] > 0 {
		s.take("eta", "exact", s.given.StepSize)
	}
}

// Noise returns the mean square of each coordinate of g − ∇J.
func Noise(p *problem.Problem, theta, g vec.Block) (squares []float64) {
	n := min(theta.Len, max(vec.Width, 1<<27/reference.Work(p)))
	exact := vec.NewBlock(theta.Dim, n)
	p.Cost.Gradient(exact, theta.Slice(0, n))
	for i := range exact.Dim {
		miss := exact.Row(i)
		miss.Sub(miss, g.Row(i))
		squares = append(squares, miss.Dot(miss)/float64(n))
	}
	return squares
}

func invalid(key, format string, args ...any) error {
	return &problem.KeyError{Key: key, Err: fmt.Errorf(format, args...)}
}
