package dsl

import (
	"math"
	"math/bits"

	"github.com/qsim-project/qsim/framework/vec"
)

// A minibatch says how many of a table's rows to draw. Its zero value takes them all.
type minibatch struct {
	size int
	rng  *vec.Stream
}

// A machine holds the registers of one run of a tape.
type machine struct {
	rows    []vec.Row
	store   vec.Block
	scratch vec.Row
	batch   minibatch
	row     int      // the table's current row,
	drawn   []uint64 // or one for each point
	table   *table
	rooms   map[*tall]*tallRoom
}

func (t *tape) newMachine() *machine {
	store := vec.NewBlock(t.registers-t.inputs-t.outputs+1, vec.Width)
	return &machine{rows: make([]vec.Row, t.registers), store: store, drawn: make([]uint64, vec.Width), rooms: map[*tall]*tallRoom{}}
}

// resize gives the machine's own registers a length.
func (m *machine) resize(t *tape, n int) {
	if fixed := t.inputs + t.outputs; len(m.scratch) != n {
		m.scratch = m.store.Row(t.registers - fixed)[:n]
		for i := fixed; i < t.registers; i++ {
			m.rows[i] = m.store.Row(i - fixed)[:n]
		}
	}
}

func (t *tape) run(dst, x vec.Block, batch minibatch) {
	m, ok := t.machines.Get().(*machine)
	if !ok {
		m = t.newMachine()
	}
	m.batch = batch
	for lo := 0; lo < x.Len; lo += vec.Width {
		hi := min(lo+vec.Width, x.Len)
		for i := range t.inputs {
			m.rows[i] = x.Row(i)[lo:hi]
		}
		for i := range t.outputs {
			m.rows[t.inputs+i] = dst.Row(i)[lo:hi]
		}
		m.resize(t, hi-lo)
		m.exec(t.code)
	}
	t.machines.Put(m)
}

func (m *machine) exec(code []instruction) {
	for i := range code {
		in := &code[i]
		dst, a, b, c := m.rows[in.dst], m.rows[in.args[0]], m.rows[in.args[1]], m.rows[in.args[2]]
		switch in.op {
		case opConst:
			dst.Fill(in.k)
		case opColumn:
			m.column(dst, m.table.columns[int(in.k)])
		case opSum:
			m.sum(in)
		case opAdd:
			dst.Add(a, b)
		case opSub:
			dst.Sub(a, b)
		case opMul:
			dst.Mul(a, b)
		case opDiv:
			dst.Div(a, b)
		case opAffine:
			dst.Affine(in.k, a, in.k2)
		case opMulAdd:
			dst.MulAdd(a, b, c)
		case opAddScaled:
			dst.AddScaled(a, in.k, b)
		case opMulAffine:
			dst.MulAffine(in.k, a, b, in.k2)
		case opAddProduct:
			dst.AddProduct(a, in.k, b, c)
		case opCall:
			in.fn.apply(dst, a, m.scratch)
		case opMax:
			for j := range dst {
				dst[j] = max(a[j], b[j])
			}
		case opMin:
			for j := range dst {
				dst[j] = min(a[j], b[j])
			}
		case opGate:
			for j := range dst {
				dst[j] = gate(a[j], b[j])
			}
		case opAbove:
			for j := range dst {
				dst[j] = above(a[j], b[j])
			}
		default:
			for j := range dst {
				dst[j] = pointwise(in.op, a[j], b[j], c[j])
			}
		}
	}
}

func (m *machine) sum(in *instruction) {
	for _, r := range in.totals {
		m.rows[r].Fill(0)
	}
	m.table = in.table
	size := in.table.size()
	if m.batch.size == 0 && in.tall != nil {
		in.tall.run(m, in.totals)
		return
	} else if m.batch.size == 0 || size == 0 {
		for m.row = range size {
			m.exec(in.body)
		}
		return
	}
	drawn := m.drawn[:len(m.scratch)]
	for range m.batch.size {
		m.batch.rng.Bits(drawn)
		for j, word := range drawn {
			drawn[j], _ = bits.Mul64(word, uint64(size))
		}
		m.exec(in.body)
	}
	for _, r := range in.totals {
		m.rows[r].Affine(float64(size)/float64(m.batch.size), m.rows[r], 0)
	}
}

func (m *machine) column(dst vec.Row, values []float64) {
	if m.batch.size == 0 {
		dst.Fill(values[m.row])
		return
	}
	for j, row := range m.drawn[:len(dst)] {
		dst[j] = values[row]
	}
}

func gate(a, b float64) float64 {
	if a == 0 {
		return 0
	}
	return a * b
}

func above(a, b float64) float64 {
	switch {
	case a > b:
		return 1
	case a < b:
		return 0
	case a == b:
		return 0.5
	}
	return a + b // NaN
}

// pointwise does the rarer operations.
func pointwise(op opcode, a, b, c float64) float64 {
	switch {
	case a != a:
		return a
	case op == opSelect && a != 0:
		return b
	case op == opSelect:
		return c
	case b != b:
		return b
	case op == opPow:
		return math.Pow(a, b)
	case op == opLess && a < b, op == opLessEq && a <= b, op == opEqual && a == b:
		return 1
	}
	return 0
}

// fold evaluates a term whose operands are constants, exactly as the tape would.
func fold(t term) float64 {
	var v [5]float64
	for i, a := range t.args() {
		v[i+1] = a.k
	}
	m := machine{rows: []vec.Row{v[0:1], v[1:2], v[2:3], v[3:4]}, scratch: v[4:5]}
	m.exec([]instruction{{op: t.op, args: [3]int{1, 2, 3}, k: t.k, k2: t.k2, fn: t.fn}})
	return v[0]
}
