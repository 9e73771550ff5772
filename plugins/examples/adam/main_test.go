package main

import (
	"math"
	"testing"

	"github.com/qsim-project/qsim/framework/plugin/plugintest"
	"github.com/qsim-project/qsim/framework/problem"
)

func TestMain(m *testing.M) { plugintest.Main(m, newPlugin()) }

func TestProtocol(t *testing.T) { plugintest.Certify(t, nil) }

// On a constant slope, Adam's corrected moments give steps of exactly η, however steep it is.
func TestStepsIgnoreTheSlope(t *testing.T) {
	stream := plugintest.Observe(t, "adam", problem.Spec{Dim: 1, J: "1000 * x"}, map[string]any{"noise": 0, "step_size": 0.1}, 1, 10)
	for k := range 9 {
		if step := stream.Theta(k).Row(0)[0] - stream.Theta(k + 1).Row(0)[0]; math.Abs(step-0.1) > 1e-9 {
			t.Errorf("step %d is %v, want 0.1", k, step)
		}
	}
}
