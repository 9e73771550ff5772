package killed

import (
	"math/rand/v2"

	"github.com/qsim-project/qsim/framework/vec"
)

// systematic picks parents at evenly spaced points of the cumulative weights, offset by u.
func systematic(w vec.Row, u float64) []int {
	parents := make([]int, 0, len(w))
	sum, last := 0.0, 0
	for j, v := range w {
		if v > 0 {
			last = j
		}
		for sum += v * float64(len(w)); len(parents) < len(w) && float64(len(parents))+u < sum; {
			parents = append(parents, j)
		}
	}
	for len(parents) < len(w) { // rounding left the sum short
		parents = append(parents, last)
	}
	return parents
}

// survivors keeps each living particle, and gives each dead one a living parent at random.
func survivors(w vec.Row, rng *rand.Rand) []int {
	parents, living := make([]int, len(w)), make([]int, 0, len(w))
	for j, v := range w {
		parents[j] = j
		if v > 0 {
			living = append(living, j)
		}
	}
	for j, v := range w {
		if v == 0 {
			parents[j] = living[rng.IntN(len(living))]
		}
	}
	return parents
}

// moments averages the weighted mean and variance over time.
type moments struct {
	sums  vec.Block // for each coordinate: a first value, and the sums of offsets from it and of their squares
	count float64
}

func newMoments(dim int) *moments { return &moments{sums: vec.NewBlock(dim, 3)} }

func (m *moments) add(x vec.Block, w vec.Row) {
	offset := make(vec.Row, x.Len)
	for i := range x.Dim {
		sums := m.sums.Row(i)
		if m.count == 0 {
			sums[0] = w.Dot(x.Row(i))
		}
		offset.Affine(1, x.Row(i), -sums[0])
		sums[1] += w.Dot(offset)
		offset.Mul(offset, offset)
		sums[2] += w.Dot(offset)
	}
	m.count++
}

func (m *moments) result() (mean, variance []float64) {
	for i := range m.sums.Dim {
		sums := m.sums.Row(i)
		shift := sums[1] / m.count
		mean, variance = append(mean, sums[0]+shift), append(variance, sums[2]/m.count-shift*shift)
	}
	return mean, variance
}
