package reports

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/qsim-project/qsim/framework/result"
)

func columns(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// PrintRun writes a short table of a run's results.
func PrintRun(w io.Writer, r *result.Result) {
	fmt.Fprintf(w, "%s\n\n", oneLine(r.Title))
	for _, f := range fits(r) {
		printFit(w, f)
	}
	var notes []string
	t := columns(w)
	for i, name := range r.Order {
		if i == 0 {
			fmt.Fprintln(t, "sampler\tkind\tW2\t95% interval\tfloor\tresult")
		}
		s, scores := r.Samplers[name], "–\t–\t–"
		if s.W2 != nil {
			scores = fmt.Sprintf("%s\t%s to %s\t%s", number(s.W2.Value), number(s.W2.Low), number(s.W2.High), number(s.W2.Floor))
		} else if s.Mean != nil {
			notes = append(notes, fmt.Sprintf("%s: mean %s; sd %s", name, numbers(s.Mean), numbers(s.SD)))
		}
		kind := "active"
		if s.Passive {
			kind = "passive"
		}
		fmt.Fprintf(t, "%s\t%s\t%s\t%s\n", name, kind, scores, verdict(r, s))
		if k := s.Killing; k != nil && k.Lambda0.Known() {
			notes = append(notes, fmt.Sprintf("%s: λ₀ = %.4g ± %s", name, k.Lambda0, number(k.Lambda0SE)))
			if k.Gap.Known() {
				notes[len(notes)-1] += fmt.Sprintf("; by the reference, λ₀ = %.4g and the gap is %.4g", k.ReferenceLambda0, k.Gap)
			}
		}
		if s.Theorem != nil {
			notes = append(
				notes,
				strings.TrimSuffix(fmt.Sprintf("%s: Theorem 3.9: %s: %s", name, s.Theorem.Verdict, strings.Join(s.Theorem.Unmet, ", ")), ": "),
			)
		}
		if s.Forecast != nil {
			notes = append(notes, fmt.Sprintf("%s: forecast: %s", name, s.Forecast.Verdict))
		}
	}
	t.Flush()
	if len(r.Order) > 0 {
		fmt.Fprintln(w)
	}
	if m := r.MDP; m != nil && m.TrueAdvantages == nil {
		notes = append(notes, fmt.Sprintf("C(s,a): recovered from %s observations; the report has the advantages", count(m.Observations)))
	} else if m != nil {
		notes = append(
			notes,
			fmt.Sprintf(
				"C(s,a): recovered with an error of %s; its policy's regret is %s (at random: %s)",
				percent(m.RelativeError),
				number(m.Regret),
				number(m.UniformRegret),
			),
		)
	}
	if r.Learner != nil && r.Learner.Passes > 1 {
		notes = append(notes, fmt.Sprintf("learner: the log was played %s times", number(r.Learner.Passes)))
	}
	for _, key := range slices.Sorted(maps.Keys(r.Chosen)) {
		notes = append(notes, "chose "+shorten(settings(map[string]any{key: r.Chosen[key]})))
	}
	for _, one := range advice(r) {
		notes = append(notes, fmt.Sprintf("warning: %s: %s", one.Who, one.Text))
	}
	for _, note := range notes {
		fmt.Fprintln(w, oneLine(note))
	}
}

// PrintSweep writes each sampler's best setting.
func PrintSweep(w io.Writer, s *result.Sweep) {
	fmt.Fprintf(w, "%s\n\n%d of %d cells finished without a failure.\n", oneLine(s.Title), s.Cells-s.Failed, s.Cells)
	t := columns(w)
	for i, best := range s.Best {
		if i == 0 {
			fmt.Fprintf(t, "\nsampler\tbest W2 (± 95%% over seeds)\tfloor\t%s\n", strings.Join(s.Keys, "\t"))
		}
		fmt.Fprintf(
			t,
			"%s\t%s\t%s\t%s\n",
			best.Sampler,
			strings.TrimSuffix(number(best.W2)+" ± "+number(best.Margin), " ± –"),
			number(best.Floor),
			strings.Join(best.Values, "\t"),
		)
	}
	t.Flush()
	rows := problems(s)
	for _, row := range rows[:min(3, len(rows))] {
		fmt.Fprintf(w, "%s %s: %s\n", row.Cell, row.Status, oneLine(firstLine(row.Error)))
	}
}

// PrintBound writes the theorem's inputs, constants and hypotheses.
func PrintBound(w io.Writer, b *result.Bound) {
	t := columns(w)
	fmt.Fprintln(t, "input\tvalue\tsource")
	for _, in := range b.Inputs {
		fmt.Fprintf(t, "%s\t%.6g\t%s\n", in.Name, in.Value, in.Source)
	}
	fmt.Fprintf(t, "box %v\n\nconstant\tlog10\n", b.Box[:min(6, len(b.Box))])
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

// shorten cuts a long list, such as the columns of a wide log, to one line.
func shorten(text string) string {
	if start := fmt.Sprintf("%.110s", text); start != text {
		return start + "…"
	}
	return text
}
