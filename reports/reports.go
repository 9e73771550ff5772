// Package reports turns a result into Markdown, HTML, figures and a few lines for the terminal.
// It computes nothing, and what came from a scenario stays text in all of them.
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
	view := comparisonView{c, "Did two runs have one cost?", []string{c.Reason}}
	d := newDocument(view.Title, c.Provenance, c.Figures)
	return d.files, d.build("comparison.tmpl", view)
}

type comparisonView struct {
	*result.Comparison
	Title   string
	Answers []string
}

func (v comparisonView) Verdict() result.Verdict {
	if v.Warnings != nil {
		return result.Verdict{Colour: result.Amber, Sentence: "Read the warnings before you trust this."}
	}
	return result.Verdict{Colour: result.Grey, Sentence: "Neither fit drew a warning."}
}
