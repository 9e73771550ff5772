package fit

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
)

// drawAdvantages shows the losses, with a row for each state and a column for each action. Of many states, it shows the most visited.
func drawAdvantages(m *result.MDP, visits []float64) result.Figure {
	const most = 24
	f := result.Figure{
		Name: "advantages", Title: "What each action loses against the best", Table: advantageTable(m),
		X: result.Axis{Label: "action", Ticks: m.Actions}, Y: result.Axis{Label: "state"},
		Caption: "Each number is how much more an action costs in the long run than the best action in its state. " +
			"A frame marks the best action under the fitted cost, and any that tie with it.",
		Grid: result.Grid{X: counting(len(m.Actions)), Signed: true},
	}
	if slices.Contains(m.Uncertain, true) {
		f.Caption += " A question mark says that the best action rests on noise."
	}
	if slices.ContainsFunc(slices.Concat(m.LossesAtLeast...), result.Number.Known) {
		f.Caption += " The sizes are rough, and the table gives only a bound for an action that the agent gave up."
	}
	shown := make([]int, len(m.States))
	for s := range shown {
		shown[s] = s
	}
	if len(shown) > most {
		slices.SortStableFunc(shown, func(a, b int) int { return cmp.Compare(visits[b], visits[a]) })
		shown = slices.Sorted(slices.Values(shown[:most]))
		f.Caption += fmt.Sprintf(" These are the %d states that the best policy visits most. The CSV has all %d.", most, len(m.States))
	}
	var values []float64
	for _, s := range slices.Backward(shown) { // the first state is at the top
		f.Y.Ticks = append(f.Y.Ticks, stateLabel(m, s))
		for a, action := range m.Actions {
			values = append(values, float64(m.Losses[s][a]))
			f.Grid.Errors = append(f.Grid.Errors, float64(m.LossesSE[s][a]))
			f.Grid.Marked = append(f.Grid.Marked, slices.Contains(m.Best[s], action))
		}
	}
	f.Grid.Y, f.Grid.Values = counting(len(shown)), [][]float64{values}
	return f
}

// stateLabel returns a state's name, with a question mark if its best action rests on noise.
func stateLabel(m *result.MDP, s int) string {
	if m.Uncertain[s] {
		return m.States[s] + " ?"
	}
	return m.States[s]
}

// counting returns 0, 1, … n−1.
func counting(n int) []float64 { return floats.Span(make([]float64, n+1), 0, float64(n))[:n] }

func advantageTable(m *result.MDP) [][]string {
	write := func(n result.Number) string {
		if !n.Known() {
			return ""
		}
		return fmt.Sprint(n)
	}
	table := [][]string{{"state", "action", "advantage", "se", "best"}}
	if m.TrueAdvantages != nil {
		table[0] = append(table[0], "true")
	}
	table[0] = append(table[0], "loss", "loss_se", "loss_at_least")
	for s, state := range m.States {
		for a, action := range m.Actions {
			row := []string{state, action, write(m.Advantages[s][a]), write(m.AdvantagesSE[s][a]), fmt.Sprint(slices.Contains(m.Best[s], action))}
			if m.TrueAdvantages != nil {
				row = append(row, write(m.TrueAdvantages[s][a]))
			}
			table = append(table, append(row, write(m.Losses[s][a]), write(m.LossesSE[s][a]), write(m.LossesAtLeast[s][a])))
		}
	}
	return table
}

func drawAgainstTruth(m *result.MDP) result.Figure {
	fitted := result.Series{Label: "fitted", Style: "marks", Colour: 2}
	for s, row := range m.Advantages {
		for a, v := range row {
			if !v.Known() || !m.TrueAdvantages[s][a].Known() {
				continue
			}
			margin := 1.96 * float64(m.AdvantagesSE[s][a])
			fitted.X, fitted.Y = append(fitted.X, float64(cmp.Or(m.Scale, 1)*m.TrueAdvantages[s][a])), append(fitted.Y, float64(v))
			fitted.Low, fitted.High = append(fitted.Low, float64(v)-margin), append(fitted.High, float64(v)+margin)
		}
	}
	ends := []float64{slices.Min(append(fitted.X, 0)), slices.Max(append(fitted.X, 0))}
	label := "true advantage"
	if m.ScaleUnknown {
		label += ", on the scale of the fit"
	}
	return result.Figure{
		Name: "advantages-check", Title: "Fitted against true advantages", Table: advantageTable(m),
		X: result.Axis{Label: label}, Y: result.Axis{Label: "fitted advantage"},
		Caption: "Each mark is one action in one state, with its 95% interval. A perfect fit lies on the line.",
		Series:  []result.Series{{Label: "equal", Style: "dashed", X: ends, Y: ends}, fitted},
	}
}

