package reports

import (
	"bytes"
	"fmt"
	"strings"
	"text/template"

	"github.com/qsim-project/qsim/framework/result"
)

// A document is a report that is being written. Every report has one form: the answer, what to do
// about any warning, the evidence, how to make it again, and a glossary of the terms that it uses.
type document struct {
	title    string
	scenario string
	live     bool // the page loads itself again
	files    map[string][]byte
	labels   []string // the words within the figures

	headings []string
	contents []string // the headings of the first pass
	terms    []term
}

func newDocument(title string, from result.Provenance, figures []result.Figure) *document {
	d := &document{title: title, scenario: from.Scenario, files: map[string][]byte{}}
	for _, f := range figures {
		d.files["figures/"+f.Name+".svg"], d.files["figures/"+f.Name+".csv"] = svg(f), figureCSV(f)
		d.labels = append(d.labels, f.X.Label, f.Y.Label)
		for _, s := range f.Series {
			d.labels = append(d.labels, s.Label)
		}
	}
	return d
}

// build writes the Markdown twice, since the contents and the glossary follow from the rest of the text.
func (d *document) build(name string, view any) error {
	own := template.FuncMap{
		"heading":   d.heading,
		"contents":  func() []string { return d.contents },
		"usedTerms": func() []term { return d.terms },
	}
	t, err := template.New(name).Funcs(functions).Funcs(own).ParseFS(assets, "templates/*.tmpl")
	if err != nil {
		return err
	}
	var draft, markdown bytes.Buffer
	if err := t.Execute(&draft, view); err != nil {
		return err
	}
	d.contents, d.headings = d.headings, nil
	d.terms = termsIn(prose(toHTML(draft.Bytes())) + "\n" + strings.Join(d.labels, "\n"))
	if err := t.Execute(&markdown, view); err != nil {
		return err
	}
	d.files["report.md"] = markdown.Bytes()
	d.files["report.html"], err = d.page()
	return err
}

// heading starts a part of the report that the contents list.
func (d *document) heading(words ...string) string {
	d.headings = append(d.headings, strings.Join(words, " "))
	return fmt.Sprintf(`## <a id="part-%d"></a>%s`, len(d.headings), escape(strings.Join(words, " ")))
}
