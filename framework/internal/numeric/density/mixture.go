package density

import (
	"cmp"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/numeric/cores"
	"github.com/qsim-project/qsim/framework/vec"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// A Mixture has an estimate for each well, so that each is smoothed on its own scale.
type Mixture struct {
	Peaks []Peak // the highest first
	parts []*Estimate
	logs  []float64 // what to add to each part's ln density
	draws vec.Block
}

// A Peak is the densest point of a well.
type Peak struct {
	At, SE     []float64
	Log, Share float64
}

// NewMixture returns nil if no well's draws fill their space, or they have too many coordinates.
func NewMixture(x vec.Block, wells *Wells, pool cores.Pool) *Mixture {
	m := &Mixture{draws: x}
	for _, members := range wells.Members(x) {
		own, peak := x.Pick(members), Peak{Share: float64(len(members)) / float64(x.Len)}
		if part := New(own, pool); part != nil {
			log := math.Log(peak.Share / float64(part.draws.Len))
			for i := range x.Dim {
				log -= math.Log(part.root.At(i, i))
			}
			m.parts, m.logs = append(m.parts, part), append(m.logs, log)
			peak.At, peak.SE = part.peak()
		} else { // too few for a density, and so for a depth
			for i := range x.Dim {
				mean, sd := stat.MeanStdDev(own.Row(i), nil) // the peak may lie anywhere among them
				peak.At, peak.SE, peak.Log = append(peak.At, mean), append(peak.SE, sd), math.NaN()
			}
		}
		m.Peaks = append(m.Peaks, peak)
	}
	if m.parts == nil {
		return nil
	}
	for k, p := range m.Peaks {
		m.Peaks[k].Log += m.Log(vec.BlockOf(x.Dim, 1, p.At))[0]
	}
	slices.SortStableFunc(m.Peaks, func(a, b Peak) int { return cmp.Compare(b.Log, a.Log) })
	return m
}

func (m *Mixture) log(x vec.Block, leave bool) (sum vec.Row) {
	for k, part := range m.parts {
		own := part.weighAll(part.whiten(x), leave)
		own.Affine(1, own, m.logs[k])
		for j := range sum {
			own[j] = floats.LogSumExp([]float64{own[j], sum[j]})
		}
		sum = own
	}
	return sum
}

// Log returns ln density at each point, up to a constant.
func (m *Mixture) Log(x vec.Block) vec.Row { return m.log(x, false) }

// LeftOut returns ln density at each of up to n first draws, from the other draws.
func (m *Mixture) LeftOut(n int) vec.Row { return m.log(m.draws.Slice(0, min(n, m.draws.Len)), true) }

// Level returns the ln density above which a share of the draws lie.
func (m *Mixture) Level(share float64) float64 { return level(m.LeftOut(1024), share) }

func level(values vec.Row, share float64) float64 {
	slices.Sort(values)
	return values[int((1-share)*float64(len(values)))]
}
