package framework_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework"
)

func TestASweepRecordsFailuresAndGoesOn(t *testing.T) {
	costly(t)
	t.Parallel()
	const text = "[params]\neps = 0.1\n[problem]\nJ = 'x^2'\n[sampler.sgld]\nchains = 2000\nstep_size = 'eps'\nsteps = 'floor(8 / abs(eps))'\n[sweep]\nseeds = 2\n"
	path, o := write(t, "s.toml", text), options(t)
	plan := framework.Plan{Vary: []string{"params.eps=0.8,0.4,-1", "problem.J=x^2,pow(x - 1, 2)"}}
	ctx, cancel := context.WithCancel(t.Context())
	o.Progress = func(_ string, done, _ int) {
		if done == 3 {
			cancel()
		}
	}
	_, err := framework.Sweep(ctx, path, plan, o)
	wantError(t, err, 130, "qsim resume")
	out, err := framework.Resume(t.Context(), o.Out, options(t))
	wantError(t, err, 1, "4 of 12 cells")
	s := out.Sweep
	for i, row := range s.Rows {
		if row.Seed != uint64(1+i%2) || (row.Status == "ok") != (i < 8) || i >= 8 && !strings.Contains(row.Error, "step_size: must be above 0") {
			t.Errorf("row %d is %+v", i, row)
		}
	}
	// At the step size ε the chain's sd is 1/√(2 − ε), so W2 falls from 0.206 to 0.083.
	within(t, "the slope", s.Slopes[0].Slope, 1.3, 4*float64(s.Slopes[0].SE))
	if cell := string(must(os.ReadFile(filepath.Join(o.Out, s.Rows[4].Cell, "scenario.toml")))); !strings.Contains(cell, "steps = 20\n") || s.Best[0].Values[0] != "0.4" || len(s.Figures) != 3 {
		t.Error(cell, s.Best, len(s.Figures))
	}
	if _, err := framework.Sweep(t.Context(), write(t, "s.toml", "[sampler.sgld]\nchains = 8"), framework.Plan{Vary: []string{"problem.J=x^2,x^4"}}, options(t)); err != nil {
		t.Error("with J from --vary alone:", err)
	}
	_, err = framework.Sweep(t.Context(), path, framework.Plan{Vary: []string{"sampler.sgld.chain=1,2"}}, options(t))
	wantError(t, err, 2, `did you mean "chains"`)
}
