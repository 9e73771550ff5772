package analysis

import (
	"fmt"
	"math"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// drawDraws shows the draws against the target: the first four marginals, and pairs of the first three.
func (s *sampler) drawDraws() {
	dim := s.x.Dim
	for i := range min(dim, 4) {
		if dim != 2 {
			s.drawMarginal(i)
		}
	}
	for j := range min(dim, 3) {
		for i := range j {
			s.drawPair(i, j)
		}
	}
}

func (s *sampler) drawMarginal(i int) {
	name, rows := s.record.Coordinates[i], []vec.Row{s.x.Row(i)}
	if s.target != nil {
		rows = append(rows, s.target.Dense.Row(i))
	}
	lo, hi := span(rows...)
	f := result.Figure{
		Name: fmt.Sprintf("draws-%d", i), Title: "Draws of " + name, X: result.Axis{Label: name}, Y: result.Axis{Label: "density"},
		Caption: fmt.Sprintf("A histogram of %d draws.", s.x.Len), Series: []result.Series{{Label: "draws", Style: "area", Colour: 1}},
	}
	f.Series[0].X, f.Series[0].Y = histogram(rows[0], lo, hi, max(8, min(80, int(math.Sqrt(float64(s.x.Len))))))
	if s.target != nil {
		if low, high := span(rows[1]); high-low > (hi-lo)/100 {
			bins := 48
			if s.x.Dim == 1 && !s.target.Approximate {
				bins = 160
			}
			x, y := histogram(rows[1], lo, hi, bins)
			f.Series = append(f.Series, result.Series{Label: "target", Style: "line", X: x, Y: y})
		} else {
			f.Caption += fmt.Sprintf(" The target, which lies between %.3g and %.3g, is too narrow to show.", low, high)
		}
	}
	s.add(f)
}

func pair(x vec.Block, i, j, most int) vec.Block {
	n := min(most, x.Len)
	return vec.BlockOf(2, n, append(append([]float64{}, x.Row(i)[:n]...), x.Row(j)[:n]...))
}

func (s *sampler) drawPair(i, j int) {
	names, shown := s.record.Coordinates, pair(s.x, i, j, 1500)
	f := result.Figure{
		Name: fmt.Sprintf(
			"draws-%d-%d",
			i,
			j,
		),
		Title: fmt.Sprintf("Draws of %s and %s", names[i], names[j]),
		X:     result.Axis{Label: names[i]},
		Y:     result.Axis{Label: names[j]},
		Caption: fmt.Sprintf(
			"%d draws.",
			shown.Len,
		),
		Series: []result.Series{{Label: "draws", Style: "dots", Colour: 1, X: shown.Row(0), Y: shown.Row(1)}},
	}
	if s.target != nil {
		f.Caption += " The lines hold 50% and 90% of the target."
		f.Series = append(f.Series, shared(s.target, [2]int{i, j}, func() result.Series {
			lines, points := result.Series{Label: "target", Style: "line"}, pair(s.target.Dense, i, j, 8192)
			d := s.newDensity(points)
			if d == nil {
				return lines
			}
			d.h = max(d.h, 0.15)
			grid, at := newGrid(points)
			return contours(lines, grid, d.log(at), d.level(0.5), d.level(0.9))
		}))
	}
	s.add(f)
}
