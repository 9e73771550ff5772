package reports

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/internal/verdict"
)

// A sampler is one sampler's result, as the report shows it.
type sampler struct {
	*result.Sampler
	Name string
	run  *runView
}

func (s sampler) grade() verdict.Grade { return verdict.GradeOf(s.run.Result, s.Sampler) }

func (s sampler) drew(codes ...string) bool {
	return slices.ContainsFunc(s.Warnings, func(w result.Warning) bool { return slices.Contains(codes, w.Code) })
}

// Result puts the grade into words.
func (s sampler) Result() string {
	return [...]string{
		verdict.Failed:     "failed",
		verdict.Unanalysed: "sampled",
		verdict.Frozen:     "frozen",
		verdict.Warned:     "see the warnings",
		verdict.OffTarget:  "measurably off the target",
		verdict.Unscored:   "no sign of trouble",
		verdict.NearTarget: "near the target",
		verdict.Exact:      "as good as exact",
	}[s.grade()]
}

func (s sampler) Kind() string {
	if s.Passive {
		return "passive"
	}
	return "active"
}

// Scores returns W2, its interval and its floor.
func (s sampler) Scores() []string {
	if s.W2 == nil {
		return []string{"–", "–", "–"}
	}
	write := func(v result.Number) string { return toPlace(v, s.W2.High-s.W2.Value) }
	return []string{write(s.W2.Value), write(s.W2.Low) + " to " + write(s.W2.High), toPlace(s.W2.Floor, min(s.W2.High-s.W2.Value, s.W2.Floor))}
}

// Section returns the figures of one of the sampler's sections.
func (s sampler) Section(name string) []result.Figure { return s.run.figures(s.Name, name) }

// Leads reports whether the report opens with the sampler's figures.
func (s sampler) Leads() bool { return s.run.Lead != nil && s.run.Lead[0].Sampler == s.Name }

// pictures returns the figures that best show the sampler's answer.
func (s sampler) pictures() []result.Figure {
	draws := s.Section("draws")
	if len(draws) > 2 { // the recovered cost comes last
		draws = []result.Figure{draws[0], draws[len(draws)-1]}
	}
	slices.Reverse(draws)
	return draws
}

// noise returns roughly how far the draws' mean may be off in each coordinate.
func (s sampler) noise() (sizes []result.Number) {
	chains, _ := strconv.ParseFloat(fmt.Sprint(s.Options["chains"]), 64)
	for _, sd := range s.SD {
		sizes = append(sizes, 2*sd/result.Number(math.Sqrt(chains)))
	}
	return sizes
}

// Short writes a mean or a standard deviation of the draws.
func (s sampler) Short(values []result.Number) string {
	if len(values) == 0 || len(values) != len(s.SD) {
		return "–"
	}
	return point(values, s.noise())
}

// Place writes a peak of the draws, with its errors.
func (s sampler) Place(m result.Minimum) string {
	switch {
	case len(m.AtSE) != len(m.At): // an earlier release stored none
		return s.Short(m.At)
	case len(m.At) == 1:
		return plusMinus(m.At[0], m.AtSE[0])
	}
	return "(" + plusMinuses(m.At, m.AtSE) + ")"
}

// A momentRow is one coordinate's mean and standard deviation, each followed by the target's if there is one.
type momentRow struct {
	Name   string
	Values []string
}

// Moments returns the rows of the first few coordinates.
func (s sampler) Moments() (rows []momentRow) {
	columns := [][]result.Number{s.Mean, s.SD}
	if s.Reference != nil {
		columns = [][]result.Number{s.Mean, s.Reference.Mean, s.SD, s.Reference.SD}
	}
	for i, noise := range s.noise() {
		if i == 12 {
			return append(rows, momentRow{"…", make([]string, len(columns))})
		}
		row := momentRow{Name: s.run.Coordinates[i]}
		for _, column := range columns {
			row.Values = append(row.Values, toPlace(column[i], noise))
		}
		rows = append(rows, row)
	}
	return rows
}

func (s sampler) answer() string {
	var places []string
	for _, m := range s.Minima {
		places = append(places, s.Place(m))
	}
	switch n := len(places); {
	case s.Killing != nil && decay(s.Killing) != "" && s.Killing.Events == 0:
		return decay(s.Killing)
	case n == 1:
		return fmt.Sprintf("The cost recovered by %s has one minimum, near %s.", s.Name, places[0])
	case n > 1 && n <= 3:
		return fmt.Sprintf("The cost recovered by %s has %d minima, near %s.", s.Name, n, list(places, "and"))
	case n > 3:
		return fmt.Sprintf("The cost recovered by %s has %d minima. The lowest is near %s.", s.Name, n, places[0])
	}
	return fmt.Sprintf("The draws of %s have the mean %s and the standard deviation %s.", s.Name, s.Short(s.Mean), s.Short(s.SD))
}

// Errors lists the parts of the decay rate's error.
func (s sampler) Errors() string {
	var parts []string
	for _, part := range [][2]string{
		{"noise", "noise"}, {"settling", "settling slowly"}, {"time_step", "the time step"},
		{"particles", "the number of particles"}, {"rare_survivors", "survivors that the run lacks"},
	} {
		if size, ok := s.Killing.Errors[part[0]]; ok {
			parts = append(parts, rough(size)+" for "+part[1])
		}
	}
	return list(parts, "and")
}

// decay compares a killed diffusion's decay rate with theory.
func decay(k *result.Killing) string {
	measured := "The decay rate is " + plusMinus(k.Lambda0, k.Lambda0SE)
	switch theory := toPlace(k.ReferenceLambda0, k.Lambda0SE); {
	case !k.Lambda0.Known() && k.Errors != nil:
		return "The decay rate is withheld, since its error would be too large."
	case !k.Lambda0.Known():
		return ""
	case !k.ReferenceLambda0.Known():
		return measured + "."
	case verdict.DecayAgrees(k):
		return measured + ", and theory gives " + theory + ": they agree."
	default:
		return measured + ", but theory gives " + theory + ": they differ by more than the error bar allows."
	}
}

// A level is one row of a killed diffusion's spectrum.
type level struct {
	Killed, Shifted result.Number
	Others          []result.Number // of the Q-process, and in closed form, where those are known
}

// Levels returns the least eigenvalues side by side.
func (s sampler) Levels() (rows []level) {
	k := s.Killing
	for n, value := range k.Spectrum {
		row := level{Killed: value, Shifted: value - k.Spectrum[0]}
		for _, other := range [][]result.Number{k.QSpectrum, k.ExactSpectrum} {
			if n < len(other) {
				row.Others = append(row.Others, other[n])
			}
		}
		rows = append(rows, row)
	}
	return rows
}
