package plugin

import (
	"math"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
)

// PassiveLangevin is the [Description.Dynamics] of a sampler that follows eq. 2.9 of Snow and
// Krishnamurthy. The host checks its runs against Theorem 3.9, and forecasts their law.
const PassiveLangevin = "passive-langevin"

// Traits are what a plugin that has started says about its own behaviour. The host chooses its
// checks and its advice from them, and never from a plugin's name. A zero field claims nothing.
type Traits struct {
	// The first fields are a learner's.

	// WhiteNoise says that g is ∇J(θ) plus noise that is independent from one step to the next.
	WhiteNoise bool `json:"white_noise,omitempty"`
	// NoiseSD is the standard deviation of each coordinate of that noise, if it is known exactly.
	NoiseSD *float64 `json:"noise_sd,omitempty"`
	// Fresh says that every θ is a new draw from the restart law.
	Fresh bool `json:"fresh,omitempty"`
	// StepSize is the learning rate, if it is one number.
	StepSize float64 `json:"step_size,omitempty"`
	// RunLength is the mean number of steps between an agent's restarts.
	RunLength int `json:"run_length,omitempty"`
	// Narrow says that the points lie along so few paths that a density of draws cannot show the cost.
	Narrow bool `json:"narrow,omitempty"`
	// Caveat is a sentence about a bias in the stream. The report prints it beside each fit.
	Caveat string `json:"caveat,omitempty"`
	// Notes say what it left out of its input. The host prints them at the start.
	Notes []string `json:"notes,omitempty"`
	// Used lists the columns of its files that it read. The run's folder keeps no others.
	Used []string `json:"used,omitempty"`
	// Skipped counts the rows of a log that were left out, and Inferred is what the log shows of its optimiser.
	Skipped  []result.Skipped   `json:"skipped,omitempty"`
	Inferred map[string]float64 `json:"inferred,omitempty"`
	// Reading says how g stands to ∇J, if it is not simply that plus noise. Estimators are told it.
	Reading Reading `json:"reading,omitzero"`

	// The next are a sampler's.

	// OneAgent says that chain c watches only the agent c mod agents.
	// Chains that watch different agents are then independent.
	OneAgent bool `json:"one_agent,omitempty"`
	// Kernel and Bandwidth say how an observation is weighted by its distance from a chain.
	Kernel    *problem.Formula `json:"kernel,omitempty"`
	Bandwidth []float64        `json:"bandwidth,omitempty"`
	// Conditioned says that a killed diffusion is conditioned to live for ever.
	Conditioned bool `json:"conditioned,omitempty"`
	// Subsampled says that a killed diffusion estimates the rate derived from J, without the constant K. So its λ₀ is 0.
	Subsampled bool `json:"subsampled,omitempty"`

	// The last are for samplers and estimators alike.

	// Tolerates lists the codes of the learner's warnings that do not matter to this plugin.
	// The host leaves a warning out if everything that reads the stream tolerates it.
	// It also leaves out its own warnings of those codes about this plugin.
	Tolerates []string `json:"tolerates,omitempty"`
	// Advice holds a sentence for the host to add to its warning of each code.
	Advice map[string]string `json:"advice,omitempty"`
}

// A Reading says what a learner's g is, where it had to be read off an optimiser's steps.
type Reading struct {
	// Averaged says that g is the mean gradient over a row's Updates, which are plain steps at its Rate.
	Averaged bool `json:"averaged,omitempty"`
	// ScaleUnknown says that each coordinate of g is off by a positive factor, which is the same throughout a run.
	ScaleUnknown bool `json:"scale_unknown,omitempty"`
	// Decay is λ, if the steps followed ∇J + λθ. That term has been taken off g, at the row's θ, unless the scale is unknown.
	Decay float64 `json:"decay,omitempty"`
	// ClipNorm is the length to which longer gradients were cut, if the rows have such gradients.
	ClipNorm float64 `json:"clip_norm,omitempty"`
	// Minibatch is how many examples gave each gradient, if that is known.
	Minibatch int `json:"minibatch,omitempty"`
	// Epochs says how the batches were drawn, if that is known.
	Epochs *Epochs `json:"epochs,omitempty"`
	// Groups names the group of each run, if groups are to be fitted apart.
	Groups []string `json:"groups,omitempty"`
	// Unsound lists the codes of the learner's warnings for which g is not ∇J plus noise, so that a fit must be withheld.
	// Unscaled lists those for which it is, but for one unknown factor.
	Unsound  []string `json:"unsound,omitempty"`
	Unscaled []string `json:"unscaled,omitempty"`
}

// Epochs are passes over the examples, each in a new random order.
type Epochs struct {
	// Length is the number of examples over the batch size, or 0 if batches are drawn with replacement.
	Length float64 `json:"length"`
	// DropLast says that a last, short batch is left out.
	DropLast bool `json:"drop_last,omitempty"`
	// Start is a step at which an epoch begins.
	Start int `json:"start,omitempty"`
}

// Steps returns how many steps an epoch has.
func (e Epochs) Steps() int {
	if e.DropLast {
		return int(e.Length)
	}
	return int(math.Ceil(e.Length))
}

// CheckScale returns the error for a reader that needs the true size of g, if that is unknown.
func (r Reading) CheckScale(reader string) error {
	if !r.ScaleUnknown {
		return nil
	}
	return Invalid("learner.optimizer", "its steps show each coordinate's gradient only up to a factor, and %s needs the true size. "+
		"Log the gradients too, or give the cost's formula (--cost, for the estimator parametric)", reader)
}
