package framework_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins"
)

// withOdd installs the test binary as plugins, each named ROLE-HABIT.
func withOdd(t *testing.T, o framework.Options, names ...string) framework.Options {
	dir := t.TempDir()
	for _, name := range names {
		if err := os.Symlink(o.Executable, filepath.Join(dir, "qsim-"+name)); err != nil {
			t.Fatal(err)
		}
	}
	o.PluginDirs = []string{dir}
	return o
}

func serveOdd(name string) {
	role, habit, _ := strings.Cut(name, "-")
	if original, ok := strings.CutPrefix(habit, "twin-"); ok {
		all := plugins.Builtin()
		twin := all[slices.IndexFunc(all, func(p plugin.Plugin) bool { return p.Name == original })]
		twin.Name = habit
		plugin.Serve(twin)
		return
	}
	fmt.Fprintf(os.Stderr, "last words of %d\n", os.Getpid())
	switch habit {
	case "exit":
		os.Exit(7)
	case "mute":
		time.Sleep(time.Hour)
	case "chatty":
		fmt.Println("loading the model")
	case "future":
		fmt.Println("1|2|unix|none|grpc")
	case "tcp":
		fmt.Println("1|1|tcp|127.0.0.1:0|grpc")
	case "short", "spy", "nosy", "curt", "eager":
		serveRaw(role, habit)
		return
	}
	p := plugin.NewLearner(habit, func(_ *struct{}, env plugin.Env, p *problem.Problem) (plugin.Learner, error) {
		if habit == "forgetful" {
			return &forgetful{odd{habit: habit, env: env, problem: p}}, nil
		}
		return &odd{habit: habit, env: env, problem: p}, nil
	})
	if role == "sampler" {
		p = plugin.NewPassive(habit, func(_ *struct{}, env plugin.Env, plan *plugin.Plan, pilot plugin.Batch) (plugin.Sampler, error) {
			if habit == "scribbling" {
				pilot.Data[0] = 0
			}
			if habit == "late" && os.Mkdir(os.Args[0]+".ran", 0o700) == nil {
				os.Exit(1) // the first time only
			}
			if habit == "unlucky" && os.Mkdir(os.Args[0]+".ran", 0o700) == nil {
				return nil, errors.New("the licence server is down")
			}
			return &odd{habit: habit, env: env, x: plan.Start}, nil
		})
	}
	p.Repeatable, p.Unbiased = true, true
	plugin.Serve(p)
	if habit == "stubborn" {
		time.Sleep(time.Hour)
	}
}

// An odd plugin is a learner or a sampler with one bad habit, which shows from its fifth step.
type odd struct {
	habit   string
	env     plugin.Env
	problem *problem.Problem
	x       vec.Block
	steps   int
}

func (o *odd) act(numbers vec.Row) {
	o.steps++
	if o.steps != 5 {
		return
	}
	switch o.habit {
	case "panic":
		panic("out of cheese")
	case "hang":
		time.Sleep(time.Hour)
	case "stop":
		raise(syscall.SIGSTOP)
	case "kill":
		child := exec.Command("sleep", "3600") // which must not outlive it
		child.Start()
		fmt.Fprintf(os.Stderr, "last words of %d\n", child.Process.Pid)
		raise(syscall.SIGKILL)
	case "nan", "vouching":
		numbers[0] = math.NaN()
	case "shrink":
		o.x = o.x.Slice(0, 3)
	case "random":
		numbers[0] += rand.Float64()
	case "slow":
		for range 30 {
			time.Sleep(100 * time.Millisecond)
			o.env.Progress()
		}
	}
}

// raise sends this process a signal, and waits for it to act.
// Another thread may be the one to take the signal, and until it does this one could finish the plugin's work.
func raise(signal syscall.Signal) {
	syscall.Kill(os.Getpid(), signal)
	time.Sleep(time.Hour)
}

