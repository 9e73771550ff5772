package reports

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/qsim-project/qsim/framework/plugin"
)

// Kind returns "learner", "estimator", "passive sampler" or "active sampler".
func Kind(d plugin.Description) string {
	if d.Kind == "learner" || d.Kind == "estimator" {
		return d.Kind
	}
	return d.Kind + " sampler"
}

// PrintPlugin writes what a plugin says of itself.
func PrintPlugin(w io.Writer, d plugin.Description) {
	fmt.Fprintf(w, "%s: %s\n%s\n\n", strings.TrimSpace(d.Name+" "+d.Version), Kind(d), d.Help)
	PrintOptions(w, d.Options)
}

// PrintOptions writes a Markdown table, which the manual shows as it is.
func PrintOptions(w io.Writer, options []plugin.Option) {
	fmt.Fprint(w, "| key | type | default | meaning |\n|---|---|---|---|\n")
	for _, o := range options {
		unset := "auto"
		if o.Required {
			unset = "required"
		}
		kind, usual := strings.TrimSpace(o.Type+" "+o.Range), unset
		if text, err := json.Marshal(o.Default); o.Default != nil && err == nil {
			usual = string(text)
		}
		if o.Help != "" {
			fmt.Fprintf(w, "| `%s` | %s | %s | %s |\n", o.Name, cmp.Or(strings.Join(o.Choices, ", "), kind), usual, o.Help)
		} else if o.Type != "" {
			fmt.Fprintf(w, "| `%s` | %s | %s | |\n", o.Name, kind, usual)
		}
	}
}
