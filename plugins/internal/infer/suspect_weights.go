package infer

import (
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
)

// otherWeights asks whether each gradient was taken somewhere else along the path than at its row's θ.
// It lies ahead of a running average, and behind weights that are logged late. Noise on θ looks like the latter.
func otherWeights() Suspect {
	return Suspect{
		Terms: func(m *Model) Terms { return tied(m.sinceLag(1)) },
		Blame: func(m *Model, t Trial) result.Warning {
			if t.Weights[0] < 0 || m.Reading.Averaged {
				return result.Warning{}
			}
			return result.Warning{Code: "smoothed-log", Key: "learner.columns",
				Text: "Each gradient belongs to a point ahead of its row's weights, as it does if those are a running average. " +
					"Log the weights at which the gradients were taken."}
		},
	}
}

// NoisyWeights reports whether the logged θ has noise of its own, such as rounding.
// A gradient that is read off the steps then takes back part of the one before. A logged one lags behind θ's last move.
func (m *Model) NoisyWeights() bool {
	suspect := otherWeights()
	if m.Reading.Averaged {
		suspect = Suspect{Terms: func(m *Model) Terms { return tied(m.lagged(m.Residuals(), 1)) }}
	}
	t := m.LetIn(suspect.Terms(m))
	const least = 0.1 // fitting many weights to few rows makes residuals cancel a little too
	return t.P < FalseAlarms && t.Weights[0] < -least && t.Share > Tolerance/3 && m.Theta.Dim <= MostDims
}

// instrumented returns rows that are free of the bias of noise on θ, by two-stage least squares.
//
// Each row is moved to where earlier rows alone would put it, and keeps its residual under the model.
// The points then owe nothing to the noise in that residual.
func (m *Model) instrumented(d Data) Data {
	const overlap = 2 // with momentum, a gradient takes in the θ before its own
	before := d.Theta.Pick(d.earlier(overlap))
	trend := func(lags ...int) vec.Block { // how far the mean over some earlier rows lies from that θ
		sum := vec.NewBlock(d.Theta.Dim, d.Len())
		for _, lag := range lags {
			sum = linalg.Difference(sum, linalg.Difference(before, d.Theta.Pick(d.earlier(overlap+lag))))
		}
		return sum
	}
	// A run's first rows have no history, and stay where they are. They lie far apart, so their noise matters least.
	known := d.lagged(Ones(d.Len()), overlap).Row(0)
	mean, _ := Moments(before)
	x := linalg.Scaled(Stack(Ones(d.Len()), linalg.Shifted(before, mean), trend(1), trend(2, 3), trend(4, 5, 6, 7, 8)), known)
	move := linalg.Scaled(linalg.Difference(d.Theta, before), known)
	weights := factorise(gram(x)).divideEach(linalg.Products(x, move))
	moved := d
	moved.Theta = linalg.Difference(d.Theta, linalg.Difference(move, linalg.Multiply(weights.T(), x)))
	moved.Grad, moved.overlap = linalg.Difference(d.Grad, linalg.Difference(m.Predict(d), m.Predict(moved))), overlap
	return moved
}
