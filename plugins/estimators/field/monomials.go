package field

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

// A frame takes θ to z = (θ − centre) / scale.
type frame struct{ centre, scale vec.Row }

func (f frame) apply(theta vec.Block) vec.Block {
	z := linalg.Shifted(theta, f.centre)
	for i, scale := range f.scale {
		z.Row(i).Affine(1/scale, z.Row(i), 0)
	}
	return z
}

// plainCentre returns a centre that is easy to read: 0 where that is near the points, and otherwise their mean, rounded.
func plainCentre(mean, sd vec.Row) vec.Row {
	centre := make(vec.Row, len(mean))
	for i, m := range mean {
		if math.Abs(m) > 4*sd[i] && sd[i] > 0 {
			unit := math.Pow10(int(math.Floor(math.Log10(sd[i]))))
			centre[i], _ = strconv.ParseFloat(strconv.FormatFloat(math.Round(m/unit)*unit, 'g', 14, 64), 64)
		}
	}
	return centre
}

// Monomials are products of powers of z, as a basis.
type monomials struct {
	frame
	powers [][]int // for each monomial, of each coordinate
}

// allPowers lists the monomials of degree 1 to the given one, lowest first.
func allPowers(dim, degree int) (all [][]int) {
	last := [][]int{make([]int, dim)}
	for range degree {
		var next [][]int
		for _, powers := range last {
			// Raising only the last coordinate that is in use, or a later one, gives each monomial once.
			from := dim - 1
			for from > 0 && powers[from] == 0 {
				from--
			}
			for i := from; i < dim; i++ {
				raised := slices.Clone(powers)
				raised[i]++
				next = append(next, raised)
			}
		}
		all, last = append(all, next...), next
	}
	return all
}

func degreeOf(powers []int) (degree int) {
	for _, p := range powers {
		degree += p
	}
	return degree
}

func (m monomials) Size() int { return len(m.powers) }

// among returns some of the monomials.
func (m monomials) among(indices []int) monomials {
	out := monomials{frame: m.frame}
	for _, k := range indices {
		out.powers = append(out.powers, m.powers[k])
	}
	return out
}

// multiply multiplies a row by a monomial, with the power of one coordinate lowered by 1, or of none if that is −1.
func multiply(row vec.Row, z vec.Block, powers []int, lowered int) {
	for i, p := range powers {
		if i == lowered {
			p--
		}
		for range p {
			row.Mul(row, z.Row(i))
		}
	}
}

func (m monomials) Slopes(d infer.Data, visit func(int, []int, vec.Block)) {
	theta := d.Theta
	z := m.apply(theta)
	for i, scale := range m.scale {
		functions := infer.Where(m.Size(), func(f int) bool { return m.powers[f][i] > 0 })
		slopes := vec.NewBlock(len(functions), z.Len)
		for k, f := range functions {
			slopes.Row(k).Fill(float64(m.powers[f][i]) / scale)
			multiply(slopes.Row(k), z, m.powers[f], i)
		}
		visit(i, functions, slopes)
	}
}

// term writes a monomial in θ − centre, without the scale.
func (m monomials) term(f int) string {
	var factors []string
	for i, p := range m.powers[f] {
		name := fmt.Sprintf("x[%d]", i)
		if len(m.centre) == 1 {
			name = "x"
		}
		if c := m.centre[i]; c > 0 {
			name = fmt.Sprintf("(%s - %v)", name, c)
		} else if c < 0 {
			name = fmt.Sprintf("(%s + %v)", name, -c)
		}
		if p > 1 {
			factors = append(factors, fmt.Sprintf("%s^%d", name, p))
		} else if p == 1 {
			factors = append(factors, name)
		}
	}
	return strings.Join(factors, " * ")
}

// unit returns what turns a monomial's weight into the coefficient of its term.
func (m monomials) unit(f int) float64 {
	unit := 1.0
	for i, p := range m.powers[f] {
		unit /= math.Pow(m.scale[i], float64(p))
	}
	return unit
}

// text writes a weighted sum of the monomials, highest degree first.
func (m monomials) text(weights []float64) string {
	order := infer.Where(m.Size(), func(f int) bool { return weights[f] != 0 })
	slices.SortStableFunc(order, func(a, b int) int { return degreeOf(m.powers[b]) - degreeOf(m.powers[a]) })
	var terms []string
	for _, f := range order {
		terms = append(terms, fmt.Sprintf("%.6g * %s", weights[f]*m.unit(f), m.term(f)))
	}
	return strings.ReplaceAll(strings.Join(terms, " + "), "+ -", "- ")
}

// addTo adds each monomial to a cost, with its weight as a param. The cost's factor, whose first
// columns are for those weights, is changed to the params' units.
func (m monomials) addTo(cost *plugin.FittedCost, weights []float64, internal func(f int) bool) {
	var terms []string
	for f := range m.powers {
		name := fmt.Sprint("c", f)
		terms = append(terms, name+" * "+m.term(f))
		cost.Params = append(cost.Params, plugin.Param{
			Name: name, Value: dsl.Value{Data: []float64{weights[f] * m.unit(f)}}, Label: m.term(f), Internal: internal(f),
		})
		for _, row := range cost.Factor {
			row[f] *= m.unit(f)
		}
	}
	cost.Formula = strings.Join(terms, " + ")
}
