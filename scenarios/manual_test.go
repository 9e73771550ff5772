package scenarios

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/plugins"
	"github.com/qsim-project/qsim/reports"
)

func TestTheManualsTablesAreTheDescriptions(t *testing.T) {
	const path = "../docs/scenarios.md"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	want := string(page)
	fill := func(marker, table string) {
		block := regexp.MustCompile(`(?s)<!-- ` + regexp.QuoteMeta(marker) + ` -->\n.*?<!-- end -->`)
		if !block.MatchString(want) {
			t.Errorf("the manual has no table for %s", marker)
		}
		want = block.ReplaceAllLiteralString(want, "<!-- "+marker+" -->\n"+table+"<!-- end -->")
	}
	for name, options := range keys {
		var table strings.Builder
		reports.PrintOptions(&table, options)
		fill(strings.TrimSpace("keys: "+name), strings.ReplaceAll(table.String(), "| auto |", "| |"))
	}
	for _, p := range plugins.Builtin() {
		table := &strings.Builder{}
		reports.PrintOptions(table, p.Options)
		fill("plugin: "+p.Name, p.Help+"\n\n"+table.String())
	}
	if os.Getenv("QSIM_UPDATE") != "" {
		os.WriteFile(path, []byte(want), 0o644)
	} else if want != string(page) {
		t.Error("the tables are out of date; run: QSIM_UPDATE=1 go test ./scenarios")
	}
}
