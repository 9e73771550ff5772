// Qsim-bench runs qsim beside Numba and POT, and prints the ratios. Run it in a checkout:
//
//	go run ./cmd/qsim-bench -python PYTHON
//
// That Python needs NumPy, Numba and POT. docs/performance.md gives the method.
package main

import (
	"bytes"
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
	"time"
)

//go:embed peers.py
var peers []byte

var (
	python = flag.String("python", "python3", "the Python that runs the peers")
	only   = flag.String("only", "", "run only the cases whose names hold this text")
	trials = flag.Int("trials", 3, "runs of qsim, of which the best counts")
)

type bench struct {
	dir    string
	prefix []string // of qsim's command line
}

// on confines all of qsim's processes to some cores.
func (b bench) on(cores string) bench { return bench{b.dir, []string{"taskset", "-c", cores}} }

func main() {
	flag.Parse()
	log.SetFlags(0)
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
	Rate, W2  float64 // as it printed them
}

func measure(name string, args ...string) (c cost) {
	cmd := exec.Command(name, args...)
	cmd.Stderr, cmd.Env = os.Stderr, append(os.Environ(), "OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1")
	began := time.Now()
	out, err := cmd.Output()
	if err == nil && bytes.HasPrefix(out, []byte("{")) {
		err = json.Unmarshal(out, &c)
	}
	if err != nil {
		panic(fmt.Sprintf("%v: %v", cmd, err))
	}
	c.cpu, c.wall = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), time.Since(began).Seconds()
	return c
}

func (b bench) best(args ...string) cost {
	best := cost{cpu: math.Inf(1), wall: math.Inf(1)}
	for range *trials {
		os.RemoveAll(b.path("run"))
		line := slices.Concat(b.prefix, []string{b.path("qsim")}, args)
		c := measure(line[0], line[1:]...)
		best = cost{cpu: min(best.cpu, c.cpu), wall: min(best.wall, c.wall), W2: c.W2}
	}
	return best
}

func (b bench) run(line string) cost {
	return b.best(append(strings.Fields("run "+line), "--out", b.path("run"))...)
}

func (b bench) throughput() {
	fmt.Println("| million steps per CPU second | qsim | Numba | ratio |\n|---|--:|--:|--:|")
	for _, c := range []struct {
		loop       string
		dim, steps int
	}{
		{"sgld", 2, 4096 * 20_000}, {"sgld", 10, 4096 * 20_000}, {"psgld", 2, 4096 * 20_000}, {"psgld", 10, 4096 * 20_000},
		{"multikernel", 2, 4096 * 2000}, {"reinforce", 2, 4096 * 2000},
	} {
		if name := fmt.Sprintf("%s, N = %d", c.loop, c.dim); strings.Contains(name, *only) {
			ours := float64(c.steps) / b.run(fmt.Sprintf("bench-%s --samples-only --set problem.dim=%d", c.loop, c.dim)).cpu
			theirs := measure(*python, b.path("peers.py"), c.loop, fmt.Sprint(c.dim)).Rate
			fmt.Printf("| %s | %.3g | %.3g | %.1f |\n", name, ours/1e6, theirs/1e6, ours/theirs)
		}
	}
}

func (b bench) transport() {
	if !strings.Contains("w2", *only) {
		return
	}
	fmt.Println("\n| CPU seconds for W2 on 4,000 points | qsim | POT | ratio | difference in W2 |\n|---|--:|--:|--:|--:|")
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
		ours, theirs := b.best("w2", "--json", b.path("0"), b.path("1")), measure(*python, b.path("peers.py"), "w2", b.path("0"), b.path("1"))
		fmt.Printf("| N = %d | %.2f | %.2f | %.1f | %.0e |\n", dim, ours.cpu, 1/theirs.Rate, 1/theirs.Rate/ours.cpu, math.Abs(ours.W2-theirs.W2))
	}
}

func (b bench) scaling() {
	if _, err := exec.LookPath("taskset"); err != nil || !strings.Contains("scaling", *only) {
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
		one, two := b.on("0").run(line).wall, b.on("0,1").run(line).wall
		fmt.Printf("| %s | %.2f | %.2f | %.2f |\n", name, one, two, one/two)
	}
}
