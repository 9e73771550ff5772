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

// Black, and then Okabe and Ito's colours, which stay apart under every common colour blindness.
var palette = []color.NRGBA{
	{0, 0, 0, 255},
	{0, 114, 178, 255},
	{213, 94, 0, 255},
	{0, 158, 115, 255},
	{204, 121, 167, 255},
	{230, 159, 0, 255},
	{86, 180, 233, 255},
	{120, 120, 120, 255},
}

// A series draws itself. Unlike gonum's plotters, it takes gaps.
type series struct {
	result.Series
	logX, logY bool
}

func (s series) colour(alpha uint8) color.Color {
	c := palette[s.Colour%len(palette)]
	c.A = alpha
	return c
}

// pieces returns the runs of points that the axes can show, taking their heights from y.
func (s series) pieces(y []float64) (all [][][2]float64) {
	var run [][2]float64
	for j := range len(y) + 1 {
		if j < len(y) && math.Abs(s.X[j])+math.Abs(y[j]) < 1e300 && (!s.logX || s.X[j] > 0) && (!s.logY || y[j] > 0) {
			run = append(run, [2]float64{s.X[j], y[j]})
		} else if run != nil {
			all, run = append(all, run), nil
		}
	}
	return all
}

func (s series) DataRange() (left, right, bottom, top float64) {
	left, right, bottom, top = math.Inf(1), math.Inf(-1), math.Inf(1), math.Inf(-1)
	for _, p := range slices.Concat(slices.Concat(s.pieces(s.Y), s.pieces(s.Low), s.pieces(s.High))...) {
		left, right, bottom, top = min(left, p[0]), max(right, p[0]), min(bottom, p[1]), max(top, p[1])
	}
	if s.Style == "area" {
		bottom = 0
	}
	return left, right, bottom, top
}

func (s series) Plot(c draw.Canvas, p *plot.Plot) {
	toX, toY := p.Transforms(&c)
	place := func(y []float64) (lines [][]vg.Point) {
		for _, piece := range s.pieces(y) {
			var line []vg.Point
			for _, point := range piece {
				line = append(line, vg.Point{X: toX(point[0]), Y: toY(point[1])})
			}
			lines = append(lines, line)
		}
		return lines
	}
	low, high := slices.Concat(place(s.Low)...), slices.Concat(place(s.High)...)
	switch {
	case len(low) != len(high) || low == nil:
	case s.Style == "marks":
		for j := range low {
			c.StrokeLines(draw.LineStyle{Color: s.colour(255), Width: 1}, []vg.Point{low[j], high[j]})
		}
	default:
		slices.Reverse(high)
		c.FillPolygon(s.colour(45), append(low, high...))
	}
	s.draw(c, place(s.Y), c.Min.Y)
	for j, label := range s.Text {
		s.write(c, vg.Point{X: toX(s.X[j]), Y: toY(s.Y[j])}, clip(label, 20))
	}
}

// write centres a label on a point, over a patch that hides the lines beneath.
func (s series) write(c draw.Canvas, at vg.Point, label string) {
	style := lettering()
	style.Color, style.Font.Size, style.XAlign, style.YAlign = s.colour(255), 8.5, draw.XCenter, draw.YCenter
	half := vg.Point{X: style.Width(label)/2 + 1, Y: 4}
	c.SetColor(color.White)
	c.Fill(vg.Rectangle{Min: at.Sub(half), Max: at.Add(half)}.Path())
	c.FillText(style, at, label)
}

func (s series) draw(c draw.Canvas, lines [][]vg.Point, ground vg.Length) {
	style := draw.LineStyle{Color: s.colour(255), Width: 1.5}
	switch points := slices.Concat(lines...); s.Style {
	case "area":
		half := (points[min(1, len(points)-1)].X - points[0].X) / 2
		outline := []vg.Point{{X: points[0].X - half, Y: ground}}
		for _, p := range points {
			outline = append(outline, vg.Point{X: p.X - half, Y: p.Y}, vg.Point{X: p.X + half, Y: p.Y})
		}
		c.FillPolygon(s.colour(110), append(outline, vg.Point{X: points[len(points)-1].X + half, Y: ground}))
	case "dots", "marks", "shade":
		// One path of diamonds keeps a file with many points small.
		size, alpha := map[string]vg.Length{"dots": 1, "marks": 2.4, "shade": 2.2}[s.Style], map[string]uint8{"dots": 130, "marks": 255, "shade": 40}[s.Style]
		var path vg.Path
		for _, p := range points {
			path.Move(vg.Point{X: p.X + size, Y: p.Y})
			if s.Style == "marks" {
				path.Arc(p, size, 0, 2*math.Pi)
				continue
			}
			for _, corner := range []vg.Point{{Y: size}, {X: -size}, {Y: -size}} {
				path.Line(p.Add(corner))
			}
		}
		c.SetColor(s.colour(alpha))
		c.Fill(path)
	case "text":
	case "arrows":
		for _, line := range lines {
			tip, back := line[len(line)-1], line[0].Sub(line[len(line)-1])
			length := vg.Length(math.Hypot(float64(back.X), float64(back.Y)))
			back = back.Scale(min(0.5, 6/max(length, 1e-9)))
			across := vg.Point{X: -back.Y / 2, Y: back.X / 2}
			c.StrokeLines(style, line, []vg.Point{tip.Add(back).Add(across), tip, tip.Add(back).Sub(across)})
		}
	case "path":
		c.StrokeLines(draw.LineStyle{Color: s.colour(130), Width: 0.7}, lines...)
	case "dashed":
		style.Dashes, style.Width = []vg.Length{4, 3}, 1.2
		fallthrough
	default:
		c.StrokeLines(style, lines...)
	}
}

func (s series) swatch(c draw.Canvas, at vg.Point, length vg.Length) {
	points := []vg.Point{at, at.Add(vg.Point{X: length})}
	switch s.Style {
	case "area":
		points = []vg.Point{at.Add(vg.Point{X: length / 4, Y: 4}), at.Add(vg.Point{X: 3 * length / 4, Y: 4})}
	case "dots", "shade":
		points = []vg.Point{at.Add(vg.Point{X: 8, Y: -2}), at.Add(vg.Point{X: 13, Y: 2}), at.Add(vg.Point{X: 18, Y: -1})}
	case "marks":
		points = []vg.Point{at.Add(vg.Point{X: 3 * length / 4})}
	}
	s.draw(c, [][]vg.Point{points}, at.Y-4)
}
