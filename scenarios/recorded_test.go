package scenarios

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/plugin"
)

// strangers are plugins that qsim has never heard of.
var strangers = []plugin.Description{
	{Name: "spare", Kind: "learner", Needs: "cost"},
	{Name: "wander", Kind: "learner", Needs: "cost", Default: true},
	{
		Name: "tape", Kind: "learner", Default: true,
		Options: []plugin.Option{
			{Name: "reels", Type: "files", Required: true}, {Name: "map", Type: "file"}, {Name: "raw", Type: "bool", Default: false},
			{Name: "drag", Type: "number", Default: 0.0, Range: "[0, 1)"}, {Name: "pace", Type: "number", Default: 1.0},
		},
		Gives: []plugin.Case{{Option: "raw"}, {Option: "reels", Columns: []string{"move"}, Schema: plugin.Episodes}},
	},
	{Name: "other", Kind: "estimator"},
	{Name: "moves", Kind: "estimator", Default: true, Schema: plugin.Episodes},
	{Name: "slopes", Kind: "estimator", Default: true},
}

func writeFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func loadStrangers(t *testing.T, text string, sets ...string) (*Scenario, error) {
	describe := func(_, name string) (plugin.Description, error) {
		return strangers[slices.IndexFunc(strangers, func(d plugin.Description) bool { return d.Name == name })], nil
	}
	return Load(writeFile(t, "s.toml", text), Options{Describe: describe, Builtin: strangers, Sets: sets})
}

func TestDefaultsAreChosenByWhatPluginsDeclare(t *testing.T) {
	reels := func(header string) string {
		return fmt.Sprintf("[learner]\nreels = %q\n", writeFile(t, "log.csv", header+"\n1,2\n"))
	}
	for text, want := range map[string]string{
		"[problem]\nJ = 'x^2'\n":         "wander slopes",
		reels("a,b"):                     "tape slopes",
		reels("a,move"):                  "tape moves",
		reels("a,move") + "raw = true\n": "tape slopes",
	} {
		s, err := loadStrangers(t, text+"[estimator]")
		if err != nil {
			t.Fatal(err)
		}
		if got := s.Learner.Plugin.Name + " " + s.Estimators[0].Plugin.Name; got != want {
			t.Errorf("%s\ngot %s, want %s", text, got, want)
		}
	}
}

func TestARecordingFillsInWhatTheUserDidNotGive(t *testing.T) {
	recorded := func(settings string) string {
		header := `{"columns": ["w"], "wide": 0, "dtype": "float64", "settings": ` + settings + "}"
		return fmt.Sprintf("[learner]\nreels = %q\n", writeFile(t, "log.qlog", "qsim-log 1\n"+header+"\n"))
	}
	want := func(want, text string, sets ...string) *Scenario {
		t.Helper()
		s, err := loadStrangers(t, text, sets...)
		if err != nil {
			t.Fatal(err)
		}
		options := s.Learner.Options
		if got := fmt.Sprint(options["drag"], options["pace"], s.Learner.Defaulted, options["map"]); got != want {
			t.Errorf("with %q, drag, pace, the defaults and map are %s, want %s", sets, got, want)
		}
		return s
	}
	text := recorded(`{"drag": 0.5, "map": "elsewhere.csv", "unheard_of": 1}`)
	saved := want("0.5 1 [raw pace] <nil>", text).TOML()
	want("0.5 1 [raw pace] <nil>", saved)
	want("0.5 1 [raw] <nil>", saved, "learner.pace=1")
	want("0.5 2 [raw] <nil>", strings.Replace(saved, "pace = 1.0", "pace = 2.0", 1))

	overridden := want("0 1 [raw pace] <nil>", text, "learner.drag=0")
	want("0 1 [raw pace] <nil>", overridden.TOML())
	if notes := fmt.Sprint(overridden.Unused.Notes); !strings.Contains(notes, "learner.drag = 0.0 is used, and not the 0.5") {
		t.Error(notes)
	}

	want("0 1 [] <nil>", want("0 1 [] <nil>", text+"drag = 0\npace = 1\nraw = false").TOML())

	text = recorded(`{"drag": 7}`)
	if _, err := loadStrangers(t, text); err == nil || !strings.Contains(err.Error(), "its setting drag must be below 1") {
		t.Error(err)
	}
	want("0.9 1 [raw pace] <nil>", text, "learner.drag=0.9")
}
