package infer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/internal/labels"
)

// estimateGroups fits each group of runs by itself. A group that cannot be fitted has no cost, and a warning.
func (e *estimation) estimateGroups(d Data, report *Report) (plugin.Fit, error) {
	var all plugin.Fit
	groups := d.Reading.Groups
	for _, name := range labels.Ordered(slices.Compact(slices.Sorted(slices.Values(groups)))) {
		rows := d.Pick(Where(d.Len(), func(j int) bool { return groups[d.Run[j]] == name }))
		fit, err := e.estimateOne(rows, &Report{sample: report.sample})
		if e.ctx.Err() != nil {
			return all, e.ctx.Err()
		} else if err != nil {
			report.Warn("short-runs", "learner.group_column", "The group %q could not be fitted: %v.", name, err)
		}
		for _, w := range fit.Warnings {
			w.Text = fmt.Sprintf("In the group %q: %s", name, w.Text)
			report.warnings = append(report.warnings, w)
		}
		all.Model, all.Used = cmp.Or(all.Model, fit.Model), all.Used+fit.Used
		all.Groups = append(all.Groups, plugin.Group{Name: name, Rows: rows.Len(), Fit: fit})
	}
	return report.finish(all), nil
}
