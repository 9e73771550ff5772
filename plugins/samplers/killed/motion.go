package killed

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/qsim-project/qsim/dsl"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
	"gonum.org/v1/gonum/floats"
)

// motion moves particles by one step, and adds the logarithm of their chance of survival to their
// weights. A dead particle has the weight −∞, and nothing about it is checked.
type motion struct {
	*problem.Diffusion
	options
	h              float64
	drift, normals *dsl.Func
	// pull is r for each coordinate if the drift is affine with the slope −r, as for Brownian
	// motion and the Ornstein-Uhlenbeck process. Moves are then exact. Otherwise it is nil.
	pull  []float64
	flat  []float64 // |∇f| of each wall f, if all are flat
	rooms sync.Pool
}

// A room is the working memory for one block.
type room struct {
	drift, rate, before, after, normals vec.Block
	z, spare                            vec.Row
	from, inward                        vec.Block // the points and the normals before a move
}

func newMotion(d *problem.Diffusion, o options, h float64, start vec.Block) (*motion, error) {
	m := &motion{Diffusion: d, options: o, h: h, drift: d.A.Gradient()}
	if start.Dim <= 100 {
		m.pull = diagonal(m.drift.Gradient().Fixed(), start.Dim)
	}
	if d.Walls != nil {
		m.normals = d.Walls.Gradient()
		for normal := range slices.Chunk(m.normals.Fixed(), start.Dim) {
			m.flat = append(m.flat, max(1e-100, floats.Norm(normal, 2)))
		}
	}
	if o.Method == "thinning" && d.Rate != nil {
		switch {
		case m.pull == nil:
			return nil, plugin.Invalid("method", "thinning needs exact moves, so A must be a sum of quadratics in single coordinates")
		case o.Cap == 0:
			return nil, plugin.Invalid("cap", "thinning needs a cap on the killing rate, and usually a box within which it holds")
		case o.Cap*h > 1000:
			return nil, plugin.Invalid(
				"cap",
				`asks for %.3g events in each step; lower step_size, or use method = "weights", which bears any rate`,
				o.Cap*h,
			)
		case len(o.Box) != 2 || o.Box[0] >= o.Box[1]:
			return nil, plugin.Invalid("box", "must be [low, high]")
		}
	}
	return m, m.checkStart(start)
}

// diagonal returns minus the diagonal of a matrix that has nothing off it, or nil.
func diagonal(matrix []float64, dim int) (pull []float64) {
	for k, v := range matrix {
		if k%(dim+1) == 0 {
			pull = append(pull, -v)
		} else if v != 0 {
			return nil
		}
	}
	return pull
}

func (m *motion) checkStart(x vec.Block) error {
	if m.Walls != nil {
		margins := vec.NewBlock(m.Walls.Outputs(), x.Len)
		m.Walls.Eval(margins, x)
		for i := range margins.Dim {
			for j, v := range margins.Row(i) {
				if !(v > 0) {
					return plugin.Invalid(
						"start",
						"chain %d starts at %.4g, outside the domain; give a start inside it, such as start = { mean = …, sd = 0 }",
						j,
						x.Point(j),
					)
				}
			}
		}
	}
	if m.Rate == nil {
		return nil
	}
	return m.rates(vec.NewBlock(1, x.Len), x, make(vec.Row, x.Len))
}

// rates writes κ at each living particle, and 0 at the dead.
func (m *motion) rates(dst, x vec.Block, logW vec.Row) error {
	m.Rate.Eval(dst, x)
	for j, v := range dst.Row(0) {
		switch {
		case logW[j] < -math.MaxFloat64:
			dst.Row(0)[j] = 0
		case v >= 0 || m.signed && v > math.Inf(-1):
		case m.LogPhi != nil:
			return fmt.Errorf(
				"the derived killing rate is %.4g at x = %.4g, where J is not smooth or the search for K missed a lower point",
				v,
				x.Point(j),
			)
		default:
			return plugin.Invalid("problem.kappa", "is %.4g at x = %.4g, but a killing rate must be a number that is not negative", v, x.Point(j))
		}
	}
	return nil
}

func (m *motion) room(x vec.Block) *room {
	if r, ok := m.rooms.Get().(*room); ok && len(r.z) == x.Len {
		return r
	}
	walls, n := 0, x.Len
	if m.Walls != nil {
		walls = m.Walls.Outputs()
	}
	return &room{
		drift: vec.NewBlock(x.Dim, n), rate: vec.NewBlock(1, n), before: vec.NewBlock(walls, n), after: vec.NewBlock(walls, n),
		normals: vec.NewBlock(walls*x.Dim, n), inward: vec.NewBlock(walls*x.Dim, n), from: vec.NewBlock(x.Dim, n),
		z: make(vec.Row, n), spare: make(vec.Row, n),
	}
}

