package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/internal/numeric/surface"
	"github.com/qsim-project/qsim/framework/internal/run/analysis"
	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/internal/study/fit"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/table"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/scenarios"
)

// A Query says where to evaluate a cost.
type Query struct {
	At     []float64 // one point, or else
	Points string    // a table with a row for each point
	// Estimator names the fit, in a run that has several.
	Estimator string
}

// An Evaluation is J and ∇J at some points.
type Evaluation struct {
	Coordinates []string
	J           vec.Row
	Grad        vec.Block
	// A fit has standard errors too, and says whether the data support it at each point.
	JSE       vec.Row
	GradSE    vec.Block
	Supported []bool
}

// Evaluate evaluates the cost of a scenario, or the fitted one of a finished run's folder.
func Evaluate(ctx context.Context, source string, q Query, options Options) (*Evaluation, error) {
	o := newRunner(options)
	if f := folder.Folder(source); f.Has(manifestFile) {
		return o.evaluateFit(ctx, f, q)
	} else if q.Estimator != "" {
		return nil, badInput(fmt.Errorf("--estimator chooses among the fits in a run's folder, and %s is none", source))
	}
	s, src, err := o.open(ctx, source)
	defer src.close()
	if err != nil {
		return nil, err
	} else if s.Problem.Cost == nil {
		return nil, s.Blame(nil, plugin.Invalid("problem.J", "is not given, so there is nothing to evaluate"))
	}
	if s.Problem.Moving != nil {
		o.Notice("J depends on t, and is evaluated at t = 0")
	}
	e := &Evaluation{Coordinates: folder.Numbered("x", s.Problem.Spec.Dim)}
	x, err := o.readQuery(q, e.Coordinates)
	if err != nil {
		return nil, badInput(err)
	}
	return e, o.evaluate(ctx, e, x, s.Problem.Cost, func(int, int) {})
}

// evaluate fills in J and ∇J part by part, and calls also for each part.
func (o *runner) evaluate(ctx context.Context, e *Evaluation, x vec.Block, cost problem.Cost, also func(lo, hi int)) error {
	values := vec.NewBlock(1+x.Dim, x.Len)
	e.J, e.Grad = values.Row(0), values.Rows(1, values.Dim)
	for lo := 0; lo < x.Len && ctx.Err() == nil; lo += vec.Width {
		hi := min(x.Len, lo+vec.Width)
		cost.Value(e.J[lo:hi], x.Slice(lo, hi))
		cost.Gradient(e.Grad.Slice(lo, hi), x.Slice(lo, hi))
		also(lo, hi)
		o.Progress("points", hi, x.Len)
	}
	if j := values.NonFinite(); j >= 0 {
		return badInput(fmt.Errorf("the cost or its gradient is undefined at %v: J = %v and ∇J = %v", x.Point(j), e.J[j], e.Grad.Point(j)))
	}
	return ctx.Err()
}

func (o *runner) evaluateFit(ctx context.Context, f folder.Folder, q Query) (*Evaluation, error) {
	if len(o.Sets) > 0 {
		return nil, badInput(errors.New("--set and --seed cannot change a finished run"))
	}
	m := &manifest{}
	if err := readManifest(f, manifestFile, m, m); err != nil {
		return nil, err
	}
	s, rec, err := readFinished(f, m)
	if err != nil {
		return nil, err
	}
	name, fitted, err := chooseFit(f, s, rec, q.Estimator)
	if err != nil {
		return nil, err
	}
	cost, err := surface.New(fitted, rec.Dim, s.Problem.Spec.Data, s.Columns())
	if err != nil {
		return nil, err
	}
	x, err := o.readQuery(q, rec.Coordinates)
	if err != nil {
		return nil, badInput(err)
	}
	origin := o.recall(f, name)
	if len(origin) != rec.Dim {
		origin = fit.Origin(fit.Search(ctx, fitted, cost), rec)
	}
	level := make(vec.Row, 1)
	cost.Value(level, linalg.Points(rec.Dim, origin))
	e := &Evaluation{Coordinates: rec.Coordinates, GradSE: vec.NewBlock(x.Dim, x.Len)}
	return e, o.evaluate(ctx, e, x, cost, func(lo, hi int) {
		part := x.Slice(lo, hi)
		e.J[lo:hi].Affine(1, e.J[lo:hi], -level[0])
		e.JSE, e.Supported = append(e.JSE, cost.CostErrors(part, origin)...), append(e.Supported, cost.Supports(part)...)
		e.GradSE.Slice(lo, hi).Copy(cost.GradientErrors(part))
	})
}

// chooseFit returns the fitted formula of the estimator that is named, or the only one.
func chooseFit(f folder.Folder, s *scenarios.Scenario, rec *record.Record, name string) (string, *plugin.FittedCost, error) {
	fits := map[string]*plugin.FittedCost{}
	for _, role := range s.Estimators {
		if part := rec.Estimators[role.Name]; part.Error == "" && f.Has(record.Fits(role.Name)) {
			fitted, err := analysis.ReadFit(f, role.Name, s)
			if err != nil {
				return "", nil, err
			} else if fitted.Cost != nil {
				fits[role.Name] = fitted.Cost
			}
		}
	}
	switch names := slices.Sorted(maps.Keys(fits)); {
	case len(names) == 0:
		return "", nil, folder.Refuse("no estimator of the run in %s has fitted a formula; for its scenario's own J, give %s", f, f.Path(scenarioFile))
	case name == "" && len(names) == 1:
		name = names[0]
	case fits[name] == nil:
		return "", nil, folder.Refuse("choose one of the fits in %s with --estimator: %s", f, strings.Join(names, ", "))
	}
	return name, fits[name], nil
}

// recall repeats the warnings about a fit. It returns the point from which the analysis measured it, if there has been one.
func (o *runner) recall(f folder.Folder, estimator string) (origin []float64) {
	var r result.Result
	if f.ReadJSON(resultFile, &r) != nil || r.Learner == nil || r.Estimators[estimator] == nil {
		return nil
	}
	for _, w := range slices.Concat(r.Learner.Warnings, r.Estimators[estimator].Warnings) {
		o.Notice("warning: " + w.Text)
	}
	for _, v := range r.Estimators[estimator].Origin {
		origin = append(origin, float64(v))
	}
	return origin
}

// readQuery returns a query's points. A table's columns are found by the coordinates' names or,
// if it has none of those, taken as they stand.
func (o *runner) readQuery(q Query, coordinates []string) (x vec.Block, err error) {
	dim := len(coordinates)
	if q.Points == "" {
		if len(q.At) != dim {
			return x, fmt.Errorf("--at has %d coordinates, but the problem has %d", len(q.At), dim)
		}
		return vec.BlockOf(dim, 1, q.At), nil
	}
	t, err := table.Open(q.Points)
	if err != nil {
		return x, err
	}
	var columns []int
	var missing error
	for _, name := range coordinates {
		if i, err := t.Find(name); err == nil {
			columns = append(columns, i)
		} else {
			missing = cmp.Or(missing, err)
		}
	}
	switch {
	case columns == nil && len(t.Names) == dim:
		columns = t.All()
	case missing != nil:
		return x, missing
	}
	t.Use(columns...)
	x, err = t.Points(columns)
	o.notices(t.Notes)
	return x, err
}
