package framework_test

import (
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// A trainer is SGD on (a − 1)²/2 + (b − 1)², with the settings and the logger that people use.
type trainer struct {
	runs, steps, every         int
	rate, noise                float64
	momentum, dampening, decay float64
	clip, gradientScale        float64
	keras, drops               bool // the rate is inside the velocity; the rate halves every 10 steps
	gradients, ascent          bool
	uncleared                  bool // each gradient is added to the one before
	stepName                   string
}

func (c trainer) log(seed int) string {
	var text strings.Builder
	rng := rand.New(rand.NewPCG(uint64(seed), 19))
	text.WriteString("run," + cmp.Or(c.stepName, "step") + ",lr,a,b" + map[bool]string{true: ",grad_a,grad_b"}[c.gradients] + "\n")
	for run := range cmp.Or(c.runs, 60) {
		x, velocity := vec.Row{1 + 2*rng.NormFloat64(), 1 + 2*rng.NormFloat64()}, make(vec.Row, 2)
		sum := make(vec.Row, 2)
		for step := range cmp.Or(c.steps, 40) {
			rate, noise := cmp.Or(c.rate, 0.02), cmp.Or(c.noise, 0.3)
			if c.drops {
				rate /= float64(int(1) << (step / 10))
			}
			g := vec.Row{x[0] - 1 + noise*rng.NormFloat64(), 2*(x[1]-1) + noise*rng.NormFloat64()}
			if sum.Add(sum, g); c.uncleared {
				copy(g, sum)
			}
			if scale := cmp.Or(c.gradientScale, 1) * map[bool]float64{false: 1, true: -1}[c.ascent]; step%max(1, c.every) == 0 {
				fmt.Fprintf(&text, "%d,%d,%v,%.9g,%.9g", run, step, rate, x[0], x[1])
				text.WriteString(map[bool]string{true: fmt.Sprintf(",%.7g,%.7g", scale*g[0], scale*g[1])}[c.gradients] + "\n")
			}
			if size := math.Sqrt(g.Dot(g)); c.clip > 0 && size > c.clip {
				g.Affine(c.clip/size, g, 0)
			}
			g.AddScaled(g, c.decay, x)
			if step > 0 {
				g.Affine(1-c.dampening, g, 0)
			}
			if c.keras {
				g.Affine(rate, g, 0)
				rate = 1
			}
			velocity.AddScaled(g, c.momentum, velocity)
			x.AddScaled(x, -rate, velocity)
		}
	}
	return text.String()
}

const knownBowl = "[estimator.parametric]\nJ = 'k * (x[0] - m)^2 / 2 + (x[1] - 1)^2'\nunknown = {k = 2, m = 0}"

func fitText(t *testing.T, log, rest string) (*result.Result, *result.Estimator) {
	t.Helper()
	r := run(t, fmt.Sprintf("[learner]\nfile = %q\n%s", write(t, "log.csv", log), rest))
	return r, cmp.Or(r.Estimators["field"], r.Estimators["parametric"])
}

// wantBowl checks that a fit is the trainer's cost, and drew no warning.
func wantBowl(t *testing.T, r *result.Result, e *result.Estimator) {
	t.Helper()
	if codes(r.Learner.Warnings, e.Warnings) != nil || len(e.Minima) != 1 {
		t.Fatal(r.Learner.Warnings, e.Warnings, e.Minima)
	}
	m := e.Minima[0]
	within(t, "the minimum", m.At[0], 1, max(0.02, 4*float64(m.AtSE[0])))
	within(t, "the least curvature", m.Curvatures[0], 1, 0.1)
}

func TestAMisleadingLogIsNamedAndMended(t *testing.T) {
	costly(t)
	t.Parallel()
	for name, c := range map[string]struct {
		trainer
		given, code, advice, mend string // with no code, the fit must be right at once
		inferred                  map[string]float64
	}{
		"every tenth global_step":    {trainer: trainer{stepName: "global_step", every: 10, rate: 0.002, steps: 400}},
		"Keras, with a falling rate": {trainer: trainer{keras: true, momentum: 0.9, drops: true}, given: "momentum = 0.9"},
		"decay, declared":            {trainer: trainer{decay: 0.1}, given: "weight_decay = 0.1"},
		"gradients every 50th step":  {trainer: trainer{gradients: true, every: 50, steps: 300, rate: 0.01}},
		"clipped early on": {trainer{clip: 1.5, steps: 300}, "", "clipped", "learner.clip_norm = 1.5", "clip_norm = 1.5",
			map[string]float64{"clip_norm": 1.5}},
		"decay that the gradients lack": {trainer{decay: 0.1, gradients: true}, "", "steps-disagree", "learner.weight_decay = 0.1", "weight_decay = 0.1",
			map[string]float64{"weight_decay": 0.1}},
		"scaled gradients": {trainer{gradientScale: 8, gradients: true}, "", "steps-disagree", "learner.use_steps", "use_steps = true",
			map[string]float64{"gradient_scale": 0.125}},
		"momentum, every fifth step": {trainer{momentum: 0.9, every: 5, rate: 0.0005, steps: 300}, "", "optimiser-memory", "learner.momentum", "momentum = 0.9", nil},
		"dampening": {trainer{momentum: 0.9, dampening: 0.9}, "momentum = 0.9", "optimiser-memory", "learner.dampening", "dampening = 0.9",
			map[string]float64{"dampening": 0.9}},
		"ascent":       {trainer{ascent: true, gradients: true}, "", "uphill", "learner.maximize = true", "maximize = true", nil},
		"row an epoch": {trainer{stepName: "epoch", rate: 0.02}, "", "unknown-scale", "learner.updates_per_row", "updates_per_row = 1", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := c.log(1)
			if c.code != "" {
				r, _ := fitText(t, log, c.given+"\n"+field)
				if wantWarning(t, r.Learner.Warnings, c.code, c.advice); len(r.Learner.Warnings) > 1 {
					t.Error("there is a false cause too:", r.Learner.Warnings)
				}
				for key, want := range c.inferred {
					within(t, key, r.Learner.Inferred[key], want, 0.03*want)
				}
			}
			r, e := fitText(t, log, c.given+"\n"+c.mend+"\n"+field)
			wantBowl(t, r, e)
		})
	}
}

