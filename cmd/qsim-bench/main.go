// Qsim-bench runs qsim beside its peers, and prints the ratios. Run it in a checkout:
//
//	go run ./cmd/qsim-bench -python PYTHON
//
// That Python needs NumPy, Numba, POT, PySINDy and PyTorch, and the machine needs taskset. docs/performance.md gives the method.
package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

//go:embed peers.py
var peers []byte

var (
	python = flag.String("python", "python3", "the Python that runs the peers")
	only   = flag.String("only", "", "run only the cases whose names hold this text")
	trials = flag.Int("trials", 5, "trials of each case, of which the median counts")
)

type bench struct {
	dir    string
	prefix []string // of each command line
}

// on confines all of a command's processes to some cores.
func (b bench) on(cores string) bench { return bench{b.dir, []string{"taskset", "-c", cores}} }

func main() {
	flag.Parse()
	log.SetFlags(0)
	if *trials < 1 {
		log.Fatal("-trials must be at least 1")
	}
	dir, err := os.MkdirTemp("", "qsim-bench")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	defer func() {
		if failure := recover(); failure != nil {
			os.RemoveAll(dir)
			log.Fatal(failure)
		}
	}()
	b := bench{dir: dir}
	b.write("peers.py", peers)
	measure("go", "build", "-o", b.path("qsim"), "github.com/qsim-project/qsim/cmd/qsim")
	b.throughput()
	b.transport()
	b.scaling()
	b.fitting()
	b.episodes()
	b.agents()
	b.states()
	b.tall()
	b.recording()
	b.audit()
	b.twin()
}

func (b bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b bench) write(name string, data []byte) {
	if err := os.WriteFile(b.path(name), data, 0o644); err != nil {
		panic(err)
	}
}

// A cost is what a command took. Its CPU time includes that of the processes that it waited for.
type cost struct {
	cpu, wall float64
	output    []byte
	// The rest is as it printed them.
	Rate, W2, Error, Correlation, With, Without float64
	MDP                                         struct{ Correlation float64 }
}

func measure(name string, args ...string) (c cost) {
	cmd := exec.Command(name, args...)
	var notices bytes.Buffer
	cmd.Stderr, cmd.Env = &notices, append(os.Environ(), "OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1")
	began := time.Now()
	out, err := cmd.Output()
	if err == nil && bytes.HasPrefix(out, []byte("{")) {
		err = json.Unmarshal(out, &c)
	}
	if err != nil {
		panic(fmt.Sprintf("%v: %v\n%s", cmd, err, &notices))
	}
	c.output = out
	c.cpu, c.wall = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), time.Since(began).Seconds()
	return c
}

func (b bench) command(line ...string) cost {
	line = slices.Concat(b.prefix, line)
	return measure(line[0], line[1:]...)
}

func (b bench) qsim(args ...string) cost {
	return b.command(append([]string{b.path("qsim")}, args...)...)
}

func (b bench) peer(args ...string) cost {
	return b.command(append([]string{*python, b.path("peers.py")}, args...)...)
}

func (b bench) runFolder() string { return b.path(fmt.Sprint("run", b.prefix)) }

func (b bench) run(line string) cost {
	out := b.runFolder()
	os.RemoveAll(out)
	return b.qsim(append(strings.Fields("run "+line), "--out", out)...)
}

// compare measures two sides in turn, so that both meet the machine in the same state.
func compare(trial func() (above, below float64)) string {
	pairs := make([][2]float64, *trials)
	for i := range pairs {
		pairs[i][0], pairs[i][1] = trial()
	}
	sides, ratio := summarise(pairs)
	return sides + " | " + ratio
}

// summarise returns the cells of the pair with the median ratio, and that ratio with its range.
func summarise(pairs [][2]float64) (sides, ratio string) {
	of := func(p [2]float64) float64 { return p[0] / p[1] }
	slices.SortFunc(pairs, func(p, q [2]float64) int { return cmp.Compare(of(p), of(q)) })
	median := pairs[(len(pairs)-1)/2]
	return fmt.Sprintf("%.3g | %.3g", median[0], median[1]), fmt.Sprintf("%.2f (%.2f to %.2f)", of(median), of(pairs[0]), of(pairs[len(pairs)-1]))
}

