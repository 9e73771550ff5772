package twin

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/internal/english"
)

const (
	vague     = 0.2 // the error, as a share of the range, from which a value is withheld
	entangled = 0.3 // so is one that has this large a part in a direction that is left open
)

func (s *search) answer(m *moments, j judgement) plugin.Fit {
	params := &plugin.FittedParams{Params: map[string]result.Param{}, Landings: s.landings(m)}
	fit := plugin.Fit{Model: "a twin, the learner " + s.Learner, Used: m.trial.Theta.Len, Params: params}
	fit.Note = fmt.Sprintf("It took %s, each of %s from one checkpoint to the next. "+
		"The errors allow for the bias that the twin shows on logs of its own.",
		english.CountOf(s.trained, "training"), english.CountOf(len(m.ends), "hop"))
	var findings []string
	params.Tests, findings = s.tests(j)
	switch {
	case findings != nil:
		params.Answer = "These checkpoints could not have come from this twin"
		if s.unknowns != nil {
			params.Answer += " at any settings that were tried, so the values are withheld"
		}
		params.Answer += ". " + s.whereTheyPart(m, j)
		params.Unexplained = s.shares(m, j)
		text := slices.Concat([]string{params.Answer}, findings, s.advice(m, j))
		fit.Warnings = append(fit.Warnings, result.Warning{Code: "twin-differs", Text: strings.Join(text, " ")})
	case j.outside != nil:
		params.Answer = s.beyond(j) + " The other values depend on that, so all are withheld."
		fit.Warnings = append(fit.Warnings, result.Warning{Code: "out-of-range", Key: "unknown", Text: params.Answer})
	}
	var given []string
	var open []int
	for u, one := range s.unknowns {
		value, se := one.at(j.values[u]), j.errors[u]*(one.high-one.low)
		if fit.Warnings != nil {
			value, se = math.NaN(), math.NaN()
		} else if !(j.errors[u] < vague) || slices.ContainsFunc(m.open, func(d vector) bool { return math.Abs(d[u]) > entangled }) {
			value, se = math.NaN(), math.NaN()
			open = append(open, u)
		} else {
			given = append(given, fmt.Sprintf("%s = %.4g ± %s", one.name, value, english.Rough(result.Number(se))))
		}
		params.Params[one.name] = result.Param{Value: result.Values{result.Number(value)}, SE: result.Values{result.Number(se)}}
	}
	if fit.Warnings == nil {
		params.Answer = "These checkpoints could have come from this twin."
	}
	if given != nil {
		params.Answer = fmt.Sprintf("These checkpoints could have come from this twin, with %s.", english.List(given, "and"))
	}
	if open != nil {
		text := s.whyOpen(m, open)
		params.Answer += " " + text
		fit.Warnings = append(fit.Warnings, result.Warning{Code: "unknowns-alike", Key: "unknown", Text: text})
	}
	return fit
}

// tests returns each test's outcome, and a sentence for each that failed.
func (s *search) tests(j judgement) (tests []result.Test, findings []string) {
	add := func(name string, c *contrast, level float64, text, finding string) {
		test := result.Test{Name: name, Status: "passed"}
		if c == nil {
			test.Status, test.Text = "not made", text
		} else if test.Text = fmt.Sprintf("%s A true twin does as badly with a chance of %s.", text, english.Chance(result.Number(c.p()))); !(c.p() >= level) {
			test.Status = "failed"
			findings = append(findings, finding)
		}
		tests = append(tests, test)
	}
	text := fmt.Sprintf("The checkpoints lie %.3g times as far from the twins as a true twin's would.", ratio(j.distance.value))
	add("the distance", &j.distance, j.level, text, text)
	worst := s.worstLayers(j)[0]
	text = fmt.Sprintf("In %s, they lie %.3g times as far.", s.layers[worst].name, ratio(j.byLayer[worst].value))
	add("each layer", &j.byLayer[worst], j.level/float64(len(s.layers)), text, text)
	if text = "There is only one hop."; j.agreement != nil {
		text = fmt.Sprintf("What one hop misses has a correlation of %.2f with what the next misses, beyond a true twin's.", j.agreement.value)
	}
	add("the misses", j.agreement, j.level, text, text)
	for k, suspect := range suspects() {
		if text = "It cannot be told from the unknowns."; j.suspects[k] != nil {
			text = fmt.Sprintf("The evidence for a difference is %.1f standard errors.", math.Abs(j.suspects[k].value)/j.suspects[k].se)
		}
		add(suspect.name, j.suspects[k], j.level, text, suspect.finding)
	}
	return tests, findings
}

// ratio turns the logarithm of a ratio of squares into a ratio of distances.
func ratio(logarithm float64) float64 { return math.Exp(logarithm / 2) }

// worstLayers returns the layers' indices, those that part most surely first.
func (s *search) worstLayers(j judgement) []int {
	var sureness []float64
	for _, c := range j.byLayer {
		sureness = append(sureness, c.p())
	}
	return ranked(sureness)
}

// ranked returns the indices of some values, from the least to the greatest.
func ranked(values []float64) []int {
	order := make([]int, len(values))
	floats.ArgsortStable(slices.Clone(values), order)
	return order
}

