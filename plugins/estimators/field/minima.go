package field

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

// minima returns the wells that the data establish, and says why if there are none.
// It returns nil if the formula itself is established, so that its own minima stand.
func (a *answer) minima(best *checked) []plugin.Minimum {
	if best.established() && len(a.findings) == 0 && a.scaleDoubt() == 0 {
		return nil
	}
	wells := a.separateWells(best.attractors())
	if len(wells) < 2 { // any other was a ripple of the model, unless it lures a fit to all the rows away
		if whole := a.whole.measure(a.space); wells == nil || whole.stands() && whole.agrees(wells[0]) {
			wells = []*well{whole}
		}
	}
	minima, matter := []plugin.Minimum{}, []infer.Finding(nil)
	for _, w := range wells {
		if _, supple := best.model.(*smooth); supple && len(w.at) <= denseDims && (a.model.Widening() > 1 || a.model.Noiseless()) {
			w.allowForRival(best.model)
		}
		stood := w.stands()
		matter = append(matter, w.allowFor(a.free, a.findings)...)
		if dim := len(w.at); stood && w.leastCurvature() > 1 {
			w.allowForOrder()
			se, places := w.errors(), len(w.figures)-dim
			for i := places; i < len(se); i++ {
				if se[i] > w.figures[i] { // it says nothing
					w.figures[i], se[i] = math.NaN(), math.NaN()
				}
			}
			minima = append(minima, plugin.Minimum{
				At: result.Numbers(w.figures[:places]), AtSE: result.Numbers(se[:places]),
				Curvatures: result.Numbers(w.figures[places:]), CurvaturesSE: result.Numbers(se[places:]),
			})
		}
	}
	a.report.Blame(a.model, matter)
	if matter == nil && len(minima) == 0 {
		a.explainNone(wells[0])
	} else if matter == nil && wells[0].unsure() && a.stillDescending() {
		a.report.Note("The runs ended before they came to rest, so the errors are wide. Train longer.")
	}
	return minima
}

// separateWells measures a well around each of some places, from the rows that lie nearest to it. It returns those that stand.
func (a *answer) separateWells(places []vec.Row) (wells []*well) {
	if len(places) < 2 {
		return nil
	}
	d, frame := a.whole.data, infer.NewFrame(a.whole.data)
	var distances []vec.Row
	for _, frame.Centre = range places {
		distances = append(distances, frame.Distances(d.Theta))
	}
	for k, place := range places {
		beyond := make(vec.Row, d.Len()) // how much nearer a row is to another place
		for j := range beyond {
			for _, other := range distances {
				beyond[j] = max(beyond[j], distances[k][j]-other[j])
			}
		}
		beyond = d.Reach(beyond)
		rows := infer.Where(d.Len(), func(j int) bool { return beyond[j] == 0 })
		if len(rows) < fewestRows(d) {
			continue
		}
		w := survey(d.Pick(rows), place).measure(a.space)
		nearest := slices.MinFunc(places, func(p, q vec.Row) int {
			frame.Centre = w.at
			away := frame.Distances(linalg.Points(len(p), p, q))
			return int(math.Copysign(1, away[0]-away[1]))
		})
		if w.stands() && slices.Equal(nearest, place) {
			wells = append(wells, w)
		}
	}
	return wells
}

// explainNone says why the one well that was tried does not stand.
func (a *answer) explainNone(w *well) {
	values, vectors := linalg.Eigen(w.hessian)
	switch top := len(values) - 1; {
	case values[top] < -infer.Clearly*w.errors()[len(w.figures)-1]:
		a.report.Warn("maximising", "learner.maximize", "The fitted cost has a maximum within the data, and no minimum. "+
			"The learner probably climbs its objective, or its gradients have the opposite sign. If so, what it seeks is −J.")
	case a.stillDescending():
		a.report.Warn("short-training", "", "The runs were still going downhill when they ended, too far from any minimum to place it. "+
			"Train longer, or at a higher learning rate.")
	default:
		a.report.Warn("flat-direction", "",
			"Where the cost is lowest it has no curvature along %s, as far as the data tell, so it has no one minimum there. "+
				"Either the learner is indifferent along that direction, or it takes more runs, from widely scattered starts, to show otherwise.",
			a.report.Direction(a.space.direction(linalg.RowsOf(vectors.T())[0])))
	}
}

// stillDescending reports whether most runs ended on their way down. One that has come to rest has mostly been thrown uphill by its noise.
func (a *answer) stillDescending() bool {
	m, descending, first := a.model, 0, 0
	for _, last := range m.Ends() {
		move := vec.Row(m.Theta.Point(last))
		move.Sub(move, m.Theta.Point((first+last)/2))
		if first = last + 1; move.Dot(m.Predicted.Point(last)) < 0 {
			descending++
		}
	}
	return 3*descending > 2*m.Runs()
}

// attractors returns the distinct places to which the model leads from the runs' ends.
func (c *checked) attractors() []vec.Row {
	const (
		mostStarts = 128
		steps      = 150
		samePlace  = 0.1 // in units of the points' spread
	)
	if _, single := c.model.(*quadratic); single || c.places != nil {
		return c.places
	}
	ends := c.data.Ends()
	if len(ends) < 8 { // a run may then have passed through several wells
		ends = infer.Thin(c.data.Len(), mostStarts)
	}
	_, sd := infer.Moments(c.data.Theta)
	x := c.data.Theta.Pick(ends)
	x = x.Pick(infer.Thin(x.Len, mostStarts))
	// Each point moves a set length downhill, which is halved whenever it turns back.
	lengths, before := slices.Repeat(vec.Row{samePlace / 2}, x.Len), make([]vec.Row, x.Len)
	for range steps {
		g := c.gradients(x)
		for j := range x.Len {
			point, down := vec.Row(x.Point(j)), vec.Row(g.Point(j))
			down.Mul(down, sd)
			down.Affine(-1/max(floats.Norm(down, 2), 1e-300), down, 0)
			if before[j] != nil && down.Dot(before[j]) < 0 {
				lengths[j] /= 2
			} else {
				lengths[j] = min(1.3*lengths[j], 2*samePlace)
			}
			before[j] = down
			point.AddProduct(point, lengths[j], down, sd)
			x.SetPoint(j, point)
		}
	}
	c.places = []vec.Row{}
	for j := range x.Len {
		same := func(other vec.Row) bool {
			gap := vec.Row(x.Point(j))
			gap.Sub(gap, other)
			gap.Div(gap, sd)
			return floats.Norm(gap, 2) < samePlace
		}
		if lengths[j] < samePlace/10 && !slices.ContainsFunc(c.places, same) {
			c.places = append(c.places, x.Point(j))
		}
	}
	return c.places
}
