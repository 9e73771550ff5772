// Package compare asks whether two fits are of one cost. It compares their gradients where both have
// data, or their advantages, and judges the difference by the errors of both.
package compare

import (
	"fmt"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/internal/study/figure"
	"github.com/qsim-project/qsim/framework/internal/study/fit"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"
)

// A side is what one fit gives for the figures that are compared.
type side struct {
	values  vec.Row
	changes vec.Block // for each value: how it moves with each way in which the fit may be off
}

// The verdicts.
const (
	same       = "same"
	different  = "different"
	cannotTell = "cannot tell"
)

const (
	level = 0.015 // two fits of one cost are called different with this chance
	apart = 3     // the standard errors from which two figures are said to differ
)

func unknown(reason string) *result.Comparison {
	return &result.Comparison{Verdict: cannotTell, Reason: reason, P: study.Unknown, Level: level, Difference: study.Unknown, Noise: study.Unknown}
}

// judge compares two sides. Slack is the share of the values' size by which a model may be off, beyond its stated errors.
// It also returns each difference in standard errors.
func judge(a, b side, slack float64, what string) (*result.Comparison, vec.Row) {
	const vague = 0.25
	if a.changes.Len == 0 || b.changes.Len == 0 {
		return unknown("A fit does not say how far it may be off."), nil
	}
	n := len(a.values)
	size := math.Sqrt((a.values.Dot(a.values) + b.values.Dot(b.values)) / float64(2*n))
	gaps, changes, noise := make(vec.Row, n), vec.NewBlock(n, a.changes.Len+b.changes.Len+1), 0.0
	gaps.Sub(a.values, b.values)
	c := &result.Comparison{Level: level, Difference: result.Number(math.Sqrt(gaps.Dot(gaps)/float64(n)) / size)}
	for i := range n {
		row := changes.Row(i)
		copy(row, slices.Concat(a.changes.Row(i), b.changes.Row(i), []float64{max(slack, 1e-6) * size}))
		variance := row.Dot(row)
		row.Affine(1/math.Sqrt(variance), row, 0)
		gaps[i], noise = gaps[i]/math.Sqrt(variance), noise+variance
	}
	c.Noise, c.P = result.Number(math.Sqrt(noise/float64(n))/size), result.Number(chance(gaps.Dot(gaps), changes))
	figures := fmt.Sprintf("Their %s differ by %v%% of their size, where noise alone would give about %v%%.",
		what, figure.Round(100*float64(c.Difference)), figure.Round(100*float64(c.Noise)))
	switch {
	case c.P < level:
		c.Verdict, c.Reason = different, "The two costs are different. "+figures
	case !(c.Noise < vague):
		c.Verdict, c.Reason = cannotTell, "The fits are too uncertain to tell the costs apart. "+figures
	default:
		c.Verdict, c.Reason = same, "The two costs are the same, as far as the data show. "+figures
	}
	return c, gaps
}

// chance returns the probability that |changes·z|² is above a sum of squares, for a standard normal z.
// It takes the shifted χ² law that has the same first three moments (Pearson). It never rounds to 0.
func chance(squares float64, changes vec.Block) float64 {
	m := mat.NewDense(changes.Dim, changes.Len, changes.Flat())
	var gram, squared mat.Dense
	if changes.Dim < changes.Len {
		gram.Mul(m, m.T())
	} else {
		gram.Mul(m.T(), m)
	}
	squared.Mul(&gram, &gram)
	first, second, third := mat.Trace(&gram), mat.Trace(&squared), floats.Dot(gram.RawMatrix().Data, squared.RawMatrix().Data)
	freedom := math.Pow(second, 3) / (third * third)
	return distuv.ChiSquared{K: freedom}.Survival(max(0, (squares-first)*math.Sqrt(freedom/second)+freedom)) + math.SmallestNonzeroFloat64
}

// Tables compares two fits of an MDP, on the pairs that both know. If a scale is unknown, the second is put on that of the first.
func Tables(fits [2]*plugin.FittedMDP, names [2]*result.MDP) *result.Comparison {
	var pairs [2][]int
	for s, state := range names[0].States {
		for a, action := range names[0].Actions {
			at, own := slices.Index(names[1].States, state), slices.Index(names[1].Actions, action)
			if at >= 0 && own >= 0 && fits[0].AdvantagesSE[s][a] > 0 && fits[1].AdvantagesSE[at][own] > 0 {
				pairs[0], pairs[1] = append(pairs[0], s*len(names[0].Actions)+a), append(pairs[1], at*len(names[1].Actions)+own)
			}
		}
	}
	if len(pairs[0]) < 2 {
		return unknown("The two runs share no states and actions.")
	}
	var sides [2]side
	for k, f := range fits {
		advantages, errors := slices.Concat(f.Advantages...), fit.ErrorDraws(f)
		sides[k].changes = vec.NewBlock(len(pairs[k]), errors.Len)
		for i, pair := range pairs[k] {
			sides[k].values = append(sides[k].values, float64(advantages[pair]))
			s, a := pair/len(names[k].Actions), pair%len(names[k].Actions)
			widened := float64(names[k].AdvantagesSE[s][a] / f.AdvantagesSE[s][a]) // by the fit's SizeError
			sides[k].changes.Row(i).Affine(widened, errors.Row(pair), 0)
		}
	}
	if a, b := sides[0], sides[1]; fits[0].ScaleUnknown || fits[1].ScaleUnknown {
		scale := math.Sqrt(a.values.Dot(a.values) / b.values.Dot(b.values))
		b.values.Affine(scale, b.values, 0)
		for i := range b.changes.Dim {
			b.changes.Row(i).Affine(scale, b.changes.Row(i), 0)
		}
	}
	c, z := judge(sides[0], sides[1], 0.01, "advantages")
	if c.Points = len(z); z != nil {
		c.Figures = []result.Figure{scatter(sides[0], sides[1], z, "advantage")}
	}
	if c.Verdict == different {
		z.Mul(z, z)
		pair, actions := pairs[0][floats.MaxIdx(z)], names[0].Actions
		c.Where = fmt.Sprintf("They differ most clearly for “%s” in the state “%s”.", actions[pair%len(actions)], names[0].States[pair/len(actions)])
	}
	return c
}