// No setting mends these: the training must be done again.
func TestAFaultyTrainingIsNamed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		trainer
		code, advice string
	}{
		{trainer{runs: 12, gradients: true, uncleared: true}, "summed-gradients", "zero_grad"},
		{trainer{runs: 12, gradients: true, rate: 1.2}, "training-diverged", "Lower the learning rate"},
		{trainer{runs: 12, gradients: true, rate: 1.2, momentum: 0.1, steps: 200}, "training-diverged", "100%"},
		{trainer{runs: 12, rate: 1.2}, "training-diverged", "Lower the learning rate"},
	} {
		r, _ := fitText(t, c.log(1), knownBowl)
		if wantWarning(t, r.Learner.Warnings, c.code, c.advice); len(r.Learner.Warnings) > 1 {
			t.Error("there is a false cause too:", r.Learner.Warnings)
		}
	}
}

// Steps also grow as a learner leaves a hilltop, or as its rate warms up.
func TestSoundTrainingThatSpeedsUpIsNoFault(t *testing.T) {
	t.Parallel()
	for name, rate := range map[string]func(step int) float64{
		"a steady rate": func(int) float64 { return 0.15 },
		"a warm-up":     func(step int) float64 { return 0.2 * math.Pow(1e-5, float64(59-step)/59) },
	} {
		log, rng := "run,step,lr,x,grad_x\n", rand.New(rand.NewPCG(5, 19))
		for run := range 12 {
			x := 0.05 * rng.NormFloat64()
			for step := range 60 {
				g := 4*x*(x*x-1) + 0.02*rng.NormFloat64()
				log += fmt.Sprintf("%d,%d,%s\n", run, step, commas(vec.Row{rate(step), x, g}))
				x -= rate(step) * g
			}
		}
		if r, e := fitText(t, log, "[estimator.parametric]\nJ = 'k * (x^2 - 1)^2'\nunknown = {k = 2}"); codes(r.Learner.Warnings, e.Warnings) != nil {
			t.Error(name, r.Learner.Warnings, e.Warnings)
		}
	}
}

func TestCopiedRunsCountOnce(t *testing.T) {
	t.Parallel()
	clean := trainer{runs: 12}.log(4)
	_, want := fitText(t, clean, field)
	rows := strings.SplitAfter(clean, "\n")[1:]
	renamed := func(name string, rows []string) string { return name + strings.Join(rows, name) }
	r, got := fitText(t, clean+renamed("whole", rows[:80])+renamed("begun", rows[80:100]), field)
	if wantWarning(t, r.Learner.Warnings, "copied-runs", "3 duplicate runs"); !reflect.DeepEqual(got.Minima, want.Minima) {
		t.Error(got.Minima, want.Minima)
	}

	// This run begins as another does, and ends so too, but differs between.
	fork := renamed("fork", append(rows[:5:5], "0,5,0.02,1.5,0.5\n", rows[6]))
	if r, _ = fitText(t, clean+fork, field); slices.Contains(codes(r.Learner.Warnings), "copied-runs") {
		t.Error(r.Learner.Warnings)
	}
}

