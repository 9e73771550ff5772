// Package optimiser holds the optimisers whose steps qsim can repeat, and undo. Each is one file.
//
// All of them treat each coordinate by itself. A step u is the move per unit of learning rate: θ ← θ − rate·u.
package optimiser

import "slices"

// An Optimiser is the state of one coordinate.
type Optimiser interface {
	// Step takes in a gradient, and returns the step.
	Step(theta, g float64, u Update) float64
	// Undo takes in a step, and returns the gradient, if the steps so far show it.
	Undo(theta, step float64, u Update) (g float64, known bool)
}

// An Update is what is known of one step, or of the mean of several.
type Update struct {
	*Settings
	Rate  float64
	Count float64 // how many updates there have been, with this one
	Span  float64 // how many updates it is the mean of; Step takes only one
	Seen  int     // how many steps like it have come right before, so that the state holds them
}

// A Kind is one optimiser.
type Kind struct {
	Name string
	New  func() Optimiser
	// Adaptive says that its steps are the same if all of a coordinate's gradients are multiplied by one factor.
	// Undo then finds them only up to that factor, and only from single steps.
	Adaptive bool
	// FirstStep is the size of its first step, if that is the same in every coordinate.
	FirstStep func(*Settings) float64
	// DecaysApart says that its weight decay is no part of the gradient that it takes in.
	DecaysApart bool
	// Check refuses settings that make no sense for it.
	Check func(*Settings) error
}

// Kinds lists the optimisers.
func Kinds() []Kind { return []Kind{sgdKind(), adamKind(), adamWKind(), rmspropKind()} }

// Settings have PyTorch's names and meanings. They are keys of a scenario's [learner].
type Settings struct {
	Optimizer   string  `qsim:"optimizer" default:"sgd" help:"The optimiser to undo. Its settings have PyTorch's names and meanings."`
	WeightDecay float64 `qsim:"weight_decay" default:"0" range:"[0, inf)" help:"The optimiser's own weight decay. It is taken off, and so is no part of J."`
	Epsilon     float64 `qsim:"epsilon" default:"1e-8" range:"[0, inf)" help:"What an adaptive optimiser adds to its divisor."`
	sgdSettings
	adamSettings
	rmspropSettings
}

// Kind returns the optimiser that the settings name.
func (s *Settings) Kind() Kind {
	all := Kinds()
	return all[slices.IndexFunc(all, func(k Kind) bool { return k.Name == s.Optimizer })]
}
