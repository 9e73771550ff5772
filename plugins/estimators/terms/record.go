package terms

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
)

// A record is a line of the log: what was measured at one step. docs/audit.md describes its fields.
type record struct {
	Step     int
	Terms    []string
	Expected map[string]float64
	Allow    []string

	Tensors     []tensor
	Squashed    []squashed
	Batches     int
	Precision   float64
	Factors     map[string]float64
	FirstLength float64 `json:"first_length"` // of the gradient, at the first audited step
	Scale       float64
	ClipNorm    float64 `json:"clip_norm"`
	Rates       *rates

	Infinite, Unstepped, Uncleared, Cleared bool
	Strayed, Unseen                         string
}

type tensor struct {
	Name     string
	Products gram      // of the gradient, the terms, θ, the sign of θ, and the squashed terms
	Noise    []float64 // the length of each term's rounding error
	Handed   gram      // of the gradient that the optimiser was given, and the recorded one
	Moved    gram      // of the step, the step that was meant, and θ
	Norm     float64   // of the gradient that the optimiser was given
	Apart    float64   // that gradient's root mean square distance from its mean over the ranks
	Decay    float64
	Roundoff float64
	Held     *bool
	Still    *bool
}

// A squashed is a term's gradient with some function put on the model's output.
type squashed struct{ Term, By string }

type rates struct {
	Used, Meant  []float64
	Changes      int
	MeantChanges int `json:"meant_changes"`
}

// A gram is the lower triangle of some vectors' inner products.
type gram [][]float64

func (g gram) at(i, j int) float64  { return g[max(i, j)][min(i, j)] }
func (g gram) length(i int) float64 { return math.Sqrt(max(0, g[i][i])) }

func (g gram) hasSize(n int) bool {
	for i, row := range g {
		if len(row) != i+1 {
			return false
		}
	}
	return len(g) == n
}

// The gradient is the column 0 of a tensor's Products, and these follow.
func (r *record) termColumn(k int) int     { return 1 + k }
func (r *record) thetaColumn() int         { return 1 + len(r.Terms) }
func (r *record) signColumn() int          { return 2 + len(r.Terms) }
func (r *record) squashedColumn(k int) int { return 3 + len(r.Terms) + k }

func (t tensor) held() bool { return t.Held == nil || *t.Held }

// trained reports whether some optimiser has the tensor. Otherwise nothing clears its gradient.
func (t tensor) trained() bool { return t.held() || t.Still != nil && !*t.Still }

func parse(line string) (*record, error) {
	r := &record{}
	if err := json.Unmarshal([]byte(line), r); err != nil {
		return nil, err
	}
	unknown := func(s squashed) bool { return !slices.Contains(r.Terms, s.Term) }
	switch {
	case len(r.Terms) == 0 || slices.ContainsFunc(r.Squashed, unknown):
		return nil, errors.New("it does not list its terms")
	case len(r.Tensors) == 0 && !r.Infinite && !r.Unstepped:
		return nil, errors.New("it has no tensors")
	}
	for _, t := range r.Tensors {
		whole := t.Products.hasSize(r.squashedColumn(len(r.Squashed))) && len(t.Noise) == len(r.Terms)
		if !whole || t.Handed != nil && !t.Handed.hasSize(2) || t.Moved != nil && !t.Moved.hasSize(3) {
			return nil, fmt.Errorf("the tensor %s has too few numbers, or too many", t.Name)
		}
	}
	return r, nil
}