func TestRowsThatLoggersLeaveBehindAreCounted(t *testing.T) {
	t.Parallel()
	clean := trainer{}.log(2)
	lines := strings.SplitAfter(clean, "\n")
	spoilt := strings.Join(slices.Concat(lines[:21], []string{"0,19,,,\n"}, lines[21:31], lines[26:41], []string{"0,40,0.02,nan,nan\n"}, lines[41:]), "") + "59,40,0.0"
	_, want := fitText(t, clean, field)
	r, got := fitText(t, spoilt, field)
	counts := map[string]int{}
	for _, s := range r.Learner.Skipped {
		counts[regexp.MustCompile("validation|resume|NaN|half").FindString(s.Reason)] = s.Rows
	}
	if !maps.Equal(counts, map[string]int{"validation": 1, "resume": 5, "NaN": 1, "half": 1}) || !reflect.DeepEqual(got.Minima, want.Minima) {
		t.Error(r.Learner.Skipped, got.Minima, want.Minima)
	}

	lines[100] = "2,19,0.02,1e6,1\n"
	r, got = fitText(t, strings.Join(lines, ""), field)
	if wantWarning(t, got.Warnings, "wild-rows", "run 2"); slices.Contains(codes(r.Learner.Warnings), "narrow-log") {
		t.Error(r.Learner.Warnings)
	}
}

// saveAs saves the trainer's runs in one format, and returns the value of learner.file.
func saveAs(t *testing.T, format string, rows [][5]float64) string {
	dir := t.TempDir()
	save := func(name string, data []byte) {
		os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)
		os.WriteFile(filepath.Join(dir, name), data, 0o644)
	}
	npz := func(arrays map[string]string) []byte {
		var out bytes.Buffer
		archive := zip.NewWriter(&out)
		for _, name := range slices.Sorted(maps.Keys(arrays)) {
			must(archive.Create(name + ".npy")).Write(must(os.ReadFile(arrays[name])))
		}
		archive.Close()
		return out.Bytes()
	}
	for run, part := range slices.Collect(slices.Chunk(rows, 40)) {
		var text bytes.Buffer
		var steps, w []float64
		type row struct {
			Step int64     `parquet:"global_step"`
			W    []float64 `parquet:"w,list"`
		}
		var records []row
		for _, r := range part {
			steps, w, records = append(steps, r[1]), append(w, r[3:]...), append(records, row{int64(r[1]), r[3:]})
			switch name := fmt.Sprintf("run-%d/step-%v.%s", run, r[1], strings.TrimSuffix(format, " checkpoints")); format {
			case "JSON arrays", "gzip":
				fmt.Fprintf(&text, "{\"_step\": %v, \"loss\": 1, \"w\": [%v, %v]}\n", r[1], r[3], r[4])
			case "JSON objects":
				fmt.Fprintf(&text, "{\"step\": %v, \"w\": {\"a\": %v, \"b\": %v}}\n", r[1], r[3], r[4])
			case "npz checkpoints":
				save(name, npz(map[string]string{"w": saveArray(t, r[3:], 2)}))
			case "safetensors checkpoints":
				header := `{"w":{"dtype":"F64","shape":[2],"data_offsets":[0,16]}}`
				save(name, must(binary.Append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), binary.LittleEndian, r[3:])))
			}
		}
		switch name := fmt.Sprint("seed-", run); format {
		case "JSON arrays", "JSON objects":
			save(name+".jsonl", text.Bytes())
		case "gzip":
			var packed bytes.Buffer
			packer := gzip.NewWriter(&packed)
			packer.Write(text.Bytes())
			packer.Close()
			save(name+".jsonl.gz", packed.Bytes())
		case "Parquet":
			parquet.WriteFile(filepath.Join(dir, name+".parquet"), records)
		case "npz":
			save(name+".npz", npz(map[string]string{"step": saveArray(t, steps, 40), "w": saveArray(t, w, 40, 2)}))
		}
	}
	return dir
}

