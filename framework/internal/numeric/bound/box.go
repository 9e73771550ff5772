package bound

import (
	"math"
	"slices"
	"strconv"

	"github.com/qsim-project/qsim/framework/internal/numeric/reference"
	"github.com/qsim-project/qsim/framework/internal/numeric/search"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// The box must hold every observed θ, and all but this much of the Gibbs law.
const spill = 1e-6

// The box leaves out this much of each tail of π, which for a Gaussian begins at so many standard deviations.
const tail, tailSDs = 1e-10, 6.36

// chooseBox returns the declared box, or else the least one of round numbers that holds the origin,
// the Gibbs law and every observed θ. It also holds nearly all of π, so that the seed seldom moves it.
func (s *Setting) chooseBox() [][2]float64 {
	dim := s.given.Problem.Spec.Dim
	if declared := s.given.Box; declared != nil {
		return slices.Repeat(declared, dim)[:dim]
	}
	box := make([][2]float64, dim)
	for reach := 5.0; reach == 5 || s.gibbs.Outside(box) > spill; reach *= 1.2 {
		for i := range box {
			held := []float64{0, s.gibbs.Mean[i] - reach*s.gibbs.SD[i], s.gibbs.Mean[i] + reach*s.gibbs.SD[i]}
			if pi := s.given.Restart; pi != nil && !s.given.Schedule {
				held = append(held, pi.Mean[i]-tailSDs*pi.SD[i], pi.Mean[i]+tailSDs*pi.SD[i], pi.Quantile(i, tail), pi.Quantile(i, 1-tail))
			}
			if s.given.Low != nil && !s.given.Schedule {
				held = append(held, s.given.Low[i], s.given.High[i])
			}
			unit := math.Pow(10, math.Floor(math.Log10(max(1e-300, slices.Max(held)-slices.Min(held))))-2)
			box[i] = [2]float64{tidy(unit * math.Floor(slices.Min(held)/unit)), tidy(unit * math.Ceil(slices.Max(held)/unit))}
		}
	}
	return box
}

// tidy keeps the digits that an estimate by differences has.
func tidy(v float64) float64 {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'e', 6, 64), 64)
	return v
}

// A survey is ∇J at points of a box: a grid up to two dimensions, and otherwise random points, half
// of them corners. Its maxima can fall short of the true suprema.
type survey struct {
	*problem.Problem
	x, g  vec.Block
	sides vec.Row
}

func newSurvey(p *problem.Problem, box [][2]float64) *survey {
	dim, n := len(box), max(81, min(4225, 1<<23/reference.Work(p)))
	side := int(math.Pow(float64(n), 1/float64(dim))+1e-9) | 1
	if dim <= 2 {
		n = int(math.Pow(float64(side), float64(dim)))
	}
	s := &survey{Problem: p, x: vec.NewBlock(dim, n), g: vec.NewBlock(dim, n)}
	for i, edges := range box {
		row := s.x.Row(i)
		vec.Seed(0).Stream(i, 0).Uniform(row)
		for j := range row {
			if dim <= 2 {
				row[j] = float64([]int{j % side, j / side}[i]) / float64(side-1)
			} else if j%2 == 0 {
				row[j] = math.Round(row[j])
			}
		}
		s.sides = append(s.sides, edges[1]-edges[0])
		row.Affine(s.sides[i], row, edges[0])
	}
	p.Cost.Gradient(s.g, s.x)
	return s
}

func norms(x vec.Block) vec.Row {
	out := make(vec.Row, x.Len)
	for i := range x.Dim {
		out.AddSquared(out, x.Row(i), 0)
	}
	out.Sqrt(out)
	return out
}

// steepest returns the largest |∇J|, or NaN if J is undefined in the box.
func (s *survey) steepest() float64 { return tidy(slices.Max(norms(s.g))) }

// slack returns the least b ≥ 0 for which x·∇J ≥ m|x|² − b.
func (s *survey) slack(m float64) float64 {
	total, term := make(vec.Row, s.x.Len), make(vec.Row, s.x.Len)
	for i := range s.x.Dim {
		term.AddScaled(s.g.Row(i), -m, s.x.Row(i))
		total.MulAdd(term, s.x.Row(i), total)
	}
	return tidy(max(0, -slices.Min(total)))
}

// curvature returns the Hessian's largest spectral norm, by the power method at every point at once.
func (s *survey) curvature() (largest float64) {
	v, at, ahead := vec.NewBlock(s.x.Dim, s.x.Len), vec.NewBlock(s.x.Dim, s.x.Len), vec.NewBlock(s.x.Dim, s.x.Len)
	for i := range v.Dim {
		vec.Seed(1).Stream(i, 0).Normal(v.Row(i))
	}
	h := 1e-5 * s.sides.Min()
	for round := range 30 {
		lengths := norms(v)
		if now := slices.Max(lengths); round > 0 {
			if now < largest*(1+1e-7) || now != now {
				return tidy(max(now, largest))
			}
			largest = now
		}
		lengths.AtLeast(lengths, 1e-150)
		for _, side := range []struct {
			sign float64
			into vec.Block
		}{{1, ahead}, {-1, v}} {
			for i := range v.Dim {
				at.Row(i).Div(v.Row(i), lengths)
				at.Row(i).AddScaled(s.x.Row(i), side.sign*h, at.Row(i))
			}
			s.Cost.Gradient(side.into, at)
		}
		for i := range v.Dim {
			v.Row(i).Sub(ahead.Row(i), v.Row(i))
			v.Row(i).Affine(0.5/h, v.Row(i), 0)
		}
	}
	return tidy(largest)
}

// origin returns J(0) − min J and |∇J(0)|.
func (s *survey) origin() (height, slope float64) {
	zero, g, value := vec.NewBlock(s.x.Dim, 1), vec.NewBlock(s.x.Dim, 1), vec.Row{0}
	s.Cost.Value(value, zero)
	s.Cost.Gradient(g, zero)
	if minima := search.Minima(s.Cost, zero.Point(0), min(4096, 1<<22/reference.Work(s.Problem))); len(minima) > 0 {
		height = max(0, value[0]-minima[0].Value)
	}
	return tidy(height), norms(g)[0]
}
