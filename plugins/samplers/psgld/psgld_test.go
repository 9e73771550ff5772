package psgld

import (
	"math"
	"testing"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

func TestGaussianShortcutAgreesWithTheFormula(t *testing.T) {
	kernel, err := problem.NewKernel(problem.Formula{Source: "exp(-3 * dot(u, u))"}, 2)
	if err != nil || !kernel.Gaussian {
		t.Fatalf("no Gaussian kernel: %v", err)
	}
	s, rows := &sampler{kernel: kernel, delta: []float64{0.3, 2}, logFactor: 1.5}, vec.NewBlock(8, 50)
	for i := range 4 {
		vec.Seed(1).Stream(i, 0).Normal(rows.Row(i))
	}
	got, want := rows.Row(6), rows.Row(7)
	s.logPull(got, rows.Rows(0, 2), rows.Rows(2, 4), rows.Rows(4, 6), rows)
	kernel.Gaussian = false
	s.logPull(want, rows.Rows(0, 2), rows.Rows(2, 4), rows.Rows(4, 6), rows)
	for j := range got {
		if !(math.Abs(got[j]-want[j]) < 1e-12*(1+math.Abs(want[j]))) {
			t.Errorf("point %d: the shortcut gives %v, and the formula %v", j, got[j], want[j])
		}
	}
}

// The floor under the kernel's weight must vanish, whether β/Δᴺ is huge or tiny.
func TestAFarObservationDoesNotPull(t *testing.T) {
	for _, beta := range []float64{1e-140, 1, 1e140} {
		after := func(g float64) float64 {
			law, _ := problem.NewLaw(problem.LawSpec{}, 1)
			plan := &plugin.Plan{Beta: beta, Start: vec.NewBlock(1, 1), Steps: 1, StepSize: []float64{0.01}, Restart: law}
			seen, o := plugin.Batch{Steps: 1, Agents: 1, Dim: 1, Data: []float64{100, g}}, &options{}
			o.Kernel.Source, o.Bandwidth = "gaussian", []float64{0.3}
			s, err := newSampler(o, plugin.Env{}, plan, seen)
			if err == nil {
				err = s.Advance(t.Context(), 1, seen)
			}
			if err != nil {
				t.Fatal(err)
			}
			return s.State().X.Row(0)[0]
		}
		if got, want := after(max(1, 1/beta)), after(0); got != want {
			t.Errorf("with β = %v the chain went to %v, and without a gradient to %v", beta, got, want)
		}
	}
}
