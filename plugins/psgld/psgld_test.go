package psgld

import (
	"math"
	"testing"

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
