package trainlog

import (
	"math"
	"regexp"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/table"
)

// Without logged gradients, the rate and the count of steps fix the cost's scale. So where qsim chose
// their columns itself, it holds each against any rival, a column that could as well have been meant.

var (
	rateName  = regexp.MustCompile(`(?i)^(train/)?(lr|learning[-_ ]rate)([-_/. \d].*)?$`)
	aboutRate = regexp.MustCompile(`(?i)momentum|decay|gamma|min|max|init|base|sched|warm|factor|step|patience`)
)

// A rival is such a column, with what the rows have shown of it.
type rival struct {
	name, chosen    string
	isRate, differs bool

	// Of a counter: the moves in which it kept pace and those in which it did not, and whether it is more than a constant.
	agree, disagree int
	advances        bool
	last            map[int][2]float64 // by run, the last values of both counters
}

func (l *Log) findRivals(f *finder, c roles, rateGiven, stepGiven bool) {
	for i, name := range f.Names {
		isRate := rateName.MatchString(name) && !aboutRate.MatchString(name) && !rateGiven
		// An epoch is known to be no update, and W&B's _step counts the rows.
		isCounter := slices.Contains(table.StepNames, name) && name != "epoch" && name != "_step" && !stepGiven && c.step >= 0
		if l.Logged || i == c.rate || i == c.step || slices.Contains(c.theta, i) || !isRate && !isCounter {
			continue
		}
		r := &rival{name: name, chosen: l.StepColumn, isRate: isRate, last: map[int][2]float64{}}
		if isRate {
			r.chosen = f.Names[c.rate]
		}
		if !slices.Contains(f.TextColumns(), i) {
			l.rivals = append(l.rivals, r)
		}
	}
}

// hold compares the rival's value in a row with the record that was made of it.
func (r *rival) hold(value float64, one Record) {
	const rounding = 0.01
	last, known := r.last[one.Run()]
	switch advance := value - last[0]; {
	case math.IsNaN(value):
		return
	case r.isRate:
		r.differs = r.differs || math.Abs(value-one.Rate()) > rounding*one.Rate()
		return
	case !known || advance < 0: // a counter of batches begins again at each epoch
	case advance == one.Step()-last[1]:
		r.agree, r.advances = r.agree+1, true
	default:
		r.disagree, r.advances = r.disagree+1, r.advances || advance > 0
	}
	r.last[one.Run()] = [2]float64{value, one.Step()}
}

func (l *Log) checkRivals() error {
	for _, r := range l.rivals {
		if r.isRate && r.differs {
			return plugin.Invalid("step_size", "the columns %q and %q hold different rates; name the one that moved the coordinates, "+
				"as in step_size = %[1]q, or log the gradients if each moved some", r.chosen, r.name)
		} else if r.advances && r.disagree > r.agree {
			return plugin.Invalid("step_column", "the columns %q and %q count at different paces; "+
				"name the one that counts the optimiser's updates, as in step_column = %[1]q", r.chosen, r.name)
		}
	}
	return nil
}
