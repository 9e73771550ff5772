package certify

import (
	"errors"
	"os"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
)

// landings has a learner write a log freely. Started from that log's checkpoints with the same seed, it must write it again.
// Started from others, it must land elsewhere, and a hop of no steps must leave it where it was put.
func (b *Bench) landings() error {
	s, err := b.start(Manner{}, nil)
	if err != nil {
		return err
	}
	defer s.close()
	if !s.Lands {
		return unclaimed("it cannot start from a given point, and so cannot be a twin")
	}
	dir, err := os.MkdirTemp("", "qsim")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s.setup.Agents = 1
	runs, steps := []int64{0, 0, 0, 0, 1, 1}, []int64{0, 25, 30, 30, 0, 25}
	land := func(theta vec.Block, free bool) (vec.Block, error) {
		if _, err := s.Start(s.setup, s.problem, nil, plugin.Batch{}, host.NotShared); err != nil {
			return theta, err
		}
		landed, err := s.Land(&wire.Trial{Theta: wire.NewPoints(theta), Run: runs, Step: steps, Free: free, Folder: dir})
		if err != nil {
			return theta, err
		}
		return landed.Block()
	}
	given := madeUp(plugin.Batch{Steps: 1, Agents: len(runs), Dim: s.stream.Dim, Data: make([]float64, 2*len(runs)*s.stream.Dim)}).Theta(0)
	led, errLed := land(given, false)
	free, errFree := land(given, true)
	again, errAgain := land(free, false)
	switch err := errors.Join(errLed, errFree, errAgain); {
	case err != nil:
		return err
	case led.NonFinite() >= 0 || free.NonFinite() >= 0:
		return errors.New("it landed on a point that is not finite")
	case !slices.Equal(led.Point(3), given.Point(2)) || !slices.Equal(led.Point(4), given.Point(4)):
		return errors.New("it did not start from the points that it was given")
	case slices.Equal(led.Point(1), given.Point(0)) || slices.Equal(led.Point(2), free.Point(2)):
		return errors.New("it did not move, or its landing did not depend on its start")
	case b.Repeatable && !slices.Equal(again.Flat(), free.Flat()):
		return errors.New("from the checkpoints of its own log, and with the same seed, it landed elsewhere")
	}
	return nil
}

// madeUpTwins answers an estimator with twins that land near each checkpoint, whatever their settings.
func madeUpTwins(asked *wire.Trainings) (all []*wire.Points, _ error) {
	for _, seed := range asked.Seeds {
		landed, err := asked.Trial.GetTheta().Block()
		if err != nil {
			return nil, err
		}
		for i := range landed.Dim {
			vec.Seed(seed).Stream(i, 0).AddNormal(landed.Row(i), 0.1)
		}
		all = append(all, wire.NewPoints(landed))
	}
	return all, nil
}