// step takes g = exp(−h (κ(x) + κ(y))/2), times the chance of missing every wall.
func (m *motion) step(x vec.Block, logW vec.Row, rng *vec.Stream) error {
	r := m.room(x)
	defer m.rooms.Put(r)
	if m.Method == "thinning" && m.Rate != nil {
		return m.thin(r, x, logW, rng)
	}
	if err := m.halfKill(r, x, logW); err != nil {
		return err
	}
	m.leave(r, x)
	m.drift.Eval(r.drift, x)
	for i := range x.Dim {
		along, across := m.spans(i, m.h)
		x.Row(i).AddScaled(x.Row(i), along, r.drift.Row(i))
		rng.AddNormal(x.Row(i), across)
	}
	if x.NonFinite() >= 0 {
		return errors.New("a particle stopped being finite; lower step_size, or check that A is defined everywhere")
	}
	m.passWalls(r, x, logW, nil)
	return m.halfKill(r, x, logW)
}

func (m *motion) halfKill(r *room, x vec.Block, logW vec.Row) error {
	if m.Rate == nil {
		return nil
	}
	err := m.rates(r.rate, x, logW)
	logW.AddScaled(logW, -m.h/2, r.rate.Row(0))
	return err
}

// spans returns the factors of the drift and of the noise in a move that lasts dt.
func (m *motion) spans(i int, dt float64) (along, across float64) {
	if m.pull == nil || m.pull[i] == 0 {
		return dt, math.Sqrt(dt)
	}
	r := m.pull[i]
	return -math.Expm1(-r*dt) / r, math.Sqrt(-math.Expm1(-2*r*dt) / (2 * r))
}

// leave notes where the particles stand before a move.
func (m *motion) leave(r *room, x vec.Block) {
	if m.Walls != nil {
		m.distances(r, r.before, x)
		r.from.Copy(x)
		r.inward, r.normals = r.normals, r.inward
	}
}

// killLeaps kills the particles that have jumped a thin wall. They moved towards it, and now have it behind them, facing the other way.
func (m *motion) killLeaps(r *room, wall int, x vec.Block, logW vec.Row) {
	before, after := r.inward.Rows(wall*x.Dim, (wall+1)*x.Dim), r.normals.Rows(wall*x.Dim, (wall+1)*x.Dim)
	r.spare.Fill(0)
	for i := range x.Dim {
		r.spare.MulAdd(before.Row(i), after.Row(i), r.spare)
	}
	for j := 0; j < x.Len && (j > 0 || r.spare.Min() < 0); j++ {
		if product := r.spare[j]; product < 0 {
			a, b, move := vec.Row(before.Point(j)), vec.Row(after.Point(j)), vec.Row(x.Point(j))
			move.Sub(move, r.from.Point(j))
			if product*product > a.Dot(a)*b.Dot(b)/4 && -a.Dot(move) > r.before.Row(wall)[j]*math.Sqrt(a.Dot(a)) {
				logW[j] = math.Inf(-1)
			}
		}
	}
}

// distances writes f/|∇f| for each wall f > 0.
func (m *motion) distances(r *room, dst, x vec.Block) {
	m.Walls.Eval(dst, x)
	for wall, steepness := range m.flat {
		dst.Row(wall).Affine(1/steepness, dst.Row(wall), 0)
	}
	if m.flat != nil {
		return
	}
	m.normals.Eval(r.normals, x)
	for wall := range dst.Dim {
		r.spare.Fill(1e-200)
		for i := range x.Dim {
			r.spare.AddSquared(r.spare, r.normals.Row(wall*x.Dim+i), 0)
		}
		r.spare.Sqrt(r.spare)
		dst.Row(wall).Div(dst.Row(wall), r.spare)
	}
}

// passWalls kills what has crossed a wall. A Brownian bridge between the distances d and d′ touches
// it with probability exp(−2 d d′/dt), which the rest are charged. A nil dt means a whole step.
func (m *motion) passWalls(r *room, x vec.Block, logW, dt vec.Row) {
	if m.Walls == nil {
		return
	}
	m.distances(r, r.after, x)
	missed := r.z // the chance of missing every wall
	missed.Fill(1)
	for wall := range r.after.Dim {
		if m.flat == nil && m.Bridge {
			m.killLeaps(r, wall, x, logW)
		}
		miss := r.spare
		miss.AtLeast(r.after.Row(wall), 0)
		if !m.Bridge {
			for j, d := range miss {
				missed[j] *= math.Ceil(min(d, 1))
			}
			continue
		}
		if dt == nil {
			miss.MulAffine(-2/m.h, miss, r.before.Row(wall), 0)
		} else {
			miss.MulAffine(-2, miss, r.before.Row(wall), 0)
			miss.Div(miss, dt)
		}
		miss.AtLeast(miss, -100)
		miss.Exp(miss)
		missed.AddProduct(missed, -1, missed, miss)
	}
	missed.AtLeast(missed, 1e-300)
	missed.Log(missed)
	for j, v := range missed {
		if logW[j] += v; !(v > -690 && v <= 0) {
			logW[j] = math.Inf(-1)
		}
	}
}
