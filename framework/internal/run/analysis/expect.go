package analysis

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/spell"
	"github.com/qsim-project/qsim/scenarios"
)

// A param misses its value if it lies over so many standard errors from it, and also by this share of it.
const (
	errorsOff = 4
	shareOff  = 0.01
)

// missedParams has a sentence for each param that is not as [expect] asks, at the end or on any earlier stretch.
func missedParams(role *scenarios.Role, e *result.Estimator) (missed []string) {
	if e.Error != "" {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(role.Params)) {
		p, ok := e.Params[key]
		text := missedParam(key, p, role.Params[key])
		if !ok {
			text = fmt.Sprintf("it has no param %q%s", key, spell.Suggest(key, slices.Sorted(maps.Keys(e.Params))))
		}
		for _, s := range e.Segments {
			if earlier := s.Params[key]; text == "" && slices.ContainsFunc(earlier.Value, result.Number.Known) {
				text = missedParam(fmt.Sprintf("from step %d to %d, %s", s.From, s.To, key), earlier, role.Params[key])
			}
		}
		if text != "" {
			missed = append(missed, role.Name+": "+text)
		}
	}
	return missed
}

func missedParam(key string, p result.Param, expected []float64) string {
	if len(p.Value) != len(expected) {
		return fmt.Sprintf("%s has %d numbers, where %d were expected", key, len(p.Value), len(expected))
	}
	for i, want := range expected {
		name, allowed := key, shareOff*math.Abs(want)
		if len(expected) > 1 {
			name = fmt.Sprintf("%s[%d]", key, i)
		}
		if p.SE[i].Known() {
			allowed = max(allowed, errorsOff*float64(p.SE[i]))
		}
		if !p.Value[i].Known() {
			return fmt.Sprintf("%s is withheld, where %g was expected", name, want)
		} else if math.Abs(float64(p.Value[i])-want) > allowed {
			return fmt.Sprintf("%s is %.4g ± %.2g, where %g was expected", name, p.Value[i], p.SE[i], want)
		}
	}
	return ""
}
