// Package yardstick draws training logs whose true minima and curvatures are known, and scores answers against them.
//
// It shares no code with what it measures. Its optimisers are written as PyTorch documents them.
package yardstick

import (
	"fmt"
	"math/rand/v2"
)

// Habits are how one log was trained and written.
type Habits struct {
	Loss      string // squared, logistic, huber or wells
	Dim       int
	Optimiser string // sgd, momentum, adam, rmsprop or lbfgs
	Batches   string // shuffled, drawn (with replacement) or full
	Examples  int
	BatchSize int
	Spread    float64 // of the starts
	Runs      int
	Steps     int
	Rate      float64
	Cosine    bool    // the rate falls along a cosine
	Dropout   float64 // the chance that an input is dropped
	Groups    bool    // every other weight has a third of the rate
	Gradients bool    // they are logged
	Single    bool    // the log is in float32
	Skip      int     // how many first steps the log lacks
}

func (h Habits) String() string {
	type fields Habits // without this method
	return fmt.Sprintf("%+v", fields(h))
}

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// DrawHabits returns one point of the cross product.
func DrawHabits(seed int) Habits {
	rng := rand.New(rand.NewPCG(uint64(seed), 1))
	seldom := func() bool { return rng.IntN(8) == 0 }
	h := Habits{
		Loss:      oneOf(rng, "squared", "squared", "logistic", "logistic", "huber", "huber", "wells"),
		Dim:       oneOf(rng, 2, 3, 5, 8),
		Optimiser: oneOf(rng, "sgd", "sgd", "momentum", "momentum", "adam", "adam", "rmsprop"),
		Batches:   oneOf(rng, "shuffled", "drawn", "full"),
		Examples:  oneOf(rng, 256, 320, 400, 500),
		BatchSize: oneOf(rng, 16, 32),
		Spread:    oneOf(rng, 0.3, 1, 2),
		Runs:      oneOf(rng, 8, 12, 20, 40),
		Steps:     oneOf(rng, 120, 300),
		Cosine:    rng.IntN(2) == 0,
		Gradients: rng.IntN(2) == 0,
		Single:    rng.IntN(2) == 0,
		Groups:    seldom(),
	}
	if h.Batches == "full" && rng.IntN(5) == 0 {
		h.Optimiser, h.Steps, h.Cosine, h.Groups = "lbfgs", 30, false, false
	}
	if h.Batches != "full" && seldom() {
		h.Dropout = 0.1
	}
	if seldom() && h.Optimiser != "lbfgs" {
		h.Skip = 1 + rng.IntN(7)
	}
	if h.Loss == "wells" {
		h.Dim, h.Spread = min(h.Dim, 3), max(h.Spread, 1)
	}
	h.Rate = map[string]float64{"sgd": 0.08, "momentum": 0.015, "adam": 0.05, "rmsprop": 0.03, "lbfgs": 1}[h.Optimiser]
	if h.Loss == "logistic" && (h.Optimiser == "sgd" || h.Optimiser == "momentum") {
		h.Rate *= 4
	}
	if seldom() && h.Optimiser != "lbfgs" { // the runs stop short of the minimum
		h.Rate /= 8
	}
	// Only plain steps and momentum show the gradients' true size.
	h.Gradients = h.Gradients || h.Groups || h.Optimiser != "sgd" && h.Optimiser != "momentum"
	return h
}
