package analysis

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// recoverCost estimates J as −ln(density)/β, on the region that holds 95% of the draws.
func (s *sampler) recoverCost() {
	var covered func(vec.Block) []bool
	if s.Passive {
		covered = s.weighEvidence()
		if s.Evidence.Withheld {
			return
		}
	}
	beta, d := s.Problem.Spec.Beta, s.newDensity(s.x)
	if d == nil || s.astray() {
		return
	}
	peaks := d.peaks()
	for _, p := range peaks {
		s.Minima = append(
			s.Minima,
			result.Minimum{At: result.Numbers(d.position(p.z)), Cost: result.Number((peaks[0].log - p.log) / beta), Share: result.Number(p.share)},
		)
	}
	if len(peaks) > 1 && (s.W2 == nil || !s.W2.AtFloor) {
		s.checkHopping(d, peaks)
	}
	var grid result.Grid
	points, log := s.x.Slice(0, min(1024, s.x.Len)), d.leftOut(1024)
	if s.x.Dim <= 2 {
		grid, points = newGrid(s.x)
		log = d.log(points)
	}
	top, edge, cost := log.Max(), d.level(0.95), make(vec.Row, len(log))
	cost.Affine(-1/beta, log, top/beta)
	within := slices.Clone(cost)
	for j, v := range log {
		if v < edge {
			within[j] = math.NaN()
		}
	}
	truth := s.compare(points, within)
	if s.x.Dim > 2 {
		s.drawProfiles()
		return
	}
	grid.Names, grid.Values = []string{"recovered"}, [][]float64{within}
	f := result.Figure{Name: "cost", Title: "The recovered cost", X: result.Axis{Label: s.record.Coordinates[0]}, Y: result.Axis{Label: "J − min J"}}
	recovered, known := result.Series{
		Label:  "recovered",
		Style:  "line",
		Colour: 2,
		X:      grid.X,
		Y:      within,
	}, result.Series{
		Label: "true",
		Style: "dashed",
		X:     grid.X,
	}
	f.Caption = "−ln(density)/β, where 95% of the draws lie."
	if truth != nil {
		grid.Names, grid.Values, known.Y = append(grid.Names, "true"), append(grid.Values, truth), slices.Clone(truth)
		for j, v := range truth {
			if v > 2*within.Max() {
				known.Y[j] = math.NaN()
			}
		}
	}
	if s.x.Dim == 2 {
		depth := (top - edge) / beta
		levels := []float64{depth / 6, depth / 2, depth}
		recovered.X, recovered.Y, known.X, known.Y = nil, nil, nil, nil
		recovered, known = contours(recovered, grid, cost, levels...), contours(known, grid, truth, levels...)
		f.Y.Label, f.Caption = s.record.Coordinates[1], fmt.Sprintf(
			"−ln(density)/β at %.2g, %.2g and %.2g above its minimum. The outer line holds 95%% of the draws.",
			levels[0],
			levels[1],
			levels[2],
		)
	}
	if covered != nil {
		blind, flags := result.Series{Label: "no observation near", Style: "shade"}, make([]float64, len(cost))
		for j, ok := range covered(points) {
			if ok {
				flags[j] = 1
			} else if s.x.Dim == 2 {
				blind.X, blind.Y = append(blind.X, points.Row(0)[j]), append(blind.Y, points.Row(1)[j])
			} else {
				blind.X, blind.Y = append(blind.X, grid.X[j]), append(blind.Y, 0)
			}
		}
		grid.Names, grid.Values, f.Series = append(grid.Names, "evidence"), append(grid.Values, flags), []result.Series{blind}
	}
	f.Grid, f.Series = grid, append(f.Series, recovered, known)
	s.add(f)
}

// checkHopping asks whether chains forget their well. If not, the wells' shares of the draws, and so
// their depths, show where the chains started.
func (s *sampler) checkHopping(d *density, peaks []peak) {
	wells := func(x vec.Block) (labels []int, shares vec.Row) {
		z, shares := d.whiten(x), make(vec.Row, len(peaks))
		for j := range z.Len {
			distances := make(vec.Row, len(peaks))
			for k, p := range peaks {
				distances[k] = floats.Distance(p.z, z.Point(j), 2)
			}
			labels = append(labels, floats.MinIdx(distances))
			shares[labels[j]] += 1 / float64(z.Len)
		}
		return labels, shares
	}
	before, was := wells(s.trace[len(s.trace)/10])
	after, now := wells(s.trace[len(s.trace)-1])
	stayed, n := 0.0, float64(len(after))
	for j, well := range after {
		if well == before[j] {
			stayed += 1 / n
		}
	}
	if chance := was.Dot(now); (stayed-chance)/(1-chance) > max(0.15, 4/math.Sqrt(n)) { // Cohen's kappa
		s.warn(
			"unmixed",
			"Chains seldom cross between the wells (%.0f%% end in the one that they first found), so the wells' depths show where the chains started. Lower problem.beta, or raise steps.",
			100*stayed,
		)
		for k := range s.Minima {
			s.Minima[k].Cost = unknown
		}
	}
}

// compare returns J at the points, shifted to match the recovered cost where that is known, and
// notes their root mean square difference there. It returns nil without a J.
func (s *sampler) compare(points vec.Block, recovered vec.Row) vec.Row {
	if s.Problem.Cost == nil {
		return nil
	}
	truth := make(vec.Row, points.Len)
	s.Problem.Cost.Value(truth, points)
	var misses []float64
	for j, v := range recovered {
		if miss := v - truth[j]; miss-miss == 0 {
			misses = append(misses, miss)
		}
	}
	shift, rmse := stat.PopMeanStdDev(misses, nil)
	truth.Affine(1, truth, shift)
	s.CostRMSE = new(result.Number(rmse))
	return truth
}

// drawProfiles shows the cost along single coordinates, with the others integrated out.
func (s *sampler) drawProfiles() {
	f := result.Figure{
		Name:    "cost",
		Title:   "The recovered cost along each coordinate",
		X:       result.Axis{Label: "standard deviations from the mean"},
		Y:       result.Axis{Label: "J − min J"},
		Caption: "−ln(marginal density)/β, for up to six coordinates, where 95% of the draws lie.",
	}
	for i := range min(s.x.Dim, 6) {
		d := s.newDensity(s.x.Rows(i, i+1))
		grid, points := newGrid(s.x.Rows(i, i+1))
		line, log := result.Series{Label: s.record.Coordinates[i], Style: "line", Colour: i + 1}, d.log(points)
		top, edge := log.Max(), d.level(0.95)
		for j, v := range log {
			if v < edge {
				v = math.NaN()
			}
			line.X, line.Y = append(line.X, (grid.X[j]-float64(s.Mean[i]))/float64(s.SD[i])), append(line.Y, (top-v)/s.Problem.Spec.Beta)
		}
		f.Series = append(f.Series, line)
	}
	s.add(f)
}
