package twin

import (
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// A table has a number for each hop and weight.
type table [][]float64

// A log is some checkpoints, real or written by the twin.
type log struct {
	trial        plugin.Trial
	rows         []int // of the trial, at which each hop ends
	starts, ends table
}

func newLog(trial plugin.Trial) *log {
	l := &log{trial: trial}
	for j := 1; j < len(trial.Run); j++ {
		if trial.Run[j] == trial.Run[j-1] {
			l.rows = append(l.rows, j)
			l.starts = append(l.starts, trial.Theta.Point(j-1))
		}
	}
	l.ends = l.landings(trial.Theta)
	return l
}

func (l *log) landings(points vec.Block) (t table) {
	for _, j := range l.rows {
		t = append(t, points.Point(j))
	}
	return t
}

// span returns the steps at which a hop starts and ends.
func (l *log) span(hop int) (from, to int) {
	return l.trial.Step[l.rows[hop]-1], l.trial.Step[l.rows[hop]]
}

// A layer is the weights lo, …, hi−1, whose names differ only in an index.
type layer struct {
	name   string
	lo, hi int
}

func layersOf(coordinates []string) (layers []layer) {
	for i, coordinate := range coordinates {
		name, _, _ := strings.Cut(coordinate, "[")
		if i == 0 || name != layers[len(layers)-1].name {
			layers = append(layers, layer{name: name, lo: i})
		}
		layers[len(layers)-1].hi = i + 1
	}
	return layers
}

// A probe is some twins of a log, at one guess. The first two have slopes: how their landings move with each unknown,
// when all else, the seed included, stays the same.
type probe struct {
	*log
	twins  []table
	slopes [2][]table
}

// spread returns the twins' mean and variance in one hop.
func (p *probe) spread(hop int) (mean, variance []float64) {
	mean, variance = make([]float64, len(p.ends[hop])), make([]float64, len(p.ends[hop]))
	n := float64(len(p.twins))
	for _, twin := range p.twins {
		floats.AddScaled(mean, 1/n, twin[hop])
	}
	for _, twin := range p.twins {
		for i, v := range twin[hop] {
			variance[i] += (v - mean[i]) * (v - mean[i]) / (n - 1)
		}
	}
	return mean, variance
}

// A noise is a model of how twins differ from each other: one factor for each hop, times one for each weight.
// It only weighs the evidence. No error rests on it, since the weights' noises are far from independent.
type noise struct {
	mean, sd table
	rounding table // the variance that is allowed even to a learner with no noise
}

const (
	roundingOfMove   = 1e-4 // a long training gathers this much error, beside the length of its hop
	roundingOfWeight = 2.4e-7
	leastVariance    = 0.1 // beside the layer's median, so that no quiet weight counts for too much
	priorWeights     = 10  // with so few weights, a hop's level is half its own and half the others'
)

func newNoise(p *probe, layers []layer) *noise {
	hops, dim := len(p.ends), len(p.ends[0])
	means, variances, levels := make(table, hops), make(table, hops), make([]float64, hops)
	for h := range hops {
		means[h], variances[h] = p.spread(h)
		levels[h] = stat.Mean(variances[h], nil)
	}
	usual, each := stat.Mean(levels, nil), make([]float64, dim)
	for h := range hops {
		levels[h] += (usual - levels[h]) * priorWeights / float64(priorWeights+dim)
		if levels[h] > 0 {
			floats.AddScaled(each, 1/levels[h]/float64(hops), variances[h])
		}
	}
	least := leastVariance * leastVariance * stat.Mean(each, nil)
	for _, l := range layers {
		floats.AddConst(leastVariance*max(least, linalg.Median(each[l.lo:l.hi])), each[l.lo:l.hi])
	}
	n := &noise{mean: means, sd: make(table, hops), rounding: make(table, hops)}
	for h := range hops {
		move := floats.Distance(p.ends[h], p.starts[h], 2) / math.Sqrt(float64(dim))
		n.sd[h], n.rounding[h] = make([]float64, dim), make([]float64, dim)
		for i, theta := range p.ends[h] {
			size := max(roundingOfMove*move, roundingOfWeight*math.Abs(theta), 1e-30)
			n.rounding[h][i] = size * size
			n.sd[h][i] = math.Sqrt(levels[h]*each[i] + size*size)
		}
	}
	return n
}

// weigh returns v over a hop's variances.
func (n *noise) weigh(hop int, v []float64) []float64 {
	weighed := slices.Clone(v)
	for i, sd := range n.sd[hop] {
		weighed[i] /= sd * sd
	}
	return weighed
}

func difference(a, b []float64) []float64 { return floats.SubTo(make([]float64, len(a)), a, b) }
