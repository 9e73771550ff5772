package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// These tests hold this build against the last release, which they take from the git history.
const releasedCommit = "97eb1f3"

var unpackRelease = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(filepath.Dir(program), "release")
	script := `mkdir "$1"; git -C "$2" archive "$3" | tar -x -C "$1"; cd "$1"; go build -buildvcs=false ./cmd/qsim`
	if out, err := exec.Command("sh", "-ec", script, "sh", dir, checkout(), releasedCommit).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return dir, nil
})

// release returns a folder that holds the released sources, and their program as qsim.
func release(t *testing.T) string {
	costly(t)
	if exec.Command("git", "-C", checkout(), "cat-file", "-e", releasedCommit).Run() != nil {
		t.Skip("this copy lacks the history that holds the release")
	}
	dir, err := unpackRelease()
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestTheGoAPIIsCompatibleWithTheRelease(t *testing.T) {
	s, old := newShell(t), release(t)
	const module = "github.com/qsim-project/qsim"
	apidiff := strings.TrimSpace(s.want(0, fmt.Sprintf("go tool -C '%s/framework/internal/tools' -n apidiff", checkout())))
	s.want(0, fmt.Sprintf("cd '%s'; '%s' -m -w '%s' %s", old, apidiff, s.path("old"), module))
	broken := s.want(0, fmt.Sprintf("cd '%s'; '%s' -m -incompatible '%s' %s", checkout(), apidiff, s.path("old"), module))
	if strings.TrimSpace(broken) != "" {
		t.Error(broken)
	}
}

// rounding is how far a number may move because a sum over data or over states is taken in another order.
const rounding = 1e-7

// differences lists what a result.json held that another lacks or has changed. The other may add to it.
func differences(old, now string) (found []string) {
	// These say which build ran, or are prose, or were read wrongly from the draws at the release.
	free := regexp.MustCompile(`^\.(version|plugins)$|\.(text|note|sentence|detail|minima|cost_rmse)$`)
	var compare func(path string, old, now any)
	compare = func(path string, old, now any) {
		if free.MatchString(path) {
			return
		}
		switch old := old.(type) {
		case map[string]any:
			table, _ := now.(map[string]any)
			for key, value := range old {
				compare(path+"."+key, value, table[key])
			}
			return
		case []any:
			if list, _ := now.([]any); len(list) == len(old) {
				for i, value := range old {
					compare(fmt.Sprint(path, ".", i), value, list[i])
				}
				return
			}
		case float64:
			if v, ok := now.(float64); ok && math.Abs(v-old) <= rounding*(1+math.Abs(old)) {
				return
			}
		default:
			if old == now {
				return
			}
		}
		found = append(found, fmt.Sprintf("%s was %v, and is %v", path, old, now))
	}
	var before, after any
	if json.Unmarshal([]byte(old), &before) != nil || json.Unmarshal([]byte(now), &after) != nil {
		return []string{"a result is not JSON"}
	}
	compare("", before, after)
	slices.Sort(found)
	return found
}

func TestDifferencesSeesAChangeButNotAnAddition(t *testing.T) {
	got := differences(`{"a": [1, 2], "b": "x", "c": 3}`, `{"a": [1, 2.001], "c": 3, "d": 4}`)
	if !slices.Equal(got, []string{".a.1 was 2, and is 2.001", ".b was x, and is <nil>"}) {
		t.Error(got)
	}
}

// Each released scenario must give the samples and the results that it gave then, and the folder
// that the release wrote must open with those results.
func TestScenariosGiveWhatTheyGaveAtTheRelease(t *testing.T) {
	old := release(t)
	for _, path := range must(filepath.Glob(old + "/scenarios/*.toml")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			s := newShell(t)
			flags := "--json"
			if filepath.Base(path) == "theorem-audit.toml" { // its chains freeze, and the stream would stop at a step that depends on timing
				flags += " --set learner.steps=1001"
			}
			now := flags
			if filepath.Base(path) == "logistic.toml" { // the automatic settings now allow for its correlation
				now += " --set sampler.sgld.metric=diagonal"
			}
			before := s.want(0, fmt.Sprintf("'%s/qsim' run '%s' --out old %s", old, path, flags))
			after := s.want(0, fmt.Sprintf("qsim run '%s' --out new %s", path, now))
			for _, file := range must(filepath.Glob(s.path("old/samples/*"))) {
				drawn := func(run string) string { // the rows of the CSV file, as one list in JSON
					_, rows, _ := strings.Cut(s.read(run+"/samples/"+filepath.Base(file)), "\n")
					return "[" + strings.Join(strings.Fields(rows), ",") + "]"
				}
				if moved := differences(drawn("old"), drawn("new")); len(moved) > 0 {
					t.Error(file, moved[0])
				}
			}
			for _, difference := range differences(before, after) {
				t.Error("run again:", difference)
			}
			for _, difference := range differences(before, s.want(0, "qsim report old --json")) {
				t.Error("opened again:", difference)
			}
		})
	}
}

func TestAReleasedSweepOpens(t *testing.T) {
	s, old := newShell(t), release(t)
	flags := "--set learner.steps=20 --vary learner.step_size=0.1,0.2 --seeds 2 --json"
	before := s.want(0, fmt.Sprintf("'%s/qsim' sweep gridworld %s --out whole", old, flags))
	s.want(0, fmt.Sprintf("'%s/qsim' sweep gridworld %s --out bare --samples-only", old, flags))
	for _, folder := range []string{"whole", "bare"} {
		for _, difference := range differences(before, s.want(0, "qsim report --json "+folder)) {
			t.Error(folder, difference)
		}
	}
}

func TestPluginsBuiltOnTheReleasedKitsRun(t *testing.T) {
	old := release(t)
	for _, lang := range []string{"go", "python"} {
		for _, kind := range []string{"learner", "sampler"} {
			t.Run(kind+" in "+lang, func(t *testing.T) {
				s := newShell(t)
				s.want(0, fmt.Sprintf("'%s/qsim' plugin new aged --kind %s --lang %s --sdk '%[1]s'", old, kind, lang))
				if lang == "go" {
					s.want(0, "cd aged; go build")
				} else {
					need(t, "Python with NumPy, grpcio and protobuf", pythonKit)
				}
				s.want(0, "qsim plugin test aged --plugin-dir aged")
				sampler := map[string]string{"learner": "multikernel", "sampler": "aged"}[kind]
				flags := fmt.Sprintf("aged/scenario.toml --plugin-dir aged --json --set sampler.%s.steps=30 --set sampler.%[1]s.chains=256", sampler)
				before := s.want(0, fmt.Sprintf("'%s/qsim' run %s --out old", old, flags))
				for _, difference := range differences(before, s.want(0, "qsim run --out new "+flags)) {
					t.Error(difference)
				}
				s.want(0, "diff -r old/samples new/samples")
			})
		}
	}
}
