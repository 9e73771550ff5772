// Package certify tests a plugin against the protocol, and against what its description claims.
package certify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
)

// A Finding is the outcome of one check. A failure's Detail says how to mend it.
type Finding struct{ Check, Status, Detail string }

// unclaimed is the outcome of a check that does not apply.
type unclaimed string

func (u unclaimed) Error() string { return string(u) }

// Run makes every check, with some options set. It stops at a failure that the rest would only repeat.
func Run(ctx context.Context, h *host.Host, p *host.Plugin, options map[string]any) (findings []Finding) {
	b := &Bench{Context: ctx, Host: h, Plugin: p, Options: map[string]any{}, Agents: 70}
	maps.Copy(b.Options, options)
	type check struct {
		name, mend string
		vital      bool
		check      func() error
	}
	checks := []check{
		{"description", "correct the option's declaration", true, b.description},
		{"shapes and finite values", "fill every batch and state with finite numbers, one row for each coordinate", true, b.values},
		{"refuses bad options", "answer with a Failure that sets bad_input and key, as the kits do", false, b.refusals},
		{"repeatable", "draw all randomness from the seed and the step, or stop claiming to be repeatable", false, b.repeatable},
		{"checkpoints", "save and restore everything that changes from step to step", false, b.checkpoints},
	}
	switch p.Kind {
	case "learner":
		checks = append(checks,
			check{"unbiased gradients", "emit the gradient at the very θ beside it, not the update, or stop claiming to be unbiased", false, b.unbiased},
			check{"rows", "return the rows that follow the number given, whatever the limit", false, b.ownRows},
			check{"landings", "go to each checkpoint unless the trial is free, never restart, and keep nothing from an earlier start", false, b.landings})
	case "estimator":
		checks[1].mend = "return a fit with a formula in x, its params, and its support"
		checks[3].mend = "add the rows up in an order that does not depend on where the stream is cut, or stop claiming to be repeatable"
		checks = append(checks, check{"fits along the way", "leave the state as it is when asked for a fit", false, b.earlyFits})
	}
	checks = append(checks, check{"clean shutdown", "exit with status 0 when /plugin.GRPCController/Shutdown is called", false, b.shutdown})
	for _, c := range checks {
		err := c.check()
		switch why, skipped := errors.AsType[unclaimed](err); {
		case err == nil:
			findings = append(findings, Finding{c.name, "ok", ""})
		case skipped:
			findings = append(findings, Finding{c.name, "skipped", string(why)})
		default:
			findings = append(findings, Finding{c.name, "failed", fmt.Sprintf("%v\nTo mend it: %s.", err, c.mend)})
		}
		if ctx.Err() != nil || c.vital && err != nil {
			break
		}
	}
	if b.log != "" {
		os.Remove(b.log)
	}
	return findings
}

