package host

import (
	"cmp"
	"encoding/json"

	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
)

// StartEstimator starts an estimator. It is sent an MDP's dynamics only if it has a use for them, and never its costs or its budgets.
func (p *Process) StartEstimator(s Setup, coordinates []string, reading plugin.Reading, mdp *problem.MDP) (*wire.Started, error) {
	setup, err := p.encodeSetup(s)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(reading)
	if err != nil {
		return nil, err
	}
	start := &wire.StartEstimator{Setup: setup, Coordinates: coordinates, ReadingJson: string(text)}
	if mdp != nil && (p.Needs == "mdp" || p.Schema == plugin.Episodes) {
		var candidates []problem.Constraint
		for _, c := range mdp.Constraints {
			candidates = append(candidates, problem.Constraint{Name: c.Name, Cost: c.Cost})
		}
		dynamics, errDynamics := json.Marshal(mdp.Dynamics)
		constraints, errConstraints := json.Marshal(candidates)
		if err := cmp.Or(errDynamics, errConstraints); err != nil {
			return nil, err
		}
		start.DynamicsJson, start.ConstraintsJson = string(dynamics), string(constraints)
	}
	reply, err := call[*wire.Reply_Started](p, &wire.Request{Body: &wire.Request_StartEstimator{StartEstimator: start}})
	if err != nil {
		return nil, err
	}
	return reply.Started, nil
}

// Observe shows an estimator the next rows.
func (p *Process) Observe(rows plugin.Rows) error {
	_, err := call[*wire.Reply_Observed](p, &wire.Request{Body: &wire.Request_Observe{Observe: wire.NewRows(wire.DecodedRows(rows))}})
	return err
}

// Fit returns an estimator's fit to the rows so far, and the same as JSON.
func (p *Process) Fit() (*plugin.Fit, string, error) {
	reply, err := call[*wire.Reply_FitJson](p, &wire.Request{Body: &wire.Request_GetFit{GetFit: &wire.Empty{}}})
	if err != nil {
		return nil, "", err
	}
	fit := &plugin.Fit{}
	if err := json.Unmarshal([]byte(reply.FitJson), fit); err != nil {
		return nil, "", p.Faultf("returned a fit that qsim cannot read: %v", err)
	}
	return fit, reply.FitJson, nil
}
