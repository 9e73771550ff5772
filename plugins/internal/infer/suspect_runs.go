package infer

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// separateRuns gives each run a slope of its own. Runs that do not share a cost have no one answer,
// so the errors take in how far their own answers scatter.
func separateRuns() Suspect {
	return Suspect{
		Terms: func(m *Model) Terms {
			groups := m.runGroups()
			last := groups.Dim - 1
			for k := range last { // the slopes add up to 0
				groups.Row(k).Sub(groups.Row(k), groups.Row(last))
			}
			return Terms{Untied: groups.Rows(0, last)}
		},
		// With a slope for each run, the rest of the fit is biased by the noise within it (Nickell's bias), which can
		// more than double the statistic. The sums of the model's own residuals are free of that, but miss what it has absorbed.
		statistic: func(m *Model, t Trial) (statistic float64) {
			const inflation = 2.5
			sums := m.Noise.Weighted(m.runGroups())
			for k, products := range linalg.RowsOf(linalg.Products(sums, m.residuals)) {
				statistic += vec.Row(products).Dot(products) / max(sums.Row(k).Dot(sums.Row(k)), 1e-300)
			}
			statistic /= m.varianceAlong(m.residuals, sums, vec.Block{}) * m.dependence(m.residuals)
			return max(statistic, t.Statistic/inflation)
		},
		moves: func(m *Model, t Trial) (all []*mat.Dense) {
			slopes := linalg.RowsOf(t.untiedWeights)
			beyondChance := math.Sqrt((1 - t.Freedom/t.Statistic) / float64(len(slopes)))
			for _, slope := range slopes {
				vec.Row(slope).Affine(beyondChance, slope, 0)
				all = append(all, m.absorb(slope))
			}
			return all
		},
		Blame: func(*Model, Trial) result.Warning {
			return result.Warning{Code: "runs-differ", Key: "learner.group_column",
				Text: "The runs do not share one cost: at the same point, their gradients differ by more than noise. " +
					"Fit each kind of run by itself, with --by and a column that tells them apart, such as the run's own."}
		},
	}
}

// runGroups returns a row for each run, which is 1 in its rows. Of many runs, neighbours share one.
func (d Data) runGroups() vec.Block {
	const most = 48
	runs := d.runs()
	groups := vec.NewBlock(min(len(runs), most), d.Len())
	for k, run := range runs {
		groups.Row(k * groups.Dim / len(runs))[run.lo:run.hi].Fill(1)
	}
	return groups
}

// absorb returns the shift of the model's weights that comes nearest to adding one slope, in units of the noise, to every row.
func (m *Model) absorb(slope vec.Row) *mat.Dense {
	if m.untied.Dim > 0 { // its first term is the constant
		shift := mat.NewDense(m.untied.Dim, len(slope), nil)
		shift.SetRow(0, slope)
		return shift
	}
	added := linalg.Multiply(mat.NewDense(len(slope), 1, slope), m.Noise.Weighted(Ones(m.Len())))
	right := linalg.Products(m.tied, vec.BlockOf(1, m.tied.Len, added.Flat())).RawMatrix().Data
	return linalg.FromRows(Equations{Gram: m.gram, Right: right}.Solve(nil).Weights)
}
