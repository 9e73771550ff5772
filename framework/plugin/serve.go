package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/problem"
)

// Serve answers the host until it ends, and then returns. Call it from main.
func Serve(plugins ...Plugin) {
	if os.Getenv(wire.CookieKey) != wire.CookieValue {
		fmt.Fprintf(os.Stderr, "This is a qsim plugin, which qsim starts. Try: qsim plugin test %s\n", os.Args[0])
		os.Exit(2)
	}
	// A scheduler signals every process of a job. The host needs its plugins for a last checkpoint.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM) // children would inherit Ignore
	go exitWithHost()
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: goplugin.HandshakeConfig{ProtocolVersion: wire.Version, MagicCookieKey: wire.CookieKey, MagicCookieValue: wire.CookieValue},
		Plugins:         goplugin.PluginSet{"qsim": &server{plugins: plugins, log: os.Stderr}},
		Logger:          hclog.NewNullLogger(),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(
				append(options, grpc.MaxRecvMsgSize(wire.MaxMessage), grpc.StaticStreamWindowSize(1<<24), grpc.StaticConnWindowSize(1<<24))...)
		},
	})
}

// exitWithHost waits for the host's end of the lifeline to close, as it does even on SIGKILL.
func exitWithHost() {
	awaitPipe(wire.LifelineFD)
	if folder := os.Getenv(goplugin.EnvUnixSocketDir); folder != "" {
		sockets, _ := filepath.Glob(filepath.Join(folder, "plugin*"))
		for _, path := range append(sockets, folder) {
			os.Remove(path)
		}
	}
	os.Exit(1)
}

type server struct {
	goplugin.NetRPCUnsupportedPlugin
	wire.UnimplementedPluginServer
	plugins  []Plugin
	log      *os.File
	redirect sync.Once
}

func (s *server) GRPCServer(_ *goplugin.GRPCBroker, g *grpc.Server) error {
	wire.RegisterPluginServer(g, s)
	return nil
}

func (s *server) GRPCClient(context.Context, *goplugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}

func (s *server) Describe(context.Context, *wire.DescribeRequest) (*wire.DescribeReply, error) {
	reply := &wire.DescribeReply{}
	for _, p := range s.plugins {
		gives, err := json.Marshal(p.Gives)
		if err != nil {
			return nil, err
		}
		d := &wire.Description{
			Name: p.Name, Kind: p.Kind, Help: p.Help, Version: p.Version, Needs: p.Needs,
			Repeatable: p.Repeatable, Unbiased: p.Unbiased, Dynamics: p.Dynamics, Schema: p.Schema, FollowsTime: p.FollowsTime,
			IsDefault: p.Default, GivesJson: string(gives), FitLimit: int64(p.FitLimit),
			Anneals: p.Anneals, SharedMemory: true, Queues: true, JointLaws: true,
		}
		for _, o := range p.Options {
			option := &wire.Option{Name: o.Name, Type: o.Type, Help: o.Help, Required: o.Required, Range: o.Range, Choices: o.Choices, HoldsSteps: o.HoldsSteps}
			if o.Default != nil {
				raw, err := json.Marshal(o.Default)
				if err != nil {
					return nil, err
				}
				option.DefaultJson = string(raw)
			}
			d.Options = append(d.Options, option)
		}
		reply.Plugins = append(reply.Plugins, d)
	}
	return reply, nil
}

func (s *server) Exchange(stream wire.Plugin_ExchangeServer) error {
	// go-plugin relays prints over gRPC, where the last lines before a crash get lost.
	s.redirect.Do(func() { os.Stdout, os.Stderr = s.log, s.log })
	session := &session{plugins: s.plugins, stream: stream, began: time.Now()}
	defer session.unmap()
	runtime.LockOSThread() // it works beside the crew
	for {
		request, err := stream.Recv()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		reply, err := session.handle(stream.Context(), request)
		if err != nil {
			failure := &wire.Failure{Message: err.Error()}
			if e, ok := errors.AsType[*problem.KeyError](err); ok {
				failure = &wire.Failure{Message: e.Err.Error(), BadInput: true, Key: e.Key}
				if inFormula, ok := errors.AsType[*dsl.Error](err); ok {
					failure.Offset = new(int64(inFormula.Offset))
				}
			}
			_, failure.StartAgain = errors.AsType[StartAgain](err)
			failure.Message = strings.ToValidUTF8(failure.Message, "?")
			reply = &wire.Reply{Body: &wire.Reply_Failure{Failure: failure}}
		}
		if err := session.send(reply); err != nil {
			return err
		}
	}
}
