package health

import (
	"context"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/result"
)

// Reading is the study of how much data each effective draw cost.
type Reading struct{}

func (Reading) Applies(in *study.Input) bool {
	return in.Sampled() && in.Part.Series["rows_read"] != nil
}

func (Reading) Run(_ context.Context, in *study.Input) (found study.Findings, _ error) {
	// Independent chains give one draw each. Particles share ancestors, so they count for as many as the error of their mean implies.
	effective := result.Number(in.X.Len)
	if k := in.Earlier.Killing; k != nil {
		for i, se := range k.MeanSE {
			effective = min(effective, k.Variance[i]/(se*se))
		}
	}
	rows := result.Number(slices.Max(in.Series("rows_read")))
	found.Reading = &result.Reading{Rows: rows, PerDraw: rows / effective}
	return found, nil
}
