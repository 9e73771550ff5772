// Package plugintest tests a plugin from its author's own go test, over the real protocol.
// The test binary starts itself again to serve the plugin:
//
//	func TestMain(m *testing.M)     { plugintest.Main(m, newPlugin()) }
//	func TestProtocol(t *testing.T) { plugintest.Certify(t, nil) }
package plugintest

import (
	"os"
	"testing"

	"github.com/qsim-project/qsim/framework/internal/run/certify"
	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
)

// Main serves the plugins in a process that a test has started, and otherwise runs the tests.
func Main(m *testing.M, plugins ...plugin.Plugin) {
	if os.Getenv(wire.CookieKey) == wire.CookieValue {
		plugin.Serve(plugins...)
	} else {
		m.Run()
	}
}

func served(t *testing.T) (*host.Host, []*host.Plugin) {
	t.Helper()
	h := &host.Host{}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	plugins, err := h.Describe(t.Context(), self)
	if err != nil {
		t.Fatalf("%v\nDoes TestMain call plugintest.Main?", err)
	}
	return h, plugins
}

// Certify makes the checks of qsim plugin test on each plugin, with the given options set.
func Certify(t *testing.T, options map[string]any) {
	t.Helper()
	h, plugins := served(t)
	for _, p := range plugins {
		for _, f := range certify.Run(t.Context(), h, p, options) {
			if f.Status == "failed" {
				t.Errorf("%s: %s: %s", p.Name, f.Check, f.Detail)
			}
		}
	}
}

// Observe returns the first steps of the named learner's stream on a problem.
func Observe(t *testing.T, name string, spec problem.Spec, options map[string]any, agents, steps int) plugin.Batch {
	t.Helper()
	h, plugins := served(t)
	for _, p := range plugins {
		if p.Name == name && p.Kind == "learner" {
			bench := certify.Bench{Context: t.Context(), Host: h, Plugin: p, Spec: &spec, Options: options, Agents: agents, Steps: steps}
			stream, err := bench.Play(certify.Manner{Batch: steps, Jobs: 2})
			if err != nil {
				t.Fatal(err)
			}
			return stream
		}
	}
	t.Fatalf("plugintest.Main was given no learner %q", name)
	return plugin.Batch{}
}
