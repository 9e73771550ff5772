// Package twin is the estimator that finds a learner's settings from its checkpoints alone.
//
// A twin of the learner sets out from each checkpoint, and the settings are those under which it lands on the next
// (probe.go, moments.go, search.go). The twin's hidden state, such as its momentum, is not the learner's. So the twin
// then writes a few logs of its own at those settings, and each is treated just as the real one was. They give the bias,
// the errors, and the null distribution of each test (judge.go).
package twin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

type options struct {
	Learner  string               `qsim:"learner" default:"sgd" help:"The learner that serves as the twin."`
	Unknown  map[string]dsl.Value `qsim:"unknown" help:"A range [low, high] for each setting to find. With none, the twin is only tested."`
	Settings map[string]dsl.Value `qsim:"settings" help:"The twin's settings that are known, and are numbers."`
	Options  []string             `qsim:"options" help:"Its other options, each as NAME=VALUE."`
	Hops     int                  `qsim:"hops" range:"[1, 1e9]" help:"Use only the log's first hops. By default as many as hold 2²⁰ numbers, up to 2,000."`
}

// By default, the hops are limited so that a fit's time and memory are.
const (
	usualNumbers = 1 << 20
	usualHops    = 2000
	mostUnknowns = 32
)

// Plugin returns the plugin.
func Plugin() plugin.Plugin {
	p := plugin.NewEstimator("twin", func(o *options, env plugin.Env, task *plugin.Task) (plugin.Estimator, error) {
		return newEstimator(o, env, task.Coordinates)
	})
	p.Help = "Finds a learner's settings from its checkpoints, by starting a twin of it from each."
	p.Schema, p.Default = plugin.Checkpoints, true
	return p
}

// An unknown is a setting to find. The search sees its range as [0, 1].
type unknown struct {
	name      string
	low, high float64
}

func (u unknown) at(share float64) float64 {
	return clamp(u.low+share*(u.high-u.low), u.low, u.high)
}

type checkpoint struct {
	Run, Step int
	Theta     []float64
}

type estimator struct {
	options
	seed        vec.Seed
	train       func(plugin.Trainings) ([]vec.Block, error)
	coordinates []string
	unknowns    []unknown
	known       map[string]any
	kept        struct {
		Checkpoints []checkpoint
		Hops        int          // among those
		Begun       map[int]bool // by run
	}
}

func newEstimator(o *options, env plugin.Env, coordinates []string) (*estimator, error) {
	e := &estimator{options: *o, seed: env.Seed, train: env.Train, coordinates: coordinates, known: map[string]any{}}
	e.Hops = cmp.Or(o.Hops, min(usualHops, max(1, usualNumbers/len(coordinates))))
	e.kept.Begun = map[int]bool{}
	for name, value := range o.Settings {
		if e.known[name] = value.Data; len(value.Shape) == 0 {
			e.known[name] = value.Data[0]
		}
	}
	for _, option := range o.Options {
		name, text, ok := strings.Cut(option, "=")
		if !ok {
			return nil, plugin.Invalid("options", "%q must be NAME=VALUE", option)
		}
		name, text = strings.TrimSpace(name), strings.TrimSpace(text)
		if e.known[name] = text; json.Valid([]byte(text)) {
			e.known[name] = json.RawMessage(text)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.Unknown)) {
		ends := o.Unknown[name].Data
		if len(ends) != 2 || ends[0] >= ends[1] {
			return nil, plugin.Invalid("unknown", "%s must be a range [low, high], with low below high", name)
		} else if e.known[name] != nil {
			return nil, plugin.Invalid("unknown", "%s is also given as known", name)
		}
		e.unknowns = append(e.unknowns, unknown{name, ends[0], ends[1]})
	}
	if len(e.unknowns) > mostUnknowns {
		return nil, plugin.Invalid("unknown", "has more settings than the limit of %d", mostUnknowns)
	}
	return e, nil
}

func (e *estimator) Observe(_ context.Context, rows plugin.Rows) error {
	for j := 0; j < rows.Len() && e.kept.Hops < e.Hops; j++ {
		if e.kept.Begun[rows.Run[j]] {
			e.kept.Hops++
		}
		e.kept.Begun[rows.Run[j]] = true
		e.kept.Checkpoints = append(e.kept.Checkpoints, checkpoint{rows.Run[j], rows.Step[j], rows.Theta.Point(j)})
	}
	return nil
}

func (e *estimator) Fit(context.Context) (plugin.Fit, error) {
	var trial plugin.Trial
	var points [][]float64
	byRun := func(a, b checkpoint) int { return a.Run - b.Run }
	for _, c := range slices.SortedStableFunc(slices.Values(e.kept.Checkpoints), byRun) {
		trial.Run = append(trial.Run, c.Run)
		trial.Step = append(trial.Step, c.Step)
		points = append(points, c.Theta)
	}
	trial.Theta = linalg.Points(len(e.coordinates), points...)
	real := newLog(trial)
	if slices.EqualFunc(real.starts, real.ends, slices.Equal) {
		return plugin.Fit{}, plugin.Invalid("learner.file", "its weights never change from one checkpoint to the next")
	}
	s := &search{estimator: e, layers: layersOf(e.coordinates)}
	found, nulls, err := s.run(real)
	if err != nil {
		return plugin.Fit{}, err
	}
	return s.answer(found, s.judge(found, nulls)), nil
}

func (e *estimator) MarshalBinary() ([]byte, error) {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(e.kept)
	return data.Bytes(), err
}

func (e *estimator) UnmarshalBinary(data []byte) error {
	return gob.NewDecoder(bytes.NewReader(data)).Decode(&e.kept)
}
