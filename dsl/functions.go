package dsl

import (
	"math"

	"github.com/qsim-project/qsim/framework/vec"
)

// A function acts on each element. Its scratch row is neither dst nor a, which may be one row.
type function struct {
	name  string
	apply func(dst, a, scratch vec.Row)
}

func each(name string, f func(float64) float64) *function {
	return &function{name, func(dst, a, _ vec.Row) {
		for i := range dst {
			dst[i] = f(a[i])
		}
	}}
}

var functions = []*function{
	{"exp", func(dst, a, _ vec.Row) { dst.Exp(a) }},
	{"log", func(dst, a, _ vec.Row) { dst.Log(a) }},
	{"sqrt", func(dst, a, _ vec.Row) { dst.Sqrt(a) }},
	{"sigmoid", func(dst, a, ones vec.Row) {
		ones.Fill(1)
		dst.Affine(-1, a, 0)
		dst.Exp(dst)
		dst.Add(dst, ones)
		dst.Div(ones, dst)
	}},
	{"softplus", softplus},
	each("abs", math.Abs), each("floor", math.Floor), each("ceil", math.Ceil), each("sign", sign),
	each("log1p", math.Log1p), each("expm1", math.Expm1), each("erf", math.Erf),
	each("sin", math.Sin), each("cos", math.Cos), each("tan", math.Tan),
	each("asin", math.Asin), each("acos", math.Acos), each("atan", math.Atan),
	each("sinh", math.Sinh), each("cosh", math.Cosh), each("tanh", math.Tanh),
	each("asinh", math.Asinh), each("acosh", math.Acosh), each("atanh", math.Atanh),
}

func functionNamed(name string) *function {
	for _, f := range functions {
		if f.name == name {
			return f
		}
	}
	return nil
}

func sign(x float64) float64 {
	if x == 0 || x != x {
		return x
	}
	return math.Copysign(1, x)
}

// softplus is max(a, 0) + ln(1 + e) with e = exp(−|a|). What 1 + e loses to rounding is added back.
func softplus(dst, a, e vec.Row) {
	var buffer [vec.Width]float64
	log := vec.Row(buffer[:len(dst)])
	for i, v := range a[:len(e)] {
		e[i] = -math.Abs(v)
	}
	e.Exp(e)
	log.Affine(1, e, 1)
	for i, u := range log {
		e[i] = (e[i] - (u - 1)) * (2 - u) // the loss, over about u
	}
	log.Log(log)
	log.Add(log, e)
	dst.AtLeast(a, 0)
	dst.Add(dst, log)
}

// slope returns f′(x) given y = f(x), or nil where that is 0.
func (g *graph) slope(y *node) *node {
	x, one := y.a, g.constant(1)
	square := func(k float64, v *node, shift float64) *node { return g.affine(k, g.mul(v, v), shift) }
	switch y.fn.name {
	case "exp":
		return y
	case "log":
		return g.div(one, x)
	case "sqrt":
		return g.div(g.constant(0.5), y)
	case "sigmoid":
		return g.mul(y, g.call("sigmoid", g.scale(-1, x)))
	case "softplus":
		return g.call("sigmoid", x)
	case "abs":
		return g.call("sign", x)
	case "log1p":
		return g.div(one, g.add(x, one))
	case "expm1":
		return g.call("exp", x)
	case "erf":
		return g.scale(2/math.SqrtPi, g.call("exp", square(-1, x, 0)))
	case "sin":
		return g.call("cos", x)
	case "cos":
		return g.scale(-1, g.call("sin", x))
	case "tan":
		return square(1, y, 1)
	case "asin":
		return g.div(one, g.call("sqrt", square(-1, x, 1)))
	case "acos":
		return g.div(g.constant(-1), g.call("sqrt", square(-1, x, 1)))
	case "atan":
		return g.div(one, square(1, x, 1))
	case "sinh":
		return g.call("cosh", x)
	case "cosh":
		return g.call("sinh", x)
	case "tanh":
		return square(-1, y, 1)
	case "asinh":
		return g.div(one, g.call("sqrt", square(1, x, 1)))
	case "acosh":
		return g.div(one, g.call("sqrt", square(1, x, -1)))
	case "atanh":
		return g.div(one, square(-1, x, 1))
	}
	return nil
}
