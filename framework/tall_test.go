package framework_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/combin"
)

// A survey is a logistic regression, with a flat prior.
type survey struct {
	features vec.Block // the first is 1
	outcomes vec.Row
}

func newSurvey(rows int, weights vec.Row) survey {
	r, rng := survey{vec.NewBlock(len(weights), rows), make(vec.Row, rows)}, vec.Seed(24).Rand(rows, 0)
	for row := range rows {
		x := vec.Row{1}
		for range weights[1:] {
			x = append(x, math.Round(100*rng.NormFloat64())/100)
		}
		if r.features.SetPoint(row, x); rng.Float64() < 1/(1+math.Exp(-x.Dot(weights))) {
			r.outcomes[row] = 1
		}
	}
	return r
}

func (r survey) scenario(t *testing.T) string {
	text := []byte("y," + strings.Join(folder.Numbered("f", r.features.Dim), ",") + "\n")
	for row, y := range r.outcomes {
		text = append(folder.AppendPoint(fmt.Append(text, y), r.features, row), '\n')
	}
	return fmt.Sprintf("[data]\nd = %q\n[problem]\ndim = %d\nJ = 'sum(d, let z = dot(row(\"f*\"), x); softplus(z) - .y * z)'\n", write(t, "d.csv", string(text)), r.features.Dim)
}

func (r survey) logits(w []float64) vec.Row {
	z := make(vec.Row, len(r.outcomes))
	for i, v := range w {
		z.AddScaled(z, v, r.features.Row(i))
	}
	return z
}

// atMode returns the mode, and a root of the inverse Hessian there.
func (r survey) atMode() (vec.Row, *mat.TriDense) {
	dim := r.features.Dim
	mode, inverse := make(vec.Row, dim), &mat.SymDense{}
	for range 15 {
		slope, hessian := make(vec.Row, dim), mat.NewSymDense(dim, nil)
		for row, z := range r.logits(mode) {
			p, x := 1/(1+math.Exp(-z)), r.features.Point(row)
			slope.AddScaled(slope, r.outcomes[row]-p, x)
			hessian.SymRankOne(hessian, p*(1-p), mat.NewVecDense(dim, x))
		}
		var factor mat.Cholesky
		factor.Factorize(hessian)
		factor.InverseTo(inverse)
		for i := range mode {
			mode[i] += slope.Dot(mat.Row(nil, i, inverse))
		}
	}
	var factor mat.Cholesky
	root := &mat.TriDense{}
	factor.Factorize(inverse)
	factor.LTo(root)
	return mode, root
}

type moments struct{ mean, sd []float64 }

// exact integrates on a grid around the mode. It also returns the Gaussian there, which is exact enough for a million rows.
func (r survey) exact() (exact, gaussian moments) {
	mode, root := r.atMode()
	gaussian.mean = mode
	for i := range mode {
		gaussian.sd = append(gaussian.sd, floats.Norm(mat.Row(nil, i, root), 2))
	}
	side, reach := 41, 10.0
	if len(r.outcomes) > 100_000 {
		return gaussian, gaussian
	} else if len(r.outcomes) > 1000 {
		side, reach = 11, 5
	}
	cells := combin.Cartesian(slices.Repeat([]int{side}, len(mode)))
	x, weights := vec.NewBlock(len(mode), len(cells)), make(vec.Row, len(cells))
	for j, cell := range cells {
		w := slices.Clone(mode)
		for k, place := range cell {
			w.AddScaled(w, reach*(2*float64(place)/float64(side-1)-1), mat.Col(nil, k, root))
		}
		x.SetPoint(j, w)
		z := r.logits(w)
		weights[j] = z.Dot(r.outcomes)
		z.Exp(z)
		z.Affine(1, z, 1)
		z.Log(z)
		weights[j] -= z.Sum()
	}
	weights.Affine(1, weights, -weights.Max())
	weights.Exp(weights)
	for i := range mode {
		mean, sd := stat.PopMeanStdDev(x.Row(i), weights)
		exact.mean, exact.sd = append(exact.mean, mean), append(exact.sd, sd)
	}
	return exact, gaussian
}

