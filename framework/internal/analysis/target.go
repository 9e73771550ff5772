package analysis

import (
	"errors"
	"sync"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/record"
	"github.com/qsim-project/qsim/framework/internal/reference"
	"github.com/qsim-project/qsim/framework/internal/wasserstein"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/framework/vec"
)

// A target is a reference law, with what the samplers that aim at it share.
type target struct {
	*reference.Law
	*run
	name string
	memo sync.Map
}

func (a *run) newTarget(name string, law *reference.Law, err error) (*target, error) {
	if err != nil {
		return nil, err
	}
	return &target{Law: law, run: a, name: name}, nil
}

func (a *run) gibbsTarget() (*target, error) {
	const name = "the Gibbs law"
	switch {
	case a.Problem.Cost != nil:
		law, err := reference.Gibbs(reference.TargetOf(a.Problem))
		for i := 0; err == nil && i < law.Dense.Dim; i++ {
			if law.SD[i] > 1.5*stat.StdDev(law.Dense.Row(i), nil) { // it comes from beyond all the draws
				err = errors.New("the Gibbs law's tails are too heavy for a finite variance, and so for W2")
			}
		}
		return a.newTarget(name, law, err)
	case a.folder.Has(record.Reference):
		data, shape, err := a.folder.ReadArray(record.Reference, 2)
		if err != nil {
			return nil, err
		}
		return a.newTarget(name, reference.FromDraws(vec.BlockOf(shape[0], shape[1], data), "draws made from the learner's own cost"), nil)
	}
	return nil, nil
}

func (a *run) givenTarget() (*target, error) {
	path, ok := a.Files["problem.reference"]
	if !ok {
		return nil, nil
	}
	draws, err := table.Points(path, a.record.Coordinates...)
	if err == nil && (draws.Dim != a.record.Dim || draws.Len < 2) {
		err = errShape
	}
	return a.newTarget("the given reference", reference.FromDraws(draws, "the draws in problem.reference"), err)
}

var errShape = errors.New("problem.reference needs a column for each coordinate, and at least two rows")

// shared computes a value once for all of a target's samplers.
func shared[T any](t *target, key any, compute func() T) T {
	get, _ := t.memo.LoadOrStore(key, once(t.cores, func() (T, error) { return compute(), nil }))
	value, _ := get.(func() (T, error))()
	return value
}

// repeat returns the mean and the standard deviation of a measurement, which it makes on all cores.
// Once the run is halted, they mean nothing.
func (a *run) repeat(n int, measure func(k int) float64) (mean, sd float64) {
	values := make([]float64, n)
	a.cores.each(n, func(k int) {
		if a.halted() == nil {
			values[k] = measure(k)
		}
	})
	return stat.MeanStdDev(values, nil)
}

// An estimator measures W2 from samples of one size to the target.
type estimator struct {
	distance func(x vec.Block, repeat int) float64
	// The mean and the standard deviation of the distance of exact draws.
	floor, spread float64
}

// estimator returns exact transport or the sliced distance, which agree on the line.
func (t *target) estimator(n int, sliced bool) estimator {
	sliced = sliced || t.Dense.Dim == 1
	return shared(t, [2]any{n, sliced}, func() (e estimator) {
		repeats := 6
		e.distance = t.transport(n)
		if sliced {
			slices := wasserstein.NewSlices(t.Dense.Slice(0, min(t.Dense.Len, 1<<16/t.Dense.Dim/t.Dense.Dim+1024)), n)
			e.distance = func(x vec.Block, _ int) float64 { return slices.Distance(x) }
			repeats = max(6, min(200, 1<<19/n)/(t.Dense.Dim*t.Dense.Dim))
		}
		e.floor, e.spread = t.repeat(repeats, func(k int) float64 { return t.exactDraws(e, n, k, sliced) })
		return e
	})
}

func (t *target) transport(n int) func(vec.Block, int) float64 {
	return func(x vec.Block, repeat int) float64 {
		return wasserstein.Exact(x, t.Draw(min(n, t.Distinct()), t.seed.For("reference")+vec.Seed(repeat)))
	}
}

// exactDraws returns the distance of a perfect sample. If the law is only a few draws, one part of
// them is measured against the rest, since a sample lies too close to itself.
func (t *target) exactDraws(e estimator, n, repeat int, sliced bool) float64 {
	seed := t.seed.For("floor") + vec.Seed(repeat)
	if t.Distinct() > 20*n || sliced && t.Dense.Dim > 1 {
		return e.distance(t.Draw(n, seed), repeat+1)
	}
	all, n := t.Draw(t.Distinct(), seed), min(n, t.Distinct()/2)
	end := 2 * n
	if sliced {
		end = all.Len
	}
	return wasserstein.Exact(all.Slice(0, n), all.Slice(n, end))
}

func (t *target) describe() *result.Reference {
	return &result.Reference{
		Law: t.name, Method: t.Method, Approximate: t.Approximate, Mean: result.Numbers(t.Mean), SD: result.Numbers(t.SD),
		RHat: result.Number(t.RHat), ESS: result.Number(t.ESS),
	}
}
