package main

import (
	"fmt"
	"strings"
	"testing"
)

// The folder's name would run commands, if it were not kept as text.
const awkward = `"it's \$(touch bad) %j x"`

func TestDryRun(t *testing.T) {
	s := newShell(t)
	s.write("s.toml", small)
	const line = "qsim sweep s.toml --slurm --dry-run --seeds 2 --vary problem.beta=1,2 --out " + awkward
	s.want(0, line+" --partition short --account lab --time 1:00:00 --mem 2G --max-running 4 > script; sh -n script; cat script; ls",
		"#SBATCH --array=0-3%4\n", "--partition=short\n", "--account=lab\n", "--time=1:00:00\n", "--mem=2G\n", `it'\''s $(touch bad) %j x'`, "s.toml\nscript\n")
	s.want(2, line+" --account 'a\nrm x'", "--account")
	s.want(0, `mkdir bin; printf '#!/bin/sh\necho MaxArraySize = 3\n' > bin/scontrol; chmod +x bin/scontrol; PATH="$PWD/bin:$PATH" `+line, "--array=0-2\n", `"$SLURM_ARRAY_TASK_ID" 3 `)
}

func needSlurm(t *testing.T) shell {
	s := newShell(t)
	// A machine that can reach a real cluster must not get jobs from a plain go test.
	need(t, "a Slurm for tests (.ci/slurm starts one)", `test -n "$QSIM_TEST_SLURM" && sinfo`)
	return s
}

func TestASweepOnSlurmMatchesALocalOne(t *testing.T) {
	s := needSlurm(t)
	s.write("s.toml", small)
	const line = "qsim sweep s.toml --seeds 2 --vary 'problem.J=dot(x, x),sum(x^4)' --vary problem.beta=1,-1 --out "
	s.want(1, line+"local", "4 of 8 cells")
	s.want(1, line+awkward+" --slurm --wait --time 5 --max-running 2", "4 of 8 cells")
	s.want(0, "cmp local/summary.csv "+awkward+"/summary.csv; cmp local/report.html "+awkward+`/report.html; ran=$(find . -name bad); test -z "$ran"`)
}

func TestATaskNearItsTimeLimitGoesOnFromItsCheckpoint(t *testing.T) {
	s := needSlurm(t)
	s.write("s.toml", small)
	const line = "qsim sweep s.toml --vary sampler.sgld.steps=4e6 --samples-only --out "
	job := strings.Fields(strings.SplitAfter(s.want(0, line+"cluster --slurm --time 5 --checkpoint-every 100ms 2>&1"), "as job ")[1])[0]
	job = strings.TrimSuffix(job, ";")
	s.await("cluster/cells/0/checkpoints/latest")
	s.want(0, "scancel --batch --signal=USR1 "+job) // as Slurm does before the limit
	// A requeued job is held back for two minutes, unless it is told otherwise.
	// It cannot start at once, since Slurm revokes its credentials up to the second of the requeue.
	s.want(0, fmt.Sprintf("for i in $(seq 600); do scontrol show job %s | grep -q 'JobState=PENDING' && break; sleep 0.1; done; test -e cluster/cells/0/checkpoints/latest; scontrol update job=%[1]s StartTime=now+3", job))
	s.await("cluster/summary.csv")
	s.want(0, line+"local; cmp local/cells/0/samples/sgld.csv cluster/cells/0/samples/sgld.csv; cat cluster/slurm/task-0.log", "interrupted")
}

// withSbatch puts a script in the place of sbatch, and returns the start of a line that finds it. It notes its arguments.
func (s shell) withSbatch(script string) string {
	s.write("s.toml", small)
	s.write("sbatch", "#!/bin/sh\necho \"$@\" >> '"+s.path("calls")+"'\n"+script)
	return `chmod +x sbatch; PATH="$PWD:$PATH" SBATCH_ACCOUNT=other `
}

func TestSbatchGetsEachSettingAsAFlag(t *testing.T) {
	s := newShell(t)
	with := s.withSbatch("echo 'Welcome to the cluster'; echo '123;north'")
	s.want(0, with+"qsim sweep s.toml --seeds 5 --slurm --account lab --partition short --time 5 --out grid", "job 123 on the cluster north")
	s.want(0, "tail -1 calls", "--account=lab", "--partition=short", "--time=5", "--dependency=afterany:123 --clusters=north")
	s.want(0, "rm calls; "+with+"qsim resume grid --slurm --tasks 2 --time 9; cat calls", "--account=lab", "--time=9", "--array=0-1 ", "slurm/report.sh")
}

func TestOnlyANumberIsAJob(t *testing.T) {
	s := newShell(t)
	s.want(1, s.withSbatch("echo 'over your quota'; exit 1")+"qsim sweep s.toml --seeds 2 --slurm", "sbatch refused", "over your quota")
	s.want(1, s.withSbatch("echo 7; exit 1")+"qsim sweep s.toml --seeds 2 --slurm", "sbatch refused")
	s.want(1, s.withSbatch("echo queued")+"qsim sweep s.toml --seeds 2 --slurm", "no job's number")
}