// misses returns the worst error of a mean in sds, or of an sd as a share of it. Below 0.1 passes.
func (want moments) misses(got moments) (worst float64) {
	for i, sd := range want.sd {
		worst = max(worst, math.Abs(got.mean[i]-want.mean[i])/sd, math.Abs(got.sd[i]/sd-1))
	}
	return worst
}

func momentsOf(s *result.Sampler) (m moments) {
	for i := range s.Mean {
		m.mean, m.sd = append(m.mean, float64(s.Mean[i])), append(m.sd, float64(s.SD[i]))
	}
	return m
}

const subsampled = "[sampler.sgld]\nminibatch = 32\ncontrol_variate = true\n[sampler.killed]\nminibatch = 4\n"

func wantMoments(t *testing.T, r *result.Result, want moments, allowed string) {
	t.Helper()
	for _, name := range []string{"sgld", "killed"} {
		s := r.Samplers[name]
		between(t, name+"'s worst miss", want.misses(momentsOf(s)), 0, 0.1)
		if t.Logf("%s read %.3g rows", name, s.Reading.Rows); slices.ContainsFunc(codes(s.Warnings), func(c string) bool { return c != allowed }) {
			t.Error(name, s.Warnings)
		}
	}
}

func TestSubsampledMethodsReadNoMoreOfALongerTable(t *testing.T) {
	t.Parallel()
	var before *result.Result
	for _, rows := range []int{300, 10_000, 1_000_000} {
		if rows > 300 {
			costly(t)
		}
		table := newSurvey(rows, vec.Row{-1, 1, -0.5})
		scenario := table.scenario(t)
		want, _ := table.exact()
		r := run(t, scenario+subsampled)
		wantMoments(t, r, want, "")
		reference := r.Samplers["sgld"].Reference
		between(t, "the reference's worst miss", want.misses(momentsOf(&result.Sampler{Mean: reference.Mean, SD: reference.SD})), 0, 0.02)
		if rows == 1_000_000 {
			for name, s := range r.Samplers {
				between(t, name+"'s rows, over those of the shorter table", s.Reading.Rows/before.Samplers[name].Reading.Rows, 0, 2)
			}
			plainly := run(t, scenario+fmt.Sprintf("[sampler.sgld]\nminibatch = 32\nsteps = %v", r.Samplers["sgld"].Options["steps"]))
			between(t, "the worst miss of a plain minibatch", want.misses(momentsOf(plainly.Samplers["sgld"])), 0.1, math.Inf(1))
		}
		before = r
	}
}

func TestSubsampledMethodsSeeTheSkewOfARareOutcome(t *testing.T) {
	costly(t)
	t.Parallel()
	table := newSurvey(300, vec.Row{-4.2, 1, -0.5})
	want, gaussian := table.exact()
	between(t, "the worst miss of the Gaussian at the mode", want.misses(gaussian), 0.3, 2)
	wantMoments(t, run(t, table.scenario(t)+subsampled), want, "failed-bounds") // a few do fail, in the long tail
}

func TestABoundThatFailsIsReported(t *testing.T) {
	t.Parallel()
	s := run(t, newSurvey(300, vec.Row{-1, 1}).scenario(t)+"[sampler.killed]\nminibatch = 1\nevent_rate = 1\nchains = 512").Samplers["killed"]
	wantWarning(t, s.Warnings, "failed-bounds", fmt.Sprint(s.Killing.FailedBounds, " of ", s.Killing.Events))
}

func TestTheSurveyOfWells(t *testing.T) {
	path := outsideData(t, "wells")
	t.Parallel()
	r := run(t, fmt.Sprintf("[data]\nd = %q\n[problem]\nJ = 'sum(d, let z = x[0] + x[1] * .dist / 100; softplus(z) - .switched * z)'\n%s", path, subsampled))
	wantMoments(t, r, moments{[]float64{0.606577, -0.622983}, []float64{0.060343, 0.097522}}, "")
}
