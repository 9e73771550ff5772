// Package bound evaluates Theorem 3.9 of Snow and Krishnamurthy, and judges runs of psgld by it.
// docs/theorem.md gives the readings that it takes where the paper leaves a gap.
package bound

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// constants are the theorem's constants. Those from the
// Poincaré constant on can overflow, so only their logarithms are kept.
type constants struct {
	inputs
	base       *base
	lnStretch  float64 // takes a distance in the theorem's coordinates to a bound on that in the run's
	c0, c2, c3 float64
	lnLS       float64 // ln c_LS
	ln         map[string]float64
}

func lse(terms ...float64) float64 { return floats.LogSumExp(terms) }

func evaluate(in inputs, pi *base, stretch float64) *constants {
	c := &constants{inputs: in, base: pi, lnStretch: math.Log(stretch), ln: map[string]float64{}}
	n, beta, m, b, l, bigB, kappa0, i := in["N"], in["beta"], in["m"], in["b"], in["L_grad"], in["B"], in["kappa0"], in["I"]
	mTheta := kappa0 + 2*max(1, 1/m)*(b+2*bigB*bigB) // (7.3)
	c.c0 = 3*l*l*mTheta*(1+2*bigB*bigB) + bigB*bigB + in["zeta"]
	c.c2 = beta * l * l * (72*c.c0 + 6*math.Sqrt(c.c0) + 18 + math.Sqrt2)
	c.c3 = c.entropy(kappa0)
	ka := beta*m*(n/2+i) + (beta*beta*m*b+math.Pow(beta*m*in["M"], 2))/2 // (5.6)
	ga := (beta*m*beta*m + 0.5) / 2
	s := kappa0 + (beta*b+n+2*i)/(m*beta) // (7.21)
	osc := beta * ((l+bigB)*ka/ga + in["A"] + bigB)
	for name, v := range map[string]float64{
		"kappa0": kappa0, "I": i, "I_prime": in["I_prime"], "M": in["M"], "M_theta": mTheta, "C0": c.c0, "C2": c.c2, "C3": c.c3,
		"lyap_kappa": ka, "lyap_gamma": ga, "S": s, "osc": osc,
	} {
		c.ln[name] = math.Log(v)
	}
	lnP := lse(0, math.Log(4*in["C"]*ka*ka/ga)+osc) - math.Log(2*ka)
	c.lnLS = lse(math.Log(2*beta*l/ga+2/(beta*l)), lnP+math.Log(2*beta*l/ga*(ka+ga*s)+2)) // (5.5)
	c.ln["c_P"], c.ln["c_LS"], c.ln["neg_log_delta_max"] = lnP, c.lnLS, -math.Log(beta)-c.lnLS
	c.ln["c_LS_convex"] = lse(math.Log(2/ga+1), lnP+math.Log(2/ga*(ka+ga*s)+2))

	ell := -math.Log(in["delta"])
	lnEps, lnK := c.schedule(ell)
	c1, c4 := c.c1c4(math.Exp(lnEps))
	_, step, mixing := c.bound59(lnK, lnEps, 1.5*lnEps)
	c.ln["eps"], c.ln["k"], c.ln["gamma_lo"], c.ln["gamma_hi"] = lnEps, lnK, 2*lnEps, 1.5*lnEps
	c.ln["C1"], c.ln["C4"], c.ln["bound_37"], c.ln["bound_59_on_schedule"] = math.Log(c1), math.Log(c4), c.bound37(ell), lse(step, mixing)
	return c
}

// entropy is (7.2) without its term in the density's peak.
func (c *constants) entropy(q float64) float64 {
	in := c.inputs
	return in["N"]/2*math.Log(3*math.Pi/(in["m"]*in["beta"])) + in["beta"]*(in["b"]/2*math.Log(3)+in["L_grad"]*q/3+in["B"]*math.Sqrt(q)+in["A"])
}

func (c *constants) c1c4(eps float64) (c1, c4 float64) {
	in := c.inputs
	c1 = in["kappa0"] + 2*eps*(in["beta"]*in["b"]+in["N"]) + 2*in["I_prime"]
	return c1, 6*math.Sqrt(12*c.c0+3) + 3*math.Sqrt2 + 4*math.Sqrt(1.5+c1)*(4*math.Sqrt(c.c2)+2*math.Sqrt(2*in["L_J"]*in["L_J"]+4*c.c0))
}

// schedule takes (3.2) and (3.3) as equalities, at ℓ = ln(1/δ).
func (c *constants) schedule(ell float64) (lnEps, lnK float64) {
	lnEps = min(0, -2*(ell+math.Log(ell)))
	return lnEps, math.Log(c.inputs["beta"]*ell) + c.lnLS - lnEps
}

// bound37 returns the logarithm of δ (C4 + √(2 c_LS C3) + √(10 c_LS N ℓ)).
func (c *constants) bound37(ell float64) float64 {
	lnEps, _ := c.schedule(ell)
	_, c4 := c.c1c4(math.Exp(lnEps))
	return c.lnStretch - ell + lse(math.Log(c4), (math.Log(2*max(0, c.c3))+c.lnLS)/2, (math.Log(10*c.inputs["N"]*ell)+c.lnLS)/2)
}

// bound59 returns D0, and the logarithms of the terms of k ε^1.5 C4 + √(2 c_LS D0) exp(−kε/(β c_LS)).
func (c *constants) bound59(lnK, lnEps, lnGamma float64) (d0, step, mixing float64) {
	_, c4 := c.c1c4(math.Exp(lnEps))
	d0 = c.entropy(c.base.spread(lnGamma)) - c.inputs["N"]*lnGamma
	step = lnK + 1.5*lnEps + math.Log(c4)
	mixing = (math.Log(2*max(0, d0))+c.lnLS)/2 - math.Exp(lnK+lnEps-math.Log(c.inputs["beta"])-c.lnLS)
	return d0, c.lnStretch + step, c.lnStretch + mixing
}

// toBeat returns the ℓ from which (3.7) is below a value.
func (c *constants) toBeat(value float64) float64 {
	lo, hi := 1.0, 2.0
	for ; c.bound37(hi) >= math.Log(value) && hi < 1e300; hi *= 2 {
		lo = hi
	}
	for range 60 {
		if mid := (lo + hi) / 2; c.bound37(mid) >= math.Log(value) {
			lo = mid
		} else {
			hi = mid
		}
	}
	return hi
}
