package reports

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html"
	"html/template"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	renderer "github.com/yuin/goldmark/renderer/html"
)

// These match only what the templates wrote, since any angle bracket from a scenario has been escaped.
var (
	tag       = regexp.MustCompile(`<(/?)(\w+)[^>]*>`)
	picture   = regexp.MustCompile(`<p>(<img [^>]*>)\n(.*)</p>`)
	reference = regexp.MustCompile(`<(img src|a href)="([^"#]+)"`)
)

//go:embed templates/live.js
var liveScript string

func toHTML(markdown []byte) string {
	var out strings.Builder
	converter := goldmark.New(goldmark.WithExtensions(extension.Table), goldmark.WithRendererOptions(renderer.WithUnsafe()))
	converter.Convert(markdown, &out) // a builder cannot fail
	return out.String()
}

// page makes one HTML file of the Markdown report and all that it links to.
func (d *document) page() ([]byte, error) {
	body := picture.ReplaceAllString(toHTML(d.files["report.md"]), `<figure>$1<figcaption>$2</figcaption></figure>`)
	body = wholeTable.ReplaceAllStringFunc(body, labelCells)
	body = reference.ReplaceAllStringFunc(linkTerms(body, d.terms), d.embed)
	t, err := template.ParseFS(assets, "templates/page.html")
	if err != nil {
		return nil, err
	}
	view := map[string]any{"Title": d.title, "Body": template.HTML(body)}
	if d.live { // the page may run this script, and no other
		hash := sha256.Sum256([]byte(liveScript))
		view["Script"], view["Hash"] = template.JS(liveScript), base64.StdEncoding.EncodeToString(hash[:])
	}
	var out bytes.Buffer
	err = t.Execute(&out, view)
	return out.Bytes(), err
}

// embed puts a file of the report into the tag that refers to it, so that the page can be sent alone.
func (d *document) embed(opening string) string {
	parts := reference.FindStringSubmatch(opening)
	name, _ := url.PathUnescape(html.UnescapeString(parts[2]))
	if path.Base(name) == "report.md" { // another report, which is a page too
		return strings.Replace(opening, "report.md", "report.html", 1)
	}
	content, ok := d.files[name]
	if name == "scenario.toml" {
		content, ok = []byte(d.scenario), true
	}
	if !ok {
		return opening
	}
	address := "data:text/plain;charset=utf-8," + html.EscapeString(url.PathEscape(string(content)))
	if path.Ext(name) == ".svg" {
		address = "data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(content)
	}
	if parts[1] == "img src" {
		return `<img src="` + address + `"`
	}
	return `<a download="` + html.EscapeString(path.Base(name)) + `" href="` + address + `"`
}

// editText rewrites each stretch of text between tags. The edit is told which elements the stretch is inside.
func editText(page string, edit func(text string, inside map[string]int) string) string {
	var out strings.Builder
	inside, from := map[string]int{}, 0
	for _, at := range tag.FindAllStringSubmatchIndex(page, -1) {
		out.WriteString(edit(page[from:at[0]], inside))
		out.WriteString(page[at[0]:at[1]])
		if closing, name := at[3] > at[2], page[at[4]:at[5]]; closing {
			inside[name]--
		} else {
			inside[name]++
		}
		from = at[1]
	}
	return out.String() + page[from:]
}

// prose returns a page's text, without its title and its code.
func prose(page string) string {
	var words strings.Builder
	editText(page, func(text string, inside map[string]int) string {
		if inside["code"]+inside["h1"] == 0 {
			words.WriteString(html.UnescapeString(text) + "\n")
		}
		return ""
	})
	return words.String()
}

// linkTerms links a term's first use under each heading to the glossary. The link's tooltip explains the term.
func linkTerms(page string, terms []term) string {
	terms = slices.DeleteFunc(slices.Clone(terms), func(t term) bool { return t.Quiet })
	waiting := slices.Clone(terms)
	return editText(page, func(text string, inside map[string]int) (linked string) {
		if inside["h2"] > 0 {
			waiting = slices.Clone(terms)
		}
		for _, plain := range []string{"a", "code", "h1", "h2", "h3", "summary", "th", "dl"} {
			if inside[plain] > 0 {
				return text
			}
		}
		for {
			first, at := -1, []int{len(text), 0}
			for i, t := range waiting {
				if found := t.Match.FindStringIndex(text); found != nil && cmp.Or(found[0]-at[0], at[1]-found[1]) < 0 {
					first, at = i, found
				}
			}
			if first < 0 {
				return linked + text
			}
			t := waiting[first]
			linked += fmt.Sprintf(`%s<a class="term" href="#%s" title="%s">%s</a>`, text[:at[0]], t.ID, html.EscapeString(t.Text), text[at[0]:at[1]])
			text, waiting = text[at[1]:], slices.Delete(waiting, first, first+1)
		}
	})
}
