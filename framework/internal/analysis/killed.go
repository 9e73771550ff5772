package analysis

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/reference"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// killedTarget returns the law that a killed sampler aims at, and notes the spectrum.
func (s *sampler) killedTarget() (*target, error) {
	k := &result.Killing{Lambda0: unknown, Lambda0SE: unknown, Effective: unknown, ReferenceLambda0: unknown, Gap: unknown, QGap: unknown}
	s.Killing = k
	d, err := s.Problem.Diffusion()
	if err != nil {
		return nil, err
	}
	s.diffusion = d
	var spectrum *reference.Spectrum
	err = errors.New("the eigenproblem is solved only in one or two dimensions")
	if s.x.Dim <= 2 {
		if spectrum, err = reference.Killed(d, s.trace[len(s.trace)-1]); err == nil {
			k.ReferenceLambda0, k.Gap, k.QGap = result.Number(spectrum.Lambda0), result.Number(spectrum.Gap), result.Number(spectrum.QGap)
		}
	}
	forever, derived := s.role.Options["q_process"] == true, d.LogPhi != nil && d.Walls == nil
	if derived && spectrum == nil {
		k.ReferenceLambda0 = result.Number(d.K)
	}
	switch {
	case derived && !forever:
		return s.gibbs()
	case derived:
		law, err := reference.Gibbs(reference.Target{Cost: negated{d}, Beta: 2, Centre: s.x.Point(0), Work: d.LogPhi.Work()})
		return s.newTarget("the Q-process's law", law, err)
	case err != nil:
		return nil, err
	case forever:
		return s.newTarget("the Q-process's law", spectrum.Q, nil)
	}
	return s.newTarget("the quasistationary law", spectrum.QSD, nil)
}

// negated is −ln φ.
type negated struct{ *problem.Diffusion }

func (n negated) Value(dst vec.Row, x vec.Block) {
	n.LogPhi.Eval(vec.BlockOf(1, x.Len, dst), x)
	dst.Affine(-1, dst, 0)
}

func (n negated) Gradient(dst, x vec.Block) {
	n.LogPhi.Gradient().Eval(dst, x)
	for i := range dst.Dim {
		dst.Row(i).Affine(-1, dst.Row(i), 0)
	}
}

func (s *sampler) killing() {
	k, times := s.Killing, make([]float64, len(s.part.Steps))
	for j, step := range s.part.Steps {
		times[j] = float64(step) * s.role.StepSize[0]
	}
	last := func(name string) []result.Number {
		return append([][]result.Number{nil}, s.part.Series[name]...)[len(s.part.Series[name])]
	}
	k.Mean, k.Variance = last("mean"), last("variance")
	if s.W2 != nil {
		s.drawDecay()
	}
	if s.part.Series["log_survival"] == nil {
		return
	}
	// The second half is cut into up to ten stretches, whose slopes give the standard error.
	survival, effective, half, end := s.series("log_survival"), s.series("effective"), (len(times)-1)/2, len(times)-1
	var slopes []float64
	for n, b := min(10, end-half), 0; b < n; b++ {
		lo, hi := half+b*(end-half)/n, half+(b+1)*(end-half)/n
		slopes = append(slopes, (survival[lo]-survival[hi])/(times[hi]-times[lo]))
	}
	k.Lambda0 = result.Number((survival[half] - survival[end]) / (times[end] - times[half]))
	k.Lambda0SE, k.Effective = result.Number(stat.StdErr(stat.StdDev(slopes, nil), float64(len(slopes)))), result.Number(slices.Min(effective[half:]))
	switch {
	case k.Effective < result.Number(s.role.Count)/10:
		s.warn("few-particles", "One step leaves as few as %.1f of %d particles that count, so the estimates are unreliable. Lower step_size until the killing rate changes little within a step.", k.Effective, s.role.Count)
	case float64(k.Gap)*times[half] < 3:
		s.warn("unsettled", "The run's first half lasts only %.2g times 1/gap, so the start still shows in λ₀. Raise steps.", float64(k.Gap)*times[half])
	case math.Abs(float64(k.Lambda0-k.ReferenceLambda0)) > 4*float64(k.Lambda0SE)+0.03*float64(k.ReferenceLambda0):
		bridge := ""
		if s.role.Options["bridge"] == false {
			bridge = ", and turn bridge on"
		}
		s.warn("lambda0", "λ₀ is %.4g ± %.2g, but should be %.4g. Lower step_size or add chains%s.", k.Lambda0, k.Lambda0SE, k.ReferenceLambda0, bridge)
	}
	time := result.Axis{Label: "time"}
	s.add(result.Figure{
		Name: "survival", Title: "Survival", X: time, Y: result.Axis{Label: "ln P(alive)"}, Caption: "The slope in the second half estimates −λ₀.",
		Series: []result.Series{
			{Label: "measured", Style: "line", Colour: 1, X: times, Y: survival},
			{Label: "the reference's slope", Style: "dashed", X: []float64{0, times[end]}, Y: []float64{survival[half] + float64(k.ReferenceLambda0)*times[half], survival[half] - float64(k.ReferenceLambda0)*(times[end]-times[half])}},
		},
	})
	s.add(result.Figure{
		Name: "particles", Title: "Effective number of particles", X: time, Y: result.Axis{Label: "1 / Σ w²"}, Caption: "Taken before any resampling, which restores the full number.",
		Series: []result.Series{{Label: "effective", Style: "line", Colour: 1, X: times, Y: effective}, {Label: "all", Style: "dashed", X: []float64{0, times[end]}, Y: []float64{float64(s.role.Count), float64(s.role.Count)}}},
	})
	if s.diffusion != nil && s.diffusion.Rate != nil {
		s.drawRate()
	}
}

