package wasserstein

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
)

// A Line is a law on the line, made ready for samples of one size.
type Line struct {
	means    vec.Row // of each of its n equally likely stretches
	residual float64 // the variance within them
}

// NewLine prepares for samples of n points. The law is that of the given points.
func NewLine(law vec.Row, n int) Line {
	law = slices.Clone(law)
	slices.Sort(law)
	l, plan, m := Line{means: make(vec.Row, n)}, staircase(slices.Repeat([]int{len(law)}, n), slices.Repeat([]int{n}, len(law))), float64(len(law))
	for _, step := range plan {
		l.means[step.from] += float64(step.mass) / m * law[step.to]
	}
	for _, step := range plan {
		d := law[step.to] - l.means[step.from]
		l.residual += float64(step.mass) / m / float64(n) * d * d
	}
	return l
}

// Distance returns W2 to a sample, which it sorts and overwrites.
func (l Line) Distance(sample vec.Row) float64 {
	slices.Sort(sample)
	sample.Sub(sample, l.means)
	size := max(1, sample.Max(), -sample.Min())
	sample.Affine(1/size, sample, 0)
	return size * math.Sqrt(sample.Dot(sample)/float64(len(sample))+l.residual/size/size)
}

// Slices is a law's shadows on some lines through the origin.
type Slices struct {
	directions []vec.Row
	lines      []Line
}

// NewSlices prepares the sliced distance from samples of n points to the law of the given points.
func NewSlices(law vec.Block, n int) Slices {
	var s Slices
	for k := range min(32, 1+7*(law.Dim-1)) {
		u := make(vec.Row, law.Dim)
		vec.Seed(0).Stream(k, 0).Normal(u)
		if law.Dim == 2 {
			u[1], u[0] = math.Sincos(math.Pi * float64(k) / 8)
		}
		u.Affine(1/math.Sqrt(u.Dot(u)), u, 0)
		s.directions, s.lines = append(s.directions, u), append(s.lines, NewLine(shadow(law, u), n))
	}
	return s
}

func shadow(x vec.Block, direction vec.Row) vec.Row {
	out := make(vec.Row, x.Len)
	for i, u := range direction {
		out.AddScaled(out, u, x.Row(i))
	}
	return out
}

// Distance returns the root mean square of the shadows' W2. In one dimension it is W2 itself.
func (s Slices) Distance(x vec.Block) (rms float64) {
	for k, u := range s.directions {
		rms = math.Hypot(rms, s.lines[k].Distance(shadow(x, u)))
	}
	return rms / math.Sqrt(float64(len(s.lines)))
}
