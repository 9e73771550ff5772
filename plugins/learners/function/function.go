// Package function is the learner behind Python's qsim.twin. It hands each trial to the user's own process,
// over a Unix socket, so that the function keeps its data and its devices.
//
// A request is a line of JSON. The reply is a zero byte and the landings, as a row of float64 for each coordinate,
// or else the text of an error.
package function

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

type options struct {
	Numbers map[string]dsl.Value `qsim:"qsim_numbers" help:"The function's settings."`
}

// Plugin returns the plugin for the function that waits at a socket.
func Plugin(socket string) plugin.Plugin {
	p := plugin.NewLearner("function", func(o *options, env plugin.Env, _ *problem.Problem) (plugin.Learner, error) {
		l := &learner{env: env, socket: socket, settings: map[string]float64{}}
		for name, value := range o.Numbers {
			l.settings[name] = value.Data[0]
		}
		return l, nil
	})
	p.Help, p.Needs = "A training loop in Python, which can serve only as a twin.", ""
	return p
}

type learner struct {
	env      plugin.Env
	socket   string
	settings map[string]float64
}

func (l *learner) Fill(context.Context, plugin.Batch) error { return errors.ErrUnsupported }

func (l *learner) Land(_ context.Context, t plugin.Trial) (landed vec.Block, _ error) {
	python, err := net.Dial("unix", l.socket)
	if err != nil {
		return landed, err
	}
	defer python.Close()
	if err := json.NewEncoder(python).Encode(map[string]any{
		"settings": l.settings, "seed": l.env.Seed, "runs": t.Run, "free": t.Free, "after": t.After, "folder": t.Folder,
	}); err != nil {
		return landed, err
	}
	var reply []byte
	l.env.Await(func() { reply, err = io.ReadAll(python) })
	data, ok := bytes.CutPrefix(reply, []byte{0})
	if !ok || err != nil {
		return landed, errors.New(cmp.Or(string(reply), "the function did not return"))
	}
	numbers := make([]float64, t.Theta.Dim*t.Theta.Len)
	_, err = binary.Decode(data, binary.LittleEndian, numbers)
	return vec.BlockOf(t.Theta.Dim, t.Theta.Len, numbers), err
}
