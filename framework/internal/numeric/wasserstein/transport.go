package wasserstein

import (
	"cmp"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/vec"
)

// transport returns the cheapest plan by the network simplex method, in memory linear in the points.
//
// Each source keeps a short list of arcs that are worth trying. When those are used up, it scans all
// sinks for better ones. The plan is optimal once no scan finds an arc of negative reduced cost.
func transport(a, b vec.Block, supply, demand []int) []move {
	orderA, orderB := spatialOrder(a), spatialOrder(b)
	p := newPricer(a.Pick(orderA), b.Pick(orderB), pick(supply, orderA), pick(demand, orderB))
	// The first tree's prices are wild, so the first lists are of nearest neighbours.
	for p.scanAll(make(vec.Row, b.Len)); ; {
		for p.tryListed() > a.Len/1000 {
		}
		if p.scanAll(p.price[a.Len:]) == 0 {
			break
		}
	}
	plan := p.plan()
	for k, m := range plan {
		plan[k].from, plan[k].to = orderA[m.from], orderB[m.to]
	}
	return plan
}

// spatialOrder splits at the median of each coordinate in turn, so that two samples' orders match
// their points roughly.
func spatialOrder(x vec.Block) []int {
	order := make([]int, x.Len)
	for j := range order {
		order[j] = j
	}
	var split func(part []int, depth int)
	split = func(part []int, depth int) {
		if key := x.Row(depth % x.Dim); len(part) > 1 {
			slices.SortFunc(part, func(p, q int) int { return cmp.Compare(key[p], key[q]) })
			split(part[:len(part)/2], depth+1)
			split(part[len(part)/2:], depth+1)
		}
	}
	split(order, 0)
	return order
}

type arc struct {
	sink int32
	cost float64
}

type pricer struct {
	*tree
	a, b    vec.Block
	listed  [][]arc
	reduced vec.Row
}

func newPricer(a, b vec.Block, supply, demand []int) *pricer {
	p := &pricer{a: a, b: b, listed: make([][]arc, a.Len), reduced: make(vec.Row, b.Len)}
	p.tree = newTree(supply, demand, p.cost)
	return p
}

func (p *pricer) cost(source, sink int) (sum float64) {
	for i := range p.a.Dim {
		d := p.a.Row(i)[source] - p.b.Row(i)[sink]
		sum += d * d
	}
	return sum
}

// tolerance is what rounding in the prices may hide.
const tolerance = 1e-12

// try brings in a source's best listed arc, if that lowers the cost.
func (p *pricer) try(source int) bool {
	best, least := arc{}, math.Inf(1)
	for _, c := range p.listed[source] {
		if v := c.cost + p.price[c.sink]; v < least {
			best, least = c, v
		}
	}
	if own := p.price[source]; least >= own-tolerance*(1+math.Abs(own)) {
		return false
	}
	p.pivot(int32(source), best.sink, best.cost)
	return true
}

func (p *pricer) tryListed() (pivots int) {
	for source := range p.listed {
		if p.try(source) {
			pivots++
		}
	}
	return pivots
}

// scanAll lists each source's best few arcs at the given prices of the sinks, and tries the best.
func (p *pricer) scanAll(prices vec.Row) (pivots int) {
	const longest, fresh = 48, 16
	n := p.a.Len
	for source := range n {
		from := prices
		for i := range p.a.Dim {
			p.reduced.AddSquared(from, p.b.Row(i), p.a.Row(i)[source])
			from = p.reduced
		}
		list := p.listed[source]
		for _, sink := range lowest(p.reduced, fresh) {
			if !slices.ContainsFunc(list, func(c arc) bool { return int(c.sink) == n+sink }) {
				list = append(list, arc{int32(n + sink), p.cost(source, sink)})
			}
		}
		if len(list) > longest {
			slices.SortFunc(list, func(x, y arc) int { return cmp.Compare(x.cost+p.price[x.sink], y.cost+p.price[y.sink]) })
			list = list[:longest-fresh]
		}
		p.listed[source] = list
		if p.try(source) {
			pivots++
		}
	}
	return pivots
}

// lowest returns the places of the k least values, which it overwrites.
func lowest(values vec.Row, k int) (places []int) {
	const run = 128
	part := func(r int) vec.Row { return values[r*run : min(len(values), (r+1)*run)] }
	minima := make(vec.Row, (len(values)+run-1)/run)
	for r := range minima {
		minima[r] = part(r).Min()
	}
	for range min(k, len(values)) {
		r := slices.Index(minima, minima.Min())
		j := slices.Index(part(r), minima[r])
		places, part(r)[j] = append(places, r*run+j), math.Inf(1)
		minima[r] = part(r).Min()
	}
	return places
}
