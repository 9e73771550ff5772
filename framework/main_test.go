package framework_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/framework/plugin/plugintest"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins"
)

// The test binary serves the built-in plugins and, under other names, the odd ones.
func TestMain(m *testing.M) {
	if name, ok := strings.CutPrefix(filepath.Base(os.Args[0]), "qsim-"); ok {
		serveOdd(name)
		return
	}
	plugintest.Main(m, plugins.Builtin()...)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func options(t *testing.T, sets ...string) framework.Options {
	return framework.Options{Executable: must(os.Executable()), Builtin: plugins.Builtin(), Sets: sets, Out: filepath.Join(t.TempDir(), "run")}
}

// try runs a scenario's text, or the scenario that one line names.
func try(t *testing.T, scenario string, o framework.Options) (*framework.Outcome, error) {
	t.Helper()
	if strings.Contains(scenario, "\n") {
		scenario = write(t, "scenario.toml", scenario)
	}
	return framework.Run(t.Context(), scenario, o)
}

func runWith(t *testing.T, scenario string, o framework.Options) *framework.Outcome {
	t.Helper()
	out, err := try(t, scenario, o)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func run(t *testing.T, scenario string, sets ...string) *result.Result {
	t.Helper()
	return runWith(t, scenario, options(t, sets...)).Result
}

// draws returns one sampler's samples, without any analysis.
func draws(t *testing.T, scenario, sampler string, sets ...string) vec.Block {
	t.Helper()
	o := options(t, sets...)
	o.SamplesOnly = true
	return must(table.Points(filepath.Join(runWith(t, scenario, o).Dir, "samples", sampler+".csv")))
}

func wantError(t *testing.T, err error, status int, parts ...string) {
	t.Helper()
	if got := framework.ExitStatus(err); got != status {
		t.Errorf("the status is %d, want %d: %v", got, status, err)
	} else if i := slices.IndexFunc(parts, func(p string) bool { return !strings.Contains(err.Error(), p) }); i >= 0 {
		t.Errorf("the error lacks %q: %v", parts[i], err)
	}
}

func between[T ~float64](t *testing.T, what string, got T, lo, hi float64) {
	t.Helper()
	t.Logf("%s = %.4g", what, got)
	if !(float64(got) >= lo && float64(got) <= hi) {
		t.Errorf("%s should lie in [%g, %g]", what, lo, hi)
	}
}

func within[T ~float64](t *testing.T, what string, got T, want, margin float64) {
	t.Helper()
	between(t, what, got, want-math.Abs(margin), want+math.Abs(margin))
}

func codes(warnings ...[]result.Warning) (all []string) {
	for _, w := range slices.Concat(warnings...) {
		all = append(all, w.Code)
	}
	return all
}

func wantWarning(t *testing.T, warnings []result.Warning, code, part string) {
	t.Helper()
	if !slices.ContainsFunc(warnings, func(w result.Warning) bool { return w.Code == code && strings.Contains(w.Text, part) }) {
		t.Errorf("no warning %s says %q: %v", code, part, warnings)
	}
}

// costly leaves a case to CI, so that a plain go test stays under three minutes on two cores.
func costly(t *testing.T) {
	if os.Getenv("QSIM_TEST_ALL") == "" {
		t.Skip("a costly case; set QSIM_TEST_ALL=1 to run it")
	}
}

// long skips a study that takes minutes.
func long(t *testing.T) {
	if os.Getenv("QSIM_LONG_TESTS") == "" {
		t.Skip("a long study; set QSIM_LONG_TESTS=1 to run it")
	}
}
