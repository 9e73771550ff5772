// Package reports turns a result into Markdown, HTML, figures and a few lines for the terminal.
// It only chooses the words for what the result holds, and what came from a scenario stays text in all of them.
package reports

import (
	"bytes"
	"embed"

	"github.com/qsim-project/qsim/framework/result"
)

//go:embed templates glossary.toml
var assets embed.FS

// Run returns the files of a run's report, by name.
func Run(r *result.Result) (map[string][]byte, error) {
	d := newDocument(r.Title, r.Provenance, r.Figures)
	d.live = r.Live
	var summary bytes.Buffer
	PrintRun(&summary, r)
	d.files["summary.txt"] = summary.Bytes()
	return d.files, d.build("run.tmpl", newRunView(r))
}

// Sweep returns the files of a sweep's report, by name.
func Sweep(s *result.Sweep) (map[string][]byte, error) {
	d := newDocument(s.Title, s.Provenance, s.Figures)
	d.files["summary.csv"] = summaryCSV(s)
	return d.files, d.build("sweep.tmpl", sweepView{s})
}

// Comparison returns the files of a comparison's report, by name.
func Comparison(c *result.Comparison) (map[string][]byte, error) {
	view := comparisonView{c}
	d := newDocument(view.Title(), c.Provenance, c.Figures)
	return d.files, d.build("comparison.tmpl", view)
}
