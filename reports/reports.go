// Package reports turns a result into Markdown, HTML, figures and a few lines for the terminal.
// It computes nothing, and what came from a scenario stays text in all of them.
package reports

import (
	"bytes"
	"embed"
	"text/template"

	"github.com/qsim-project/qsim/framework/result"
)

//go:embed *.tmpl page.html
var templates embed.FS

// Run returns the files of a run's report, by name.
func Run(r *result.Result) (map[string][]byte, error) {
	return build("run.tmpl", r, r.Title, r.Figures)
}

// Sweep returns the files of a sweep's report, by name.
func Sweep(s *result.Sweep) (map[string][]byte, error) {
	files, err := build("sweep.tmpl", s, s.Title, s.Figures)
	if err == nil {
		files["summary.csv"] = summaryCSV(s)
	}
	return files, err
}

func build(name string, data any, title string, figures []result.Figure) (map[string][]byte, error) {
	t, err := template.New(name).Funcs(functions).ParseFS(templates, "*.tmpl")
	if err != nil {
		return nil, err
	}
	var markdown bytes.Buffer
	if err := t.Execute(&markdown, data); err != nil {
		return nil, err
	}
	files := map[string][]byte{"report.md": markdown.Bytes()}
	for _, f := range figures {
		files["figures/"+f.Name+".svg"], files["figures/"+f.Name+".csv"] = svg(f), figureCSV(f)
	}
	files["report.html"], err = page(title, files)
	return files, err
}
