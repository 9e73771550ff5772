package fit

import (
	"errors"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
)

func checkLandings(l *plugin.Landings) error {
	if l == nil {
		return nil
	}
	ragged := func(twin []float64) bool { return len(twin) != len(l.Steps)-1 }
	if len(l.Real) == 0 || len(l.Real) != len(l.Twin) || len(l.Path) != len(l.Steps) || slices.ContainsFunc(l.Twins, ragged) {
		return errors.New("its landings must have a twin's move for each real one, and a landing for each step but the first")
	}
	return nil
}

func drawMoves(l *plugin.Landings) result.Figure {
	ends := []float64{slices.Min(l.Twin), slices.Max(l.Twin)}
	return result.Figure{
		Name: "moves", Title: "The real moves, against the twins'",
		X: result.Axis{Label: "the twins' mean move"}, Y: result.Axis{Label: "the real move"},
		Series: []result.Series{
			{Label: "a weight in a hop", Style: "dots", Colour: 2, X: l.Twin, Y: l.Real},
			{Label: "equal", Style: "dashed", X: ends, Y: ends},
		},
		Caption: "Each dot is how far one weight moved from a checkpoint to the next. A true twin leaves only noise around the line.",
	}
}

func drawLandings(l *plugin.Landings) result.Figure {
	twins := result.Series{Label: "twins", Style: "dots", Colour: 2}
	for _, landed := range l.Twins {
		twins.X = append(twins.X, l.Steps[1:]...)
		twins.Y = append(twins.Y, landed...)
	}
	return result.Figure{
		Name: "landings", Title: "Where the twins landed",
		X: result.Axis{Label: "checkpoint"}, Y: result.Axis{Label: l.Weight},
		Series:  []result.Series{{Label: "checkpoints", Style: "line", X: l.Steps, Y: l.Path}, twins},
		Caption: "This is the weight that moved most in the first run. Each twin set out from the checkpoint before.",
	}
}
