package yardstick

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A Spoiler is one ordinary way in which a log goes wrong.
type Spoiler struct {
	Name string
	// Remedy says that qsim should still find the answer.
	Remedy bool

	habits func(*Habits) // changes those under which it could not happen, or could not be seen
	// These change the training.
	accumulate int
	clip       float64
	pace       func(step int) float64
	// This changes what is written of each run. Its size is the same in all runs of a log, from 0 to 1.
	logged func(rows []row, size float64, rng *rand.Rand) []row
	// unsaid keeps the optimiser's settings from qsim.
	unsaid bool
}

// readOffSteps makes a log one whose gradients must be read off its steps.
func readOffSteps(h *Habits) {
	if h.Gradients, h.Groups = false, false; h.Optimiser != "momentum" {
		useSGD(h)
	}
}

func useSGD(h *Habits) {
	if h.Optimiser != "sgd" {
		h.Optimiser, h.Rate, h.Steps = "sgd", 0.08, max(h.Steps, 120)
	}
}

// eachWeight returns a spoiler that changes every logged weight.
func eachWeight(change func(w, size float64, rng *rand.Rand) float64) func([]row, float64, *rand.Rand) []row {
	return func(rows []row, size float64, rng *rand.Rand) []row {
		for _, r := range rows {
			for i, w := range r.theta {
				r.theta[i] = change(w, size, rng)
			}
		}
		return rows
	}
}

// Spoilers lists them all.
//
// Three faults are not here, since each leaves a log that sound training on another cost would write too:
// a factor on the gradients of Adam or RMSprop, and a wrong constant rate or an undeclared decay in a log with no gradients.
var Spoilers = []Spoiler{
	{Name: "rounded weights", Remedy: true, logged: eachWeight(func(w, size float64, _ *rand.Rand) float64 {
		unit := math.Pow10(-2 - int(2*size))
		return math.Round(w/unit) * unit
	})},
	{Name: "noisy weights", Remedy: true, logged: eachWeight(func(w, size float64, rng *rand.Rand) float64 {
		return w + 0.003*math.Pow(10, size)*rng.NormFloat64()
	})},
	{Name: "averaged weights", logged: func(rows []row, size float64, _ *rand.Rand) []row {
		keep := 0.5 + 0.45*size
		for k := 1; k < len(rows); k++ {
			floats.Scale(1-keep, rows[k].theta)
			floats.AddScaled(rows[k].theta, keep, rows[k-1].theta)
		}
		return rows
	}},
	{Name: "scaled gradients", Remedy: true, habits: func(h *Habits) { readOffSteps(h); h.Gradients = true },
		logged: func(rows []row, size float64, _ *rand.Rand) []row {
			for _, r := range rows {
				floats.Scale([]float64{0.25, 2, 32, 65536}[int(4*size)], r.g)
			}
			return rows
		}},
	{Name: "micro-batches counted as steps", Remedy: true, accumulate: 4, habits: func(h *Habits) {
		if h.Steps = 400; h.Optimiser == "lbfgs" {
			useSGD(h)
		}
	}},
	{Name: "a rate that is a row off", habits: readOffSteps,
		pace: func(step int) float64 { return math.Pow(0.5, float64(step/10%4)) },
		logged: func(rows []row, _ float64, _ *rand.Rand) []row {
			for k := range len(rows) - 1 {
				rows[k].rate = rows[k+1].rate
			}
			return rows
		}},
	{Name: "a schedule logged as a constant", habits: func(h *Habits) { readOffSteps(h); h.Cosine = true },
		logged: func(rows []row, _ float64, _ *rand.Rand) []row {
			for k := range rows {
				rows[k].rate = rows[0].rate
			}
			return rows
		}},
	{Name: "weights logged after the update", Remedy: true, habits: func(h *Habits) { h.Gradients = true },
		logged: func(rows []row, _ float64, _ *rand.Rand) []row {
			for k := range len(rows) - 1 {
				rows[k].theta = rows[k+1].theta
			}
			return rows[:len(rows)-1]
		}},
	{Name: "undeclared momentum", unsaid: true, habits: func(h *Habits) {
		h.Optimiser, h.Rate, h.Steps, h.Gradients, h.Groups = "momentum", 0.015, max(h.Steps, 120), false, false
	}},
	{Name: "undeclared Adam", habits: func(h *Habits) {
		h.Optimiser, h.Rate, h.Steps, h.Gradients = "adam", 0.05, max(h.Steps, 120), false
	}},
	{Name: "clipping", clip: 0.5, habits: readOffSteps},
	{Name: "every fifth row", logged: func(rows []row, _ float64, _ *rand.Rand) []row {
		return slices.DeleteFunc(rows, func(r row) bool { return r.step%5 != 0 })
	}},
	{Name: "smoothed gradients", habits: func(h *Habits) { h.Gradients = true },
		logged: func(rows []row, _ float64, _ *rand.Rand) []row {
			for k := 1; k < len(rows); k++ {
				floats.Scale(0.2, rows[k].g)
				floats.AddScaled(rows[k].g, 0.8, rows[k-1].g)
			}
			return rows
		}},
}

// Spoil makes a log with one spoiler.
func Spoil(h Habits, seed int, s Spoiler) *Log {
	if s.habits != nil {
		s.habits(&h)
	}
	l, rng := train(h, seed, s), rand.New(rand.NewPCG(uint64(seed), 4))
	if s.unsaid {
		l.Settings = ""
	}
	size := rng.Float64()
	for k := 0; s.logged != nil && k < len(l.runs); k++ {
		l.runs[k] = s.logged(l.runs[k], size, rng)
	}
	return l
}