func (b bench) throughput() {
	header := sync.OnceFunc(func() {
		fmt.Println("| million steps per CPU second | qsim | Numba | ratio | ratio with qsim on two cores |\n|---|--:|--:|--:|--:|")
	})
	for _, c := range []struct {
		loop       string
		dim, steps int
	}{
		{"sgld", 2, 4096 * 20_000}, {"sgld", 10, 4096 * 20_000}, {"psgld", 2, 4096 * 20_000}, {"psgld", 10, 4096 * 20_000},
		{"multikernel", 2, 4096 * 2000}, {"reinforce", 2, 4096 * 2000},
	} {
		if name := fmt.Sprintf("%s, N = %d", c.loop, c.dim); strings.Contains(name, *only) {
			header()
			rate := func(cores string) float64 {
				return float64(c.steps) / b.on(cores).run(fmt.Sprintf("bench-%s --samples-only --set problem.dim=%d", c.loop, c.dim)).cpu / 1e6
			}
			var spread [][2]float64
			cells := compare(func() (float64, float64) {
				ours, theirs := rate("0"), b.on("0").peer(c.loop, fmt.Sprint(c.dim)).Rate/1e6
				spread = append(spread, [2]float64{rate("0,1"), theirs})
				return ours, theirs
			})
			_, ratio := summarise(spread)
			fmt.Printf("| %s | %s | %s |\n", name, cells, ratio)
		}
	}
}

func (b bench) transport() {
	if !strings.Contains("w2", *only) {
		return
	}
	fmt.Println("\n| CPU seconds for W2 on 4,000 points | POT | qsim | ratio | difference in W2 |\n|---|--:|--:|--:|--:|")
	for _, dim := range []int{2, 10} {
		rng := rand.New(rand.NewPCG(1, 0))
		for name, shift := range []float64{0, 0.5} {
			var text []byte
			for range 4000 {
				text = fmt.Append(text, shift+rng.NormFloat64())
				for range dim - 1 {
					text = fmt.Append(text, ",", rng.NormFloat64())
				}
				text = append(text, '\n')
			}
			b.write(fmt.Sprint(name), text)
		}
		var apart float64
		cells := compare(func() (float64, float64) {
			ours, theirs := b.qsim("w2", "--json", b.path("0"), b.path("1")), b.peer("w2", b.path("0"), b.path("1"))
			apart = max(apart, math.Abs(ours.W2-theirs.W2))
			return 1 / theirs.Rate, ours.cpu
		})
		fmt.Printf("| N = %d | %s | %.0e |\n", dim, cells, apart)
	}
}

// atMeanSpeed returns the time of a job at the mean speed of two cores, which on a shared machine differ.
func atMeanSpeed(first, second float64) float64 { return 2 / (1/first + 1/second) }

func (b bench) scaling() {
	if !strings.Contains("scaling", *only) {
		return
	}
	fmt.Println("\n| wall seconds | one core | two cores | ratio |\n|---|--:|--:|--:|")
	for _, line := range []string{
		"bench-sgld", "bench-sgld --set sampler.sgld.steps=1e5", "bench-sgld --set problem.dim=10", "bench-psgld", "bench-psgld --set problem.dim=10", "bench-multikernel", "bench-reinforce", "mdp",
	} {
		name := line
		if line != "mdp" {
			line += " --samples-only"
		}
		fmt.Printf("| %s | %s |\n", name, compare(func() (float64, float64) {
			first, both, second := b.on("0").run(line).wall, b.on("0,1").run(line).wall, b.on("1").run(line).wall
			return atMeanSpeed(first, second), both
		}))
	}
	const line = "bench-psgld --samples-only"
	fmt.Printf("| control: two separate runs of bench-psgld | %s |\n", compare(func() (float64, float64) {
		alone, beside := atMeanSpeed(b.on("0").run(line).wall, b.on("1").run(line).wall), make(chan float64)
		go func() { beside <- b.on("1").run(line).wall }()
		return 2 * alone, atMeanSpeed(b.on("0").run(line).wall, <-beside)
	}))
}
