package vec

import "math"

// A Row is one number for each of many points. Its arithmetic methods overwrite the receiver,
// which may be one of the arguments. Arguments must be at least as long as the receiver.
type Row []float64

// Each method hands a prefix to a vector kernel, which returns how much it did, and does the rest
// in plain Go. That loop is the method's definition, and all there is on other CPUs.

// Fill sets r = k.
func (r Row) Fill(k float64) {
	for i := fill(r, k); i < len(r); i++ {
		r[i] = k
	}
}

// Add sets r = a + b.
func (r Row) Add(a, b Row) {
	for i := add(r, a[:len(r)], b[:len(r)]); i < len(r); i++ {
		r[i] = a[i] + b[i]
	}
}

// Sub sets r = a − b.
func (r Row) Sub(a, b Row) {
	for i := sub(r, a[:len(r)], b[:len(r)]); i < len(r); i++ {
		r[i] = a[i] - b[i]
	}
}

// Mul sets r = a b.
func (r Row) Mul(a, b Row) {
	for i := mul(r, a[:len(r)], b[:len(r)]); i < len(r); i++ {
		r[i] = a[i] * b[i]
	}
}

// Div sets r = a / b.
func (r Row) Div(a, b Row) {
	for i := div(r, a[:len(r)], b[:len(r)]); i < len(r); i++ {
		r[i] = a[i] / b[i]
	}
}

// MulAdd sets r = a b + c, rounded once.
func (r Row) MulAdd(a, b, c Row) {
	for i := mulAdd(r, a[:len(r)], b[:len(r)], c[:len(r)]); i < len(r); i++ {
		r[i] = math.FMA(a[i], b[i], c[i])
	}
}

// Affine sets r = k a + c, rounded once.
func (r Row) Affine(k float64, a Row, c float64) {
	for i := affine(r, a[:len(r)], k, c); i < len(r); i++ {
		r[i] = math.FMA(k, a[i], c)
	}
}

// AddScaled sets r = a + k b, rounded once.
func (r Row) AddScaled(a Row, k float64, b Row) {
	for i := addScaled(r, a[:len(r)], b[:len(r)], k); i < len(r); i++ {
		r[i] = math.FMA(k, b[i], a[i])
	}
}

// MulAffine sets r = k (a b) + c, rounded twice.
func (r Row) MulAffine(k float64, a, b Row, c float64) {
	for i := mulAffine(r, a[:len(r)], b[:len(r)], k, c); i < len(r); i++ {
		r[i] = math.FMA(k, a[i]*b[i], c)
	}
}

// AddProduct sets r = a + k (b c), rounded twice.
func (r Row) AddProduct(a Row, k float64, b, c Row) {
	for i := addProduct(r, a[:len(r)], b[:len(r)], c[:len(r)], k); i < len(r); i++ {
		r[i] = math.FMA(k, b[i]*c[i], a[i])
	}
}

// Products sets r = k (a b) + l (c d). It rounds every product but that by k, which it fuses with the sum.
func (r Row) Products(k float64, a, b Row, l float64, c, d Row) {
	for i := products(r, a[:len(r)], b[:len(r)], c[:len(r)], d[:len(r)], k, l); i < len(r); i++ {
		r[i] = math.FMA(k, a[i]*b[i], l*float64(c[i]*d[i]))
	}
}

// AddSquaredDiff sets r = a + k (b − c)². It rounds the difference, its square and the result.
func (r Row) AddSquaredDiff(a Row, k float64, b, c Row) {
	for i := addSquaredDiff(r, a[:len(r)], b[:len(r)], c[:len(r)], k); i < len(r); i++ {
		d := b[i] - c[i]
		r[i] = math.FMA(k, d*d, a[i])
	}
}

// AddSquared sets r = a + (b − k)², one coordinate's share of a squared distance.
func (r Row) AddSquared(a, b Row, k float64) {
	for i := addSquared(r, a[:len(r)], b[:len(r)], k); i < len(r); i++ {
		d := b[i] - k
		r[i] = math.FMA(d, d, a[i])
	}
}

// AtLeast sets r = max(a, k). A NaN in a stays.
func (r Row) AtLeast(a Row, k float64) {
	for i := atLeast(r, a[:len(r)], k); i < len(r); i++ {
		r[i] = a[i]
		if k > a[i] {
			r[i] = k
		}
	}
}

// Sqrt sets r = √a.
func (r Row) Sqrt(a Row) {
	for i := sqrt(r, a[:len(r)]); i < len(r); i++ {
		r[i] = math.Sqrt(a[i])
	}
}

// Exp sets r = eᵃ, to about an ulp.
func (r Row) Exp(a Row) {
	for i := exp(r, a[:len(r)]); i < len(r); i++ {
		r[i] = exp1(a[i])
	}
}

// Log sets r = ln a, to about two ulps.
func (r Row) Log(a Row) {
	for i := log(r, a[:len(r)]); i < len(r); i++ {
		r[i] = log1(a[i])
	}
}

// Prefetch asks the CPU to bring r into its cache, while other work goes on. It changes no result.
func (r Row) Prefetch() { prefetch(r) }

// Reductions keep 16 partial results, as four vector registers do, and fold them in a fixed order.
const lanes = 16

func fold(p *[lanes]float64) float64 {
	var q [4]float64
	for i := range q {
		q[i] = (p[i] + p[i+4]) + (p[i+8] + p[i+12])
	}
	return (q[0] + q[2]) + (q[1] + q[3])
}

// Sum returns Σ r.
func (r Row) Sum() float64 {
	n := len(r) &^ (lanes - 1)
	s, done := sum(r[:n])
	if done < n {
		var p [lanes]float64
		for i, v := range r[:n] {
			p[i%lanes] += v
		}
		s = fold(&p)
	}
	for _, v := range r[n:] {
		s += v
	}
	return s
}

// Dot returns Σ r a.
func (r Row) Dot(a Row) float64 {
	n := len(r) &^ (lanes - 1)
	s, done := dot(r[:n], a[:n])
	if done < n {
		var p [lanes]float64
		for i, v := range r[:n] {
			p[i%lanes] = math.FMA(v, a[i], p[i%lanes])
		}
		s = fold(&p)
	}
	for i := n; i < len(r); i++ {
		s = math.FMA(r[i], a[i], s)
	}
	return s
}

// Min returns the least element that is not NaN, or +Inf. A zero comes back as +0.
func (r Row) Min() float64 {
	least, done := minimum(r)
	if done == 0 {
		least = math.Inf(1)
	}
	for _, v := range r[done:] {
		if v < least {
			least = v
		}
	}
	if least == 0 {
		return 0
	}
	return least
}

// Max returns the greatest element that is not NaN, or −Inf. A zero comes back as +0.
func (r Row) Max() float64 {
	most, done := maximum(r)
	if done == 0 {
		most = math.Inf(-1)
	}
	for _, v := range r[done:] {
		if v > most {
			most = v
		}
	}
	if most == 0 {
		return 0
	}
	return most
}
