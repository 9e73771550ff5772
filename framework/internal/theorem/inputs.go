package theorem

import (
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/record"
	"github.com/qsim-project/qsim/framework/internal/reference"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/scenarios"
)

type inputs map[string]float64

// A Setting is what the theorem needs to know of a problem.
type Setting struct {
	scenario *scenarios.Scenario
	gibbs    *reference.Law
	stream   Stream
	box      [][2]float64
	inputs   inputs
	listed   []result.Input
}

// A Stream is what was seen of the learner. Any part may be missing.
type Stream struct {
	record.Seen
	Restart   *problem.Law
	Low, High []float64 // of all θ
}

// New gathers the inputs: from [theorem] where it declares them, and otherwise from the problem.
// Its errors, and Bound's, are [*problem.KeyError]s.
func New(sc *scenarios.Scenario, gibbs *reference.Law, stream Stream) (*Setting, error) {
	p := sc.Problem
	if p.Cost == nil || gibbs == nil {
		return nil, plugin.Invalid("problem.J", "the theorem needs a cost that has a Gibbs law")
	}
	s := &Setting{scenario: sc, gibbs: gibbs, stream: stream, inputs: inputs{}}
	s.box = s.chooseBox()
	for _, name := range slices.Sorted(maps.Keys(sc.Theorem.Inputs)) {
		if err := checkRange(name, sc.Theorem.Inputs[name]); err != nil {
			return nil, plugin.Invalid("theorem."+name, "%w", err)
		}
	}
	in, box := s.inputs, newSurvey(p, s.box)
	s.take("N", "exact", float64(p.Spec.Dim))
	s.take("beta", "exact", p.Spec.Beta)
	s.take("delta", "default", 0.1)
	s.take("L_J", "estimated", box.steepest())
	s.take("L_grad", "estimated", box.curvature())
	s.take("m", "default", min(1, in["L_grad"]))
	s.take("b", "estimated", box.slack(in["m"]))
	height, slope := box.origin()
	s.take("A", "estimated", height)
	s.take("B", "exact", slope)
	s.takeNoise()
	s.take("C", "default", 1)
	s.take("kappa0", "exact", -in["N"]/2*math.Log1p(-1/math.Pi))
	s.take("I", "exact", 2/math.E)
	s.take("I_prime", "exact", 1/math.E)
	radius := 1.0 // Lemma 7.9
	for radius*radius*math.Exp(-math.Pi*radius*radius) > 2/math.Pow(in["beta"]*in["m"], 2) {
		radius++
	}
	s.take("M", "exact", radius)
	for _, one := range s.listed {
		if err := checkRange(one.Name, in[one.Name]); err != nil {
			return nil, plugin.Invalid(
				"theorem."+one.Name,
				"its estimate on the box is %v, but it %w; declare it, or a smaller box",
				in[one.Name],
				err,
			)
		}
	}
	if in["L_grad"] < in["m"] {
		return nil, plugin.Invalid("theorem.m", "must be at most L_grad, which is %.4g", in["L_grad"])
	}
	return s, nil
}

func (s *Setting) take(name, source string, value float64) {
	if declared, ok := s.scenario.Theorem.Inputs[name]; ok {
		source, value = "declared", declared
	}
	s.inputs[name], s.listed = value, append(s.listed, result.Input{Name: name, Value: result.Number(value), Source: source})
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
	var options map[string]any
	if learner := s.scenario.Learner; learner != nil {
		options = learner.Options
	}
	switch noise, _ := options["noise"].(float64); {
	case options["minibatch"] == 0:
		s.take("zeta", "exact", s.inputs["N"]*noise*noise)
	case s.stream.Theta.Len > 0:
		s.take("zeta", "estimated", vec.Row(Noise(s.scenario.Problem, s.stream.Seen)).Sum())
	default:
		s.take("zeta", "default", 0)
	}
	if eta, ok := options["step_size"].(float64); ok || s.scenario.Theorem.Inputs["eta"] > 0 {
		s.take("eta", "exact", eta)
	}
}

// Noise returns the mean square of each coordinate of g − ∇J.
func Noise(p *problem.Problem, seen record.Seen) (squares []float64) {
	n := min(seen.Theta.Len, max(vec.Width, 1<<27/reference.Work(p)))
	exact := vec.NewBlock(seen.Theta.Dim, n)
	p.Cost.Gradient(exact, seen.Theta.Slice(0, n))
	for i := range exact.Dim {
		miss := exact.Row(i)
		miss.Sub(miss, seen.Grad.Row(i))
		squares = append(squares, miss.Dot(miss)/float64(n))
	}
	return squares
}
