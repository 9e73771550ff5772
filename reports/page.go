package reports

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/url"
	"regexp"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
)

// Text from a scenario cannot match this, since its angle brackets are escaped.
var image = regexp.MustCompile(`<p><img src="(figures/[^"]+)" (alt="[^"]*")>\n(.*)</p>`)

// page makes one HTML file of the Markdown report and its figures.
func page(title string, files map[string][]byte) ([]byte, error) {
	var body, out bytes.Buffer
	// The templates fold things away with HTML. Any that came from a scenario has been escaped.
	markdown := goldmark.New(goldmark.WithExtensions(extension.Table), goldmark.WithRendererOptions(html.WithUnsafe()))
	if err := markdown.Convert(files["report.md"], &body); err != nil {
		return nil, err
	}
	whole := image.ReplaceAllFunc(body.Bytes(), func(paragraph []byte) []byte {
		parts := image.FindSubmatch(paragraph)
		name, _ := url.PathUnescape(string(parts[1]))
		return fmt.Appendf(
			nil,
			`<figure><img src="data:image/svg+xml;base64,%s" %s><figcaption>%s</figcaption></figure>`,
			base64.StdEncoding.EncodeToString(files[name]),
			parts[2],
			parts[3],
		)
	})
	t, err := template.ParseFS(templates, "page.html")
	if err == nil {
		err = t.Execute(&out, map[string]any{"Title": title, "Body": template.HTML(whole)})
	}
	return out.Bytes(), err
}
