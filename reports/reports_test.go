package reports

import (
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/qsim-project/qsim/framework/result"
)

const hostile = "=cmd|' /C x'!A0 <script>&\x00\n# ![a](b) ```"

func TestTextStaysText(t *testing.T) {
	figure := result.Figure{
		Name: "f", Title: hostile, Caption: hostile, X: result.Axis{Label: hostile, Ticks: []string{hostile, "b"}}, Y: result.Axis{Label: hostile},
		Series: []result.Series{{Label: hostile, Style: "line", X: []float64{0, 1}, Y: []float64{-1, 2}}},
	}
	files, err := Sweep(&result.Sweep{
		Title: hostile, Keys: []string{hostile}, Cells: 1, Failed: 1, Figures: []result.Figure{figure},
		Rows: []result.Row{{Values: []string{"-0.5"}, Sampler: "@a", Error: "-x^2"}}, Best: []result.Best{{Sampler: hostile, Values: []string{hostile}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	if page := string(files["report.html"]); strings.Contains(page, "<script") || strings.Count(page, "<h1") != 1 || strings.Count(page, "<img") != 1 || strings.Contains(page, "<code") {
		t.Error(page)
	}
	wantWellFormed(t, files["figures/f.svg"])
	for name, want := range map[string][]string{"summary.csv": {"'" + hostile, "-0.5", "'@a", "'-x^2"}, "figures/f.csv": {"'" + hostile, "-1"}} {
		rows, err := csv.NewReader(bytes.NewReader(files[name])).ReadAll()
		for _, cell := range want {
			if err != nil || !slices.Contains(slices.Concat(rows...), cell) {
				t.Errorf("%s lacks %q: %q, %v", name, cell, rows, err)
			}
		}
	}
}

func wantWellFormed(t *testing.T, svg []byte) {
	t.Helper()
	for d := xml.NewDecoder(bytes.NewReader(svg)); ; {
		if _, err := d.Token(); err == io.EOF && !bytes.Contains(svg, []byte("NaN")) && !bytes.Contains(svg, []byte("Inf")) {
			return
		} else if err != nil {
			t.Fatalf("%v\n%s", err, svg)
		}
	}
}

func TestFiguresBearAnyNumbers(t *testing.T) {
	nan := math.NaN()
	for _, values := range [][]float64{{}, {0}, {0, 0}, {1, 1}, {nan, nan}, {-1, nan, 1}, {1e-300, 1e299}, {1e15, 1e15 + 1}, {math.Inf(1), 2, 3}} {
		for _, style := range []string{"line", "dots", "marks", "area"} {
			for _, log := range []bool{false, true} {
				axis := result.Axis{Log: log && style != "area"}
				wantWellFormed(t, svg(result.Figure{X: axis, Y: axis, Series: []result.Series{{Label: "a", Style: style, X: values, Y: values, Low: values, High: values}}}))
			}
		}
	}
}

func TestAWarningIsNeverReportedAsClean(t *testing.T) {
	sampler := &result.Sampler{Outcome: result.Outcome{Status: "ok"}, Passive: true, W2: &result.W2{AtFloor: true}, Diagnostics: &result.Diagnostics{}}
	r := &result.Result{Order: []string{"s"}, Samplers: map[string]*result.Sampler{"s": sampler}, Learner: &result.Learner{}}
	if !strings.HasPrefix(headline(r), "It worked") {
		t.Error(headline(r))
	}
	for _, warnings := range []*[]result.Warning{&sampler.Warnings, &r.Learner.Warnings} {
		*warnings = []result.Warning{{Code: "x", Text: "Change this."}}
		files, err := Run(r)
		if text := string(files["report.md"]); err != nil || strings.Contains(text, "It worked") || strings.Contains(text, "as good as exact") || !strings.Contains(text, "Change this.") {
			t.Error(err, text)
		}
		*warnings = nil
	}
}
