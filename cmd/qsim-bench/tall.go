package main

import (
	_ "embed"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/vec"
)

var (
	//go:embed tall.py
	tallPeer []byte
	//go:embed recording.py
	recordingPeer []byte
)

// tall compares the full gradient of a logistic regression with NumPy's. qsim's is timed in this process.
func (b bench) tall() {
	if !strings.Contains("tall", *only) {
		return
	}
	const rows = 100_000
	b.write("tall.py", tallPeer)
	fmt.Println("\n| milliseconds for 256 gradients on 100,000 rows | NumPy | qsim | ratio |\n|---|--:|--:|--:|")
	for _, dim := range []int{10, 100} {
		table, x, g := dsl.Table{"y": make([]float64, rows)}, vec.NewBlock(dim, 256), vec.NewBlock(dim, 256)
		for i := range dim {
			name, rng := fmt.Sprint("f", i), vec.Seed(1).Stream(i, 0)
			table[name] = make([]float64, rows)
			rng.Normal(table[name])
			rng.AddNormal(x.Row(i), 1/float64(dim))
		}
		cost, err := dsl.Compile(`sum(d, let z = dot(row("f*"), x); softplus(z) - .y * z)`, dsl.Scope{Var: "x", Dim: dim, Tables: map[string]dsl.Table{"d": table}})
		if err != nil {
			panic(err)
		}
		gradient := cost.Gradient()
		fmt.Printf("| N = %d | %s |\n", dim, compare(func() (float64, float64) {
			best := math.Inf(1)
			for range 3 {
				began := time.Now()
				gradient.Eval(g, x)
				best = min(best, time.Since(began).Seconds())
			}
			return 1000 / b.on("0").command(*python, b.path("tall.py"), fmt.Sprint(rows), fmt.Sprint(dim)).Rate, 1000 * best
		}))
	}
}

// recording measures what the Python package's Recorder adds to a step of PyTorch.
func (b bench) recording() {
	if !strings.Contains("recording", *only) {
		return
	}
	b.write("recording.py", recordingPeer)
	fmt.Println("\n| microseconds for a PyTorch step | recorded | not recorded | ratio |\n|---|--:|--:|--:|")
	fmt.Printf("| 513 weights, batches of 32 | %s |\n", compare(func() (float64, float64) {
		c := b.on("0").command("env", "PYTHONPATH=plugins/python", *python, "-B", b.path("recording.py"))
		return 1e6 * c.With, 1e6 * c.Without
	}))
}
