package twin

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// falseAlarms is the share of true twins that fail some test. Each of the tests has an equal part of it.
	falseAlarms = 0.01
	// doubt is the p-value below which a suspect that passes its test still widens the errors.
	doubt = 0.05

	// The next are standard errors that a statistic is always allowed, so that a long log does not fail on a trifle.
	distanceSlack  = 0.03 // of the logarithm of a mean square
	agreementSlack = 0.05 // of a correlation
)

// A contrast is a statistic of the real log, less its mean over the twin's own logs.
type contrast struct {
	value, se    float64
	bias, biasSE float64   // that mean
	parts        []float64 // by hop
	degrees      float64   // of freedom, of the standard error
}

// compare takes the largest of three variances. One is pooled over the hops of the twin's own logs. One is that of their
// totals, which also sees what lasts from hop to hop, but rests on few numbers. The last is that among each log's twins.
// The degrees of freedom are Satterthwaite's.
func compare(real *moments, nulls []*moments, of func(*moments) statistic) contrast {
	s := of(real)
	logs, twins := float64(len(nulls)), float64(len(real.twins))
	byHop, totals := make(table, len(s.parts)), make([]float64, len(nulls))
	amongTwins := stat.Variance(s.byTwin, nil)
	for b, null := range nulls {
		own := of(null)
		for h, part := range own.parts {
			byHop[h] = append(byHop[h], part)
		}
		totals[b] = floats.Sum(own.parts)
		amongTwins += stat.Variance(own.byTwin, nil)
	}
	c := contrast{bias: stat.Mean(totals, nil)}
	var squares float64
	for h, parts := range byHop {
		mean, variance := stat.MeanVariance(parts, nil)
		c.parts = append(c.parts, s.parts[h]-mean)
		squares += variance * variance
	}
	steady := max(pooledVariance(byHop), amongTwins/(logs+1)*(1+1/twins), s.variance, 1e-100)
	excess := max(0, stat.Variance(totals, nil)-steady)
	variance := steady + excess
	c.value = floats.Sum(c.parts)
	c.se, c.biasSE = math.Sqrt(variance*(1+1/logs)), math.Sqrt(variance/logs)
	degrees := variance * variance / (squares/(logs+1) + excess*excess/(logs-1))
	c.degrees = clamp(degrees, logs-1, max((logs-1)*float64(len(byHop)), (logs+1)*(twins-1)))
	return c
}

// estimate is the value, with only as much of the bias taken off as stands out from that one's own noise.
func (c contrast) estimate() float64 {
	return c.value + c.bias*min(1, c.biasSE*c.biasSE/(c.bias*c.bias))
}

func (c contrast) student() distuv.StudentsT { return distuv.StudentsT{Sigma: 1, Nu: c.degrees} }

// p is two-sided, for the hypothesis that the real log is one more of the twin's own.
func (c contrast) p() float64 { return 2 * c.student().Survival(math.Abs(c.value)/c.se) }

// widened returns the standard error of which 1.96 make a 95% interval.
func (c contrast) widened() float64 { return c.se * c.student().Quantile(0.975) / 1.96 }

// A judgement is what the real log shows, beside the twin's own. Values and errors are shares of each range.
type judgement struct {
	values, errors vector
	outside        []int // the unknowns that lie beyond their ranges

	level     float64    // at which each test fails
	distance  contrast   // ln of how far the checkpoints lie from the twins, over how far those lie from each other
	byLayer   []contrast // the same
	agreement *contrast  // the correlation of neighbouring hops' residuals; nil with one hop
	suspects  []*contrast
}

