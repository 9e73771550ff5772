//go:build !amd64 || purego

package vec

// Without vector kernels, each leaves all of its work to the plain Go loop that follows its call.

func fill(r []float64, k float64) int                                   { return 0 }
func add(r, a, b []float64) int                                         { return 0 }
func sub(r, a, b []float64) int                                         { return 0 }
func mul(r, a, b []float64) int                                         { return 0 }
func div(r, a, b []float64) int                                         { return 0 }
func mulAdd(r, a, b, c []float64) int                                   { return 0 }
func affine(r, a []float64, k, c float64) int                           { return 0 }
func addScaled(r, a, b []float64, k float64) int                        { return 0 }
func mulAffine(r, a, b []float64, k, c float64) int                     { return 0 }
func addProduct(r, a, b, c []float64, k float64) int                    { return 0 }
func products(r, a, b, c, d []float64, k, l float64) int                { return 0 }
func addSquaredDiff(r, a, b, c []float64, k float64) int                { return 0 }
func addSquared(r, a, b []float64, k float64) int                       { return 0 }
func atLeast(r, a []float64, k float64) int                             { return 0 }
func sqrt(r, a []float64) int                                           { return 0 }
func exp(r, a []float64) int                                            { return 0 }
func log(r, a []float64) int                                            { return 0 }
func prefetch(r []float64) int                                          { return 0 }
func sum(r []float64) (float64, int)                                    { return 0, 0 }
func dot(r, a []float64) (float64, int)                                 { return 0, 0 }
func minimum(r []float64) (float64, int)                                { return 0, 0 }
func maximum(r []float64) (float64, int)                                { return 0, 0 }
func words(state *[4][8]uint64, r []uint64) int                         { return 0 }
func uniforms(state *[4][8]uint64, r []float64) int                     { return 0 }
func normals(state *[4][8]uint64, r, ahead []float64) int               { return 0 }
func addNormals(state *[4][8]uint64, r, ahead []float64, k float64) int { return 0 }
