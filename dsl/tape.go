package dsl

import "sync"

// An instruction sets one register from up to three others. A sum over a table is one
// instruction, whose body runs for each row.
type instruction struct {
	op       opcode
	dst      int
	args     [3]int
	k, k2    float64
	fn       *function
	table    *table
	body     []instruction
	totals   []int // the registers that a sum adds into
	tall     *tall // a faster way to take the whole of a long table, or nil
	operands int
}

// A tape is a graph in running order. Registers are rows, and are reused as soon as they are
// free, so that the working set stays in cache. The first registers are the point's coordinates
// and the outputs, which the tape reads and writes in place.
type tape struct {
	code            []instruction
	inputs, outputs int
	registers       int
	work            int
	machines        sync.Pool
}

// A scheduler emits instructions, each to a fresh register.
type scheduler struct {
	code     []instruction
	register map[*node]int
	count    int
	uses     map[*node]int
	sums     []*node
	target   map[*node]int // outputs that are computed in place
}

func newTape(outputs []*node) *tape {
	t := &tape{outputs: len(outputs)}
	s := &scheduler{register: map[*node]int{}, uses: map[*node]int{}, target: map[*node]int{}}
	for _, n := range ordered(outputs, true) {
		for _, a := range n.args() {
			s.uses[a]++
		}
		switch n.op {
		case opInput:
			s.register[n], t.inputs = int(n.k), max(t.inputs, int(n.k)+1)
		case opSum:
			s.sums = append(s.sums, n)
		}
	}
	s.count = t.inputs + t.outputs
	for i, n := range outputs {
		s.uses[n]++
		s.target[n] = t.inputs + i
	}
	for i, n := range outputs {
		if r := s.emit(n); r != t.inputs+i {
			s.code = append(s.code, instruction{op: opAffine, dst: t.inputs + i, args: [3]int{r}, operands: 1, k: 1})
		}
	}
	t.code = s.code
	t.allocate(s.count)
	return t
}

func (s *scheduler) fresh(n *node) int {
	r, ok := s.target[n]
	if !ok {
		r = s.count
		s.count++
	}
	s.register[n] = r
	return r
}

// fused returns n's operation, with a product or a scaling that only n uses folded into it.
func (s *scheduler) fused(n *node) term {
	own := func(inner *node) bool { return s.uses[inner] == 1 && inner.rows == n.rows }
	switch n.op {
	case opAffine:
		if n.a.op == opMul && own(n.a) {
			return term{op: opMulAffine, a: n.a.a, b: n.a.b, k: n.k, k2: n.k2}
		}
	case opAdd:
		for _, p := range [][2]*node{{n.a, n.b}, {n.b, n.a}} {
			switch rest, inner := p[0], p[1]; {
			case !own(inner):
			case inner.op == opMul:
				return term{op: opMulAdd, a: inner.a, b: inner.b, c: rest}
			case scaling(inner) && inner.a.op == opMul && own(inner.a):
				return term{op: opAddProduct, a: rest, b: inner.a.a, c: inner.a.b, k: inner.k}
			case scaling(inner):
				return term{op: opAddScaled, a: rest, b: inner.a, k: inner.k}
			}
		}
	}
	return n.term
}

func (s *scheduler) emit(n *node) int {
	if r, ok := s.register[n]; ok {
		return r
	}
	if n.op == opSum {
		s.emitSums(n)
		return s.register[n]
	}
	t := s.fused(n)
	in := instruction{op: t.op, k: t.k, k2: t.k2, fn: t.fn, operands: len(t.args())}
	if t.op == opMulAdd {
		s.emit(t.c) // a long sum first, lest every term's factors wait in registers
	}
	for i, a := range t.args() {
		in.args[i] = s.emit(a)
	}
	in.dst = s.fresh(n)
	s.code = append(s.code, in)
	return in.dst
}

// emitSums emits one loop for all the sums that can share it with the given one.
func (s *scheduler) emitSums(first *node) {
	var group, bodies []*node
	for _, n := range s.sums {
		if n.table == first.table && n.depth == first.depth {
			group, bodies = append(group, n), append(bodies, n.a)
		}
	}
	needed := ordered(bodies, false)
	for _, n := range needed {
		if n.rows == nil {
			s.emit(n)
		}
	}
	outer := s.code
	s.code = nil
	loop := instruction{op: opSum, table: first.table}
	for _, n := range group {
		term := s.emit(n.a)
		total := s.fresh(n)
		loop.totals = append(loop.totals, total)
		s.code = append(s.code, instruction{op: opAdd, dst: total, args: [3]int{total, term}, operands: 2})
	}
	for _, n := range needed {
		if n.rows != nil {
			delete(s.register, n)
		}
	}
	if loop.body = s.code; first.table.size() >= tallRows {
		var used []*node
		loop.tall, used = newTall(first.table, bodies)
		for _, n := range used {
			loop.tall.outer = append(loop.tall.outer, s.register[n])
		}
	}
	s.code = append(outer, loop)
}

// allocate renames the scheduler's registers to as few as it can, by a linear scan.
func (t *tape) allocate(count int) {
	fixed := t.inputs + t.outputs
	born, last := make([]int, count), make([]int, count)
	var flat []*instruction
	for i := range t.code {
		in := &t.code[i]
		start := len(flat)
		flat = append(flat, in)
		for j := range in.body {
			flat = append(flat, &in.body[j])
		}
		for at := start; at < len(flat); at++ {
			for _, r := range flat[at].args[:flat[at].operands] {
				last[r] = at
				if in.op == opSum && born[r] <= start {
					last[r] = len(flat) - 1 // every pass of the loop needs it
				}
			}
			if flat[at].op != opSum && born[flat[at].dst] == 0 && last[flat[at].dst] == 0 {
				born[flat[at].dst] = at
			}
		}
		t.work++
		if in.op == opSum {
			t.work += len(in.body) * in.table.size()
		}
	}
	expiring := make([][]int, len(flat))
	name := make([]int, count)
	t.registers = fixed
	var free []int
	rename := func(r *int) {
		if *r < fixed {
			return
		}
		if name[*r] == 0 {
			if len(free) == 0 {
				free = append(free, t.registers)
				t.registers++
			}
			name[*r], free = free[len(free)-1], free[:len(free)-1]
			expiring[last[*r]] = append(expiring[last[*r]], name[*r])
		}
		*r = name[*r]
	}
	for at, in := range flat {
		for i := range in.totals {
			rename(&in.totals[i])
		}
		for i := 0; in.tall != nil && i < len(in.tall.outer); i++ {
			rename(&in.tall.outer[i])
		}
		for i := range in.operands {
			rename(&in.args[i])
		}
		rename(&in.dst)
		free = append(free, expiring[at]...)
	}
}