func (b *Bench) description() error {
	types := []string{"int", "number", "vector", "bool", "string", "strings", "file", "files", "formula", "kernel", "number or string", "cost", "numbers"}
	taken := map[string][]string{
		"learner":   {"plugin", "qsim", "steps", "agents"},
		"sampler":   {"plugin", "qsim", "steps", "chains", "step_size", "start"},
		"estimator": {"plugin", "qsim", "samplers"},
	}[b.Role()]
	if b.Kind == "estimator" && b.Needs != "" && b.Needs != "mdp" {
		return fmt.Errorf(`it needs %q, but an estimator is never given the cost, and may need only "mdp"`, b.Needs)
	}
	if b.Schema != "" && (!slices.Contains(plugin.Schemas(), b.Schema) || b.Role() == "sampler") {
		return fmt.Errorf("its schema is %q, but only a learner or an estimator has one, which is one of %q", b.Schema, plugin.Schemas())
	}
	if b.Dynamics != "" && (b.Dynamics != plugin.PassiveLangevin || b.Kind != "passive") {
		return fmt.Errorf("its dynamics are %q, but only a passive sampler has any, and they can only be %q", b.Dynamics, plugin.PassiveLangevin)
	}
	if !slices.Contains([]string{"", "cost", "mdp", "diffusion"}, b.Needs) || b.Kind == "passive" && b.Needs != "" {
		return fmt.Errorf(`it needs %q, which must be "", "cost", "mdp" or "diffusion", and "" for a passive sampler`, b.Needs)
	}
	for _, o := range b.Plugin.Options {
		_, given := b.Options[o.Name]
		switch _, err := (plugin.Option{Type: "number", Range: o.Range}).Check(1.0); {
		case o.Name == "" || slices.Contains(taken, strings.ToLower(o.Name)):
			return fmt.Errorf("the option name %q is empty, repeated, or one of qsim's own keys", o.Name)
		case !slices.Contains(types, o.Type):
			return fmt.Errorf("the option %s has the type %q, which is not one of %q", o.Name, o.Type, types)
		case err != nil && strings.Contains(err.Error(), "not an interval"):
			return fmt.Errorf("%s: %w", o.Name, err)
		case !given && o.Required && strings.HasPrefix(o.Type, "file"):
			if err := b.writeLog(o.Name); err != nil {
				return err
			}
		case !given && o.Required && o.Type == "cost": // that of the made-up stream
			b.Options[o.Name] = "weight * dot(x, x) / 2"
		case !given && o.Required && o.Type == "numbers":
			b.Options[o.Name] = map[string]any{"weight": 0.5}
		case !given && o.Required:
			return fmt.Errorf("the option %s is required, so the test needs it as --set %s=VALUE", o.Name, o.Name)
		}
		taken = append(taken, strings.ToLower(o.Name))
	}
	return nil
}

func (b *Bench) values() (err error) {
	if b.usual, err = b.output(Manner{Batch: steps}); err == nil && b.Plugin.SharedMemory {
		_, err = b.output(Manner{Batch: steps, Shared: true})
	}
	return err
}

func (b *Bench) refusals() error {
	cases := []map[string]any{{"no_such_option": 1}}
	for _, o := range b.Plugin.Options {
		cases = append(cases, map[string]any{o.Name: [][]bool{{true}}})
		low, _, _ := strings.Cut(strings.Trim(o.Range, "[("), ",")
		if v, err := strconv.ParseFloat(low, 64); err == nil && v > -1e15 {
			cases = append(cases, map[string]any{o.Name: v - 1})
		} else if o.Choices != nil {
			cases = append(cases, map[string]any{o.Name: "no such choice"})
		}
	}
	for _, bad := range cases {
		s, err := b.start(Manner{}, bad)
		if s != nil {
			s.close()
		}
		if _, refused := errors.AsType[*problem.KeyError](err); err == nil {
			return fmt.Errorf("it accepted the options %v", bad)
		} else if !refused {
			return fmt.Errorf("given the options %v, it did not blame them: %w", bad, err)
		}
	}
	return nil
}

// same plays in another manner, and compares the outcome with the usual one.
func (b *Bench) same(m Manner, how string) error {
	other, err := b.output(m)
	if err == nil && (!slices.Equal(other.Data, b.usual.Data) || other.fit != b.usual.fit) {
		err = fmt.Errorf("its output changed %s", how)
	}
	return err
}

func (b *Bench) repeatable() error {
	if !b.Repeatable {
		return unclaimed("it does not claim to be")
	}
	if err := b.same(Manner{Batch: steps}, "from one run to the next"); err != nil {
		return err
	}
	return b.same(Manner{Batch: 7, Jobs: 2, Shared: true}, "with the batch size, the number of jobs or the transport")
}

func (b *Bench) checkpoints() error {
	m := Manner{Batch: 7, RestartAt: 21}
	if !b.Repeatable {
		_, err := b.output(m)
		return err
	}
	usual := b.usual
	defer func() { b.usual = usual }()
	var err error
	if b.usual, err = b.output(Manner{Batch: 7}); err != nil {
		return err
	}
	return b.same(m, "when a new process took over from a checkpoint")
}

func (b *Bench) shutdown() error {
	s, err := b.start(Manner{}, nil)
	if err == nil && !s.close() {
		err = errors.New("it had to be killed, or exited with an error, when asked to end")
	}
	return err
}
