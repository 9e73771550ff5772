package yardstick

import (
	"bytes"
	"fmt"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
)

// Federation returns the log of a server that averages five clients' weights, and the minimum of each one's cost.
//
// Each client has a least-squares problem of its own, in two weights. In a round, two of them are sent the server's weights,
// take ten steps of SGD, and send theirs back. The server logs only what it sent and what came back.
// The client d has the labels of its second feature reversed.
func Federation(seed int) (log []byte, minima map[string][]float64) {
	const rounds, localSteps, rate = 200, 10, 0.03
	rng, names := rand.New(rand.NewPCG(uint64(seed), 5)), []string{"a", "b", "c", "d", "e"}
	clients, minima := map[string]*cost{}, map[string][]float64{}
	for _, name := range names {
		c := &cost{Habits: Habits{Loss: "squared", Dim: 2, Examples: 200}}
		weights := []float64{1 + 0.1*rng.NormFloat64(), 0.6 + 0.1*rng.NormFloat64()}
		if name == "d" {
			weights[1] = -weights[1]
		}
		for range c.Examples {
			x := []float64{rng.NormFloat64(), rng.NormFloat64()}
			c.features, c.targets = append(c.features, x), append(c.targets, floats.Dot(x, weights)+0.3*rng.NormFloat64())
		}
		clients[name], minima[name] = c, c.wells()[0].At
	}
	text, server, g := bytes.NewBufferString("client,round,step,lr,w0,w1\n"), []float64{-2, 3}, make([]float64, 2)
	for round := range rounds {
		mean := make([]float64, 2)
		for _, k := range rng.Perm(len(names))[:2] {
			w, c := []float64{server[0], server[1]}, clients[names[k]]
			fmt.Fprintf(text, "%s,%d,0,%v,%.5f,%.5f\n", names[k], round, rate, w[0], w[1])
			for range localSteps {
				batch := make([]int, 16)
				for i := range batch {
					batch[i] = rng.IntN(c.Examples)
				}
				c.batchGradient(g, w, batch, nil)
				floats.AddScaled(w, -rate, g)
			}
			fmt.Fprintf(text, "%s,%d,%d,%v,%.5f,%.5f\n", names[k], round, localSteps, rate, w[0], w[1])
			floats.AddScaled(mean, 0.5, w)
		}
		server = mean
	}
	return text.Bytes(), minima
}