func (s *sampler) drawDecay() {
	curve, gap := s.curve, float64(s.Killing.Gap)
	curve.Label, curve.Colour, curve.X = "measured", 1, make([]float64, len(curve.X))
	floats.ScaleTo(curve.X, s.role.StepSize[0], s.curve.X)
	floor := s.floorLine(0, slices.Max(curve.X))
	// The line starts where the faster modes have gone, as far as the floor lets that be seen.
	from := max(0, slices.IndexFunc(curve.Y, func(v float64) bool { return v < math.Sqrt(curve.Y[0]*floor.Y[0]) })-1)
	ends := []float64{max(curve.Y[0], curve.Y[from]), floor.Y[0]}
	slope := result.Series{Label: "exp(−gap · t)", Style: "dashed", Colour: 2, Y: ends}
	for _, y := range ends {
		slope.X = append(slope.X, curve.X[from]+math.Log(curve.Y[from]/y)/gap)
	}
	if slope.X[0] < 0 {
		slope.X[0], slope.Y[0] = 0, curve.Y[from]*math.Exp(gap*curve.X[from])
	}
	s.add(result.Figure{
		Name: "decay", Title: "Distance to the target over time", X: result.Axis{Label: "time"}, Y: result.Axis{Label: distanceName(s.x.Dim), Log: true},
		Series: []result.Series{curve, slope, floor}, Caption: "The spectral gap predicts the slope, not the height.",
	})
}

// drawRate shows κ along the first coordinates, through the draws' mean.
func (s *sampler) drawRate() {
	f := result.Figure{Name: "rate", Title: "The killing rate", X: result.Axis{Label: "position"}, Y: result.Axis{Label: "κ"}, Caption: "Over the range of the draws."}
	if s.x.Dim > 1 {
		f.Caption = "Along single coordinates, with the others at the draws' mean."
	}
	for i := range min(s.x.Dim, 3) {
		grid, _ := newGrid(s.x.Rows(i, i+1))
		points, rate := vec.NewBlock(s.x.Dim, len(grid.X)), vec.NewBlock(1, len(grid.X))
		for j, mean := range s.Mean {
			points.Row(j).Fill(float64(mean))
		}
		copy(points.Row(i), grid.X)
		s.diffusion.Rate.Eval(rate, points)
		f.Series = append(f.Series, result.Series{Label: fmt.Sprint("along ", s.record.Coordinates[i]), Style: "line", Colour: i + 1, X: grid.X, Y: rate.Row(0)})
	}
	s.add(f)
}
