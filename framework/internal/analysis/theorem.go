package analysis

import (
	"cmp"
	"errors"
	"math"

	"github.com/qsim-project/qsim/framework/internal/theorem"
	"github.com/qsim-project/qsim/framework/result"
)

func (a *run) theoremSetting() (*theorem.Setting, error) {
	gibbs, err := a.gibbs()
	if gibbs == nil {
		return nil, cmp.Or(err, errors.New("the true cost is not known"))
	}
	return theorem.New(a.Scenario, gibbs.Law, theorem.Stream{Seen: a.seen, Restart: a.pi, Low: a.record.Learner.Low, High: a.record.Learner.High})
}

func (s *sampler) judge() {
	setting, err := s.setting()
	if err != nil || s.W2 == nil {
		s.Theorem = theorem.NotEvaluable(cmp.Or(err, errors.New("no W2 was measured")))
		return
	}
	var bound func(int) float64
	s.Theorem, bound = setting.Judge(s.role, s.x, float64(s.W2.Value))
	if bound == nil {
		return
	}
	measured := result.Series{Label: "measured " + distanceName(s.x.Dim), Style: "line", Colour: 1, X: s.curve.X[1:]}
	upper, trivial := result.Series{
		Label:  "bound " + s.Theorem.Equation,
		Style:  "line",
		Colour: 2,
		X:      measured.X,
	}, result.Series{
		Label: "trivial bound",
		Style: "dashed",
		X:     measured.X,
	}
	for k, step := range measured.X {
		measured.Y, upper.Y = append(measured.Y, math.Log10(s.curve.Y[k+1])), append(upper.Y, bound(int(step))/math.Ln10)
		trivial.Y = append(trivial.Y, math.Log10(float64(s.Theorem.Trivial)))
	}
	s.add(result.Figure{
		Name:    "theorem",
		Title:   "W2 against Theorem 3.9",
		X:       result.Axis{Label: "steps"},
		Y:       result.Axis{Label: "log10 of the distance"},
		Series:  []result.Series{measured, upper, trivial},
		Caption: "The bound says something only where it lies below the trivial bound, which the last step's second moments give.",
	})
}
