package vec

import (
	"math"

	"github.com/qsim-project/qsim/framework/internal/numeric/poly"
)

// round is how many normal draws two words from each lane make.
const round = 32

// Normal fills dst with standard normal draws.
//
// The Box-Muller transform runs in single precision, with 39 random bits for the radius and 24 for
// the angle. A draw is typically within 1e-7 of the exact transform, and none exceeds 7.45 in
// size, which a true normal does once in 10¹³ draws.
func (r *Stream) Normal(dst Row) {
	for i := normals(&r.state, dst, r.along(dst)); i < len(dst); i += round {
		var z [round]float64
		r.normalRound(&z)
		copy(dst[i:], z[:])
	}
}

// AddNormal adds to dst k times the draws that Normal would make, rounded once.
func (r *Stream) AddNormal(dst Row, k float64) {
	for i := addNormals(&r.state, dst, r.along(dst), k); i < len(dst); i += round {
		var z [round]float64
		r.normalRound(&z)
		part := dst[i:min(i+round, len(dst))]
		part.AddScaled(part, k, z[:])
	}
}

// Prefetch has each later call of Normal or AddNormal bring one more row of b into the CPU's cache,
// so that the draws hide the wait for memory. It lasts until Reset, and changes no result.
func (r *Stream) Prefetch(b Block) { r.ahead, r.fetched = b, 0 }

// along returns the row to prefetch while dst is drawn.
func (r *Stream) along(dst Row) Row {
	if r.fetched >= r.ahead.Dim {
		return dst
	}
	r.fetched++
	return r.ahead.data[(r.fetched-1)*r.ahead.stride:]
}

func (r *Stream) normalRound(z *[round]float64) {
	if normals(&r.state, z[:], z[:]) > 0 {
		return
	}
	for lane := range 8 {
		a, b, j := r.next(lane), r.next(lane), 2*lane
		z[j], z[j+round/2] = boxMuller(uint32(a), uint32(b))
		z[j+1], z[j+1+round/2] = boxMuller(uint32(a>>32), uint32(b>>32))
	}
}

func boxMuller(a, b uint32) (float64, float64) {
	u := float32(int32(a>>1)) + float32(float32(b&0x1ff|1)*0x1p-9) // uniform on (0, 2³¹]
	bits := math.Float32bits(u) - (poly.SqrtHalf32 + 31<<23)
	f := math.Float32frombits(bits&(1<<23-1)+poly.SqrtHalf32) - 1
	square := fma32(horner(poly.Radius[:], f), f, float32(float32(int32(bits)>>23)*(-2*math.Ln2)))
	radius := math.Float32frombits(math.Float32bits(float32(math.Sqrt(float64(square)))) ^ b<<31)

	x := math.Float32frombits(b>>9|127<<23) - 1.5 // with the radius's sign, πx covers the circle
	z := float32(x * x)
	cos, sin := horner(poly.Cos[:], z), float32(horner(poly.Sin[:], z)*x)
	return float64(radius) * float64(cos), float64(radius) * float64(sin)
}

func horner(c []float32, x float32) float32 {
	p := c[0]
	for _, k := range c[1:] {
		p = fma32(p, x, k)
	}
	return p
}

// fma32 stands for the kernels' fused multiply-add, which Go lacks in single precision. It rounds
// twice, but a test shows that this changes no value that boxMuller can meet.
func fma32(a, b, c float32) float32 { return float32(float64(a)*float64(b) + float64(c)) }
