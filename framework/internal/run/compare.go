package run

import (
	"cmp"
	"slices"
	"strings"

	"github.com/qsim-project/qsim/framework/internal/numeric/surface"
	"github.com/qsim-project/qsim/framework/internal/run/analysis"
	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/internal/study/compare"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/scenarios"
)

// A fitted run is one that has been analysed, with one of its fits.
type fittedRun struct {
	folder   folder.Folder
	scenario *scenarios.Scenario
	result   *result.Result
	role     *scenarios.Role
	fit      *plugin.Fit
}

// readFitted reads a run's only fit, or that of the estimator which is named.
func readFitted(f folder.Folder, estimator string) (*fittedRun, error) {
	m, r := &manifest{}, &fittedRun{folder: f, result: &result.Result{}}
	if err := readManifest(f, manifestFile, m, m); err != nil {
		return nil, err
	}
	s, rec, err := readFinished(f, m)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, role := range s.Estimators {
		if rec.Estimators[role.Name].Error == "" {
			if names = append(names, role.Name); role.Name == estimator || r.role == nil {
				r.role = role
			}
		}
	}
	switch {
	case names == nil:
		return nil, folder.Refuse("no estimator of the run in %s has a fit", f)
	case r.role.Name != estimator && (len(names) > 1 || estimator != ""):
		return nil, folder.Refuse("choose one of the fits in %s with --estimator: %s", f, strings.Join(names, ", "))
	}
	if r.fit, err = analysis.ReadFit(f, r.role.Name, s); err != nil {
		return nil, err
	}
	if r.scenario = s; f.ReadJSON(resultFile, r.result) != nil || r.fit.MDP != nil && r.result.MDP == nil {
		return nil, folder.Refuse("the run in %s has not been analysed; do that with: qsim report %[1]s", f)
	}
	return r, nil
}

func (r *fittedRun) cost() (c compare.Cost, err error) {
	dim := r.result.Dim
	c.Given = r.role.GivenForm()
	paths, errPaths := record.ReadPaths(r.folder, dim)
	c.Paths, c.Minima = paths.Theta, r.result.Estimators[r.role.Name].Minima
	c.Surface, err = surface.New(r.fit.Cost, dim, r.scenario.Problem.Spec.Data, r.scenario.Columns())
	return c, cmp.Or(err, errPaths)
}

// Compare says whether two fitted runs had one cost, and writes a report into a new folder.
func Compare(first, second, estimator string, options Options) (*result.Comparison, error) {
	a, errA := readFitted(folder.Folder(first), estimator)
	b, errB := readFitted(folder.Folder(second), estimator)
	if err := cmp.Or(errA, errB); err != nil {
		return nil, err
	}
	c, err := compareFits(a, b)
	if err != nil {
		return nil, err
	}
	c.Runs, c.Version, c.Command = [2]string{first, second}, Version(), bareCommand([]string{"compare", first, second})
	if estimator != "" {
		c.Command = append(c.Command, "--estimator", estimator)
	}
	for _, r := range []*fittedRun{a, b} {
		for _, w := range slices.Concat(r.result.Learner.Warnings, r.result.Estimators[r.role.Name].Warnings) {
			w.Text = string(r.folder) + ": " + w.Text
			c.Warnings = append(c.Warnings, w)
		}
	}
	f, unlock, err := folder.Create(options.Out, "compare")
	if err != nil {
		return nil, err
	}
	defer unlock()
	c.Dir = string(f)
	defer func() { c.Dir = string(f) }() // what is published names only the folder itself
	return c, cmp.Or(publish(f, options.ReportComparison, c), f.WriteJSON("comparison.json", c))
}

func compareFits(a, b *fittedRun) (*result.Comparison, error) {
	names, others := a.result.Coordinates, b.result.Coordinates
	switch {
	case a.fit.Params != nil || b.fit.Params != nil:
		return nil, folder.Refuse("only fitted costs can be compared, and one of these fits is some numbers with no formula")
	case a.fit.MDP != nil && b.fit.MDP != nil:
		return compare.Tables([2]*plugin.FittedMDP{a.fit.MDP, b.fit.MDP}, [2]*result.MDP{a.result.MDP, b.result.MDP}), nil
	case a.fit.MDP != nil || b.fit.MDP != nil:
		return nil, folder.Refuse("one run has fitted an MDP's costs and the other a formula, so they cannot be compared")
	case len(names) != len(others):
		return nil, folder.Refuse("%s has %d coordinates and %s has %d, so they cannot be compared", a.folder, len(names), b.folder, len(others))
	}
	for i, name := range names { // coordinates are paired by place
		if j := slices.Index(others, name); j >= 0 && j != i {
			return nil, folder.Refuse("the runs have their coordinates in different orders; fit both with --columns %s", strings.Join(names, ","))
		}
	}
	first, errA := a.cost()
	second, errB := b.cost()
	if err := cmp.Or(errA, errB); err != nil {
		return nil, err
	}
	c := compare.Costs(first, second, names)
	c.Minima = [2][]result.FittedMinimum{first.Minima, second.Minima}
	return c, nil
}
