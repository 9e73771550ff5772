package reports

import (
	"bytes"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/qsim-project/qsim/framework/result"
)

// A figure is small enough for its labels to be read on a phone.
const (
	width, usualHeight = 360, 260
	rowHeight          = 15
)

func lettering() text.Style {
	return text.Style{Color: color.Black, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: 11}, Handler: plot.DefaultTextHandler}
}

func clip(label string, most int) string {
	if runes := []rune(oneLine(label)); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return oneLine(label)
}

func svg(f result.Figure) []byte {
	height := max(usualHeight, vg.Length(60+14*min(40, len(f.Y.Ticks))))
	p, canvas := plot.New(), vgsvg.New(width, height)
	whole := draw.New(canvas)
	whole.FillPolygon(color.White, []vg.Point{{}, {X: width}, {X: width, Y: height}, {Y: height}})
	var shown []series
	for _, s := range f.Series {
		if one := (series{s, f.X.Log, f.Y.Log}); one.pieces(s.Y) != nil {
			shown = append(shown, one)
			p.Add(one)
		}
	}
	if f.Series == nil && f.Grid.Values != nil {
		p.Add(heat(f.Grid))
	}
	setAxis(&p.X, f.X, 60/max(1, len(f.X.Ticks)))
	setAxis(&p.Y, f.Y, 16)
	p.Draw(draw.Crop(whole, 4, -10, 4, -legend(whole, shown)-6))
	var out bytes.Buffer
	canvas.WriteTo(&out) // a buffer cannot fail
	return bytes.ReplaceAll(out.Bytes(), []byte(`"font-family:Liberation Sans;`), []byte(`"font-family:Liberation Sans,Arial,sans-serif;`))
}

// legend draws above the plot, where it hides no data, and returns its height.
func legend(c draw.Canvas, all []series) vg.Length {
	const left, swatch = 44, 20
	at, style := vg.Point{X: left, Y: c.Max.Y - rowHeight}, lettering()
	for _, s := range slices.DeleteFunc(slices.Clone(all), func(s series) bool { return s.Label == "" }) {
		label := clip(s.Label, 28)
		size := swatch + 4 + style.Width(label) + 12
		if at.X+size > width {
			at = vg.Point{X: left, Y: at.Y - rowHeight}
		}
		s.swatch(c, vg.Point{X: at.X, Y: at.Y + 5}, swatch)
		c.FillText(style, vg.Point{X: at.X + swatch + 4, Y: at.Y}, label)
		at.X += size
	}
	return c.Max.Y - at.Y
}

func setAxis(a *plot.Axis, from result.Axis, room int) {
	a.Label.Text, a.Label.TextStyle.Font, a.Tick.Label.Font, a.Padding = clip(from.Label, 44), lettering().Font, lettering().Font, 2
	a.Tick.Label.Font.Size, a.Tick.Length = 10, 4
	if a.Min > a.Max {
		a.Min, a.Max = 1, 1
	}
	switch {
	case from.Ticks != nil && len(from.Ticks) == 0:
		a.Tick.Marker, a.Tick.Length, a.Width = plot.ConstantTicks{}, 0, 0
	case from.Ticks != nil:
		var ticks plot.ConstantTicks
		for i, label := range from.Ticks {
			ticks = append(ticks, plot.Tick{Value: float64(i), Label: clip(label, max(5, room))})
		}
		a.Min, a.Max, a.Tick.Marker = -0.5, float64(len(ticks))-0.5, ticks
	case from.Log:
		a.Min, a.Max, a.Scale, a.Tick.Marker = a.Min/1.15, a.Max*1.15, plot.LogScale{}, plot.TickerFunc(logTicks)
	default:
		margin := max(0.03*(a.Max-a.Min), 1e-6*math.Abs(a.Max), 1e-300)
		if a.Min != 0 || a.Max == 0 {
			a.Min -= margin
		}
		a.Max, a.Tick.Marker = a.Max+margin, plot.TickerFunc(evenTicks)
	}
}