func (o *odd) Fill(ctx context.Context, b plugin.Batch) error {
	step := func(_, _ int, theta, g vec.Block, _ *vec.Stream) error {
		o.problem.Restart.Draw(theta, o.env.Seed.Stream(o.steps, 0))
		o.problem.Cost.Gradient(g, theta)
		if o.habit == "biased" {
			g.Row(0).Affine(1.01, g.Row(0), 0)
		}
		o.act(g.Row(0))
		return nil
	}
	switch o.habit {
	case "vouching": // for a NaN, which the kit must not pass
		return o.env.Fill(ctx, b, b.Agents, step)
	case "meddling":
		defer func() { b.Theta(0).Row(0)[0] = 100 }()
		return o.env.Fill(ctx, b, b.Agents, step)
	}
	for k := range b.Steps {
		step(0, 0, b.Theta(k), b.Grad(k), nil)
	}
	return nil
}

func (o *odd) Advance(_ context.Context, steps int, _ plugin.Batch) error {
	for range steps {
		o.act(o.x.Row(0))
	}
	return nil
}

func (o *odd) State() plugin.State { return plugin.State{X: o.x} }

// forgetful claims checkpoints, but leaves its step count out of them.
type forgetful struct{ odd }

func (*forgetful) MarshalBinary() ([]byte, error) { return []byte{0}, nil }
func (*forgetful) UnmarshalBinary([]byte) error   { return nil }

// A raw plugin speaks the protocol without the kit.
type raw struct {
	goplugin.NetRPCUnsupportedPlugin
	wire.UnimplementedPluginServer
	kind, habit string
	log         *os.File
}

func serveRaw(role, habit string) {
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: goplugin.HandshakeConfig{ProtocolVersion: wire.Version, MagicCookieKey: wire.CookieKey, MagicCookieValue: wire.CookieValue},
		Plugins:         goplugin.PluginSet{"qsim": &raw{kind: strings.Replace(role, "sampler", "passive", 1), habit: habit, log: os.Stderr}},
		GRPCServer:      goplugin.DefaultGRPCServer,
	})
}

func (r *raw) GRPCServer(_ *goplugin.GRPCBroker, s *grpc.Server) error {
	wire.RegisterPluginServer(s, r)
	return nil
}

func (*raw) GRPCClient(context.Context, *goplugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, nil
}

func (r *raw) Describe(context.Context, *wire.DescribeRequest) (*wire.DescribeReply, error) {
	d := &wire.Description{Name: r.habit, Kind: r.kind, Options: []*wire.Option{{Name: "kernel", Type: "kernel"}}}
	if r.kind == "estimator" {
		d.Needs, d.Options = "mdp", nil
	}
	d.Queues, d.SharedMemory = r.habit == "curt", r.habit == "curt"
	return &wire.DescribeReply{Plugins: []*wire.Description{d}}, nil
}

// Exchange copies every request to the log.
func (r *raw) Exchange(stream wire.Plugin_ExchangeServer) error {
	var plan *wire.Plan
	for {
		request, err := stream.Recv()
		if err != nil {
			return nil
		}
		reply := &wire.Reply{Body: &wire.Reply_Filled{Filled: &wire.Filled{Data: make([]byte, 8)}}}
		switch body := request.Body.(type) {
		case *wire.Request_StartLearner:
			reply.Body = &wire.Reply_Started{Started: &wire.Started{}}
		case *wire.Request_StartPassive:
			plan = body.StartPassive.Plan
			reply.Body = &wire.Reply_Started{Started: &wire.Started{Steps: plan.Steps, StepSize: plan.StepSize}}
		case *wire.Request_StartEstimator:
			reply.Body = &wire.Reply_Started{Started: &wire.Started{Enough: 100}}
		case *wire.Request_Observe:
			reply.Body = &wire.Reply_Observed{Observed: &wire.Empty{}}
		case *wire.Request_GetFit:
			reply.Body = &wire.Reply_FitJson{FitJson: `{"cost": {"formula": "x^2"}}`}
		case *wire.Request_Advance:
			reply.Body = (&wire.Reply_Advanced{Advanced: &wire.Advanced{}})
			if r.habit == "eager" && body.Advance.Then == nil {
				panic("no state was asked for")
			}
			if r.habit == "nosy" {
				reply.Body = &wire.Reply_Evaluate{Evaluate: plan.Start}
			}
		case *wire.Request_GetState:
			reply.Body = &wire.Reply_State{State: &wire.State{Positions: plan.Start}}
		}
		if r.habit == "spy" {
			r.log.Write(must(proto.Marshal(request)))
		}
		stream.Send(reply)
	}
}
