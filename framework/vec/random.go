package vec

import (
	"hash/fnv"
	"math"
	"math/bits"
	"math/rand/v2"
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
type Stream struct {
	state   [4][8]uint64
	ahead   Block // to prefetch,
	fetched int   // from this row on
}

// Reset makes r the stream that s.Stream(step, block) returns, without allocating.
func (r *Stream) Reset(s Seed, step, block int) {
	a, b := s.key(step, block)
	r.ahead.Dim = 0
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
