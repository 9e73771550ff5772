package run

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/qsim-project/qsim/framework/result"
)

// Version returns the version of qsim in this program.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == "github.com/qsim-project/qsim" && module.Version != "" {
				return module.Version
			}
		}
	}
	return "(devel)"
}

// commit returns the commit that qsim was built from, with "+dirty" if the sources had changed since.
// It returns "" if the build does not know.
var commit = sync.OnceValue(func() string {
	settings := map[string]string{}
	if info, ok := debug.ReadBuildInfo(); ok && info.Path == "github.com/qsim-project/qsim/cmd/qsim" {
		for _, s := range info.Settings {
			settings[s.Key] = s.Value
		}
	}
	if revision := settings["vcs.revision"]; revision != "" {
		return revision + map[string]string{"true": "+dirty"}[settings["vcs.modified"]]
	}
	// "go run" records no commit. But it has only just built the program, so git knows.
	if _, source, _, _ := runtime.Caller(0); len(settings) > 0 && strings.Contains(os.Args[0], "go-build") {
		out, _ := exec.Command("git", "-C", filepath.Dir(source), "describe", "--always", "--abbrev=40", "--exclude=*", "--dirty=+dirty").Output()
		return strings.TrimSpace(string(out))
	}
	return ""
})

// commandFor returns the arguments of a command that applies some settings to a scenario.
func commandFor(verb, scenario string, sets []string) []string {
	command := []string{verb, scenario}
	for _, set := range sets {
		command = append(command, "--set", set)
	}
	return command
}

func (m *manifest) provenance() result.Provenance {
	return result.Provenance{Command: slices.Clone(m.Command), Commit: commit(), Scenario: m.Scenario}
}
