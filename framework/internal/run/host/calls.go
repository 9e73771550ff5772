package host

import (
	"encoding/json"
	"fmt"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// call sends a request, unless that is nil, and returns the next final reply, which must be of the type T.
// A failure that blames the scenario is a [*problem.KeyError].
func call[T any](p *Process, request *wire.Request) (body T, err error) {
	defer p.await(0)
	for {
		p.await(p.timeout)
		if request != nil {
			p.stream.Send(request) // if this fails, Recv tells why
		}
		reply, err := p.stream.Recv()
		if err != nil {
			return body, p.explain(err)
		}
		request = nil
		switch b := reply.Body.(type) {
		case T:
			return b, nil
		case *wire.Reply_Progress:
			if task := reply.Task.GetName(); task != "" && p.Show != nil {
				p.Show(task, reply.Task.Share)
			}
		case *wire.Reply_Evaluate:
			p.await(0)
			if p.Problem == nil || p.Problem.Cost == nil {
				return body, p.Faultf("asked for J, which it may not see or the scenario does not give")
			}
			values, err := wire.Evaluated(p.Problem.At(int(reply.Step)).Cost, b.Evaluate, p.Problem.Spec.Dim)
			if err != nil {
				return body, p.Faultf("sent the %v", err)
			}
			request = &wire.Request{Body: &wire.Request_Values{Values: values}}
		case *wire.Reply_Train:
			p.await(0)
			if p.Train == nil || len(b.Train.Seeds) != len(b.Train.SettingsJson) {
				return body, p.Faultf("asked for trainings, which only an estimator may do, with a seed and settings for each")
			}
			landed, err := p.Train(b.Train)
			if err != nil {
				return body, err
			}
			request = &wire.Request{Body: &wire.Request_Landings{Landings: &wire.Landings{Trainings: landed}}}
		case *wire.Reply_Failure:
			if f := b.Failure; f.StartAgain {
				return body, plugin.StartAgain{Reason: f.Message}
			} else if f.BadInput && f.Offset != nil {
				return body, plugin.Invalid(f.Key, "%w", &dsl.Error{Offset: max(0, int(*f.Offset)), Message: f.Message})
			} else if f.BadInput {
				return body, plugin.Invalid(f.Key, "%s", f.Message)
			}
			return body, fmt.Errorf("%s: %s%s", p.label, b.Failure.Message, p.tail())
		default:
			return body, p.Faultf("answered with %T, where %T was due", b, body)
		}
	}
}

// A Setup is what every plugin is told.
type Setup struct {
	Options             map[string]any
	Defaulted           []string // those of the options that nobody gave
	Seed                vec.Seed
	Jobs, Agents, Steps int
	Follow              bool
}

func (p *Process) encodeSetup(s Setup) (*wire.Setup, error) {
	options, err := json.Marshal(s.Options)
	return &wire.Setup{
		Name: p.Name, OptionsJson: string(options), Seed: uint64(s.Seed),
		Jobs: int64(s.Jobs), Agents: int64(s.Agents), Steps: int64(s.Steps), Follow: s.Follow, Defaulted: s.Defaulted,
	}, err
}

// Start starts a learner or a sampler. A passive sampler is sent the plan and the pilot, and the
// others the problem.
func (p *Process) Start(s Setup, given *problem.Problem, plan *plugin.Plan, pilot plugin.Batch, offset int) (*wire.Started, error) {
	setup, err := p.encodeSetup(s)
	if err != nil {
		return nil, err
	}
	if given != nil && given.Restart != nil && given.Restart.Joint() && !p.JointLaws {
		return nil, plugin.Invalid("restart.density", "ties the coordinates together, and %s takes only laws whose coordinates are independent", p.Name)
	}
	var told *wire.Problem
	if p.Kind != "passive" {
		spec, err := json.Marshal(given.Spec)
		if err != nil {
			return nil, err
		}
		restart := given.Restart
		if law := given.Spec.Restart; restart == nil { // only the learner knows the dimension
			if restart, err = problem.NewLaw(law, max(1, len(law.Mean), len(law.SD))); err != nil {
				return nil, plugin.Invalid("restart.sd", "%w", err)
			}
		}
		p.Problem = given
		told = &wire.Problem{Dim: int64(given.Spec.Dim), HasCost: given.Cost != nil, Restart: wire.NewLaw(restart), SpecJson: string(spec)}
	}
	request := &wire.Request{Body: &wire.Request_StartLearner{StartLearner: &wire.StartLearner{Setup: setup, Problem: told}}}
	if p.Kind != "learner" {
		asked := &wire.Plan{
			Beta:      plan.Beta,
			Start:     wire.NewPoints(plan.Start),
			Steps:     int64(plan.Steps),
			StepSize:  plan.StepSize,
			Restart:   wire.NewLaw(plan.Restart),
			Bandwidth: plan.Bandwidth,
		}
		asked.SetSchedules(plan.Annealing, plan.StepSchedule)
		request.Body = &wire.Request_StartActive{StartActive: &wire.StartActive{Setup: setup, Plan: asked, Problem: told}}
		if p.Kind == "passive" {
			request.Body = &wire.Request_StartPassive{
				StartPassive: &wire.StartPassive{Setup: setup, Plan: asked, Pilot: p.encode(pilot, offset, true)},
			}
		}
	}
	reply, err := call[*wire.Reply_Started](p, request)
	if err != nil {
		return nil, err
	}
	for key, missing := range map[string]bool{"steps": reply.Started.Steps < 1, "step_size": len(reply.Started.StepSize) == 0} {
		if missing && p.Kind != "learner" {
			return nil, plugin.Invalid(key, "is needed, since %s does not choose it", p.Name)
		}
	}
	return reply.Started, nil
}

func (p *Process) encode(b plugin.Batch, offset int, withData bool) *wire.Batch {
	out := &wire.Batch{Step: int64(b.Step), Steps: int64(b.Steps), Agents: int64(b.Agents), Dim: int64(b.Dim)}
	if offset != NotShared && p.SharedMemory {
		out.SharedOffset = new(int64(8 * offset))
	} else if withData {
		out.Data = wire.Bytes(b.Data)
	}
	return out
}

// Save returns the plugin's checkpoint.
func (p *Process) Save() ([]byte, error) {
	reply, err := call[*wire.Reply_Saved](p, &wire.Request{Body: &wire.Request_Save{Save: &wire.Empty{}}})
	if err != nil {
		return nil, err
	}
	return reply.Saved, nil
}

// Restore puts a plugin that has just started at a checkpoint.
func (p *Process) Restore(saved []byte) error {
	_, err := call[*wire.Reply_Restored](p, &wire.Request{Body: &wire.Request_Restore{Restore: saved}})
	return err
}
