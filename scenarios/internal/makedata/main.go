// Makedata writes the tables of the built-in scenarios. It runs in the scenarios folder.
package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"os"

	"github.com/qsim-project/qsim/internal/yardstick"
)

func main() {
	for name, write := range map[string]func(io.Writer, *rand.Rand){"training-log": trainingLog, "trial": trial, "gridworld": gridworld, "survey": survey, "federated": federated} {
		var text bytes.Buffer
		write(&text, rand.New(rand.NewPCG(1, 0)))
		if err := os.WriteFile("data/"+name+".csv", text.Bytes(), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// trainingLog is SGD on J = (a² − 1)²/2 + a/10 + (b − a/2)², with gradient noise of sd 0.3.
func trainingLog(w io.Writer, rng *rand.Rand) {
	const rate = 0.02
	fmt.Fprintln(w, "run,step,lr,loss,a,b")
	for run := range 600 {
		a, b := 4.4*rng.Float64()-2.2, 5*rng.Float64()-2.5
		for step := range 12 {
			gap := b - a/2
			fmt.Fprintf(w, "%d,%d,%v,%.2f,%.4f,%.4f\n", run, step, rate, (a*a-1)*(a*a-1)/2+a/10+gap*gap, a, b)
			a -= rate * (2*a*(a*a-1) + 0.1 - gap + 0.3*rng.NormFloat64())
			b -= rate * (2*gap + 0.3*rng.NormFloat64())
		}
	}
}

// federated is what a server sees of five clients.
func federated(w io.Writer, _ *rand.Rand) {
	log, _ := yardstick.Federation(1)
	w.Write(log)
}

// trial is a logistic regression with the intercept −1 and the slope 0.8.
func trial(w io.Writer, rng *rand.Rand) {
	fmt.Fprintln(w, "dose,response")
	for range 400 {
		dose, response := 3*rng.Float64(), 0
		if rng.Float64() < 1/(1+math.Exp(1-0.8*dose)) {
			response = 1
		}
		fmt.Fprintf(w, "%.2f,%d\n", dose, response)
	}
}

// survey is a longer logistic regression, with the weights −1, 1 and −0.5.
func survey(w io.Writer, rng *rand.Rand) {
	fmt.Fprintln(w, "a,b,y")
	for range 20_000 {
		a, b, y := rng.IntN(4), rng.IntN(5), 0
		if rng.Float64() < 1/(1+math.Exp(1-float64(a)+0.5*float64(b))) {
			y = 1
		}
		fmt.Fprintf(w, "%d,%d,%d\n", a, b, y)
	}
}

// gridworld is a 3 × 3 grid on which one move in five slips sideways. Entering c3 earns 1, and
// entering b2 costs 1.
func gridworld(w io.Writer, _ *rand.Rand) {
	name := func(x, y int) string { return fmt.Sprintf("%c%d", 'a'+max(0, min(2, x)), 1+max(0, min(2, y))) }
	actions, moves := []string{"up", "right", "down", "left"}, [][2]int{{0, 1}, {1, 0}, {0, -1}, {-1, 0}}
	fmt.Fprintln(w, "state,action,next_state,probability,reward")
	for cell := range 9 {
		for a, action := range actions {
			for turn, p := range []float64{0.1, 0.8, 0.1} {
				move := moves[(a+turn+3)%4]
				next := name(cell/3+move[0], cell%3+move[1])
				fmt.Fprintf(w, "%s,%s,%s,%v,%d\n", name(cell/3, cell%3), action, next, p, map[string]int{"c3": 1, "b2": -1}[next])
			}
		}
	}
}
