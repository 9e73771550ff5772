package study

import (
	"errors"
	"sync"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/numeric/cores"
	"github.com/qsim-project/qsim/framework/internal/numeric/reference"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/framework/vec"
)

// A Target is a law that samplers aim at. Those with one target share the work of measuring against it.
type Target struct {
	*reference.Law
	Name string

	shared *Shared
	memo   sync.Map
}

// NewTarget names a law, or passes on the error that came in its place.
func (s *Shared) NewTarget(name string, law *reference.Law, err error) (*Target, error) {
	if err != nil {
		return nil, err
	}
	return &Target{Law: law, Name: name, shared: s}, nil
}

// Aim sets the target, or warns that there is none. Draws in problem.reference take its place.
func (f *Findings) Aim(in *Input, target *Target, err error) {
	if given, errGiven := in.Given(); given != nil || errGiven != nil {
		target, err = given, errGiven
	}
	f.Target = target
	if err != nil {
		f.Warn("no-reference", "problem.reference",
			"There is no reference law to score against: %v. Draws from the true law can be given as problem.reference.", err)
	}
}

func (s *Shared) gibbsTarget() (*Target, error) {
	const name = "the Gibbs law"
	switch {
	case s.Scenario.Problem.Cost != nil:
		target := reference.TargetOf(s.Scenario.Problem)
		target.Progress = func(done, total int) { s.Progress("the reference law", done, total) }
		law, err := reference.Gibbs(target)
		for i := 0; err == nil && i < law.Dense.Dim; i++ {
			if law.SD[i] > 1.5*stat.StdDev(law.Dense.Row(i), nil) { // it comes from beyond all the draws
				err = errors.New("the Gibbs law's tails are too heavy for a finite variance, and so for W2")
			}
		}
		return s.NewTarget(name, law, err)
	case s.Folder.Has(record.Reference):
		data, shape, err := s.Folder.ReadArray(record.Reference, 2)
		if err != nil {
			return nil, err
		}
		return s.NewTarget(name, reference.FromDraws(vec.BlockOf(shape[0], shape[1], data), "draws made from the learner's own cost"), nil)
	}
	return nil, nil
}

func (s *Shared) givenTarget() (*Target, error) {
	path, ok := s.Scenario.Files["problem.reference"]
	if !ok {
		return nil, nil
	}
	draws, err := table.Points(path, s.Record.Coordinates...)
	if err == nil && (draws.Dim != s.Record.Dim || draws.Len < 2) {
		err = errors.New("problem.reference needs a column for each coordinate, and at least two rows")
	}
	return s.NewTarget("the given reference", reference.FromDraws(draws, "the draws in problem.reference"), err)
}

// Memo computes a value once for all of a target's samplers.
func Memo[T any](t *Target, key any, compute func() T) T {
	get, _ := t.memo.LoadOrStore(key, cores.Once(t.shared.Cores, func() (T, error) { return compute(), nil }))
	value, _ := get.(func() (T, error))()
	return value
}
