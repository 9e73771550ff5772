// Package legacy opens run folders of format 1, which were made before plugins declared their traits.
// It is the only code outside a plugin that knows one by its name or by its options.
package legacy

import (
	"slices"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/internal/advantage"
	"github.com/qsim-project/qsim/scenarios"
)

// Describe completes the description of a plugin that a folder holds.
func Describe(d plugin.Description, builtin bool) plugin.Description {
	if builtin && d.Name == "psgld" {
		d.Dynamics = plugin.PassiveLangevin
	}
	return d
}

// Complete gives traits to each plugin of such a run that declared none.
func Complete(s *scenarios.Scenario, rec *record.Record) {
	if s.Learner != nil && rec.Learner.Traits == nil {
		rec.Learner.Traits = learnerTraits(s.Learner, rec.Learner.Part)
	}
	for _, role := range s.Samplers {
		if part := rec.Samplers[role.Name]; part.Traits == nil {
			completeSampler(role, &part.Part)
		}
	}
}

// learnerTraits returns the traits that a learner's name and options imply.
func learnerTraits(role *scenarios.Role, part record.Part) *plugin.Traits {
	name, options := role.Plugin.Name, role.Options
	t := &plugin.Traits{Fresh: name == "iid"}
	t.WhiteNoise = slices.Contains([]string{"iid", "sgd", "reinforce"}, name) && options["observe"] != "paths"
	t.StepSize, _ = options["step_size"].(float64)
	t.RunLength, _ = options["run_length"].(int)
	t.Narrow = slices.ContainsFunc(part.Warnings, func(w result.Warning) bool { return w.Code == "narrow-log" })
	if noise, _ := options["noise"].(float64); options["minibatch"] == 0 {
		t.NoiseSD = &noise
	}
	if options["observe"] == "paths" {
		t.Caveat = "θ was estimated from action counts, which adds a bias that the standard errors leave out."
	}
	return t
}

func completeSampler(role *scenarios.Role, part *record.Part) {
	options := role.Options
	t := &plugin.Traits{OneAgent: role.Plugin.Name == "psgld", Conditioned: options["q_process"] == true}
	t.Bandwidth, _ = options["bandwidth"].([]float64)
	if kernel, ok := options["kernel"].(problem.Formula); ok {
		t.Kernel = &kernel
	}
	switch {
	case t.OneAgent:
		t.Advice = map[string]string{"occupation-bias": "Use multikernel, which needs no density of the learner's points."}
	case options["bridge"] == false:
		t.Advice = map[string]string{"lambda0": "Also turn bridge on."}
	}
	part.Traits = t
	if options["as_printed"] == true {
		const text = "With the paper's sign of ∇π, the chains aim at exp(−βJ)/π⁴ and not at the Gibbs law. Remove as_printed."
		part.Warnings = append(part.Warnings, result.Warning{Code: "as-printed", Text: text})
	}
}

// MDPFit solves the equations that the host itself summed in a format-1 run of an MDP. It also
// returns how many observations they hold. It returns nil for any other run.
func MDPFit(f folder.Folder, s *scenarios.Scenario, rec *record.Record) (fit *plugin.Fit, observations int, _ error) {
	const file = "stream/equations.npy"
	var old struct {
		Learner struct {
			Observations int `json:"in_equations"`
		}
	}
	mdp := s.Problem.Spec.MDP
	if err := f.ReadJSON(record.File, &old); err != nil || mdp == nil || old.Learner.Observations == 0 || rec.Learner.Error != "" {
		return nil, 0, err
	}
	sums, shape, err := f.ReadArray(file, 2)
	if err != nil {
		return nil, 0, err
	} else if shape[0] != advantage.Entries(mdp.Dim()) {
		return nil, 0, folder.Refuse("%s does not belong to this MDP", f.Path(file))
	}
	equations := &advantage.Equations{Sums: sums, Clusters: shape[1]}
	return &plugin.Fit{MDP: equations.Solve(&mdp.Dynamics).Fitted(&mdp.Dynamics)}, old.Learner.Observations, nil
}
