package chains

import (
	"math"

	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/linalg"
	"gonum.org/v1/gonum/mat"
)

// Up to this many coordinates, a metric allows for correlations.
const mostCorrelated = 100

// A Metric is a change of coordinates x = Lz, in which the target is about as wide in every direction.
type Metric struct {
	root   *mat.Dense // L, or nil if it is diagonal
	scales []float64  // that diagonal
}

// NewMetric returns the metric L = root.
func NewMetric(root *mat.Dense) *Metric { return &Metric{root: root} }

// Spread adds Lz to each point of x.
func (m *Metric) Spread(x, z vec.Block) {
	for i := range x.Dim {
		if m.root == nil {
			x.Row(i).AddScaled(x.Row(i), m.scales[i], z.Row(i))
			continue
		}
		for k, weight := range m.root.RawRowView(i) {
			x.Row(i).AddScaled(x.Row(i), weight, z.Row(k))
		}
	}
}

// Pull writes Lᵀg, the gradient in z.
func (m *Metric) Pull(dst, g vec.Block) {
	for k := range g.Dim {
		if m.root == nil {
			dst.Row(k).Affine(m.scales[k], g.Row(k), 0)
			continue
		}
		dst.Row(k).Fill(0)
		for i := range g.Dim {
			dst.Row(k).AddScaled(dst.Row(k), m.root.At(i, k), g.Row(i))
		}
	}
}

// Langevin takes the step of [Langevin] in z. It overwrites g and spare.
func (m *Metric) Langevin(x, g, spare vec.Block, beta float64, eps []float64, rng *vec.Stream) {
	m.Pull(spare, g)
	for i := range x.Dim {
		spare.Row(i).Affine(-eps[i]*beta/2, spare.Row(i), 0)
		rng.AddNormal(spare.Row(i), math.Sqrt(eps[i]))
	}
	m.Spread(x, spare)
}

// whiten returns z for each point, measured from the points' mean.
func (m *Metric) whiten(x vec.Block) vec.Block {
	inverse, z := Metric{}, vec.NewBlock(x.Dim, x.Len)
	if m.root != nil {
		inverse.root = &mat.Dense{}
		inverse.root.Inverse(m.root) // its error says only that the scales are far apart
	}
	for _, scale := range m.scales {
		inverse.scales = append(inverse.scales, 1/scale)
	}
	inverse.Spread(z, centred(x))
	return z
}

// stretch multiplies L by some power of a symmetric matrix, whose eigenvalues are first held within limits.
func (m *Metric) stretch(by moments, power, low, high float64) {
	factor := by.apply(func(v float64) float64 { return math.Pow(max(low, min(high, v)), power) })
	if m.root != nil {
		m.root.Mul(mat.DenseCopyOf(m.root), factor)
		return
	}
	for i := range m.scales {
		m.scales[i] *= factor.At(i, 0)
	}
}

// moments is a symmetric matrix. If it is diagonal, it is held as one column.
type moments struct{ *mat.Dense }

// momentsOf returns the mean of the points' outer products.
func momentsOf(x vec.Block) moments {
	if x.Dim > mostCorrelated {
		m := mat.NewDense(x.Dim, 1, nil)
		m.Apply(func(i, _ int, _ float64) float64 { return x.Row(i).Dot(x.Row(i)) / float64(x.Len) }, m)
		return moments{m}
	}
	m := mat.NewDense(x.Dim, x.Dim, nil)
	m.Apply(func(i, k int, _ float64) float64 { return x.Row(i).Dot(x.Row(k)) / float64(x.Len) }, m)
	return moments{m}
}

// apply returns the matrix with a function applied to its eigenvalues. One that is not finite gives I.
func (m moments) apply(f func(float64) float64) moments {
	n, columns := m.Dims()
	out := mat.NewDense(n, columns, nil)
	switch {
	case columns == 1:
		out.Apply(func(_, _ int, v float64) float64 {
			if v-v != 0 {
				return 1
			}
			return f(v)
		}, m)
	case linalg.Finite(m):
		values, vectors := linalg.Eigen(m)
		out = linalg.MapEigenvalues(values, vectors, f)
	default:
		for i := range n {
			out.Set(i, i, 1)
		}
	}
	return moments{out}
}

// around returns a·m·a.
func (m moments) around(a moments) moments {
	var out mat.Dense
	if _, columns := m.Dims(); columns == 1 {
		out.MulElem(a, m)
		out.MulElem(&out, a)
	} else {
		out.Product(a, m, a)
	}
	return moments{&out}
}

func centred(x vec.Block) vec.Block {
	out := vec.NewBlock(x.Dim, x.Len)
	for i := range x.Dim {
		out.Row(i).Affine(1, x.Row(i), -x.Row(i).Sum()/float64(x.Len))
	}
	return out
}

// Widest returns the direction in which some points spread most, and their variance along it.
func Widest(x vec.Block) (direction vec.Row, variance float64) {
	x, direction = centred(x), make(vec.Row, x.Dim)
	vec.Seed(0).Stream(0, 0).Normal(direction)
	for range 20 {
		along := shadow(x, direction)
		for i := range direction {
			direction[i] = x.Row(i).Dot(along) / float64(x.Len)
		}
		variance = math.Sqrt(direction.Dot(direction))
		direction.Affine(1/max(variance, 1e-300), direction, 0)
	}
	return direction, variance
}

func shadow(x vec.Block, direction vec.Row) vec.Row {
	along := make(vec.Row, x.Len)
	for i, weight := range direction {
		along.AddScaled(along, weight, x.Row(i))
	}
	return along
}
