package certify

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

const (
	steps  = 60
	chains = 300
)

// A Bench runs one plugin on a small problem.
type Bench struct {
	context.Context
	*host.Plugin
	Host    *host.Host
	Options map[string]any
	Agents  int
	Spec    *problem.Spec // by default one that suits the plugin
	Steps   int

	usual output
	log   string // a file that was made for it
}

// An output is what a plugin gave: a learner's stream, a sampler's last state as the batch's Data, or an estimator's fit.
type output struct {
	plugin.Batch
	fit string
}

func (b *Bench) output(m Manner) (out output, err error) {
	if b.Kind == "estimator" {
		out.fit, err = b.playEstimator(m)
	} else if b.Schema != "" {
		out.Data, err = b.readRows(m, m.Batch)
	} else {
		out.Batch, err = b.Play(m)
	}
	return out, err
}

// A Manner is a way to run that should not matter.
type Manner struct {
	Batch, Jobs int
	Shared      bool
	RestartAt   int  // the step at which a new process takes over
	AskEarly    bool // an estimator is asked for its fit before the end too
}

func (b *Bench) spec() problem.Spec {
	spec := problem.Spec{Dim: 2, Beta: 1}
	switch {
	case b.Spec != nil:
		return *b.Spec
	case b.Needs == "cost":
		spec.J = "(x[0] - 0.5)^2 / 2 + x[1]^2 + x[0] * x[1] / 2"
	case b.Needs == "diffusion":
		spec.Kappa = "dot(x, x)"
	case b.Needs == "mdp" || b.Kind == "estimator" && b.Schema == plugin.Episodes:
		moves := [][][]float64{{{0.8, 0.2}, {0.3, 0.7}}, {{0.5, 0.5}, {0.1, 0.9}}}
		spec.MDP = &problem.MDP{
			Dynamics: problem.Dynamics{
				States:      []string{"a", "b"},
				Actions:     []string{"stay", "go"},
				Start:       []float64{0.5, 0.5},
				Discount:    0.7,
				Transitions: moves,
			},
			Cost:        [][]float64{{0, 1}, {2, 0.5}},
			WeightDecay: 0.5,
		}
	}
	return spec
}

// madeUp fills a batch with a stream that depends on the step alone.
func madeUp(b plugin.Batch) plugin.Batch {
	for k := range b.Steps {
		rng := vec.Seed(1).Stream(b.Step+k, 0)
		for i := range b.Dim {
			rng.Normal(b.Theta(k).Row(i))
			rng.Normal(b.Grad(k).Row(i))
			b.Grad(k).Row(i).AddScaled(b.Theta(k).Row(i), 0.1, b.Grad(k).Row(i))
		}
	}
	return b
}

// writeLog gives a required file option a training log.
func (b *Bench) writeLog(option string) error {
	file, err := os.CreateTemp("", "qsim*.csv")
	if err != nil {
		return err
	}
	b.log, b.Options[option] = file.Name(), file.Name()
	if b.Schema == plugin.Audit {
		fmt.Fprintf(file, "{\"qsim_audit\": 1}\n%s\n", strings.Join(madeUpAudit(100).Records, "\n"))
		return file.Close()
	}
	fmt.Fprintln(file, "run,step,x0,x1,grad_x0,grad_x1")
	log := madeUp(plugin.Batch{Steps: 20, Agents: 100, Dim: 2, Data: make([]float64, 20*400)})
	for row := range 2000 {
		theta, g := log.Theta(row%20).Point(row/20), log.Grad(row%20).Point(row/20)
		fmt.Fprintf(file, "%d,%d,%v,%v,%v,%v\n", row/20, row%20, theta[0], theta[1], g[0], g[1])
	}
	return file.Close()
}

// A session is a started plugin.
type session struct {
	*host.Process
	*wire.Started
	setup   host.Setup
	problem *problem.Problem
	shared  *host.Shared
	stream  plugin.Batch // its shape only
	room    host.Room
	legs    int  // sent so far
	ended   bool // a learner has said that it has no more steps
}

// allocate makes room for a pilot, and after it for a batch at any of as many places.
func (s *session) allocate(dim, agents int, m Manner) error {
	places := 2*steps + m.Batch
	_, err := wire.Count(int64(places), 2, int64(dim), int64(agents))
	if err == nil {
		s.room, err = host.NewRoom(s.shared, places, agents, dim)
	}
	return err
}

func (s *session) close() (clean bool) {
	clean = s.Close()
	if s.shared != nil {
		s.shared.Close()
	}
	return clean
}

// fill also checks any extent that the learner vouches for, which a run takes on trust.
func (s *session) fill(b *plugin.Batch, offset int) error {
	said, ended, err := s.Fill(b, offset)
	s.ended = ended
	if err != nil {
		return err
	}
	found, err := s.Measure(*b)
	if err == nil && !(slices.Equal(said.Low, found.Low) && slices.Equal(said.High, found.High)) {
		return s.Faultf("gave the extent %.4g to %.4g, but θ runs from %.4g to %.4g", said.Low, said.High, found.Low, found.High)
	}
	return err
}

