package engine

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/spell"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/english"
)

// twins runs the trainings that an estimator asks for during one fit. Each one's landings go into the folder,
// under a hash of all that decides them. So a fit that is made again repeats no training.
type twins struct {
	*estimator
	learner *host.Plugin
	idle    chan *host.Process // one for each job; nil until it is needed
	trained atomic.Int64
}

func (t *twins) train(asked *wire.Trainings) (_ []*wire.Points, err error) {
	e := t.engine
	if t.learner == nil || t.learner.Name != asked.Learner {
		if err := t.open(asked); err != nil {
			return nil, err
		}
	}
	build, err := t.learner.Hash()
	if err != nil {
		return nil, err
	}
	trial := cmp.Or(asked.Trial, &wire.Trial{})
	if trial.Folder, err = filepath.Abs(e.Folder.Path(folder.Trainings)); err != nil {
		return nil, err
	}
	common := fmt.Sprint(build, t.learner.Name, t.learner.Version, sha256.Sum256(trial.Theta.GetData()), trial.Step, trial.Free)
	landed := make([]*wire.Points, len(asked.Seeds))
	group, wanted := errgroup.WithContext(e.wanted)
	group.SetLimit(e.Jobs)
	for k, seed := range asked.Seeds {
		group.Go(func() (err error) {
			file := fmt.Sprintf("%s/%x", folder.Trainings, sha256.Sum256(fmt.Append(nil, common, seed, asked.SettingsJson[k])))
			saved, _ := os.ReadFile(e.Folder.Path(file))
			if len(saved) == len(trial.Theta.GetData()) {
				landed[k] = &wire.Points{Dim: trial.Theta.GetDim(), Count: trial.Theta.GetCount(), Data: saved}
			} else if wanted.Err() != nil {
				return wanted.Err()
			} else if landed[k], err = t.land(trial, seed, asked.SettingsJson[k]); err != nil {
				return err
			} else if err := e.Folder.WriteBytes(file, landed[k].Data); err != nil {
				return err
			}
			done := t.trained.Add(1)
			e.Progress(t.role.Name+": trainings", int(done), int(max(done, asked.Planned)))
			return nil
		})
	}
	if err = group.Wait(); e.wanted.Err() != nil {
		e.end()
	}
	return landed, err
}

func (t *twins) open(asked *wire.Trainings) (err error) {
	e := t.engine
	t.close()
	if t.learner, err = e.Host.Find(e.life, "learner", asked.Learner); err != nil {
		return plugin.Invalid("learner", "%w", err)
	} else if t.learner.Needs == "cost" && e.problem.Cost == nil {
		return plugin.Invalid("learner", "%s needs a cost: give problem.J or [problem.mdp]", asked.Learner)
	} else if t.learner.Needs == "mdp" && (e.problem.Cost == nil || e.problem.Spec.MDP == nil) {
		return plugin.Invalid("learner", "%s needs [problem.mdp], with its costs", asked.Learner)
	}
	t.idle = make(chan *host.Process, e.Jobs)
	for range e.Jobs {
		t.idle <- nil
	}
	runs := asked.Trial.GetRun()
	hops := len(runs) - len(slices.Compact(slices.Clone(runs)))
	e.Notice(fmt.Sprintf("%s needs about %s, each of %s",
		t.role.Name, english.CountOf(int(asked.Planned), "training"), english.CountOf(hops, "hop")))
	e.Progress(t.role.Name+": trainings", 0, int(asked.Planned))
	return nil
}

func (t *twins) close() {
	for len(t.idle) > 0 {
		if process := <-t.idle; process != nil {
			t.engine.closing.Go(func() { process.Close() })
		}
	}
}

// land runs one training, in a process that is idle.
func (t *twins) land(trial *wire.Trial, seed uint64, settings string) (*wire.Points, error) {
	e, name := t.engine, t.learner.Name
	setup := host.Setup{Seed: vec.Seed(seed), Jobs: 1, Agents: 1}
	given, err := t.apply(settings, &setup)
	if err != nil {
		return nil, err
	}
	process := <-t.idle
	defer func() { t.idle <- process }()
	if process == nil {
		log, err := e.Folder.Append("logs/twin-" + name + ".log")
		if err != nil {
			return nil, err
		}
		if process, err = e.Host.Launch(e.life, t.learner, "the twin "+name, log, nil); err != nil {
			return nil, err
		}
	}
	started, err := process.Start(setup, given, nil, plugin.Batch{}, host.NotShared)
	if refusal, ok := errors.AsType[*problem.KeyError](err); ok {
		return nil, plugin.Invalid("learner", "%s refuses %s: %v", name, settings, refusal)
	} else if err != nil {
		return nil, err
	} else if !started.Lands {
		return nil, plugin.Invalid("learner", "%s cannot start from a given point, and so cannot be a twin", name)
	}
	landed, err := process.Land(trial)
	if err != nil {
		return nil, fmt.Errorf("with the settings %s, %w", settings, err)
	}
	return landed, nil
}

// apply puts each setting where its name belongs: among the learner's options, or in a copy of the problem.
// A learner that has a table of numbers takes any other name there.
func (t *twins) apply(text string, setup *host.Setup) (*problem.Problem, error) {
	var settings map[string]any
	if err := json.Unmarshal([]byte(text), &settings); err != nil {
		return nil, t.process.Faultf("asked for settings that are not a JSON object: %v", err)
	}
	spec := t.engine.problem.Spec
	numbers := ownNumbers(&spec)
	names := slices.Sorted(maps.Keys(numbers))
	setup.Options = map[string]any{}
	var table map[string]any
	for _, o := range t.learner.Options {
		names = append(names, o.Name)
		if value, ok := settings[o.Name]; ok {
			setup.Options[o.Name] = value
			delete(settings, o.Name)
		} else if o.Type == "numbers" {
			table = map[string]any{}
			setup.Options[o.Name] = table
		} else if o.Default != nil {
			setup.Options[o.Name] = o.Default
			setup.Defaulted = append(setup.Defaulted, o.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if number, ok := settings[name].(float64); ok && numbers[name] != nil {
			*numbers[name] = number
		} else if table != nil {
			table[name] = settings[name]
		} else {
			return nil, plugin.Invalid("learner", "%q is neither an option of %s nor a number of the problem%s",
				name, t.learner.Name, spell.Suggest(name, names))
		}
	}
	return problem.New(spec)
}

// ownNumbers gives a spec its own copy of the numbers that a setting may change, and returns their places by name.
func ownNumbers(spec *problem.Spec) map[string]*float64 {
	places := map[string]*float64{}
	spec.Params = maps.Clone(spec.Params)
	for name, value := range spec.Params {
		data := slices.Clone(value.Data)
		spec.Params[name] = dsl.Value{Shape: value.Shape, Data: data}
		for i := range data {
			if len(value.Shape) == 0 {
				places[name] = &data[i]
			} else {
				places[fmt.Sprintf("%s[%d]", name, i)] = &data[i]
			}
		}
	}
	if spec.MDP != nil {
		m := new(*spec.MDP)
		spec.MDP, m.Cost = m, slices.Clone(m.Cost)
		places["weight_decay"] = &m.WeightDecay
		for s := range m.Cost {
			m.Cost[s] = slices.Clone(m.Cost[s])
			for a := range m.Cost[s] {
				places[fmt.Sprintf("cost[%s,%s]", m.States[s], m.Actions[a])] = &m.Cost[s][a]
			}
		}
	}
	return places
}
