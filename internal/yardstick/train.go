package yardstick

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
)

// A Log is some training runs, with the truth about their cost.
type Log struct {
	Habits
	Wells []Well
	// Settings are what a user would tell qsim, as lines of [learner].
	Settings string

	cost *cost
	runs [][]row
}

type row struct {
	step     int
	rate     float64
	theta, g []float64
}

// Train makes a sound log.
func Train(h Habits, seed int) *Log { return train(h, seed, Spoiler{}) }

func train(h Habits, seed int, s Spoiler) *Log {
	rng := rand.New(rand.NewPCG(uint64(seed), 2))
	l := &Log{Habits: h, cost: newCost(h, rng)}
	l.Wells = l.cost.wells()
	if h.Optimiser == "momentum" && !h.Gradients {
		l.Settings = "momentum = 0.9\n"
	}
	for range h.Runs {
		l.runs = append(l.runs, l.run(rng, s)[h.Skip:])
	}
	return l
}

func (l *Log) run(rng *rand.Rand, s Spoiler) (rows []row) {
	w := make([]float64, l.Dim)
	for i := range w {
		w[i] = l.Spread * rng.NormFloat64()
	}
	nextBatch, direction := l.batches(rng), l.optimiser()
	dropped := func() (mask uint) {
		for i := range l.Dim {
			if rng.Float64() < l.Dropout {
				mask |= 1 << i
			}
		}
		return mask
	}
	accumulated, every := make([]float64, l.Dim), max(1, s.accumulate)
	for step := range l.Steps {
		g, rate := make([]float64, l.Dim), l.Rate
		if l.Cosine {
			rate *= (1 + math.Cos(math.Pi*float64(step)/float64(l.Steps))) / 2
		}
		if s.pace != nil {
			rate *= s.pace(step)
		}
		l.cost.batchGradient(g, w, nextBatch(), dropped)
		rows = append(rows, row{step, rate, slices.Clone(w), g})
		floats.AddScaled(accumulated, 1/float64(every), g)
		if (step+1)%every != 0 {
			continue
		}
		if length := floats.Norm(accumulated, 2); s.clip > 0 && length > s.clip {
			floats.Scale(s.clip/length, accumulated)
		}
		for i, u := range direction(w, accumulated) {
			if l.Groups && i%2 == 1 {
				u /= 3
			}
			w[i] -= rate * u
		}
		clear(accumulated)
	}
	return rows
}

// batches returns a source of batches. An epoch's last one may be short.
func (l *Log) batches(rng *rand.Rand) func() []int {
	var left []int
	return func() (batch []int) {
		switch l.Batches {
		case "full":
			return l.cost.everyExample()
		case "drawn":
			for range l.BatchSize {
				batch = append(batch, rng.IntN(l.Examples))
			}
			return batch
		}
		if len(left) == 0 {
			left = rng.Perm(l.Examples)
		}
		n := min(l.BatchSize, len(left))
		batch, left = left[:n], left[n:]
		return batch
	}
}

// optimiser returns a function from each point and gradient to the step for a rate of 1.
func (l *Log) optimiser() func(w, g []float64) []float64 {
	if l.Optimiser == "lbfgs" {
		return (&lbfgs{cost: l.cost}).direction
	}
	mean, square, t := make([]float64, l.Dim), make([]float64, l.Dim), 0.0
	return func(_, g []float64) []float64 {
		t++
		u := slices.Clone(g)
		for i, v := range g {
			switch l.Optimiser {
			case "momentum":
				mean[i] = 0.9*mean[i] + v
				u[i] = mean[i]
			case "adam":
				mean[i] = 0.9*mean[i] + 0.1*v
				square[i] = 0.999*square[i] + 0.001*v*v
				u[i] = mean[i] / (1 - math.Pow(0.9, t)) / (math.Sqrt(square[i]/(1-math.Pow(0.999, t))) + 1e-8)
			case "rmsprop":
				square[i] = 0.99*square[i] + 0.01*v*v
				u[i] = v / (math.Sqrt(square[i]) + 1e-8)
			}
		}
		return u
	}
}

// Gradient returns the true ∇J at a point.
func (l *Log) Gradient(w []float64) []float64 {
	g := make([]float64, l.Dim)
	l.cost.gradient(g, w)
	return g
}

// FreshPoints returns some points of runs that are not in the log.
func (l *Log) FreshPoints(seed int) (points [][]float64) {
	rng := rand.New(rand.NewPCG(uint64(seed), 3))
	for range 4 {
		rows := l.run(rng, Spoiler{})
		for k := 1; k < len(rows); k *= 2 {
			points = append(points, rows[k].theta)
		}
	}
	return points
}

// CSV returns the log as a table.
func (l *Log) CSV() []byte {
	text := bytes.NewBufferString("run,step,lr")
	for i := range l.Dim {
		fmt.Fprint(text, ",w", i)
	}
	for i := 0; l.Gradients && i < l.Dim; i++ {
		fmt.Fprint(text, ",grad_w", i)
	}
	size := 64
	if l.Single {
		size = 32
	}
	for run, rows := range l.runs {
		for _, r := range rows {
			fmt.Fprintf(text, "\n%d,%d,%v", run, r.step, r.rate)
			numbers := r.theta
			if l.Gradients {
				numbers = slices.Concat(r.theta, r.g)
			}
			for _, v := range numbers {
				text.WriteString("," + strconv.FormatFloat(v, 'g', -1, size))
			}
		}
	}
	return append(text.Bytes(), '\n')
}
