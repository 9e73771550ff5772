package wasserstein

// A tree is a basis of the transport problem. Its first n nodes are the sources, and the rest the
// sinks. On each of its arcs, price[source] = cost + price[sink].
//
// Masses are scaled up, and each source has one unit extra, which the last sink takes (Orden's
// perturbation). No flow in a tree is then ever 0, so the method cannot cycle.
type tree struct {
	n     int32
	scale int64
	nodes []node
	price []float64
}

type node struct {
	parent, child, next, previous int32 // the first child, and siblings; −1 for none
	depth                         int32
	flow                          int64   // on the arc to the parent
	rise                          float64 // its price less the parent's
}

func newTree(supplies, demands []int, cost func(source, sink int) float64) *tree {
	n, m := len(supplies), len(demands)
	t := &tree{n: int32(n), scale: int64(2*n + 2), nodes: make([]node, n+m), price: make([]float64, n+m)}
	for v := range t.nodes {
		t.nodes[v] = node{parent: -1, child: -1}
	}
	// The north-west corner rule: each arc hangs one new node on the tree.
	supply := func(source int) int64 { return int64(supplies[min(source, n-1)])*t.scale + 1 }
	demand := func(sink int) int64 { return int64(demands[sink]) * t.scale }
	source, sink, has, wants := 0, 0, supply(0), demand(0)
	for child, parent := n, 0; source < n; {
		if sink == m-1 {
			wants = has + 1
		}
		flow := min(has, wants)
		t.hang(int32(child), int32(parent), flow, cost(source, sink))
		t.settle(int32(child))
		has, wants = has-flow, wants-flow
		if has == 0 {
			source, has = source+1, supply(source+1)
			child, parent = source, n+sink
		} else {
			sink, wants = sink+1, demand(sink+1)
			child, parent = n+sink, source
		}
	}
	return t
}

func (t *tree) hang(v, parent int32, flow int64, cost float64) {
	at, up := &t.nodes[v], &t.nodes[parent]
	if v >= t.n {
		cost = -cost
	}
	at.parent, at.previous, at.next, at.flow, at.rise = parent, -1, up.child, flow, cost
	if up.child >= 0 {
		t.nodes[up.child].previous = v
	}
	up.child = v
}

func (t *tree) cut(v int32) {
	at := &t.nodes[v]
	if at.previous >= 0 {
		t.nodes[at.previous].next = at.next
	} else {
		t.nodes[at.parent].child = at.next
	}
	if at.next >= 0 {
		t.nodes[at.next].previous = at.previous
	}
}

// settle works out the depths and prices under and at a node.
func (t *tree) settle(top int32) {
	nodes, price := t.nodes, t.price
	for v := top; ; {
		at := &nodes[v]
		at.depth, price[v] = nodes[at.parent].depth+1, price[at.parent]+at.rise
		if at.child >= 0 {
			v = at.child
			continue
		}
		for v != top && nodes[v].next < 0 {
			v = nodes[v].parent
		}
		if v == top {
			return
		}
		v = nodes[v].next
	}
}

// pivot brings an arc in, pushes flow round the cycle that it closes, and drops the arc that runs dry.
func (t *tree) pivot(source, sink int32, cost float64) {
	nodes := t.nodes
	// Flow falls on the arcs above sources on the source's side, and above sinks on the sink's.
	leaving, amount, u, v := int32(-1), int64(1<<63-1), source, sink
	for u != v {
		if nodes[u].depth >= nodes[v].depth {
			if u < t.n && nodes[u].flow < amount {
				leaving, amount = u, nodes[u].flow
			}
			u = nodes[u].parent
		} else {
			if v >= t.n && nodes[v].flow < amount {
				leaving, amount = v, nodes[v].flow
			}
			v = nodes[v].parent
		}
	}
	for _, end := range [2]int32{source, sink} {
		for w, change := end, -amount; w != u; w, change = nodes[w].parent, -change {
			nodes[w].flow += change
		}
	}
	// The part that is cut off hangs from the new arc, so the path up to the old one turns over.
	top, parent := source, sink
	if leaving >= t.n {
		top, parent = sink, source
	}
	for w, flow, done := top, amount, false; !done; {
		old := nodes[w]
		t.cut(w)
		t.hang(w, parent, flow, cost)
		done = w == leaving
		w, parent, flow, cost = old.parent, w, old.flow, max(old.rise, -old.rise)
	}
	t.settle(top)
}

// plan returns the flows without their perturbation.
func (t *tree) plan() (plan []move) {
	for v, at := range t.nodes {
		if at.parent < 0 {
			continue
		}
		// The extra units flow towards the last sink, so they add to some arcs and take from others.
		mass := int((at.flow + t.scale/2) / t.scale)
		if source, sink := min(v, int(at.parent)), max(v, int(at.parent)); mass > 0 {
			plan = append(plan, move{source, sink - int(t.n), mass})
		}
	}
	return plan
}
