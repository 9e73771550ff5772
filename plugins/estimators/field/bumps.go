package field

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/infer"
)

// Bumps are the smooth model's basis: the monomials of a quadratic, and then one function for each bump.
//
// Wide bumps are nearly alike, which would leave the equations singular. So each function is a bump
// less what the earlier ones explain of it, as in a Cholesky factorisation of their overlaps. Under the
// Gaussian process, the weights of those functions are independent and equally spread.
type bumps struct {
	bowl    monomials
	frame             // whose scale is the bumps' widths
	centres vec.Block // in that frame
	lower   [][]float64
}

// newBumps puts each bump at the point that the earlier ones explain least, until they explain all.
func newBumps(bowl monomials, choices vec.Block, widths vec.Row) *bumps {
	b := &bumps{bowl: bowl, frame: frame{bowl.centre, widths}}
	z := b.apply(choices)
	unexplained := slices.Repeat(vec.Row{1}, z.Len)
	var picks []int
	var functions []vec.Row // at each choice
	for len(picks) < mostBumps && unexplained.Max() > 1e-9 {
		j := slices.Index(unexplained, unexplained.Max())
		f := bumpAt(z, z.Point(j))
		var row []float64
		for _, earlier := range functions {
			row = append(row, earlier[j])
			f.AddScaled(f, -earlier[j], earlier)
		}
		root := math.Sqrt(unexplained[j])
		f.Affine(1/root, f, 0)
		unexplained.AddProduct(unexplained, -1, f, f)
		picks, functions, b.lower = append(picks, j), append(functions, f), append(b.lower, append(row, root))
	}
	b.centres = z.Pick(picks)
	return b
}

// bumpAt returns one bump's value at each point.
func bumpAt(z vec.Block, centre []float64) vec.Row {
	values := infer.SquaredDistances(z, centre)
	values.Affine(-1, values, 0)
	values.AtLeast(values, -200) // as good as 0, but not subnormal, which is slow
	values.Exp(values)
	return values
}

func (b *bumps) Size() int { return b.bowl.Size() + b.centres.Len }

func (b *bumps) Slopes(d infer.Data, visit func(int, []int, vec.Block)) {
	theta := d.Theta
	z, count := b.apply(theta), b.centres.Len
	values := make([]vec.Row, count)
	for k := range values {
		values[k] = bumpAt(z, b.centres.Point(k))
	}
	b.bowl.Slopes(d, func(i int, functions []int, ofBowl vec.Block) {
		all := vec.NewBlock(ofBowl.Dim+count, z.Len)
		all.Rows(0, ofBowl.Dim).Copy(ofBowl)
		slopes := all.Rows(ofBowl.Dim, all.Dim)
		for k, lower := range b.lower {
			row := slopes.Row(k)
			row.Affine(1, z.Row(i), -b.centres.Row(i)[k])
			row.MulAffine(-2/b.scale[i], row, values[k], 0)
			for l, overlap := range lower[:k] {
				row.AddScaled(row, -overlap, slopes.Row(l))
			}
			row.Affine(1/lower[k], row, 0)
			functions = append(functions, b.bowl.Size()+k)
		}
		visit(i, functions, all)
	})
}

// gradients returns those of a weighted sum of the functions. The plain bumps give them far sooner than Slopes does.
func (b *bumps) gradients(weights vec.Row, theta vec.Block) vec.Block {
	g, z := infer.Predict(b.bowl, weights, infer.Data{Theta: theta}), b.apply(theta)
	heights, offsets := slices.Clone(weights[b.bowl.Size():]), make(vec.Row, z.Len)
	b.toHeights(heights)
	for k, height := range heights {
		centre := b.centres.Point(k)
		values := bumpAt(z, centre)
		for i, c := range centre {
			offsets.Affine(1, z.Row(i), -c)
			g.Row(i).AddProduct(g.Row(i), -2*height/b.scale[i], offsets, values)
		}
	}
	return g
}

// toHeights turns the weights of the functions into those of the plain bumps, in place.
func (b *bumps) toHeights(weights vec.Row) {
	for k, lower := range slices.Backward(b.lower) {
		weights[k] /= lower[k]
		weights[:k].AddScaled(weights, -weights[k], lower)
	}
}
