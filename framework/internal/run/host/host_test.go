package host_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/internal/run/host"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/plugin/plugintest"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

func TestMain(m *testing.M) { plugintest.Main(m, served()...) }

func served() []plugin.Plugin {
	p := plugin.NewLearner("flawed", func(o *flawed, _ plugin.Env, _ *problem.Problem) (plugin.Learner, error) { return o, nil })
	return []plugin.Plugin{p}
}

// A flawed learner gives two rows, which have the flaw that its option names.
type flawed struct {
	Flaw string `qsim:"flaw"`
}

func (f *flawed) Fill(_ context.Context, b plugin.Batch) error {
	return plugin.ShortBatch{Steps: b.Steps + 1}
}

func (f *flawed) ReadRows(context.Context, int, int) (plugin.Rows, error) {
	rows := soundRows()
	switch f.Flaw {
	case "nan":
		rows.Grad.Row(0)[1] = math.NaN()
	case "ragged":
		rows.Rate = rows.Rate[:1]
	case "wide":
		rows.Theta, rows.Grad, rows.Next = vec.NewBlock(2, 2), vec.NewBlock(2, 2), vec.Block{}
	case "negative":
		rows.Run[0] = -1
	case "crash":
		os.Exit(3)
	}
	return rows, io.EOF
}

func soundRows() plugin.Rows {
	return plugin.Rows{
		Theta: vec.BlockOf(1, 2, []float64{1, 2}), Grad: vec.BlockOf(1, 2, []float64{3, 4}), Next: vec.BlockOf(1, 2, []float64{2, 5}),
		Run: []int{0, 7}, Step: []int{10, 20}, Rate: []float64{0.1, 0.2}, Updates: []float64{10, 1},
		Clipped: []bool{true, false}, ScaleUnknown: []bool{false, true}, RunNames: map[int]string{7: "seven"},
	}
}

func newHost(t *testing.T, dirs ...string) *host.Host {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return &host.Host{Self: self, Served: served(), Dirs: dirs}
}

func start(t *testing.T, flaw string) *host.Process {
	h := newHost(t)
	found, errFind := h.Find(t.Context(), "learner", "flawed")
	given, errProblem := problem.New(problem.Spec{Dim: 1})
	p, err := h.Launch(t.Context(), found, "learner flawed", nil, nil)
	if err = errors.Join(errFind, errProblem, err); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	if _, err := p.Start(host.Setup{Options: map[string]any{"flaw": flaw}}, given, nil, plugin.Batch{}, host.NotShared); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestRowsArriveWhole(t *testing.T) {
	if rows, ended, err := start(t, "").ReadRows(0, 5, 1, false); err != nil || !ended || fmt.Sprint(rows) != fmt.Sprint(soundRows()) {
		t.Error(rows, ended, err)
	}
}

func TestEachFlawInRowsIsNamed(t *testing.T) {
	for flaw, want := range map[string]string{
		"nan": "not finite at step 20 of run 7", "ragged": "rate has 8 bytes for 2 rows", "wide": "2 rows of 2 coordinates",
		"negative": "negative", "crash": "exited with status 3",
	} {
		if _, _, err := start(t, flaw).ReadRows(0, 5, 1, false); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "learner flawed") {
			t.Errorf("%s: %v", flaw, err)
		}
	}
}

func TestAShortBatchCannotBeLongerThanItWasAskedToBe(t *testing.T) {
	b := plugin.Batch{Steps: 1, Agents: 1, Dim: 1, Data: make([]float64, 2)}
	if _, _, err := start(t, "").Fill(&b, host.NotShared); err == nil || !strings.Contains(err.Error(), "2 steps of a batch of 1") {
		t.Error(err)
	}
}

func TestPluginsAreFoundByRoleAndTheFirstFolderWins(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	for _, path := range []string{first + "/qsim-estimator-bowl", second + "/qsim-estimator-bowl", second + "/qsim-other-bowl"} {
		os.WriteFile(path, nil, 0o755)
	}
	t.Setenv("PATH", "")
	t.Setenv("QSIM_PLUGIN_PATH", "")
	h := newHost(t, first, second)
	if got := h.Executables(); !slices.Equal(got, []string{first + "/qsim-estimator-bowl"}) {
		t.Error(got)
	}
	if _, err := h.Find(t.Context(), "estimator", "bowls"); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), `did you mean "bowl"`) {
		t.Error(err)
	}
	if _, err := h.Find(t.Context(), "sampler", "flawed"); !errors.Is(err, fs.ErrNotExist) {
		t.Error("a learner was found as a sampler:", err)
	}
}
