// Package slurm submits a sweep as one job array, and a job that builds its report afterwards.
package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Job is a sweep to submit. Empty settings are left to the cluster.
type Job struct {
	Dir                              string // absolute
	Cells                            int
	Partition, Account, Time, Memory string
	CPUs, MaxRunning, Tasks          int
	Flags                            []string // for qsim in each task
}

// Program is the sweep's own copy of qsim. It outlasts a temporary build, and any upgrade.
const Program = "slurm/qsim"

var plain = regexp.MustCompile(`^[\w.,:@+-]*$`)

// quote makes one shell word of any text.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// The signal comes shortly before the time limit. qsim then writes a checkpoint, and the task
// goes back into the queue. A task that Slurm requeues itself gets SIGTERM, and does the same.
const tasksBody = `
cd %s || exit 1
./%s sweep-task . "$SLURM_ARRAY_TASK_ID" %d --jobs "${SLURM_CPUS_PER_TASK:-1}"%s &
qsim=$!
trap 'late=1; kill -TERM "$qsim"' USR1
trap 'kill -TERM "$qsim"' TERM
while wait "$qsim"; status=$?; kill -0 "$qsim" 2>/dev/null; do :; done
if [ -n "${late:-}" ] && [ "${SLURM_RESTART_COUNT:-0}" -lt 100 ]; then
	scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
fi
exit "$status"
`

// Scripts returns the scripts of the array and of the report. If there are more cells than an array
// may have tasks, each task takes every so-manyth cell.
func (j Job) Scripts(ctx context.Context) (tasks, report string, err error) {
	if strings.Contains(j.Dir, `\`) {
		return "", "", fmt.Errorf("sbatch cannot write logs under %s, which has a backslash; choose another --out", j.Dir)
	}
	common := "#!/bin/sh\n#SBATCH --open-mode=append\n"
	for _, setting := range [][2]string{{"partition", j.Partition}, {"account", j.Account}, {"time", j.Time}, {"mem", j.Memory}} {
		if !plain.MatchString(setting[1]) {
			return "", "", fmt.Errorf("--%s %q may hold only letters, digits and _.,:@+-", setting[0], setting[1])
		} else if setting[1] != "" {
			common += fmt.Sprintf("#SBATCH --%s=%s\n", setting[0], setting[1])
		}
	}
	n := min(j.Cells, cmp.Or(j.Tasks, j.Cells), largestArray(ctx))
	array, flags := fmt.Sprintf("0-%d", n-1), ""
	if j.MaxRunning > 0 {
		array += fmt.Sprintf("%%%d", j.MaxRunning)
	}
	for _, flag := range j.Flags {
		flags += " " + quote(flag)
	}
	tasks = common + fmt.Sprintf("#SBATCH --job-name=qsim\n#SBATCH --array=%s\n#SBATCH --cpus-per-task=%d\n", array, max(1, j.CPUs)) +
		"#SBATCH --requeue\n#SBATCH --signal=B:USR1@30\n" + fmt.Sprintf(tasksBody, quote(j.Dir), Program, n, flags)
	report = common + fmt.Sprintf("#SBATCH --job-name=qsim-report\n\ncd %s && exec ./%s report .\n", quote(j.Dir), Program)
	return tasks, report, nil
}

// largestArray asks the cluster for its limits. Where there is none to ask, it takes Slurm's default.
func largestArray(ctx context.Context) int {
	config, _ := exec.CommandContext(ctx, "scontrol", "show", "config").Output()
	limit := 1001
	for _, pattern := range []string{`MaxArraySize\s*=\s*(\d+)`, `max_array_tasks=(\d+)`} {
		if match := regexp.MustCompile(pattern).FindSubmatch(config); match != nil {
			if n, _ := strconv.Atoi(string(match[1])); n > 0 {
				limit = min(limit, n)
			}
		}
	}
	return limit
}

// A Submitted job has a number, and perhaps the name of the cluster that took it.
type Submitted struct{ ID, Cluster string }

func (s Submitted) String() string {
	if s.Cluster == "" {
		return s.ID
	}
	return s.ID + " on the cluster " + s.Cluster
}

var (
	directive = regexp.MustCompile(`(?m)^#SBATCH (\S+)$`)
	jobLine   = regexp.MustCompile(`(?m)^(\d+)(?:;(\S+))?\r?$`)
)

// Submit sends a script in the job's folder to sbatch. Only the log's own name is a pattern.
func (j Job) Submit(ctx context.Context, script, log string, flags ...string) (Submitted, error) {
	text, err := os.ReadFile(filepath.Join(j.Dir, script))
	if err != nil {
		return Submitted{}, err
	}
	// Variables such as SBATCH_ACCOUNT override a script's directives, but not the command line.
	header, _, _ := strings.Cut(string(text), "\n\n")
	args := []string{"--parsable", "--output=" + strings.ReplaceAll(j.Dir, "%", "%%") + "/slurm/" + log}
	for _, match := range directive.FindAllStringSubmatch(header, -1) {
		args = append(args, match[1])
	}
	cmd := exec.CommandContext(ctx, "sbatch", slices.Concat(args, flags, []string{script})...)
	var complaint strings.Builder
	cmd.Dir, cmd.Stderr = j.Dir, &complaint
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool { // these have no flag that turns them off
		return strings.HasPrefix(v, "SBATCH_ARRAY_INX=") || strings.HasPrefix(v, "SBATCH_WAIT=")
	})
	out, err := cmd.Output()
	_, exited := errors.AsType[*exec.ExitError](err)
	// With --wait, sbatch ends as the job does. The job's number shows that it was taken.
	switch jobs := jobLine.FindAllStringSubmatch(string(out), -1); {
	case jobs != nil && (err == nil || slices.Contains(flags, "--wait")):
		return Submitted{jobs[len(jobs)-1][1], jobs[len(jobs)-1][2]}, ctx.Err()
	case err == nil:
		return Submitted{}, fmt.Errorf("sbatch gave no job's number for %s, but printed %.200q; look in squeue before you submit again", script, out)
	case exited:
		return Submitted{}, fmt.Errorf("sbatch refused %s: %s", script, strings.TrimSpace(complaint.String()+string(out)))
	}
	return Submitted{}, fmt.Errorf("cannot submit to Slurm: %v", err)
}
