package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"
)

// These tests ask that a run's folder and its report can be passed on, and give nothing else away.

// descent returns a log of a bowl whose minimum is at (1, −2). Each row is spelt by a format of its run, step, w0 and w1.
func descent(header, format string) string {
	rng, text := rand.New(rand.NewPCG(7, 7)), header
	for run := range 12 {
		w0, w1 := 2*rng.NormFloat64(), 2*rng.NormFloat64()
		for step := range 30 {
			text += fmt.Sprintf(format, run, step, w0, w1) + "\n"
			w0 -= 0.05 * (w0 - 1 + 0.3*rng.NormFloat64())
			w1 -= 0.05 * (3*(w1+2) + 0.3*rng.NormFloat64())
		}
	}
	return text
}

func TestAFolderKeepsOnlyWhatWasUsed(t *testing.T) {
	s := newShell(t)
	s.write("log.csv", descent("run,step,w0,w1,host\n", "%d,%d,%g,%g,SECRET"))
	s.write("log.jsonl", descent("", `{"run": %d, "step": %d, "w0": %g, "w1": %g, "host": "SECRET"}`))
	s.write("long.csv", descent("run,step,key,value\n", "%d,%d,w0,%g\n%[1]d,%[2]d,w1,%[4]g\n%[1]d,%[2]d,loss,7654321"))
	s.write("d.csv", "name,a,salary\nSECRET,0.5,7654321\nSECRET,1.5,7654321\n")
	const known = " --step-size 0.05 --data d=d.csv --cost 'mean(d, (x[0] - .a)^2) / 2 + k * (x[1] + 2)^2' --unknown k=1"
	for k, log := range []string{"log.csv", "log.jsonl", "long.csv", "- --follow < log.csv"} {
		dir := fmt.Sprint("run", k)
		s.want(0, "qsim fit "+log+known+" --out "+dir, "holds copies of the data that were used (2 files, in inputs/)")
		s.want(1, "grep -rl -e SECRET -e 7654321 "+dir)
		s.want(0, fmt.Sprintf("qsim run %s/scenario.toml --out %[1]s-again; qsim report %[1]s", dir))
		first, again := s.result(dir), s.result(dir+"-again")
		if k := first.Estimators["parametric"].Params; len(k) != 1 || !reflect.DeepEqual(k, again.Estimators["parametric"].Params) {
			t.Errorf("%s gives %v, and its copy %v", log, k, again.Estimators["parametric"].Params)
		}
	}
}

func TestAReportNamesNoFolder(t *testing.T) {
	s := newShell(t)
	os.MkdirAll(s.path("Jo Private/logs"), 0o700)
	s.write("Jo Private/logs/log.csv", descent("run,step,w0,w1\n", "%d,%d,%g,%g"))
	s.write("Jo Private/logs/s.toml", fmt.Sprintf("[learner]\nfile = %q\nstep_size = 0.05\n[estimator.field]", s.path("Jo Private/logs/log.csv")))
	s.want(0, `home="$PWD/Jo Private"
		qsim fit "$home/logs/log.csv" --step-size 0.05 --out "$home/a"
		qsim fit "Jo Private/logs/*.csv" --step-size 0.05 --follow --idle 10ms --out "$home/b"
		qsim compare "$home/a" "$home/b" --out "$home/c"
		qsim sweep "$home/logs/s.toml" --seeds 2 --out "$home/d"`)
	s.want(0, "cat Jo*/a/report.md", "qsim fit log.csv --step-size 0.05")
	found := s.want(0, `grep -rl Private Jo*/[abcd] --include='report.*' --include='summary.*' --include=result.json --include=comparison.json || true`)
	if found != "" {
		t.Error(found)
	}
}

func TestAStateIsNoFormulaInASavedStream(t *testing.T) {
	s := newShell(t)
	s.write("episodes.csv", "episode,state,action\n"+strings.Repeat("1,=A(1),@b\n1,-1,+\n", 10))
	s.write("s.toml", "[learner]\nfile = 'episodes.csv'")
	for _, dir := range []string{"a", "b"} { // the second run reads what the first wrote
		s.want(0, "qsim run s.toml --samples-only --save-stream --out "+dir+"; cp a/stream/log.csv episodes.csv; cat "+dir+"/stream/log.csv", ",0,'=A(1),'@b,", ",1,-1,'+,")
	}
}

func TestAHangupEndsAFollowedRunWithItsReport(t *testing.T) {
	s := newShell(t)
	s.write("log.csv", descent("run,step,w0,w1\n", "%d,%d,%g,%g"))
	s.want(0, "qsim fit log.csv --step-size 0.05 --follow --out live & until test -e live/result.json; do sleep 0.05; done; kill -HUP $!; wait $!", "one minimum")
	if s.result("live").Live {
		t.Error("the last result is still live")
	}
}
