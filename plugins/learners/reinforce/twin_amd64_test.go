//go:build !purego

package reinforce

import (
	"slices"
	"testing"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// gradients plays a random MDP, in which a third of the moves are impossible.
func gradients(states, actions, agents int) []float64 {
	rng := vec.Seed(1).Rand(states, actions)
	law := func() []float64 {
		p := make(vec.Row, states)
		for i := range p {
			p[i] = max(0, rng.Float64()-0.33)
		}
		p[rng.IntN(states)] += 0.1
		p.Affine(1/p.Sum(), p, 0)
		return p
	}
	m := &problem.MDP{Dynamics: problem.Dynamics{States: make([]string, states), Actions: make([]string, actions), Start: law(), Discount: 0.9}}
	for s := range states {
		m.Cost, m.Transitions = append(m.Cost, nil), append(m.Transitions, nil)
		for range actions {
			m.Cost[s], m.Transitions[s] = append(m.Cost[s], rng.NormFloat64()), append(m.Transitions[s], law())
		}
	}
	theta, g, stream := vec.NewBlock(m.Dim(), agents), vec.NewBlock(m.Dim(), agents), vec.Seed(2).Stream(0, 0)
	for i := range theta.Dim {
		stream.AddNormal(theta.Row(i), 2)
		theta.Row(i)[0] *= 100 // so that some bars are 0, and some as high as they go
	}
	newWorld(m, 20, 2).newSimulator().play(outcome{gradient: g}, theta, vec.Block{}, stream)
	return g.Flat()
}

func TestVectorCodeMatchesItsTwin(t *testing.T) {
	if !hasAVX2 {
		t.Skip("this CPU has no AVX2")
	}
	wide := hasAVX512
	defer func() { hasAVX2, hasAVX512 = true, wide }()
	for _, size := range [][2]int{{1, 2}, {2, 2}, {2, 3}, {4, 2}, {1, 8}, {3, 3}, {4, 3}, {6, 4}, {9, 3}} {
		for _, agents := range []int{1, 16, 70, 127, group} {
			hasAVX2, hasAVX512 = false, false
			want := gradients(size[0], size[1], agents)
			for _, avx512 := range []bool{false, wide} {
				if hasAVX2, hasAVX512 = true, avx512; !slices.Equal(gradients(size[0], size[1], agents), want) {
					t.Errorf("states and actions %v, %d agents, AVX-512 %v: the gradients differ", size, agents, avx512)
				}
			}
		}
	}
}