func (s *search) whereTheyPart(m *moments, j judgement) string {
	const most = 3
	var layers, hops []string
	var sizes []float64
	for _, l := range s.worstLayers(j)[:min(most, len(s.layers))] {
		if layers == nil || j.byLayer[l].p() < doubt {
			layers = append(layers, s.layers[l].name)
		}
	}
	for _, part := range j.distance.parts {
		sizes = append(sizes, -math.Abs(part))
	}
	for _, h := range slices.Sorted(slices.Values(ranked(sizes)[:min(most, len(sizes))])) {
		from, to := m.span(h)
		hop := fmt.Sprintf("from %d to %d", from, to)
		if runs := m.trial.Run; runs[0] != runs[len(runs)-1] {
			hop += fmt.Sprintf(" of run %d", runs[m.rows[h]])
		}
		hops = append(hops, hop)
	}
	return fmt.Sprintf("They part most in %s, and in the hops %s.", english.List(layers, "and"), english.List(hops, "and"))
}

func (s *search) advice(m *moments, j judgement) (advice []string) {
	if j.outside != nil {
		advice = append(advice, s.beyond(j))
	}
	if slices.EqualFunc(m.twins[0], m.twins[1], slices.Equal) {
		advice = append(advice, "All the twins landed alike. If the real training had noise, give the twin that too, and do not fix its seed.")
	}
	return append(advice, "Compare the twin's data, batches, loss and schedule with the real ones, or make more of them unknowns.")
}

func (s *search) beyond(j judgement) string {
	var wanted []string
	for _, u := range j.outside {
		if one := s.unknowns[u]; j.values[u] < 0 {
			wanted = append(wanted, fmt.Sprintf("%s below %g", one.name, one.low))
		} else {
			wanted = append(wanted, fmt.Sprintf("%s above %g", one.name, one.high))
		}
	}
	return fmt.Sprintf("The checkpoints call for %s; widen the range, if that can be.", english.List(wanted, "and"))
}

// whyOpen says which unknowns cannot be told apart, and which hardly matter.
func (s *search) whyOpen(m *moments, open []int) string {
	var sentences []string
	alone := slices.Clone(open)
	for _, direction := range m.open {
		together := slices.DeleteFunc(slices.Clone(open), func(u int) bool { return math.Abs(direction[u]) <= entangled })
		if len(together) > 1 {
			alone = slices.DeleteFunc(alone, func(u int) bool { return slices.Contains(together, u) })
			sentences = append(sentences, fmt.Sprintf(
				"The checkpoints cannot tell %s apart, so those are withheld; fix one of them to find the rest.", s.names(together)))
		}
	}
	if len(alone) > 0 {
		sentences = append(sentences, fmt.Sprintf(
			"The landings show too little of %s to give a value; use more checkpoints, or fix what does not matter.", s.names(alone)))
	}
	return strings.Join(slices.Compact(sentences), " ")
}

func (s *search) names(unknowns []int) string {
	var names []string
	for _, u := range unknowns {
		names = append(names, s.unknowns[u].name)
	}
	return english.List(names, "and")
}

func (s *search) describe(guess vector) string {
	var settings []string
	for u, one := range s.unknowns {
		settings = append(settings, fmt.Sprintf("%s = %.4g", one.name, one.at(guess[u])))
	}
	return strings.Join(settings, ", ")
}

// shares tabulates the distance by layer and by hop. Hops that start at about the same step share a column.
func (s *search) shares(m *moments, j judgement) *plugin.Shares {
	const mostLayers, mostColumns = 24, 12
	shares := &plugin.Shares{Caption: "How much farther the checkpoints lie from the twins than a true twin's would, in percent."}
	var starts []int
	for h := range m.ends {
		from, _ := m.span(h)
		starts = append(starts, from)
	}
	steps := slices.Compact(slices.Sorted(slices.Values(starts)))
	columns := slices.Collect(slices.Chunk(steps, 1+(len(steps)-1)/mostColumns))
	for _, column := range columns {
		shares.Steps = append(shares.Steps, column[0])
	}
	for _, l := range slices.Sorted(slices.Values(s.worstLayers(j)[:min(mostLayers, len(s.layers))])) {
		var row []result.Number
		for _, column := range columns {
			var parts []float64
			for h, from := range starts {
				if column[0] <= from && from <= column[len(column)-1] {
					parts = append(parts, j.byLayer[l].parts[h]*float64(len(starts)))
				}
			}
			row = append(row, result.Number(math.Round(100*(ratio(stat.Mean(parts, nil))-1))))
		}
		shares.Parts, shares.Percent = append(shares.Parts, s.layers[l].name), append(shares.Percent, row)
	}
	return shares
}

// landings picks some moves, and the weight that moved most in the first run, for the report.
func (s *search) landings(m *moments) *plugin.Landings {
	const moves, mostHops = 600, 100
	l, rng := &plugin.Landings{}, s.seed.For("figure").Rand(0, 0)
	for range moves {
		h, i := rng.IntN(len(m.ends)), rng.IntN(len(s.coordinates))
		l.Real = append(l.Real, m.ends[h][i]-m.starts[h][i])
		l.Twin = append(l.Twin, m.noise.mean[h][i]-m.starts[h][i])
	}
	hops := 1
	for hops < min(mostHops, len(m.rows)) && m.rows[hops] == m.rows[hops-1]+1 {
		hops++
	}
	moved := difference(m.ends[hops-1], m.starts[0])
	i := slices.Index(moved, slices.MaxFunc(moved, func(a, b float64) int { return cmp.Compare(math.Abs(a), math.Abs(b)) }))
	first, _ := m.span(0)
	l.Weight, l.Steps, l.Path = s.coordinates[i], []float64{float64(first)}, []float64{m.starts[0][i]}
	l.Twins = make([][]float64, len(m.twins))
	for h := range hops {
		_, to := m.span(h)
		l.Steps, l.Path = append(l.Steps, float64(to)), append(l.Path, m.ends[h][i])
		for r, twin := range m.twins {
			l.Twins[r] = append(l.Twins[r], twin[h][i])
		}
	}
	return l
}
