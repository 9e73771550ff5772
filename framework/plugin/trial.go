package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/vec"
)

// Checkpoints is the schema of a stream whose [Rows] have θ and no gradient.
const Checkpoints = "checkpoints"

// Schemas lists those other than that of θ and g.
func Schemas() []string { return []string{Episodes, Audit, Checkpoints} }

// A Trial is a log's checkpoints, run after run, for a twin to go through.
// A hop leads from one checkpoint to the next of its run.
type Trial struct {
	Theta     vec.Block
	Run, Step []int
	// Free says that the twin goes only to the first checkpoint of each run, and so writes a log of its own.
	Free bool

	// The rest is for a learner of which Theta is only a sample, and which must therefore keep its own logs whole.

	After  vec.Seed // that of the free trial which wrote this log; 0 for the real one
	Folder string   // it lasts until the run has finished
}

// A Lander is a learner that can start from given points. The host builds it anew for each trial,
// with one agent, and with that trial's settings and seed.
type Lander interface {
	// Land makes each hop, with no restart, and keeps its other state from one hop of a run to the next.
	// It returns a point for each checkpoint: where it landed, or for the first of a run, where it began.
	Land(context.Context, Trial) (vec.Block, error)
}

// Walk is Land for a learner whose one agent is at theta, which step moves. It calls any begin before each run.
func (e Env) Walk(
	ctx context.Context, t Trial, theta vec.Block, begin func(), step func(step int, rng *vec.Stream) error,
) (vec.Block, error) {
	landed, rng := vec.NewBlock(t.Theta.Dim, t.Theta.Len), e.Seed.Stream(0, 0)
	for j, run := range t.Run {
		if j > 0 && run == t.Run[j-1] {
			for k := t.Step[j-1]; k < t.Step[j]; k++ {
				rng.Reset(e.Seed, k, run)
				if err := cmp.Or(ctx.Err(), step(k, rng)); err != nil {
					return landed, err
				}
				e.Progress()
			}
		} else {
			theta.Copy(t.Theta.Slice(j, j+1))
			if begin != nil {
				begin()
			}
		}
		landed.Slice(j, j+1).Copy(theta)
		if !t.Free {
			theta.Copy(t.Theta.Slice(j, j+1))
		}
	}
	return landed, nil
}

// Trainings is an estimator's request for some twins, which all go through one trial.
type Trainings struct {
	Learner string // a plugin's name
	Trial   Trial
	// Each training has a seed and settings. Those are the learner's options, or numbers of the scenario's problem.
	Seeds    []vec.Seed
	Settings []map[string]any
	Planned  int // how many trainings the whole fit will probably take
}

// Train has the host run the trainings side by side, and returns each one's landings. Call it from Fit.
// After an interruption, the host answers at once for those that had finished.
func (e Env) Train(t Trainings) ([]vec.Block, error) {
	if e.session == nil {
		return nil, errors.New("there is no host to run the trainings")
	}
	trial := &wire.Trial{
		Theta: wire.NewPoints(t.Trial.Theta), Run: converted[int64](t.Trial.Run), Step: converted[int64](t.Trial.Step),
		Free: t.Trial.Free, After: uint64(t.Trial.After),
	}
	asked := &wire.Trainings{Learner: t.Learner, Trial: trial, Seeds: converted[uint64](t.Seeds), Planned: int64(t.Planned)}
	for _, settings := range t.Settings {
		text, err := json.Marshal(settings)
		if err != nil {
			return nil, err
		}
		asked.SettingsJson = append(asked.SettingsJson, string(text))
	}
	if err := e.session.send(&wire.Reply{Body: &wire.Reply_Train{Train: asked}}); err != nil {
		return nil, err
	}
	answer, err := e.session.stream.Recv()
	if err != nil {
		return nil, err
	}
	landed := make([]vec.Block, len(answer.GetLandings().GetTrainings()))
	for k, points := range answer.GetLandings().GetTrainings() {
		if landed[k], err = points.Block(); err != nil {
			return nil, err
		}
	}
	return landed, nil
}

func land(ctx context.Context, learner Lander, t *wire.Trial) (*wire.Points, error) {
	theta, err := t.Theta.Block()
	if err != nil || len(t.Run) != theta.Len || len(t.Step) != theta.Len {
		return nil, cmp.Or(err, errors.New("each point of a trial needs a run and a step"))
	}
	landed, err := learner.Land(ctx, Trial{
		Theta: theta, Run: converted[int](t.Run), Step: converted[int](t.Step),
		Free: t.Free, After: vec.Seed(t.After), Folder: t.Folder,
	})
	return wire.NewPoints(landed), err
}

func converted[To, From ~int | ~int64 | ~uint64](numbers []From) (all []To) {
	for _, n := range numbers {
		all = append(all, To(n))
	}
	return all
}
