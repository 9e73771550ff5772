package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/wasserstein"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// Above one dimension, exact transport takes at most so many draws, and resampling fewer.
const (
	exactPoints     = 2048
	resampledPoints = 512
)

func (s *sampler) score() {
	t := s.target
	most := exactPoints
	if s.x.Dim == 1 {
		most = 1 << 17
	}
	x := s.x.Slice(0, min(s.x.Len, most))
	e := t.estimator(x.Len, false)
	if s.halted() != nil {
		return
	}
	value := e.distance(x, 0)
	margin, note := s.margin(x)
	if x.Len < s.x.Len {
		note += fmt.Sprintf(" W2 and its floor use the first %d draws.", x.Len)
	}
	s.Reference = t.describe()
	s.W2 = &result.W2{
		Value: result.Number(value), Floor: result.Number(e.floor), Low: result.Number(max(0, value-margin)), High: result.Number(value + margin),
		AtFloor: value <= e.floor+3*e.spread, Points: x.Len, Note: note,
		Sliced: result.Number(t.estimator(x.Len, true).distance(x, 0)), Gelbrich: result.Number(wasserstein.Gelbrich(s.x, t.Dense)),
	}
	s.worst, s.worstOff = s.worstMarginal()
	if s.worstOff > 0 {
		s.W2.AtFloor = false
	}
	if x.Len < 30 {
		s.warn("few-chains", "A sample of %d can hardly be told from any law. Raise chains.", x.Len)
	}
	if t.RHat > 1.05 {
		s.warn(
			"rough-reference",
			"The reference chains have not mixed (R̂ = %.2f), so W2 may be off. Give draws from the true law as problem.reference.",
			t.RHat,
		)
	}
	sliced := t.estimator(s.trace[0].Len, true)
	s.curve = result.Series{Label: s.role.Name, Style: "line"}
	for _, k := range s.curvePoints() {
		s.curve.X, s.curve.Y = append(s.curve.X, float64(s.part.Steps[k])), append(s.curve.Y, sliced.distance(s.trace[k], 0))
	}
}

// worstMarginal returns the coordinate that is furthest off in its own standard deviations, and how far,
// or 0 if noise explains them all. W2 itself sees little but the widest coordinates.
func (s *sampler) worstMarginal() (worst int, off float64) {
	t, n := s.target, min(s.x.Len, exactPoints)
	if s.x.Dim == 1 {
		return 0, 0
	}
	exact := []vec.Block{t.Draw(n, s.seed+1), t.Draw(n, s.seed+2), t.Draw(n, s.seed+3)}
	for i, sd := range t.SD {
		line, floor := wasserstein.NewLine(t.Dense.Row(i)[:min(t.Dense.Len, 8192)], n), 0.0
		for _, x := range exact {
			floor += line.Distance(x.Row(i)) / sd / float64(len(exact))
		}
		if d := line.Distance(slices.Clone(s.x.Row(i)[:n])) / sd; d > max(off, 0.2+2*floor) {
			worst, off = i, d
		}
	}
	return worst, off
}

// curvePoints picks the draws of the trace that curves show, closer together at first.
func (s *sampler) curvePoints() (picks []int) {
	for _, percent := range []int{0, 2, 4, 6, 8, 12, 16, 20, 24, 30, 40, 50, 60, 70, 80, 90, 100} {
		picks = append(picks, percent*(len(s.trace)-1)/100)
	}
	return slices.Compact(picks)
}

// margin returns half the width of a 95% interval, from resamples of whole groups of dependent
// chains. Resamples lie farther off than the sample does, so only their spread is used.
func (s *sampler) margin(x vec.Block) (margin float64, note string) {
	groups := x.Len
	switch {
	case s.part.Series["effective"] != nil:
		note = "Resampled particles share ancestors, so they count for less than independent draws: a perfect run lies above this floor, and the interval is too narrow."
	case s.role.Plugin.Name == "psgld" && s.run.Learner.Count >= min(16, x.Len):
		groups, note = min(x.Len, s.run.Learner.Count), "The interval resamples whole groups of chains that watched one agent."
	case s.Passive:
		note = "The chains share their observations, so the interval is conditional on the stream that they saw."
	default:
		note = "The interval resamples the chains, which are independent."
	}
	size, repeats := x.Len, max(24, min(200, 1<<19/x.Len))
	distance := s.target.estimator(size, false).distance
	if x.Dim > 1 {
		size, repeats = min(size, resampledPoints), 24
		distance = s.target.transport(size)
		note += fmt.Sprintf(" Its width is scaled from resamples of %d points.", size)
	}
	_, sd := s.repeat(repeats, func(k int) float64 {
		var picks []int
		for rng := s.seed.For(s.role.Name).Rand(k, 0); len(picks) < size; {
			for c := rng.IntN(groups); c < x.Len; c += groups {
				picks = append(picks, c)
			}
		}
		return distance(x.Pick(picks[:size]), k+1)
	})
	return 1.96 * sd * math.Sqrt(float64(size)/float64(x.Len)), note
}

// explainDistance warns of a large distance that no other warning accounts for.
func (s *sampler) explainDistance() {
	if s.W2 == nil || s.W2.AtFloor || len(s.Warnings) > 0 {
		return
	}
	if s.worstOff > 0 {
		s.warn(
			"off-target",
			"The draws of %s are off by %.2g of its standard deviation. Raise steps if they are still moving, and otherwise check step_size and start.",
			s.record.Coordinates[s.worst],
			s.worstOff,
		)
		return
	}
	excess := math.Sqrt(float64(s.W2.Value*s.W2.Value-s.W2.Floor*s.W2.Floor) / vec.Row(s.target.SD).Dot(s.target.SD))
	if excess > 0.2 && s.W2.Low > 1.3*s.W2.Floor {
		bandwidth := ""
		if s.role.Options["bandwidth"] != nil {
			bandwidth = " or bandwidth"
		}
		s.warn(
			"off-target",
			"Beyond sampling noise, the draws are off by %.0f%% of the target's spread. Raise steps if W2 is still falling, and otherwise lower step_size%s.",
			100*excess,
			bandwidth,
		)
	}
}

func distanceName(dim int) string {
	if dim == 1 {
		return "W2"
	}
	return "sliced W2"
}

// floorLine returns the floor of the sampler's curve.
func (s *sampler) floorLine(from, to float64) result.Series {
	floor := s.target.estimator(s.trace[0].Len, true).floor
	return result.Series{Label: "floor", Style: "dashed", X: []float64{from, to}, Y: []float64{floor, floor}}
}

func convergence(all []*sampler) result.Figure {
	f := result.Figure{Name: "convergence", Title: "Distance to the target over steps", X: result.Axis{Label: "steps of each sampler", Log: true}}
	var first *sampler
	from, to := math.Inf(1), 0.0
	for _, s := range all {
		if s.W2 != nil && len(f.Series) < 7 {
			curve := s.curve
			curve.Colour, first = len(f.Series)+1, cmp.Or(first, s)
			f.Series, from, to = append(f.Series, curve), min(from, curve.X[1]), max(to, slices.Max(curve.X))
		}
	}
	if first != nil {
		f.Series, f.Y = append(f.Series, first.floorLine(from, to)), result.Axis{Label: distanceName(first.x.Dim), Log: true}
		f.Caption = fmt.Sprintf("The %s of each sampler's traced chains. The floor is that of %d exact draws.", f.Y.Label, first.trace[0].Len)
	}
	return f
}
