package engine

import "github.com/qsim-project/qsim/framework/vec"

// resample returns n equally weighted points, picked systematically and then shuffled, so that any
// first few of them are a fair sample too.
func resample(x vec.Block, logWeights vec.Row, n int, seed vec.Seed, step int) vec.Block {
	w, rng := make(vec.Row, x.Len), seed.Rand(step, 0)
	w.Affine(1, logWeights, -logWeights.Max())
	w.Exp(w)
	picks, total, u := make([]int, n), w.Sum(), rng.Float64()
	for k, j, sum := 0, 0, w[0]; k < n; k++ {
		for sum <= (float64(k)+u)/float64(n)*total*(1-1e-12) && j+1 < len(w) {
			j++
			sum += w[j]
		}
		picks[k] = j
	}
	rng.Shuffle(n, func(a, b int) { picks[a], picks[b] = picks[b], picks[a] })
	return x.Pick(picks)
}
