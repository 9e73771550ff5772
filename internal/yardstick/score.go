package yardstick

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework/result"
)

// A figure is wrong if it is off by more than this many of its standard errors, and also by more than its margin.
const (
	mostErrors      = 4
	placeMargin     = 0.02
	curvatureMargin = 0.1 // as a share
)

// A Score is how the minima of one answer stand to the truth.
type Score struct {
	Verdict string // right, withheld or wrong
	// Close says that there is a minimum, and that all curvatures are within 15%.
	Close              bool
	Places, Curvatures Coverage
}

// Coverage counts 95% intervals.
type Coverage struct{ Held, All int }

// Add counts one interval, unless its figure is withheld. It reports whether the figure is wrong.
func (c *Coverage) Add(value, se, truth, margin float64) (wrong bool) {
	miss := math.Abs(value - truth)
	if math.IsNaN(miss + se) {
		return false
	}
	c.All++
	if miss <= 1.96*se {
		c.Held++
	}
	return miss > mostErrors*se && miss > margin
}

// Score holds each minimum against the nearest true one.
func (l *Log) Score(minima []result.FittedMinimum) Score {
	if len(minima) == 0 {
		return Score{Verdict: "withheld"}
	}
	s := Score{Verdict: "right", Close: true}
	for _, m := range minima {
		at := make([]float64, len(m.At))
		for i, v := range m.At {
			at[i] = float64(v)
		}
		well := slices.MinFunc(l.Wells, func(a, b Well) int {
			return cmp.Compare(floats.Distance(a.At, at, 2), floats.Distance(b.At, at, 2))
		})
		for i, curvature := range well.Curvatures {
			misplaced := s.Places.Add(at[i], float64(m.AtSE[i]), well.At[i], placeMargin)
			misshapen := s.Curvatures.Add(float64(m.Curvatures[i]), float64(m.CurvaturesSE[i]), curvature, curvatureMargin*curvature)
			if misplaced || misshapen {
				s.Verdict = "wrong"
			}
			s.Close = s.Close && math.Abs(float64(m.Curvatures[i])/curvature-1) <= 0.15
		}
	}
	return s
}
