package reports

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/qsim-project/qsim/framework/result"
)

// heat draws a grid's values as coloured cells, and writes each in its cell.
type heat result.Grid

func (h heat) Plot(c draw.Canvas, p *plot.Plot) {
	toX, toY := p.Transforms(&c)
	known := slices.DeleteFunc(slices.Clone(h.Values[0]), func(v float64) bool { return v-v != 0 || v <= 0 && !h.Signed })
	for j, v := range h.Values[0] {
		if !slices.Contains(known, v) {
			continue
		}
		x, y := h.X[j%len(h.X)], h.Y[j/len(h.X)]
		cell := vg.Rectangle{Min: vg.Point{X: toX(x-0.5) + 1, Y: toY(y-0.5) + 1}, Max: vg.Point{X: toX(x+0.5) - 1, Y: toY(y+0.5) - 1}}
		c.SetColor(h.colour(v, slices.Min(known), slices.Max(known)))
		c.Fill(cell.Path())
		if h.Marked != nil && h.Marked[j] {
			c.SetLineStyle(draw.LineStyle{Color: color.Black, Width: 1.5})
			c.Stroke(cell.Path())
		}
		label := rough(result.Number(v))
		if h.Errors != nil && h.Errors[j] > 0 {
			label = toPlace(result.Number(v), result.Number(max(h.Errors[j], slices.Max(known)/100)))
		}
		style := lettering()
		style.XAlign, style.YAlign, style.Font.Size = draw.XCenter, draw.YCenter, min(10, cell.Size().X/3.5, cell.Size().Y)
		c.FillText(style, vg.Point{X: toX(x), Y: toY(y)}, label)
	}
}

// colour is the stronger the lower a value is, or for signed values the further from 0. Black text can be read on all.
func (h heat) colour(v, least, most float64) color.Color {
	shade, strength := palette[1], math.Log(most/v)/max(1e-9, math.Log(most/least))
	if h.Signed {
		strength = math.Abs(v) / max(-least, most, 1e-300)
	}
	if h.Signed && v > 0 {
		shade = palette[2]
	}
	shade.A = uint8(15 + 150*strength)
	return shade
}
