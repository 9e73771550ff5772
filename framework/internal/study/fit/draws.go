package fit

import (
	"context"

	"github.com/qsim-project/qsim/framework/internal/numeric/surface"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/vec"
)

// Draws is the study of a sampler that ran on a fit. It asks whether the fit's support had room for the law.
type Draws struct{}

func (Draws) Applies(in *study.Input) bool { return in.Sampled() && in.OnFit() }

func (Draws) Run(_ context.Context, in *study.Input) (found study.Findings, _ error) {
	s, err := surface.New(in.Fit.Cost, in.Record.Dim, in.Scenario.Problem.Spec.Data, in.Scenario.Columns())
	if err != nil {
		return found, err
	}
	// Draws that press on the edge leave the support if they are spread a little further from their mean.
	const stretch, tolerated = 1.25, 0.1
	x := in.X.Slice(0, min(in.X.Len, 2048))
	spread := vec.NewBlock(x.Dim, x.Len)
	for i, mean := range in.Part.Mean {
		spread.Row(i).Affine(stretch, x.Row(i), (1-stretch)*float64(mean))
	}
	outside := func(x vec.Block) float64 { return 1 - float64(len(surface.Where(s.Supports(x))))/float64(x.Len) }
	if share := outside(x); share > 0.01 {
		found.Warn("no-evidence", "problem.beta",
			"%.0f%% of the draws lie where the data do not support the fit, since this sampler does not keep to the support. "+
				"Raise problem.beta to keep the draws inside the data.", 100*share)
	} else if outside(spread) > tolerated {
		found.Warn("no-evidence", "problem.beta",
			"The draws press against the edge of the region where the data support the fit, so their law is cut off there. "+
				"Raise problem.beta to keep the draws inside the data, or watch runs from more scattered starts.")
	}
	return found, nil
}
