package reports

import (
	"math"
	"strconv"

	"gonum.org/v1/plot"
)

// gonum's own ticks print large values in full, and label nothing on a log axis within one decade.

func tick(v float64) plot.Tick {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 12, 64), 64)
	return plot.Tick{Value: v, Label: strconv.FormatFloat(rounded+0, 'g', -1, 64)}
}

func evenTicks(lo, hi float64) (ticks []plot.Tick) {
	step := math.Pow(10, math.Floor(math.Log10((hi-lo)/3)))
	for _, factor := range []float64{2, 2.5, 2} {
		if (hi-lo)/step > 6.5 {
			step *= factor
		}
	}
	for k := math.Ceil(lo / step); k*step <= hi && len(ticks) < 10; k++ {
		ticks = append(ticks, tick(k*step))
	}
	return ticks
}

func logTicks(lo, hi float64) (ticks []plot.Tick) {
	decades, multiples := math.Log10(hi/lo), []float64{1}
	if decades < 0.8 {
		return evenTicks(lo, hi)
	} else if decades < 2.5 {
		multiples = []float64{1, 2, 5}
	}
	for e := math.Floor(math.Log10(lo)); e <= math.Log10(hi); e += math.Ceil(decades / 6) {
		for _, m := range multiples {
			if v := m * math.Pow(10, e); v >= lo && v <= hi {
				ticks = append(ticks, tick(v))
			}
		}
	}
	return ticks
}