// drawPaths shows how the policy moved, beside what the fit predicts.
func drawPaths(m *result.MDP, paths []plugin.PolicyPath) result.Figure {
	f := result.Figure{
		Name: "learning", Title: "How the policy moved", Table: [][]string{{"state", "action", "episodes", "observed", "predicted"}},
		X: result.Axis{Label: "episodes played"}, Y: result.Axis{Label: "share of the visits to the state"},
		Caption: "Dots are how often an action was taken. Each line is what the fitted cost predicts. " +
			"These are the actions that the agent came to prefer most clearly.",
	}
	for k, p := range paths {
		state, action := m.States[p.Pair/len(m.Actions)], m.Actions[p.Pair%len(m.Actions)]
		f.Series = append(f.Series,
			result.Series{Style: "dots", Colour: k + 1, X: p.Episodes, Y: p.Observed},
			result.Series{Label: "“" + action + "” in “" + state + "”", Style: "line", Colour: k + 1, X: p.Episodes, Y: p.Predicted})
		for j, episodes := range p.Episodes {
			f.Table = append(f.Table, []string{state, action, fmt.Sprint(episodes), fmt.Sprint(p.Observed[j]), fmt.Sprint(p.Predicted[j])})
		}
	}
	return f
}

// drawMap shows the best actions as arrows, at the places that the scenario gives the states.
func drawMap(m *result.MDP, d *problem.Dynamics, places [][2]float64) result.Figure {
	spacing := leastDistance(places)
	headings := findHeadings(d, places, spacing)
	arrows := result.Series{Style: "arrows", Colour: 1}
	names := result.Series{Style: "text", Colour: 7}
	table := [][]string{{"state", "x", "y", "best"}}
	for s, at := range places {
		label := stateLabel(m, s)
		for _, action := range m.Best[s] {
			table = append(table, []string{m.States[s], fmt.Sprint(at[0]), fmt.Sprint(at[1]), action})
			heading := headings[slices.Index(m.Actions, action)]
			if heading == [2]float64{} {
				label += ": " + action
				continue
			}
			arrows.X = append(arrows.X, at[0], at[0]+0.36*spacing*heading[0], math.NaN())
			arrows.Y = append(arrows.Y, at[1], at[1]+0.36*spacing*heading[1], math.NaN())
		}
		names.X, names.Y = append(names.X, at[0]-0.25*spacing), append(names.Y, at[1]+0.3*spacing)
		if len(places) <= 64 {
			names.Text = append(names.Text, label)
		}
	}
	squares := result.Series{Style: "path", Colour: 7}
	for _, at := range places {
		for _, corner := range [][2]float64{{-1, -1}, {1, -1}, {1, 1}, {-1, 1}, {-1, -1}, {math.NaN(), math.NaN()}} {
			squares.X, squares.Y = append(squares.X, at[0]+corner[0]*spacing/2), append(squares.Y, at[1]+corner[1]*spacing/2)
		}
	}
	return result.Figure{
		Name: "policy", Title: "The best action in each state", Table: table, Series: []result.Series{squares, names, arrows},
		X: result.Axis{Ticks: []string{}}, Y: result.Axis{Ticks: []string{}},
		Caption: "An arrow is the best action under the fitted cost. Where a state has several, the data cannot tell them apart.",
	}
}

func leastDistance(places [][2]float64) float64 {
	least := math.Inf(1)
	for i, p := range places {
		for _, q := range places[:i] {
			least = min(least, floats.Distance(p[:], q[:], 2))
		}
	}
	if len(places) == 1 {
		return 1
	}
	return least
}

// findHeadings returns the compass point towards which each action moves on average, or zero if it leads nowhere.
// A jump past the neighbouring states, as back to the start, does not count.
func findHeadings(d *problem.Dynamics, places [][2]float64, spacing float64) [][2]float64 {
	headings := make([][2]float64, len(d.Actions))
	for a := range d.Actions {
		var x, y float64
		for s, from := range places {
			for next, p := range d.Transitions[s][a] {
				if dx, dy := places[next][0]-from[0], places[next][1]-from[1]; math.Hypot(dx, dy) < 1.5*spacing {
					x, y = x+p*dx, y+p*dy
				}
			}
		}
		if math.Hypot(x, y) > 0.05*spacing*float64(len(places)) {
			angle := math.Round(math.Atan2(y, x)/(math.Pi/4)) * math.Pi / 4
			headings[a] = [2]float64{math.Cos(angle), math.Sin(angle)}
		}
	}
	return headings
}
