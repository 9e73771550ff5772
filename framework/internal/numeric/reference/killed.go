package reference

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// A Spectrum is what the eigenproblem says of a killed diffusion. The killed operator is similar to
//
//	H = −∆/2 + κ + (|∇A|² + ∆A)/2,
//
// with ψ = 0 at the walls. If Hψ = λ₀ψ, the quasistationary density is ∝ ψ exp(A), and the
// Q-process's is ∝ ψ².
type Spectrum struct {
	Values  []float64 // the least few, from λ₀ up
	QValues []float64 // of the Q-process's own generator, from 0 up; nil unless κ was derived from J
	QSD, Q  *Law
}

// Killed solves the eigenproblem in one or two dimensions. The points say where to look: the grid
// starts round them, and grows until its rim holds no mass.
func Killed(d *problem.Diffusion, near vec.Block) (*Spectrum, error) {
	cells := []int{4000, 104}[near.Dim-1]
	box := make([][2]float64, near.Dim)
	for i := range box {
		mean, sd := stat.PopMeanStdDev(near.Row(i), nil)
		reach := max(7*sd, 1e-6*(1+math.Abs(mean)))
		box[i] = [2]float64{min(mean-reach, near.Row(i).Min()-sd), max(mean+reach, near.Row(i).Max()+sd)}
	}
	for range 16 {
		r := newRegion(d, box, cells, near)
		if tight := r.bounds(); tight != nil {
			r = newRegion(d, tight, cells, near)
		}
		diagonal, constant := r.killedDiagonal()
		values, psi, err := r.lowest(diagonal)
		if err != nil {
			return nil, err
		}
		floats.AddConst(constant, values)
		qsd, q := *r.Lattice, *r.Lattice
		qsd.Mass, q.Mass = evaluate(d.A, r.x), make(vec.Row, len(psi))
		psi.Log(psi)
		qsd.Mass.Add(qsd.Mass, psi)
		q.Mass.Add(psi, psi)
		if !qsd.normalise() || !q.normalise() {
			break
		}
		box = r.grown(&qsd, &q)
		if box != nil {
			continue
		}
		method := fmt.Sprintf("an eigenproblem on %d cells", len(psi))
		s := &Spectrum{Values: values, QSD: fromLattice(&qsd, method), Q: fromLattice(&q, method)}
		if d.LogPhi != nil && d.Walls == nil {
			if values, _, err := r.lowest(r.survivorDiagonal()); err == nil {
				floats.AddConst(-values[0], values)
				s.QValues = values
			}
		}
		return s, nil
	}
	return nil, errors.New("the mass keeps spreading as the grid grows, so there may be no quasistationary law")
}

func evaluate(f *dsl.Func, x vec.Block) vec.Row {
	out := vec.NewBlock(1, x.Len)
	if f != nil {
		f.Eval(out, x)
	}
	return out.Row(0)
}
