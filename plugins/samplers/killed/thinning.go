package killed

import (
	"math"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
)

// thin takes a step without time-step error. Each particle moves exactly between the events of a
// Poisson process of rate Cap, and at each event its weight is multiplied by 1 − κ/Cap.
func (m *motion) thin(r *room, x vec.Block, logW vec.Row, rng *vec.Stream) error {
	left, dt := make(vec.Row, x.Len), make(vec.Row, x.Len)
	for left.Fill(m.h); left.Sum() > 0; {
		rng.Uniform(dt)
		dt.Log(dt)
		for j := range dt {
			dt[j] = min(-dt[j]/m.Cap, left[j])
		}
		left.Sub(left, dt)
		m.leave(r, x)
		m.drift.Eval(r.drift, x)
		for i := range x.Dim {
			rng.Normal(r.z)
			row, drift := x.Row(i), r.drift.Row(i)
			for j := range row {
				along, across := m.spans(i, dt[j])
				row[j] += along*drift[j] + across*r.z[j]
				if row[j] < m.Box[0] || row[j] > m.Box[1] {
					logW[j], left[j] = math.Inf(-1), 0
				}
			}
		}
		m.passWalls(r, x, logW, dt)
		if err := m.rates(r.rate, x, logW); err != nil {
			return err
		}
		for j, rate := range r.rate.Row(0) {
			if rate > m.Cap {
				return plugin.Invalid(
					"cap",
					"the killing rate is %.4g at x = %.4g, above the cap of %g; raise the cap, or narrow the box",
					rate,
					x.Point(j),
					m.Cap,
				)
			}
			r.spare[j] = 1
			if left[j] > 0 {
				r.spare[j] = 1 - rate/m.Cap
			}
		}
		r.spare.Log(r.spare)
		logW.Add(logW, r.spare)
	}
	return nil
}
