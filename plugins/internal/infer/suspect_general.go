package infer

import (
	"math"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// These suspects name no cause. Each is something that was known before a step, and so must not predict its noise.

func tied(terms ...vec.Block) Terms { return Terms{Tied: terms} }

// recent returns the mean of each row's values from first to last rows before.
func (d Data) recent(x vec.Block, first, last int) vec.Block {
	mean := vec.NewBlock(x.Dim, x.Len)
	for lag := first; lag <= last; lag++ {
		before := d.lagged(x, lag)
		for i := range x.Dim {
			mean.Row(i).AddScaled(mean.Row(i), 1/float64(last-first+1), before.Row(i))
		}
	}
	return mean
}

func earlierResiduals() Suspect {
	return Suspect{Terms: func(m *Model) Terms {
		r := m.Residuals()
		return tied(m.lagged(r, 1), m.recent(r, 2, 4))
	}}
}

// sinceLag returns how much the model's gradient has changed since some rows before.
func (m *Model) sinceLag(lag int) vec.Block {
	return linalg.Difference(m.Predicted, m.Predicted.Pick(m.earlier(lag)))
}

// earlierPlace asks whether the way by which the learner came matters (Hausman's test).
func earlierPlace() Suspect {
	return Suspect{Terms: func(m *Model) Terms { return tied(m.sinceLag(4), m.sinceLag(16)) }}
}

// sameBatch is the residual one epoch earlier, which repeats if the batches are not shuffled anew.
func sameBatch() Suspect {
	return Suspect{Terms: func(m *Model) Terms {
		if !m.Shuffled() {
			return Terms{}
		}
		return tied(m.lagged(m.Residuals(), m.Reading.Epochs.Steps()/m.usualSpacing()-m.overlap))
	}}
}

// byRate asks whether the gradients' size depends on the learning rate, or on how that changes.
func byRate() Suspect {
	return Suspect{Terms: func(m *Model) Terms {
		rates := vec.Row(m.Rate)
		if !(rates.Min() > 0 && rates.Max() > rates.Min()) || math.IsNaN(rates.Sum()) {
			return Terms{}
		}
		level, change := make(vec.Row, m.Len()), make(vec.Row, m.Len())
		level.Affine(1/rates.Max(), rates, -1)
		for j, before := range m.earlier(1) {
			change[j] = (rates[j] - rates[before]) / (rates[j] + rates[before])
		}
		return tied(linalg.Scaled(m.Predicted, level), linalg.Scaled(m.Predicted, change))
	}}
}
