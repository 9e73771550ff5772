package reports

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/internal/english"
)

func columns(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// printOpening writes what every summary begins with: the answer, and how far to trust it.
func printOpening(w io.Writer, title string, answers []string, v result.Verdict) {
	fmt.Fprintf(w, "%s\n\n", oneLine(title))
	for _, line := range append(answers, v.Sentence) {
		fmt.Fprintln(w, oneLine(line))
	}
}

// printLines writes a paragraph, unless it has no lines.
func printLines(w io.Writer, lines []string) {
	if lines != nil {
		fmt.Fprintln(w)
	}
	for _, line := range lines {
		fmt.Fprintln(w, oneLine(line))
	}
}

// PrintRun writes a run's results in brief, in the report's order.
func PrintRun(w io.Writer, r *result.Result) {
	v := newRunView(r)
	printOpening(w, r.Title, v.Answers(), r.Verdict)
	var rulings, warnings, notes, chosen []string
	for _, s := range v.Judged() {
		rulings = append(rulings, s.Ruling())
		if split := s.Split(); split != "" {
			rulings = append(rulings, "  "+split)
		}
	}
	printLines(w, rulings)
	for _, one := range v.Advice() {
		warnings = append(warnings, fmt.Sprintf("warning: %s: %s [%s]", one.Who, one.Text, one.Code))
	}
	printLines(w, warnings)
	for _, f := range v.Fits {
		printFit(w, f)
	}
	if v.MDP != nil {
		printMDP(w, v)
	}
	t := columns(w)
	for i, s := range v.Samplers {
		if i == 0 {
			fmt.Fprintln(t, "\nsampler\tkind\tW2\t95% interval\tfloor\tresult")
		}
		fmt.Fprintf(t, "%s\t%s\t%s\t%s\n", s.Name, s.Kind(), strings.Join(s.Scores(), "\t"), s.Result())
		notes = append(notes, s.notes()...)
	}
	t.Flush()
	if v.Scored() {
		fmt.Fprintln(w, "W2 is the distance from a sampler's draws to their target. Exact draws would score the floor.")
	}
	if r.Learner != nil && r.Learner.Passes > 1 {
		notes = append(notes, fmt.Sprintf("learner: the log was played %s times", rough(r.Learner.Passes)))
	}
	if r.Learner != nil {
		for _, s := range r.Learner.Skipped {
			notes = append(notes, fmt.Sprintf("learner: left out %s, since %s", english.CountOf(s.Rows, "row"), s.Reason))
		}
		for line := range strings.Lines(inferred(r.Learner.Inferred)) {
			notes = append(notes, "learner: the log shows "+strings.TrimSpace(line))
		}
	}
	for line := range strings.Lines(settings(r.Chosen)) {
		chosen = append(chosen, "chose "+strings.TrimSpace(line))
	}
	printLines(w, slices.Concat(notes, chosen))
	if r.Copies > 0 {
		printLines(w, []string{fmt.Sprintf("The run's folder holds copies of the data that were used (%s, in inputs/).", english.CountOf(r.Copies, "file"))})
	}
}

// PrintNews writes the present fit of a live run on one line. Before that come the warnings and changes that an earlier result lacked.
func PrintNews(w io.Writer, r, earlier *result.Result) {
	v, old := newRunView(r), &runView{Result: &result.Result{}}
	if earlier != nil {
		old = newRunView(earlier)
	}
	for _, one := range v.Advice() {
		if !slices.ContainsFunc(old.Advice(), func(known remark) bool { return known.Who == one.Who && known.Code == one.Code }) {
			fmt.Fprintf(w, "warning: %s: %s [%s]\n", one.Who, oneLine(one.Text), identifier(one.Code))
		}
	}
	answers := v.Answers()
	for _, f := range v.Fits {
		if known := old.Estimators[f.Name]; len(f.Changes) > 0 && (known == nil || len(known.Changes) < len(f.Changes)) {
			fmt.Fprintf(w, "change: %s: %s\n", f.Name, changeSentence(f.Changes))
		}
		if f.Formula != "" && len(f.Formula) < 120 {
			answers = append(answers, "J = "+f.Named(f.Formula))
		}
	}
	for _, one := range v.Failures() {
		answers = append(answers, one.Who+" has no answer: "+one.Text)
	}
	fmt.Fprintf(w, "%s observations: %s\n", english.Count(r.Learner.Observations), oneLine(strings.Join(answers, " ")))
}

// notes returns what the terminal says of a sampler beyond its row.
func (s sampler) notes() (lines []string) {
	if s.W2 == nil && s.Mean != nil {
		lines = append(lines, fmt.Sprintf("%s: mean %s; sd %s", s.Name, s.Short(s.Mean), s.Short(s.SD)))
	}
	if speaker := s.run.speaker(); s.Killing != nil && s.Killing.Lambda0.Known() && (speaker == nil || speaker.Name != s.Name) {
		lines = append(lines, s.Name+": "+decay(s.Killing))
	}
	if s.Reading != nil {
		lines = append(lines, fmt.Sprintf("%s: read %s rows for each effective draw", s.Name, rough(s.Reading.PerDraw)))
	}
	if k := s.Killing; k != nil && k.Events > 0 {
		lines = append(lines, fmt.Sprintf("%s: the bound on the rate failed in %s of %s events", s.Name, english.Count(k.FailedBounds), english.Count(k.Events)))
	}
	if s.Route != nil {
		lines = append(lines, fmt.Sprintf("%s: its draws give the advantages %s", s.Name,
			plusMinuses(slices.Concat(s.Route.Advantages...), slices.Concat(s.Route.AdvantagesSE...))))
	}
	if s.Forecast != nil {
		lines = append(lines, fmt.Sprintf("%s: forecast: %s", s.Name, s.Forecast.Verdict))
	}
	return lines
}

// PrintSweep writes a sweep's results in brief.
func PrintSweep(w io.Writer, s *result.Sweep) {
	v := sweepView{s}
	printOpening(w, s.Title, v.Answers(), s.Verdict)
	lines := v.Causes()
	for _, one := range s.Warnings {
		lines = append(lines, fmt.Sprintf("warning: %s, in %s: %s", one.Who, english.CountOf(one.Cells, "cell"), one.Text))
	}
	printLines(w, lines)
	t := columns(w)
	for i, best := range s.Best {
		if i == 0 {
			fmt.Fprintln(t, "\nsampler\tleast W2 (± 95% over seeds)\tfloor\tbest setting")
		}
		fmt.Fprintf(t, "%s\t%s\t%s\t%s\n", best.Sampler, plusMinus(best.W2, best.Margin), rough(best.Floor), oneLine(v.Choice(best)))
	}
	t.Flush()
}

// PrintBound writes the theorem's inputs, constants and hypotheses.
func PrintBound(w io.Writer, b *result.Bound) {
	t := columns(w)
	fmt.Fprintln(t, "input\tvalue\tsource")
	for _, in := range b.Inputs {
		fmt.Fprintf(t, "%s\t%.6g\t%s\n", in.Name, in.Value, in.Source)
	}
	fmt.Fprintf(t, "box %s\n\nconstant\tlog10\n", box(b.Box))
	const order = "M_theta C0 C1 C2 C3 C4 lyap_kappa lyap_gamma S osc c_P c_LS c_LS_convex neg_log_delta_max eps k gamma_lo gamma_hi " +
		"bound_37 bound_59_on_schedule run_C1 run_C4 run_D0 run_step_term run_mixing_term run_bound_59"
	remarks := map[string]string{
		"c_LS":                 "(5.5): the paper's formula, not a mixing time",
		"eps":                  "(3.2), and the bandwidth by default",
		"k":                    "(3.3)",
		"gamma_lo":             "(3.5)",
		"gamma_hi":             "(3.5)",
		"neg_log_delta_max":    "(3.6)",
		"bound_37":             "(3.7)",
		"bound_59_on_schedule": "(5.9) on the schedule",
		"run_bound_59":         "(5.9) at the sampler's own settings",
	}
	for name := range strings.FieldsSeq(order) {
		if v, ok := b.Log10[name]; ok {
			fmt.Fprintf(t, "%s\t%.4f\t%s\n", name, v, remarks[name])
		}
	}
	fmt.Fprintln(t)
	for _, c := range b.Checks {
		fmt.Fprintf(t, "%s\t%s\t%s\n", c.Name, c.Status, c.Detail)
	}
	t.Flush()
	fmt.Fprintf(w, "\n%s\n\nFor a sample on target the trivial bound is %s. (3.7) beats it from δ = 10^%.1f, which takes k = 10^%.1f steps.\n",
		strings.Join(b.Waivers, "\n"), number(b.Trivial), b.Log10DeltaToWin, b.Log10StepsToWin)
}