func TestEveryFormatGivesTheSameFit(t *testing.T) {
	costly(t)
	t.Parallel()
	log := trainer{runs: 12}.log(3)
	var rows [][5]float64
	for _, line := range strings.Fields(log)[1:] {
		var r [5]float64
		fmt.Sscanf(line, "%g,%g,%g,%g,%g", &r[0], &r[1], &r[2], &r[3], &r[4])
		rows = append(rows, r)
	}
	_, want := fitText(t, log, knownBowl)
	for _, format := range []string{"JSON arrays", "JSON objects", "gzip", "Parquet", "npz", "npz checkpoints", "safetensors checkpoints"} {
		file := saveAs(t, format, rows)
		if format == "gzip" {
			file += "/seed-*.gz"
		}
		got := run(t, fmt.Sprintf("[learner]\nfile = %q\nstep_size = 0.02\ncolumns = ['w*']\n%s", file, knownBowl)).Estimators["parametric"]
		if !reflect.DeepEqual(got.Params, want.Params) {
			t.Errorf("%s gives %v, and CSV gives %v", format, got.Params, want.Params)
		}
	}
}

// inEpochs returns the classifier's gradient with batches that go through shuffled epochs.
func (c classifier) inEpochs() func(g, w vec.Row, rng *rand.Rand) {
	var left []int
	return func(g, w vec.Row, rng *rand.Rand) {
		if len(left) < 32 {
			left = rng.Perm(len(c.labels))
		}
		batch := c
		batch.features, batch.labels = nil, nil
		for _, row := range left[:32] {
			batch.features, batch.labels = append(batch.features, c.features[row]), append(batch.labels, c.labels[row])
		}
		left = left[32:]
		batch.gradient(g, w, nil)
	}
}

// seeds returns how many seeds a study takes: all of them if QSIM_LONG_TESTS is set, and a few otherwise.
func seeds(few, all int) int {
	if os.Getenv("QSIM_LONG_TESTS") == "" {
		return few
	}
	return all
}

// atLeast checks a share of successes against its target. A short study may fall two standard errors below it.
func atLeast(t *testing.T, what string, successes, trials int, target float64) {
	t.Helper()
	t.Logf("%s: %d of %d", what, successes, trials)
	if n := float64(trials); float64(successes) < n*target-float64(seeds(2, 0))*math.Sqrt(n*target*(1-target))-1e-9 {
		t.Errorf("%s should be at least %.0f%%", what, 100*target)
	}
}

func TestShuffledEpochsAreNotBiased(t *testing.T) {
	costly(t)
	t.Parallel()
	c, n := newClassifier(569, 31, 1, 0.05, 0.02), seeds(5, 100)
	var l2, l1 tally
	for seed := range n {
		d := c.descent(1, 1000, 1)
		d.gradient = c.inEpochs()
		e, _ := d.fit(t, seed, c.form(t))
		l2.add(float64(e.Params["l2"].Value[0]), float64(e.Params["l2"].SE[0]), 0.05)
		l1.add(float64(e.Params["l1"].Value[0]), float64(e.Params["l1"].SE[0]), 0.02)
	}
	atLeast(t, "intervals that hold the L2 weight", int(l2.covered), n, 0.85)
	atLeast(t, "intervals that hold the L1 weight", int(l1.covered), n, 0.85)
}

func TestCleanLogsDrawNoWarning(t *testing.T) {
	costly(t)
	t.Parallel()
	n, quiet := seeds(10, 100), 0
	for seed := range n {
		var r *result.Result
		switch softmax := newClassifier(300, 4, 3, 0.05, 0); seed % 5 {
		case 0:
			r = run(t, softmax.descent(20, 200, 1).scenario(t, seed, softmax.form(t)))
		case 1:
			r = run(t, plain(2, wells).scenario(t, seed, field))
		case 2:
			r, _ = fitText(t, trainer{momentum: 0.9, rate: 0.005, drops: true}.log(seed), "momentum = 0.9\n"+field)
		case 3:
			r, _ = fitText(t, trainer{gradients: true, momentum: 0.5, runs: 30, noise: 1}.log(seed), field)
		case 4:
			r, _ = fitText(t, trainer{gradients: true, every: 50, steps: 400, runs: 300, rate: 0.02}.log(seed), "[sampler.multikernel]\nchains = 256\nsteps = 200")
		}
		warnings := r.Learner.Warnings
		for _, e := range r.Estimators {
			warnings = append(warnings, e.Warnings...)
		}
		for _, s := range r.Samplers {
			warnings = append(warnings, s.Warnings...)
		}
		if len(warnings) == 0 {
			quiet++
		} else {
			t.Log(seed, warnings)
		}
	}
	atLeast(t, "clean logs with no warning", quiet, n, 0.95)
}
