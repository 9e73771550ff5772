package problem

import (
	"fmt"
	"math"

	"github.com/qsim-project/qsim/dsl"
)

// A Schedule is a positive setting that is a formula in t, a sampler's step. It comes from [NewSchedule].
type Schedule struct {
	Formulas []Formula // one, or one for each coordinate
	compiled []*dsl.Func
}

// NewSchedule compiles formulas in t. It returns nil if there are none.
func NewSchedule(formulas []Formula) (*Schedule, error) {
	if len(formulas) == 0 {
		return nil, nil
	}
	s := &Schedule{Formulas: formulas}
	for _, f := range formulas {
		compiled, err := f.Compile("t", 1)
		if err != nil {
			return nil, err
		}
		s.compiled = append(s.compiled, compiled)
	}
	return s, nil
}

// At returns each formula's value at a step. The first step is 0.
func (s *Schedule) At(step int) (values []float64) {
	for _, f := range s.compiled {
		values = append(values, f.At([]float64{float64(step)})[0])
	}
	return values
}

// Check looks for a value that is not finite and positive, at each of a run's first steps and at a sample of the rest.
func (s *Schedule) Check(steps int) error {
	const dense = 1 << 13
	for step := 0; step < steps; step = min(step+1+step/dense, max(step+1, steps-1)) {
		for _, v := range s.At(step) {
			if !(v > 0 && v < math.Inf(1)) {
				return fmt.Errorf("is %.4g at t = %d, but must be finite and above 0 from t = 0 to %d", v, step, steps-1)
			}
		}
	}
	return nil
}
