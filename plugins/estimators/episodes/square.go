package episodes

import "math"

// A square is a matrix with a row for each of a state's logits. These are too small to repay a library's calls.
type square struct {
	n    int
	data []float64
}

func newSquare(n int) square { return square{n, make([]float64, n*n)} }

func (s square) at(i, j int) float64 { return s.data[i*s.n+j] }

func (s square) addIdentity(k float64) {
	for i := range s.n {
		s.data[i*s.n+i] += k
	}
}

// product sets s to k·a·b.
func (s square) product(k float64, a, b square) { s.combine(k, a, b, s.n, 1) }

// productByTranspose sets s to k·a·bᵀ.
func (s square) productByTranspose(k float64, a, b square) { s.combine(k, a, b, 1, s.n) }

func (s square) combine(k float64, a, b square, down, across int) {
	n := s.n
	for i := range n {
		row := a.data[i*n:][:n]
		for j := range n {
			sum := 0.0
			for l, v := range row {
				sum += float64(v * b.data[l*down+j*across])
			}
			s.data[i*n+j] = k * sum
		}
	}
}

// apply sets dst to s·v.
func (s square) apply(dst, v []float64) {
	for i := range s.n {
		sum := 0.0
		for j, entry := range s.data[i*s.n:][:s.n] {
			sum += float64(entry * v[j])
		}
		dst[i] = sum
	}
}

// invert sets s to the inverse of a, which it overwrites. It returns the size of a's determinant.
func (s square) invert(a square) float64 {
	n, determinant := s.n, 1.0
	clear(s.data)
	s.addIdentity(1)
	for k := range n {
		best := k
		for i := k + 1; i < n; i++ {
			if math.Abs(a.at(i, k)) > math.Abs(a.at(best, k)) {
				best = i
			}
		}
		determinant *= a.at(best, k)
		scale := 1 / a.at(best, k)
		for _, data := range [2][]float64{a.data, s.data} {
			for j := range n {
				data[best*n+j], data[k*n+j] = data[k*n+j], scale*data[best*n+j]
			}
		}
		for i := range n {
			if factor := a.at(i, k); i != k {
				for j := range n {
					a.data[i*n+j] -= float64(factor * a.data[k*n+j])
					s.data[i*n+j] -= float64(factor * s.data[k*n+j])
				}
			}
		}
	}
	return math.Abs(determinant)
}

// root sets s to the upper triangle U for which UᵀU = a. Where a is singular, a row is 0.
func (s square) root(a square) {
	n := s.n
	clear(s.data)
	for i := range n {
		for j := i; j < n; j++ {
			left := a.at(i, j)
			for k := range i {
				left -= float64(s.at(k, i) * s.at(k, j))
			}
			if j > i {
				s.data[i*n+j] = left / s.at(i, i)
			} else if left > 1e-12 {
				s.data[i*n+i] = math.Sqrt(left)
			} else {
				break
			}
		}
	}
}
