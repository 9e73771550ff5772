package replay

import (
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/plugins/internal/trainlog"
	"gonum.org/v1/gonum/floats"
	"math"
	"strconv"
)

type record = trainlog.Record

const fewest, bufferNumbers = trainlog.Fewest, 1 << 16

// A log is the files' runs, and how they are to be read.
type log struct {
	*trainlog.Log
	*training
	env      plugin.Env
	spacing  float64 // the usual difference between the steps of two rows
	late     bool    // a logged gradient belongs to the row before its own
	clipping clipping
	traits   plugin.Traits
}

// The reasons for which rows give no gradient.
const (
	noGradient   = "they hold no gradient"
	noRate       = "their learning rate is 0 or missing, so no gradient can be read off their step"
	notEveryStep = "they follow a gap, and Adam can be undone only from one step to the next"
	clippedHere  = "they lie where gradients were being clipped"
)

func (l *log) lengths(rows []record) (all []float64) {
	for k := 1; k < len(rows); k++ {
		all = append(all, floats.Distance(l.Theta(rows[k-1]), l.Theta(rows[k]), 2))
	}
	return all
}

// updates returns how many updates lie between two rows.
func (l *log) updates(from, to record) float64 {
	gap := to.Step() - from.Step()
	if l.UpdatesPerRow > 0 {
		return math.Round(gap / l.spacing * float64(l.UpdatesPerRow))
	}
	return gap
}

// infer records what the log shows of its optimiser.
func (l *log) infer(key string, value float64) {
	if l.traits.Inferred == nil {
		l.traits.Inferred = map[string]float64{}
	}
	l.traits.Inferred[key], _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 4, 64), 64)
}
