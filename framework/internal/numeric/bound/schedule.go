package bound

import (
	"math"

	"github.com/qsim-project/qsim/framework/problem"
)

// A Schedule is the settings that (3.2) to (3.5) prescribe.
type Schedule struct {
	Restart  problem.LawSpec
	StepSize float64 // and the bandwidth, by default
	Steps    float64 // perhaps far more than can be run
	LnSteps  float64
	// Representable says that the restart law's peak and slope fit in a float64.
	Representable bool
}

// Schedule returns the theorem's own settings for the problem.
func (s *Setting) Schedule() Schedule {
	b, _ := s.Bound(nil) // only a run can be at fault
	ln := b.ln
	return Schedule{
		Restart:       problem.LawSpec{SD: []float64{1 / math.Sqrt(2*math.Pi)}, Scale: math.Exp(ln["gamma_hi"])},
		StepSize:      math.Exp(ln["eps"]),
		Steps:         math.Ceil(math.Exp(ln["k"])),
		LnSteps:       ln["k"],
		Representable: ln["gamma_hi"]*float64(s.given.Problem.Spec.Dim+1) >= -300,
	}
}
