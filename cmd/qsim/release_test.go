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

	"github.com/qsim-project/qsim/framework/result"
)

// These tests hold this build against releases, which they take from the git history.
const (
	releasedCommit = "420aecf" // the last
	format1Commit  = "97eb1f3" // which wrote run folders of format 1
)

var builds = map[string]func() (string, error){releasedCommit: builder(releasedCommit), format1Commit: builder(format1Commit)}

func builder(commit string) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		dir := filepath.Join(filepath.Dir(program), commit)
		script := `mkdir "$1"; git -C "$2" archive "$3" | tar -x -C "$1"; cd "$1"; go build -buildvcs=false ./cmd/qsim`
		if out, err := exec.Command("sh", "-ec", script, "sh", dir, checkout(), commit).CombinedOutput(); err != nil {
			return "", fmt.Errorf("%w: %s", err, out)
		}
		return dir, nil
	})
}

// built returns a folder that holds a release's sources, and their program as qsim.
func built(t *testing.T, commit string) string {
	costly(t)
	if exec.Command("git", "-C", checkout(), "cat-file", "-e", commit).Run() != nil {
		t.Skip("this copy lacks the history that holds the release")
	}
	dir, err := builds[commit]()
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// kitChange matches a line of apidiff's about the packages that plugins are written with.
var kitChange = regexp.MustCompile(`(?m)^- (?:\./|package \S+/qsim/)(?:dsl|framework/(?:plugin|plugin/plugintest|problem|result|vec))((?:\.[^:]+)?): .*`)

// brokenPromises returns those of apidiff's lines that are about a name which was shown.
func brokenPromises(changes string, shown map[string]bool) (broken []string) {
	for _, change := range kitChange.FindAllStringSubmatch(changes, -1) {
		if !slices.ContainsFunc(codeWord.FindAllString(change[1], -1), func(name string) bool { return !shown[name] }) {
			broken = append(broken, change[0])
		}
	}
	return broken
}

func TestOnlyAShownNameIsAPromise(t *testing.T) {
	lines := []string{
		"- ./framework/plugin.Env.Progress: removed",
		"- ./framework/vec.(*Stream).Normal: changed from func(Row) to func()",
		"- package github.com/qsim-project/qsim/framework/vec: removed",
		"- ./framework/plugin.Env.Hidden: removed",
		"- ./framework.Run: removed",
	}
	if got := brokenPromises(strings.Join(lines, "\n"), shownWords(checkout())); !slices.Equal(got, lines[:3]) {
		t.Error(got)
	}
}

func TestTheGoNamesThatTheReleaseShowedStand(t *testing.T) {
	s, old := newShell(t), built(t, releasedCommit)
	const module = "github.com/qsim-project/qsim"
	apidiff := strings.TrimSpace(s.want(0, fmt.Sprintf("go tool -C '%s/framework/internal/tools' -n apidiff", checkout())))
	s.want(0, fmt.Sprintf("cd '%s'; '%s' -m -w '%s' %s", old, apidiff, s.path("old"), module))
	changes := s.want(0, fmt.Sprintf("cd '%s'; '%s' -m -incompatible '%s' %s", checkout(), apidiff, s.path("old"), module))
	t.Log(changes)
	for _, broken := range brokenPromises(changes, shownWords(old)) {
		t.Error(broken)
	}
}

// rounding is how far a number may move because a sum over data or over states is taken in another order.
const rounding = 1e-7

// corrected matches what the changelog lists as corrected: the theorem's bound, which now takes
// its best m, the error of λ₀, which now holds its biases, and the interval of a killed sampler's W2.
var corrected = regexp.MustCompile(`\.theorem\.(log10_bound|bound|unmet)$|\.killing\.lambda0_se$|(killed|-killing)\.w2\.(low|high)$`)

// differences lists what a result.json held that another lacks or has changed. The other may add to it.
func differences(old, now string) (found []string) {
	// These say which build ran and where, or are prose.
	free := regexp.MustCompile(`^\.(version|commit|plugins|dir)$|\.(text|note|sentence|detail)$`)
	var compare func(path string, old, now any)
	compare = func(path string, old, now any) {
		if free.MatchString(path) || corrected.MatchString(path) {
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

// runReleased runs each scenario of a release with its program, into the folder old.
// It then calls check with the flags that it gave, and the result.
func runReleased(t *testing.T, commit string, check func(s shell, arguments, before string)) {
	old := built(t, commit)
	for _, path := range must(filepath.Glob(old + "/scenarios/*.toml")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			s, arguments := newShell(t), fmt.Sprintf("'%s' --json", path)
			if filepath.Base(path) == "theorem-audit.toml" { // its chains freeze, and the stream would stop at a step that depends on timing
				arguments += " --set learner.steps=1001"
			}
			check(s, arguments, s.want(0, fmt.Sprintf("'%s/qsim' run %s --out old", old, arguments)))
		})
	}
}

// fitsALog reports whether a run read a log or fitted a formula. Those methods may improve, and their own studies judge them.
func fitsALog(r result.Result) bool {
	for _, e := range r.Estimators {
		if e.Formula != "" || e.Origin != nil {
			return true
		}
	}
	return r.Learner != nil && r.Learner.Options["file"] != nil
}

// The folder that the release wrote must open with its results, and its scenario must still run.
// Most must also give the samples and the results that they gave then.
func TestScenariosGiveWhatTheyGaveAtTheRelease(t *testing.T) {
	runReleased(t, releasedCommit, func(s shell, arguments, before string) {
		for _, difference := range differences(before, s.want(0, "qsim report old --json")) {
			s.Error("opened again:", difference)
		}
		after := s.want(0, "qsim run --out new "+arguments)
		if fitsALog(s.result("old")) {
			return
		}
		was, now := s.result("old").MDP, s.result("new").MDP
		refitted := was != nil && (was.ScaleUnknown || was.Constraints != nil) // these methods have changed, or take another sample
		for _, difference := range differences(before, after) {
			if !refitted || !strings.HasPrefix(difference, ".mdp") && !strings.HasPrefix(difference, ".estimators") {
				s.Error("run again:", difference)
			}
		}
		for state := 0; refitted && state < len(was.States); state++ {
			for action, v := range was.Advantages[state] {
				if moved := (now.Advantages[state][action] - v) / was.AdvantagesSE[state][action]; !(math.Abs(float64(moved)) < 3) {
					s.Error("an advantage has moved by", moved, "errors")
				}
			}
		}
		for _, file := range must(filepath.Glob(s.path("old/samples/*"))) {
			drawn := func(run string) string { // the rows of the CSV file, as one list in JSON
				_, rows, _ := strings.Cut(s.read(run+"/samples/"+filepath.Base(file)), "\n")
				return "[" + strings.Join(strings.Fields(rows), ",") + "]"
			}
			if moved := differences(drawn("old"), drawn("new")); len(moved) > 0 {
				s.Error(file, moved[0])
			}
		}
	})
}

// misread matches what the release of format 1 read wrongly from its draws.
var misread = regexp.MustCompile(`^\S*\.(minima|cost_rmse)\b`)

func TestFoldersOfFormat1Open(t *testing.T) {
	runReleased(t, format1Commit, func(s shell, _, before string) {
		for _, difference := range differences(before, s.want(0, "qsim report old --json")) {
			if !misread.MatchString(difference) {
				s.Error(difference)
			}
		}
	})
}

// The folder in testdata was written by a release, from six recordings of SGD with a momentum of 0.5
// on a quadratic cost whose minimum is at (1, −2), and whose curvatures are 1 and 3.
func TestAFolderOfFormat2AndItsRecordingsOpen(t *testing.T) {
	s := newShell(t)
	s.want(0, fmt.Sprintf("cp -R '%s/cmd/qsim/testdata/format-2' old; qsim resume old", checkout()), "already finished", "Read the warnings about the learner")
	before := s.read("old/result.json")
	for _, difference := range differences(before, s.want(0, "qsim report old --json")) {
		t.Error(difference)
	}
	// Its scenario has the default where the run took the recordings' momentum.
	s.want(0, "qsim check old/scenario.toml", "momentum = 0.5")
	s.want(0, "qsim check old/scenario.toml --set learner.momentum=0", "momentum = 0.0", "not the 0.5")
	s.want(0, "qsim fit old/inputs/learner.file --out new")
	r := s.result("new")
	if r.Learner.Observations != s.result("old").Learner.Observations || r.Learner.Options["momentum"] != 0.5 {
		t.Error("the recordings were not read whole:", r.Learner)
	}
	m := r.Estimators["field"].Minima[0]
	errors := slices.Concat(m.AtSE, m.CurvaturesSE)
	for i, got := range slices.Concat(m.At, m.Curvatures) {
		if want := []result.Number{1, -2, 1, 3}[i]; !(math.Abs(float64(got-want)) < 4*float64(errors[i])) {
			t.Errorf("got %v ± %v, want %v", got, errors[i], want)
		}
	}
}

func TestReleasedSweepsOpen(t *testing.T) {
	for commit := range builds {
		t.Run(commit, func(t *testing.T) {
			s, old := newShell(t), built(t, commit)
			flags := "--set learner.steps=20 --vary learner.step_size=0.1,0.2 --seeds 2 --json"
			before := s.want(0, fmt.Sprintf("'%s/qsim' sweep gridworld %s --out whole", old, flags))
			s.want(0, fmt.Sprintf("'%s/qsim' sweep gridworld %s --out bare --samples-only", old, flags))
			for _, folder := range []string{"whole", "bare"} {
				for _, difference := range differences(before, s.want(0, "qsim report --json "+folder)) {
					t.Error(folder, difference)
				}
			}
		})
	}
}

func TestPluginsBuiltOnTheReleasedKitsRun(t *testing.T) {
	old := built(t, releasedCommit)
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
