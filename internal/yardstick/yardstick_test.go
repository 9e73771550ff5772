package yardstick

import (
	"bytes"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework/result"
)

func TestTheTrueGradientVanishesAtEachWell(t *testing.T) {
	for seed := range 12 {
		h := DrawHabits(seed)
		h.Runs = 0
		log := Train(h, seed)
		for _, well := range log.Wells {
			if slope := floats.Norm(log.Gradient(well.At), 2); slope > 1e-9 || well.Curvatures[0] <= 0 {
				t.Errorf("%v: the slope is %g, and the curvatures are %v", h, slope, well.Curvatures)
			}
		}
	}
}

func TestAnAnswerThatIsOffIsWrong(t *testing.T) {
	log := Train(DrawHabits(1), 1)
	well, se := log.Wells[0], slices.Repeat([]result.Number{0.001}, log.Dim)
	for factor, want := range map[float64]string{1: "right", 1.2: "wrong"} {
		steeper := result.Numbers(floats.ScaleTo(make([]float64, log.Dim), factor, well.Curvatures))
		answer := result.FittedMinimum{At: result.Numbers(well.At), AtSE: se, Curvatures: steeper, CurvaturesSE: se}
		if got := log.Score([]result.FittedMinimum{answer}); got.Verdict != want {
			t.Error(factor, got)
		}
	}
}

func TestEachSpoilerChangesTheLog(t *testing.T) {
	h := Habits{Loss: "squared", Dim: 2, Optimiser: "sgd", Batches: "drawn", Examples: 64, BatchSize: 8, Spread: 2, Runs: 2, Steps: 40, Rate: 0.1}
	sound := Train(h, 1).CSV()
	for _, s := range Spoilers {
		if spoiled := Spoil(h, 1, s).CSV(); bytes.Equal(spoiled, sound) || !bytes.Equal(spoiled, Spoil(h, 1, s).CSV()) {
			t.Error(s.Name, "leaves the log as it was, or does not repeat")
		}
	}
}
