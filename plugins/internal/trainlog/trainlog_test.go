package trainlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/table"
)

// saved writes files, given as a name and then its contents, into a new folder.
func saved(t *testing.T, files ...string) (dir string) {
	dir = t.TempDir()
	for k := 0; k < len(files); k += 2 {
		path := filepath.Join(dir, files[k])
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(files[k+1]), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// outline reads a folder, and spells its coordinates and each run's steps and weights, or else the error.
func outline(o Options, dir string) string {
	o.File, _ = table.Files(dir)
	o.UsualNames = true
	l, err := Read(&o, plugin.Env{})
	if err != nil {
		return err.Error()
	}
	defer l.Close()
	text := fmt.Sprint(l.Columns)
	for _, r := range l.Runs {
		text += " " + r.Group + "|"
		l.Each(r, func(one Record) { text += fmt.Sprint(one.Step(), l.Theta(one)) })
	}
	return text
}

func TestColumnsGetTheirRoles(t *testing.T) {
	const plain = "[w0 w1] |0 [1 2]1 [3 4]"
	for _, c := range []struct {
		name, text, want string
		Options
	}{
		{name: "text", text: "step,lr,w0,w1,phase,when\n0,1,1,2,train,2024-01-01 10:00\n1,1,3,4,train,2024-01-01 10:01\n", want: plain},
		{name: "time", text: "step,lr,w0,w1,timestamp,elapsed_s\n0,1,1,2,17e8,0.1\n1,1,3,4,18e8,0.2\n", want: plain},
		{name: "long form", text: "step,key,value,timestamp\n0,w1,2,7\n0,w0,1,8\n0,lr,1,8\n1,w0,3,9\n1,w1,4,9\n1,loss,0,9\n", want: plain},
		{name: "settings", text: `{"lr": 1, "seed": 3, "batch": 8}` + "\n" + `{"step": 0, "w0": 1, "w1": 2}` + "\n" + `{"step": 1, "w0": 3, "w1": 4}`, want: plain},
		{name: "choices", text: "trial,choice,gain\n1,2,50\n2,1,100\n", want: "needs episode, state and action"},
		{name: "thinned", text: ",lr,w0,w1\n0,1,1,2\n10,1,3,4\n", want: "goes up by 10 a row"},

		{name: "infinite rate", text: "lr,w\ninf,1\n1,2\n", want: "the rate is infinite"},
		{name: "comment", text: "// from 2024\n" + `{"lr": 1, "w": 1}` + "\n", want: "log.csv:1: row 1 is not one whole JSON object"},

		{name: "like rates", text: "step,lr-SGD/pg1,lr-SGD/pg2,w0,w1\n0,1,1,1,2\n1,1,1,3,4\n", want: plain},
		{name: "two rates", text: "step,lr-SGD/pg1,lr-SGD/pg2,w0,w1\n0,1,1,1,2\n1,1,2,3,4\n", want: "hold different rates"},
		{name: "one named", text: "step,lr,lr_2,w0,w1\n0,1,1,1,2\n1,1,2,3,4\n", want: plain, Options: Options{StepSize: "lr"}},
		{name: "no rate", text: "step,lr,lr-SGD-momentum,w0,w1\n0,1,0.9,1,2\n1,1,0.9,3,4\n", want: plain},
		{name: "like counters", text: "step,global_step,iterations,lr,w0,w1\n0,5,9,1,1,2\n1,6,9,1,3,4\n", want: plain},
		{name: "two counters", text: "step,global_step,lr,w0,w1\n0,0,1,1,2\n1,10,1,3,4\n", want: "count at different paces"},

		{name: "groups", text: "client,run,lr,w\na,0,1,1\nb,0,1,2\na,1,1,3\na,0,1,4\n", want: "[w] a|0 [1]1 [4] b|0 [2] a|0 [3]", Options: Options{GroupColumn: "client"}},
		{name: "groups alone", text: "p,lr,w\n7,1,1\n8,1,2\n7,1,3\n", want: "[w] 7|0 [1]1 [3] 8|0 [2]", Options: Options{GroupColumn: "p"}},
		{name: "runs as groups", text: "run,lr,w\n7,1,1\n8,1,2\n", want: "[w] 7|0 [1] 8|0 [2]", Options: Options{GroupColumn: "run"}},
		{name: "rates as groups", text: "lr,w\n0.1,1\n0.2,2\n", want: "[w] 0.1|0 [1] 0.2|0 [2]", Options: Options{GroupColumn: "lr"}},
	} {
		if got := outline(c.Options, saved(t, "log.csv", c.text)); !strings.Contains(got, c.want) {
			t.Errorf("%s: %s", c.name, got)
		}
	}
}

func TestALineOfSettingsGivesEveryRunItsRate(t *testing.T) {
	dir := saved(t, "log.jsonl", `{"lr": 0.5}`+"\n"+`{"run": 1, "step": 0, "w": 1}`+"\n"+`{"run": 2, "step": 0, "w": 2}`)
	l, err := Read(&Options{File: []string{filepath.Join(dir, "log.jsonl")}}, plugin.Env{})
	if err != nil {
		t.Fatal(err)
	}
	if rows, _ := l.Records(l.Runs[1], 0, 1); rows[0].Rate() != 0.5 {
		t.Error(rows)
	}
}

func TestFilesOfOtherShapesAreRefused(t *testing.T) {
	dir := saved(t, "a.jsonl", `{"w": [1]}`, "b.jsonl", strings.Repeat(`{"w": [[1, 2]]}`+"\n", 2))
	if got := outline(Options{StepSize: 0.1}, dir); !strings.Contains(got, "b.jsonl has 2 coordinates") {
		t.Error(got)
	}
}

func TestCompiledAndPlainRunsGoTogether(t *testing.T) {
	dir := saved(t, "a.csv", "lr,_orig_mod.w[0]\n1,1\n", "b.csv", "lr,w[0]\n1,2\n")
	if got := outline(Options{Columns: []string{"w"}}, dir); !strings.HasSuffix(got, " |0 [1] |0 [2]") {
		t.Error(got)
	}
}

func TestCheckpointsAsTrainersNameThem(t *testing.T) {
	for names, want := range map[string]string{
		"a/checkpoint-500/model a/checkpoint-1000/model a/model":       "a/checkpoint-*/model 500; a/checkpoint-*/model 1000; left [a/model]",
		"epoch=0-step=50 epoch=1-step=100 epoch=1-step=100-v1 last":    "epoch=*-step=* 50; epoch=*-step=* 100; epoch=*-step=*-v1 100; left [last]",
		"epoch=02-val_loss=0.32 epoch=03-val_loss=0.30":                "epoch=*-val_loss=* 2 epochs; epoch=*-val_loss=* 3 epochs; left []",
		"weights.02-0.35 weights.03-0.31":                              "weights.*-* 2; weights.*-* 3; left []",
		"ppo_1_1000_steps ppo_2_1000_steps":                            "ppo_1_* 1000; ppo_2_* 1000; left []",
		"step_5_seed_3 lr0.1/step-1.5k":                                "step_*_seed_3 5; lr0.1/step-* 1500; left []",
		"global_step500/mp_rank_00_states ckpt_7_fp16/w":               "global_step*/mp_rank_00_states 500; ckpt_*_fp16/w 7; left []",
		"exp1/model_5 exp1/model_6 exp1/final exp2/model_5 exp2/final": "exp1/model_* 5; exp1/model_* 6; exp2/model_* 5; left [exp1/final exp2/final]",
		"resnet18_seed1 resnet18_seed2":                                "resnet18_seed1 log; resnet18_seed2 log; left []",
	} {
		var paths []string
		for name := range strings.FieldsSeq(names) {
			paths = append(paths, "/log/"+name+".npz")
		}
		sources, unplaced := findSources(append(paths, "/log/other.csv"))
		got := ""
		for _, s := range sources[:len(sources)-1] {
			if !s.checkpoint {
				got += s.run + " log; "
			} else if got += fmt.Sprint(s.series, " ", s.step); s.epoch {
				got += " epochs; "
			} else {
				got += "; "
			}
		}
		if got += fmt.Sprint("left ", unplaced); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func checkpoint(w, mean float32, count int32) string {
	header := `{"w": {"dtype": "F32", "shape": [], "data_offsets": [0, 4]}, "bn.running_mean": {"dtype": "F32", "shape": [1], "data_offsets": [4, 8]},
		"calls": {"dtype": "I32", "shape": [], "data_offsets": [8, 12]}}`
	return packed(uint64(len(header))) + header + packed(w, mean, count)
}

func packed(numbers ...any) string {
	var raw []byte
	for _, number := range numbers {
		raw, _ = binary.Append(raw, binary.LittleEndian, number)
	}
	return string(raw)
}

func TestBuffersAreNoWeights(t *testing.T) {
	dir := saved(t, "ck5.safetensors", checkpoint(1, 0.5, 5), "ck6.safetensors", checkpoint(2, 0.6, 6))
	if got := outline(Options{StepSize: 0.1}, dir); got != "[w] |5 [1]6 [2]" {
		t.Error(got)
	}
}

func TestARecordingGivesItsGroupsAndLeavesOutWhatIsUnused(t *testing.T) {
	const header = `qsim-log 2
{"columns": ["step", "idle", "a", "b", "grad_idle", "grad_a", "grad_b"], "wide": 1, "dtype": "float64", "settings": {},` +
		`"groups": 2, "group_settings": ["step_size", "momentum"], "group_of": [0, 1, 0]}` + "\n"
	row := func(step, gradB float64) string {
		return packed([]float64{step, 1, 2, 3, 0, 4, gradB, 0.1, 0.5, 0.2, step})
	}
	dir := saved(t, "0.qlog", header+row(0, 0), "1.qlog", header+row(0, 0)+row(1, 5))
	files, _ := table.Files(dir)
	l, err := Read(&Options{File: files}, plugin.Env{})
	if err != nil {
		t.Fatal(err)
	}
	last, _ := l.Records(l.Runs[1], 1, 2)
	momentum, _ := l.Setting(last[0], 1, "momentum")
	rate, _ := l.Setting(last[0], 0, "step_size")
	if got := fmt.Sprint(l.Columns, l.Groups, momentum, rate); got != "[a b] [[1] [0]] 1 0.1" {
		t.Error(got)
	}
}

func TestAFollowedFileMayBeUnfinished(t *testing.T) {
	for name, text := range map[string]string{"log.parquet": "PAR1 and some pages", "log.jsonl": `{"lr": 0.1, "optimizer": "sgd"}` + "\n"} {
		_, err := Read(&Options{File: []string{saved(t, name, text)}, UsualNames: true}, plugin.Env{Follow: true})
		if _, waits := errors.AsType[plugin.StartAgain](err); !waits {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAMissingValueNamesNothing(t *testing.T) {
	rows := "episode,state,action\n"
	for episode := range Fewest {
		rows += fmt.Sprint(Fewest-episode, ",0,1\n")
	}
	for last, want := range map[string]string{
		"n/a,0,1": `row 13, column "episode"`, "None,0,1": `column "episode"`, "1,nan,1": `column "state"`,
		"#DIV/0!,0,1": "is no number as the others are", "1,0,NA": "12 actions", "1,0,none": "13 actions",
	} {
		l, err := ReadEpisodes(&Options{File: []string{filepath.Join(saved(t, "log.csv", rows+last+"\n"), "log.csv")}}, plugin.Env{})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(len(l.steps), " actions")
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: %s", last, got)
		}
	}
}

func TestTooManyMovesAreRefusedBeforeAnyIsRead(t *testing.T) {
	path := filepath.Join(saved(t, "log.csv", "episode,state,action\n"+strings.Repeat("1,0,1\n", 60)+"bad\n"+strings.Repeat("1,0,1\n", mostSteps/100)), "log.csv")
	var paths []string
	for range 100 {
		paths = append(paths, path)
	}
	if _, err := ReadEpisodes(&Options{File: paths}, plugin.Env{}); !errors.Is(err, errTooManySteps) {
		t.Error(err)
	}
}
