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
	"github.com/qsim-project/qsim/internal/verdict"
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
	if page := string(files["report.html"]); strings.Contains(page, "<script") || strings.Count(page, "<h1") != 1 || strings.Count(page, "<img") != 1 || strings.Count(page, "<code") != 1 {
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
		for _, style := range []string{"line", "dots", "marks", "area", "arrows"} {
			for _, log := range []bool{false, true} {
				axis := result.Axis{Log: log && style != "area"}
				wantWellFormed(t, svg(result.Figure{X: axis, Y: axis, Series: []result.Series{{Label: "a", Style: style, X: values, Y: values, Low: values, High: values}}}))
			}
		}
	}
}

// clean returns a result in which everything went well.
func clean() *result.Result {
	s := &result.Sampler{
		Outcome: result.Outcome{Status: "ok"}, Passive: true, Diagnostics: &result.Diagnostics{},
		W2:      &result.W2{Value: 0.1, Low: 0.08, High: 0.12, Floor: 0.09, AtFloor: true},
		Killing: &result.Killing{Lambda0: 0.2648, Lambda0SE: 0.0014, ReferenceLambda0: 0.2656},
	}
	mdp := &result.MDP{RelativeError: 0.01, UniformRegret: 1, States: []string{"s"}, Advantages: [][]result.Number{{}}}
	return &result.Result{Order: []string{"s"}, Samplers: map[string]*result.Sampler{"s": s}, Learner: &result.Learner{}, MDP: mdp}
}

func markdown(t *testing.T, r *result.Result) string {
	t.Helper()
	r.Verdict = verdict.Of(r, true)
	files, err := Run(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(files["report.md"])
}

func TestTheVerdictFollowsFromEverythingMeasured(t *testing.T) {
	for _, part := range []string{"It worked", "verdict green", "as good as exact", "0.2648 ± 0.0014, and theory gives 0.2656: they agree"} {
		if !strings.Contains(markdown(t, clean()), part) {
			t.Error("a clean run lacks", part)
		}
	}
	warning := []result.Warning{{Code: "x", Text: "Change this."}}
	for want, spoil := range map[string]func(*result.Result, *result.Sampler){
		"Change this.":      func(_ *result.Result, s *result.Sampler) { s.Warnings = warning },
		"about the learner": func(r *result.Result, _ *result.Sampler) { r.Learner.Warnings = warning },
		"W2 is 3.7 times": func(_ *result.Result, s *result.Sampler) {
			s.W2 = &result.W2{Value: 0.37, Low: 0.3, High: 0.44, Floor: 0.1}
		},
		"an error of 488%":     func(r *result.Result, _ *result.Sampler) { r.MDP.RelativeError = 4.88 },
		"loses 50% as much":    func(r *result.Result, _ *result.Sampler) { r.MDP.Regret = 0.5 },
		"further from theory":  func(_ *result.Result, s *result.Sampler) { s.Killing.Lambda0 = 0.25 },
		"from its forecast":    func(_ *result.Result, s *result.Sampler) { s.Forecast = &result.Forecast{Verdict: "disagrees"} },
		"breaks the bound":     func(_ *result.Result, s *result.Sampler) { s.Theorem = &result.Theorem{Verdict: "violated"} },
		"was expected of it":   func(r *result.Result, _ *result.Sampler) { r.Missed = []string{"more"} },
		"The run failed in s.": func(_ *result.Result, s *result.Sampler) { s.Status, s.Error = "failed", "it broke" },
	} {
		r := clean()
		spoil(r, r.Samplers["s"])
		r.Verdict = verdict.Of(r, true)
		var terminal strings.Builder
		PrintRun(&terminal, r)
		for _, text := range []string{markdown(t, r), terminal.String()} {
			if !strings.Contains(text, want) || strings.Contains(text, "It worked") || strings.Contains(text, "verdict green") {
				t.Errorf("want %q and no success:\n%.600s", want, text)
			}
		}
	}
}

func TestDrawsAreExactOnlyIfTheirIntervalHoldsTheFloor(t *testing.T) {
	r := clean()
	r.Samplers["s"].W2.Low = 0.095
	if text := markdown(t, r); strings.Contains(text, "as good as exact") || !strings.Contains(text, "near the target") {
		t.Error(text)
	}
}

func TestFiguresHaveTheDigitsThatTheirErrorsAllow(t *testing.T) {
	for want, got := range map[string]string{
		"0.2648 ± 0.0014":  plusMinus(0.264812, 0.00139),
		"0.26 ± 0.07":      plusMinus(0.264812, 0.0712),
		"-300 ± 400":       plusMinus(-336, 420),
		"90%":              percent(0.902),
		"14,000":           rough(14094),
		"all of space":     box([][2]result.Number{{-1e300, 1e300}}),
		"[-6, 7] × [0, ∞]": box([][2]result.Number{{-6, 7}, {0, 1e300}}),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