func (s *search) judge(real *moments, nulls []*moments) (j judgement) {
	j.level = falseAlarms / float64(3+len(suspects()))
	distanceIn := func(l layer) contrast {
		return compare(real, nulls, func(m *moments) statistic { return m.distance(l) })
	}
	j.distance = distanceIn(layer{hi: len(s.coordinates)})
	for _, l := range s.layers {
		j.byLayer = append(j.byLayer, distanceIn(l))
	}
	if len(real.ends) > 1 {
		j.agreement = new(compare(real, nulls, (*moments).agreement))
		j.agreement.value = max(0, j.agreement.value) // a missing term can only raise it
	}
	doubts := make(vector, len(s.unknowns)) // variances
	j.suspects = make([]*contrast, len(suspects()))
	for k := range suspects() {
		_, shift := real.score(k)
		if shift == nil {
			continue
		}
		c := compare(real, nulls, func(m *moments) statistic {
			score, _ := m.score(k)
			return score
		})
		if j.suspects[k] = &c; c.p() < doubt {
			for u := range doubts {
				doubts[u] += math.Pow(shift[u]*c.value, 2)
			}
		}
	}
	for u, step := range real.step {
		c := compare(real, nulls, func(m *moments) statistic { return m.influence(m.inverse.RawRowView(u)) })
		variance := math.Pow(c.widened(), 2) + doubts[u]
		for _, direction := range real.open {
			variance += math.Pow(openSD*direction[u], 2)
		}
		value := s.guess[u] + c.estimate()
		unsettled := slopeError * step
		if !s.settled {
			unsettled = clamp(value, 0, 1) - s.guess[u]
		}
		se := math.Sqrt(variance + unsettled*unsettled)
		if beyond := math.Abs(value - clamp(value, 0, 1)); distuv.UnitNormal.Survival(beyond/se) < j.level/float64(2*len(s.unknowns)) {
			j.outside = append(j.outside, u)
		}
		j.values, j.errors = append(j.values, value), append(j.errors, se)
	}
	return j
}

// distance returns the mean over the hops of ln(the residuals' mean square, over what the twins' variance predicts).
func (m *moments) distance(l layer) statistic {
	twins, hops := float64(len(m.twins)), float64(len(m.ends))
	s := statistic{variance: distanceSlack * distanceSlack, byTwin: make([]float64, len(m.twins))}
	for h, residual := range m.residuals {
		var far, allowed float64               // the second is for rounding, and for the slopes' noise over the step δ
		apart := make([]float64, len(m.twins)) // each twin's squared distance from their mean
		for i := l.lo; i < l.hi; i++ {
			weight := 1 / (m.noise.sd[h][i] * m.noise.sd[h][i])
			far += weight * residual[i] * residual[i]
			gap := 0.0
			for j, step := range m.step {
				gap += step * (m.slopes[0][j][h][i] - m.slopes[1][j][h][i]) / 2
			}
			allowed += weight * (m.noise.rounding[h][i] + gap*gap)
			for r, twin := range m.twins {
				gap = twin[h][i] - m.noise.mean[h][i]
				apart[r] += weight * gap * gap
			}
		}
		near := floats.Sum(apart)
		s.parts = append(s.parts, math.Log((far/(1+1/twins)+allowed)/(near/(twins-1)+allowed))/hops)
		for r := range apart {
			own := apart[r] * twins / (twins - 1)
			s.byTwin[r] += math.Log((own+allowed)/(near/(twins-1)+allowed)) / hops
		}
	}
	return s
}

// agreement returns the mean correlation of each hop's residuals with the next one's, which are taken from other twins.
// Noise is new in each hop, and a missing term is not.
func (m *moments) agreement() statistic {
	s := statistic{variance: agreementSlack * agreementSlack, byTwin: make([]float64, len(m.twins))}
	for h := 1; h < len(m.ends); h++ {
		before, after := m.residual(h-1, 0, 2), m.residual(h, 1, 3)
		floats.Div(before, m.noise.sd[h-1])
		floats.Div(after, m.noise.sd[h])
		least := float64(len(before)) // residuals far below the noise, such as rounding, agree on nothing
		size := math.Sqrt(max(least, floats.Dot(before, before)) * max(least, floats.Dot(after, after)))
		s.parts = append(s.parts, floats.Dot(before, after)/size/float64(len(m.ends)-1))
	}
	return s
}