// advance takes a sampler through a batch in two legs, which go together if it queues.
// As in a run, not every leg asks for the state: the first of each three does not.
func (s *session) advance(b plugin.Batch, place int) error {
	var legs []host.Leg
	stride := max(1, int(s.Stride))
	for lo, half := 0, (b.Steps+1)/2; lo < b.Steps; lo += half {
		seen := b.Slice(lo, min(b.Steps, lo+half))
		leg := host.Leg{Steps: (seen.Step+seen.Steps)/stride - seen.Step/stride, Seen: seen, Offset: s.room.Offset(place + lo)}
		if s.legs++; s.legs%3 != 1 {
			leg.Want = chains
		}
		legs = append(legs, leg)
	}
	return s.Advance(legs, func(leg host.Leg, _ bool) (err error) {
		if leg.Want > 0 {
			_, err = s.State(2, chains, chains, (leg.Seen.Step+leg.Seen.Steps)/stride)
		}
		return err
	})
}

func (b *Bench) start(m Manner, extra map[string]any) (s *session, err error) {
	s = &session{}
	if s.problem, err = problem.New(b.spec()); err != nil {
		return nil, err
	}
	if m.Shared {
		if s.shared, err = host.NewShared(); err != nil {
			return nil, err
		}
	}
	if s.Process, err = b.Host.Launch(b, b.Plugin, b.Name, nil, s.shared); err != nil {
		return nil, err
	}
	options := map[string]any{}
	for _, o := range b.Plugin.Options {
		options[o.Name] = o.Default
		if o.Default == nil {
			delete(options, o.Name)
		}
	}
	maps.Copy(options, b.Options)
	maps.Copy(options, extra)
	plan := &plugin.Plan{Beta: 1, Start: vec.NewBlock(2, chains), Steps: steps, StepSize: []float64{0.01, 0.01}, Restart: s.problem.Restart}
	vec.Seed(2).Stream(0, 0).Normal(plan.Start.Row(0))
	vec.Seed(2).Stream(1, 0).Normal(plan.Start.Row(1))
	pilot, offset := plugin.Batch{}, host.NotShared
	if b.Kind == "passive" {
		if err = s.allocate(2, b.Agents, m); err == nil {
			pilot, offset = madeUp(s.room.Batch(0, 0, steps)), s.room.Offset(0)
		}
	}
	s.setup = host.Setup{Options: options, Seed: 3, Jobs: max(1, m.Jobs), Agents: b.Agents}
	if b.Kind == "estimator" {
		s.Train = madeUpTwins
		s.Started, err = s.StartEstimator(s.setup, []string{"x0", "x1"}, plugin.Reading{}, s.problem.Spec.MDP)
	} else if err == nil {
		s.Started, err = s.Start(s.setup, s.problem, plan, pilot, offset)
	}
	if err == nil {
		s.stream = plugin.Batch{
			Steps:  cmp.Or(b.Steps, steps*max(1, int(s.Stride))),
			Agents: cmp.Or(int(s.Agents), b.Agents),
			Dim:    cmp.Or(int(s.Dim), s.problem.Spec.Dim),
		}
		if s.Started.Schema != "" {
			s.stream.Dim = int(s.Dim)
		} else if b.Kind != "passive" && b.Kind != "estimator" {
			err = s.allocate(s.stream.Dim, s.stream.Agents, m)
		}
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// Play runs a learner or a sampler. It returns a learner's stream, or a sampler's last state as a batch's Data.
func (b *Bench) Play(m Manner) (out plugin.Batch, err error) {
	s, err := b.start(m, nil)
	if err != nil {
		return out, err
	}
	defer func() { s.close() }()
	out = s.stream
	for k, restarted := 0, false; k < out.Steps && !s.ended; {
		if k >= m.RestartAt && m.RestartAt > 0 && !restarted {
			restarted = true
			next, err := b.takeOver(s, m)
			if err != nil {
				return out, err
			}
			s.close()
			s = next
		}
		place := steps + k%steps
		part := s.room.Batch(place, k, min(out.Steps-k, m.Batch))
		if b.Kind != "learner" {
			err = s.advance(madeUp(part), place)
		} else if err = s.fill(&part, s.room.Offset(place)); err == nil {
			out.Data = append(out.Data, part.Data...)
		}
		if k += part.Steps; err != nil || b.Err() != nil {
			return out, cmp.Or(err, b.Err())
		}
	}
	if b.Kind == "learner" {
		out.Steps = len(out.Data) / (2 * out.Dim * out.Agents) // fewer, if it ended its stream
		return out, nil
	}
	state, err := s.State(2, chains, chains, steps)
	return plugin.Batch{Data: append(state.X.Flat(), state.LogWeights...)}, err
}

func (b *Bench) takeOver(from *session, m Manner) (*session, error) {
	if !from.Checkpoints {
		return nil, unclaimed("it has none, so an interrupted run starts again")
	}
	saved, err := from.Save()
	if err != nil {
		return nil, err
	}
	next, err := b.start(m, nil)
	if err != nil {
		return nil, err
	}
	if err := next.Restore(saved); err != nil {
		next.close()
		return nil, err
	}
	return next, nil
}
