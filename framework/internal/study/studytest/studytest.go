// Package studytest makes inputs for the tests of single studies, with no plugin and no engine.
package studytest

import (
	"cmp"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/scenarios"
)

// Must stops a test at an error that the test is not about.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Normal returns n independent draws from N(mean, sd²) on the line.
func Normal(n int, mean, sd float64, seed int) vec.Block {
	x := vec.NewBlock(1, n)
	vec.Seed(1).Stream(seed, 0).Normal(x.Row(0))
	x.Row(0).Affine(sd, x.Row(0), mean)
	return x
}

// Input returns an input for a problem, with no plugin's output yet. The learner's law π is N(0, I).
func Input(t *testing.T, spec problem.Spec) *study.Input {
	s := &scenarios.Scenario{Problem: Must(problem.New(spec)), Learner: &scenarios.Role{Count: 4096}}
	rec := &record.Record{Dim: spec.Dim, Coordinates: folder.Numbered("x", spec.Dim), Learner: record.Stream{Steps: 1}}
	shared := Must(study.NewShared(s, rec, folder.Folder(t.TempDir()), 2))
	return &study.Input{Shared: shared, Role: &scenarios.Role{Name: "any"}}
}

// Sampler returns the input of an active sampler on the line, whose chains were at draw(k) after 100k
// steps, for k up to 10. The stream's sample has exact gradients at draws from π.
func Sampler(t *testing.T, spec problem.Spec, draw func(k int) vec.Block) *study.Input {
	spec.Dim, spec.Beta = 1, cmp.Or(spec.Beta, 1)
	in := Input(t, spec)
	in.Part = &record.Sampler{Series: map[string][][]result.Number{}}
	for k := range 11 {
		in.X = draw(k)
		in.Trace, in.Part.Steps = append(in.Trace, in.X), append(in.Part.Steps, 100*k)
	}
	mean, sd := stat.MeanStdDev(in.X.Row(0), nil)
	in.Part.Mean, in.Part.SD = result.Numbers([]float64{mean}), result.Numbers([]float64{sd})
	in.Role.Plugin.Kind, in.Role.Count, in.Role.StepSize = "active", in.X.Len, []float64{0.01}
	in.Seen = record.Seen{Theta: Normal(4096, 0, 1, -1), Grad: vec.NewBlock(1, 4096), Agents: 4096}
	if cost := in.Scenario.Problem.Cost; cost != nil {
		cost.Gradient(in.Seen.Grad, in.Seen.Theta)
	}
	return in
}

// Run applies some studies in turn, and returns the last one's findings.
func Run(t *testing.T, in *study.Input, studies ...study.Study) (found study.Findings) {
	t.Helper()
	for _, s := range studies {
		if !s.Applies(in) {
			t.Fatalf("%T does not apply", s)
		}
		found = Must(s.Run(t.Context(), in))
		in.Earlier = in.Earlier.With(found.Values)
	}
	return found
}

// Codes returns the codes of a study's warnings, and then that of its symptom, with spaces between.
func Codes(found study.Findings) string {
	var codes []string
	for _, w := range found.Warnings {
		codes = append(codes, w.Code)
	}
	if found.Symptom != nil {
		codes = append(codes, found.Symptom.Code)
	}
	return strings.Join(codes, " ")
}
