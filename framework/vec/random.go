package vec

import (
	"hash/fnv"
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/qsim-project/qsim/framework/internal/poly"
)

// A Seed names a family of random streams. A draw is a pure function of the seed, the step and
// the block, so results do not depend on scheduling, and a checkpoint holds no generator state.
type Seed uint64

const golden = 0x9e3779b97f4a7c15

// mix is SplitMix64's output function, a bijection that scatters nearby inputs.
func mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// For returns the seed of a named purpose, independent of s and of every other name's.
func (s Seed) For(name string) Seed {
	h := fnv.New64a()
	h.Write([]byte(name))
	return Seed(mix(mix(uint64(s)+golden) ^ h.Sum64()))
}

// key returns 128 bits for one step and block, so that no two streams of a long run collide.
func (s Seed) key(step, block int) (a, b uint64) {
	a = mix(mix(uint64(s)+golden) + uint64(step)*golden)
	b = mix(a + uint64(block+1)*golden)
	return mix(a ^ b), b
}

// Rand returns a generator of single values for one step and block.
func (s Seed) Rand(step, block int) *rand.Rand { return rand.New(rand.NewPCG(s.key(step, block))) }

// Stream returns a generator of whole rows for one step and block.
func (s Seed) Stream(step, block int) *Stream {
	r := new(Stream)
	r.Reset(s, step, block)
	return r
}

// A Stream is eight xoshiro256++ generators (Blackman and Vigna) that run side by side.
// What it returns depends on the lengths asked for, because each call uses whole rounds.
type Stream struct{ state [4][8]uint64 }

// Reset makes r the stream that s.Stream(step, block) returns, without allocating.
func (r *Stream) Reset(s Seed, step, block int) {
	a, b := s.key(step, block)
	for i := range 8 {
		a += golden
		b += golden
		x, y := mix(a), mix(b)
		r.state[0][i], r.state[1][i], r.state[2][i], r.state[3][i] = x, y, mix(x+y), mix(x-y)
	}
}

func (r *Stream) next(lane int) uint64 {
	s0, s1, s2, s3 := r.state[0][lane], r.state[1][lane], r.state[2][lane], r.state[3][lane]
	out := bits.RotateLeft64(s0+s3, 23) + s0
	s2 ^= s0
	s3 ^= s1
	r.state[0][lane], r.state[1][lane] = s0^s3, s1^s2
	r.state[2][lane], r.state[3][lane] = s2^s1<<17, bits.RotateLeft64(s3, 45)
	return out
}

// Bits fills dst with random words.
func (r *Stream) Bits(dst []uint64) {
	for i := words(&r.state, dst); i < len(dst); i++ {
		dst[i] = r.next(i % 8)
	}
}

// Uniform fills dst with draws from the open interval (0, 1).
func (r *Stream) Uniform(dst Row) {
	for i := uniforms(&r.state, dst); i < len(dst); i++ {
		dst[i] = math.Float64frombits(r.next(i%8)>>12|1023<<52) - (1 - 0x1p-53)
	}
}

// round is how many normal draws two words from each lane make.
const round = 32

// Normal fills dst with standard normal draws.
//
// The Box-Muller transform runs in single precision, with 39 random bits for the radius and 24 for
// the angle. A draw is typically within 1e-7 of the exact transform, and none exceeds 7.45 in
// size, which a true normal does once in 10¹³ draws.
func (r *Stream) Normal(dst Row) {
	whole := len(dst) &^ (round - 1)
	r.normalRounds(dst[:whole])
	if whole < len(dst) {
		var last [round]float64
		r.normalRounds(last[:])
		copy(dst[whole:], last[:])
	}
}

func (r *Stream) normalRounds(dst Row) {
	for i := normals(&r.state, dst); i < len(dst); i += round {
		for lane := range 8 {
			a, b := r.next(lane), r.next(lane)
			j := i + 2*lane
			dst[j], dst[j+round/2] = boxMuller(uint32(a), uint32(b))
			dst[j+1], dst[j+1+round/2] = boxMuller(uint32(a>>32), uint32(b>>32))
		}
	}
}

func boxMuller(a, b uint32) (float64, float64) {
	u := float32(int32(a>>1)) + float32(float32(b&0x1ff|1)*0x1p-9) // uniform on (0, 2³¹]
	w := math.Float32bits(u) - poly.SqrtHalf32
	e := float32(int32(w)>>23 - 31)
	f := math.Float32frombits(w&(1<<23-1)+poly.SqrtHalf32) - 1
	square := float32(horner(poly.Radius[:], f)*f) + float32(e*(-2*math.Ln2))
	radius := math.Float32frombits(math.Float32bits(float32(math.Sqrt(float64(square)))) ^ b<<31)

	x := math.Float32frombits(b>>9|127<<23) - 1.5 // with the radius's sign, πx covers the circle
	z := float32(x * x)
	cos, sin := horner(poly.Cos[:], z), float32(horner(poly.Sin[:], z)*x)
	return float64(radius) * float64(cos), float64(radius) * float64(sin)
}

func horner(c []float32, x float32) float32 {
	p := c[0]
	for _, k := range c[1:] {
		p = float32(p*x) + k
	}
	return p
}
