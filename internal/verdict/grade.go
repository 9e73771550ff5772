package verdict

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/result"
)

// A Grade is how a sampler did, from worst to best.
type Grade int

// The grades.
const (
	Failed Grade = iota
	Unanalysed
	Frozen
	Warned
	OffTarget
	Unscored
	NearTarget
	Exact
)

// GradeOf grades one of a run's samplers. It never lets one with a warning read as clean.
func GradeOf(r *result.Result, s *result.Sampler) Grade {
	switch w2 := s.W2; {
	case s.Status != "ok":
		return Failed
	case s.Diagnostics == nil:
		return Unanalysed
	case slices.ContainsFunc(s.Warnings, func(w result.Warning) bool { return w.Code == "frozen" }):
		return Frozen
	case len(s.Warnings) > 0 || s.Passive && len(r.Learner.Warnings) > 0:
		return Warned
	case s.On != "" && len(r.Estimators[s.On].Warnings) > 0:
		return Warned
	case w2 == nil:
		return Unscored
	case w2.AtFloor && w2.Low <= w2.Floor && w2.Floor <= w2.High:
		return Exact
	case w2.AtFloor || w2.Value <= 2*w2.Floor || w2.Low <= w2.Floor:
		return NearTarget
	}
	return OffTarget
}

// DecayAgrees compares a killed diffusion's decay rate with theory.
// It allows three standard errors, and a little for the reference's own grid.
func DecayAgrees(k *result.Killing) bool {
	allowed := float64(3*k.Lambda0SE) + 0.001*math.Abs(float64(k.ReferenceLambda0))
	return math.Abs(float64(k.Lambda0-k.ReferenceLambda0)) <= allowed
}
