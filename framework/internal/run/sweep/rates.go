package sweep

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/result"
)

// This file tests the rates in Theorem 3.9's bound (5.9). At a fixed time kε its first term
// grows as √ε, and its second falls as exp(−kε/(β c_LS)).

// A reading is one part of W2 at one setting, over the seeds.
type reading struct {
	eps, time float64
	excess    float64 // the part with its floor taken off; NaN unless that is above the floor
}

func (at *setting) reading(part string) reading {
	var squares, floors float64
	for _, p := range at.parts {
		value, floor := float64(p.Discretisation), float64(p.DiscretisationFloor)
		if part == "diffusion" {
			value, floor = float64(p.Diffusion), float64(p.DiffusionFloor)
		}
		squares, floors = squares+value*value, floors+floor*floor
	}
	r := reading{float64(at.parts[0].StepSize), float64(at.parts[0].Time), math.NaN()}
	if squares > 4*floors {
		r.excess = math.Sqrt((squares - floors) / float64(len(at.parts)))
	}
	return r
}

// addRate fits ln excess against ln ε or kε along one key, with an intercept for each setting of the other keys.
func (s *Summary) addRate(sampler, part string, key int) {
	f := result.Figure{
		Name: fmt.Sprint(sampler, "-", part, "-", key+1), Title: "The " + part + " part of " + sampler + "'s W2",
		X: result.Axis{Label: "ε", Log: true}, Y: result.Axis{Label: "W2, less its floor", Log: true},
		Caption: "Each line is one setting of the other keys. Points that are under twice their floor are left out.",
	}
	rate := result.Rate{Sampler: sampler, Part: part, Key: s.Keys[key], Log10Claimed: result.Number(math.Log10(0.5))}
	if part == "diffusion" {
		f.X = result.Axis{Label: "kε"}
	}
	var xs, ys []float64 // each less the mean of its line
	for cell := 0; cell < s.Cells(); cell += len(s.Seeds) {
		from := &setting{sampler: sampler, places: s.places(cell)}
		if from.places[key] != 0 {
			continue
		}
		var line []reading
		for place := range s.Values[key] {
			at := s.moved(from, map[int]int{key: place})
			if at == nil || at.parts == nil {
				continue
			}
			if one := at.reading(part); one.excess > 0 {
				line = append(line, one)
				if part == "diffusion" {
					rate.Log10Claimed = at.log10Mixing
				}
			}
		}
		series, x, y := trace(line, part)
		if x == nil {
			continue
		}
		for k := range x {
			xs, ys = append(xs, x[k]-stat.Mean(x, nil)), append(ys, y[k]-stat.Mean(y, nil))
		}
		series.Colour = len(f.Series)/2 + 1
		for other, place := range from.places {
			if other != key {
				series.Label += s.Keys[other] + " = " + s.shown(other, place) + " "
			}
		}
		series.Label = cmp.Or(strings.TrimSpace(series.Label), sampler)
		f.Series = append(f.Series, series, result.Series{Style: "marks", Colour: series.Colour, X: series.X, Y: series.Y})
	}
	freedom := float64(len(xs) - len(f.Series)/2 - 1)
	if freedom < 2 {
		return
	}
	_, slope := stat.LinearRegression(xs, ys, nil, true)
	variance := max(0, stat.Variance(ys, nil)/stat.Variance(xs, nil)-slope*slope) / freedom
	if part == "diffusion" {
		slope = -slope
	}
	rate.Rate, rate.SE = result.Number(slope), result.Number(math.Sqrt(variance))
	s.out.Rates, s.out.Figures = append(s.out.Rates, rate), append(s.out.Figures, f)
}

// trace returns a line's picture and its points for the fit. It returns no points unless the key
// moves ε alone, for the discretisation, or else moves kε.
func trace(line []reading, part string) (series result.Series, x, y []float64) {
	varies := func(of func(reading) float64) bool {
		return slices.ContainsFunc(line, func(r reading) bool { return math.Abs(of(r)/of(line[0])-1) > 0.05 })
	}
	eps, time := func(r reading) float64 { return r.eps }, func(r reading) float64 { return r.time }
	along := time
	if part == "discretisation" {
		along = eps
	}
	if !varies(along) || part == "discretisation" && varies(time) {
		return series, nil, nil
	}
	slices.SortFunc(line, func(a, b reading) int { return cmp.Compare(along(a), along(b)) })
	series.Style = "line"
	for _, r := range line {
		series.X, series.Y = append(series.X, along(r)), append(series.Y, r.excess)
		if y = append(y, math.Log(r.excess)); part == "discretisation" {
			x = append(x, math.Log(r.eps))
		} else {
			x = append(x, r.time)
		}
	}
	return series, x, y
}
