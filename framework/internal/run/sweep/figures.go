package sweep

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/result"
)

// moved returns the setting that differs from another in some keys' places, or nil.
func (s *Summary) moved(from *setting, changes map[int]int) *setting {
	places := slices.Clone(from.places)
	for key, place := range changes {
		places[key] = place
	}
	return s.settings[fmt.Sprint(from.sampler, places)]
}

// named returns an axis with a tick for each of a key's values, and the ticks' positions.
func (s *Summary) named(key int) (axis result.Axis, at []float64) {
	axis.Label = s.Keys[key]
	for place := range s.Values[key] {
		axis.Ticks, at = append(axis.Ticks, s.shown(key, place)), append(at, float64(place))
	}
	return axis, at
}

// numeric is like named, but places values by their size if all are numbers.
func (s *Summary) numeric(key int) (axis result.Axis, at []float64) {
	for _, text := range s.Values[key] {
		v, err := strconv.ParseFloat(text, 64)
		if err != nil || v-v != 0 {
			return s.named(key)
		}
		at = append(at, v)
	}
	return result.Axis{Label: s.Keys[key], Log: true}, at
}

func (s *Summary) drawKey(key int, bests []*setting) {
	axis, x := s.numeric(key)
	f := result.Figure{
		Name: fmt.Sprint("key-", key+1), Title: "W2 against " + axis.Label, X: axis, Y: result.Axis{Label: "W2", Log: true},
		Caption: "The mean over the seeds, with a 95% interval if there are several. Any other keys are where each sampler's W2 was least.",
	}
	order := make([]int, len(x))
	for place := range order {
		order[place] = place
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(x[a], x[b]) })
	floor := result.Series{Label: "floor", Style: "dashed"}
	for k, best := range bests {
		line := result.Series{Label: best.sampler, Style: "line", Colour: k + 1}
		var lnX, lnY []float64
		var along []*setting
		for _, place := range order {
			at := s.moved(best, map[int]int{key: place})
			if at == nil {
				continue
			}
			along = append(along, at)
			mean, margin := at.mean()
			line.X, line.Y = append(line.X, x[place]), append(line.Y, mean)
			line.Low, line.High = append(line.Low, max(mean/4, mean-margin)), append(line.High, mean+margin)
			if k == 0 {
				floor.X, floor.Y = line.X, append(floor.Y, stat.Mean(at.floors, nil))
			}
			for _, w := range at.w2 {
				lnX, lnY = append(lnX, math.Log(x[place])), append(lnY, math.Log(w))
			}
		}
		f.Series = append(f.Series, line, result.Series{Style: "marks", Colour: k + 1, X: line.X, Y: line.Y})
		if shape := s.trend(best, along); shape != "" && axis.Ticks == nil {
			s.out.Trends = append(s.out.Trends, result.Trend{Sampler: best.sampler, Key: axis.Label, Shape: shape})
		}
		f.X.Log = f.X.Log && line.X[0] > 0
		if f.X.Log && len(line.X) > 1 {
			_, slope := stat.LinearRegression(lnX, lnY, nil, false)
			variance := max(0, stat.Variance(lnY, nil)/stat.Variance(lnX, nil)-slope*slope) / float64(len(lnX)-2)
			s.out.Slopes = append(
				s.out.Slopes,
				result.Slope{Sampler: best.sampler, Key: axis.Label, Slope: result.Number(slope), SE: result.Number(math.Sqrt(variance))},
			)
		}
	}
	f.Series = append(f.Series, floor)
	s.out.Figures = append(s.out.Figures, f)
}

func (s *Summary) drawHeat(best *setting) {
	f := result.Figure{
		Name:    best.sampler + "-heat",
		Title:   "W2 of " + best.sampler,
		Caption: "The mean over the seeds. A stronger colour is closer to the target. Any other keys are where W2 was least.",
	}
	f.X, f.Grid.X = s.named(0)
	f.Y, f.Grid.Y = s.named(1)
	var values []float64
	for row := range f.Grid.Y {
		for column := range f.Grid.X {
			mean, margin := s.moved(best, map[int]int{0: column, 1: row}).mean()
			values, f.Grid.Errors = append(values, mean), append(f.Grid.Errors, margin)
		}
	}
	f.Grid.Names, f.Grid.Values = []string{"w2"}, [][]float64{values}
	s.out.Figures = append(s.out.Figures, f)
}
