package analysis

import (
	"fmt"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/record"
	"github.com/qsim-project/qsim/framework/internal/recovery"
	"github.com/qsim-project/qsim/framework/internal/store"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/result"
)

// recover solves for an MDP's cost. The true cost only scores the answer afterwards.
func recoverMDP(a *study.Shared, r *result.Result) error {
	truth := a.Scenario.Problem.Spec.MDP
	if truth == nil || a.Record.Learner.InSums == 0 || a.Record.Learner.Error != "" {
		return nil
	}
	sums, shape, err := a.Folder.ReadArray(record.Equations, 2)
	if err != nil {
		return err
	} else if dim := truth.Dim(); shape[0] != (dim+2)*(dim+3)/2 {
		return store.Refuse("%s does not belong to this MDP", a.Folder.Path(record.Equations))
	}
	m := (&recovery.Equations{Sums: sums, Clusters: shape[1]}).Solve(&truth.Dynamics)
	recovery.Score(m, truth)
	m.Observations, r.MDP = a.Record.Learner.InSums, m
	m.Note = a.Learner.Caveat
	if shape[1] < 20 {
		text := fmt.Sprintf("The standard errors of C(s,a) rest on only %d clusters of agents. Raise learner.agents.", shape[1])
		r.Learner.Warnings = append(r.Learner.Warnings, result.Warning{Code: "few-agents", Text: text})
	}
	r.Figures = append(r.Figures, advantages(m))
	return nil
}

func advantages(m *result.MDP) result.Figure {
	f := result.Figure{
		Name:    "advantages",
		Section: "advantages",
		Title:   "The recovered cost C(s,a)",
		Y:       result.Axis{Label: "advantage"},
		Caption: "Advantages under the uniform policy, with 95% intervals.",
	}
	recovered, truth := result.Series{Label: "recovered", Style: "marks", Colour: 2}, result.Series{Label: "true", Style: "marks"}
	for s, state := range m.States {
		for a, action := range m.Actions {
			v, margin, place := float64(m.Advantages[s][a]), 1.96*float64(m.AdvantagesSE[s][a]), float64(len(truth.X))
			recovered.X, recovered.Y = append(recovered.X, place+0.1), append(recovered.Y, v)
			recovered.Low, recovered.High = append(recovered.Low, v-margin), append(recovered.High, v+margin)
			truth.X, truth.Y = append(truth.X, place-0.1), append(truth.Y, float64(m.TrueAdvantages[s][a]))
			f.X.Ticks = append(f.X.Ticks, state+", "+action)
		}
	}
	f.X.Label = "state, action"
	if len(truth.X) > 4 { // too many to name
		ends := []float64{slices.Min(truth.Y), slices.Max(truth.Y)}
		f.X, f.Y.Label, recovered.X = result.Axis{Label: "true advantage"}, "recovered advantage", truth.Y
		truth = result.Series{Label: "exact", Style: "dashed", X: ends, Y: ends}
	}
	f.Series = []result.Series{truth, recovered}
	return f
}
