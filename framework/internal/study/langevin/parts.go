package langevin

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/qsim-project/qsim/framework/internal/numeric/reference"
	"github.com/qsim-project/qsim/framework/internal/numeric/wasserstein"
	"github.com/qsim-project/qsim/framework/internal/study"
	"github.com/qsim-project/qsim/framework/internal/study/figure"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// The proof of Theorem 3.9 splits W2 at ν, the law of the diffusion at the time kε:
//
//	W2(chains, Gibbs) ≤ W2(chains, ν) + W2(ν, Gibbs).
//
// This file measures both parts, from draws of ν.

// mostWork bounds the arithmetic that those draws take, to some seconds.
const mostWork = 6e10

// A part is a measured W2, with the mean and the standard deviation that it would have between equal laws.
type part struct{ value, floor, spread float64 }

// excess returns what sampling noise leaves unexplained, or 0 if it could well explain all.
func (d part) excess() float64 {
	if d.value <= d.floor+3*d.spread {
		return 0
	}
	return math.Sqrt(d.value*d.value - d.floor*d.floor)
}

func measureParts(ctx context.Context, in *study.Input, gibbs *study.Target, b *result.Bound) *result.Parts {
	eps := stat.GeometricMean(in.Role.StepSize, nil)
	p := &result.Parts{
		Discretisation: study.Unknown, DiscretisationFloor: study.Unknown, Diffusion: study.Unknown, DiffusionFloor: study.Unknown,
		Log10DiscretisationBound: b.Log10["run_step_term"], Log10DiffusionBound: b.Log10["run_mixing_term"],
		StepSize: result.Number(eps), Time: result.Number(eps * float64(in.Steps())),
		Advice: "W2 was not split into its two parts, since the diffusion would take too long to follow.",
	}
	n := min(in.Earlier.W2.Points, 1<<15)
	nu := diffuse(ctx, in, gibbs, n)
	if nu.Len == 0 {
		return p
	}
	// The draws are some samples of the run's own size. Each in turn stands in for the chains, to give the floor.
	others := func(k int) vec.Block {
		rest := vec.NewBlock(nu.Dim, nu.Len-n)
		rest.Slice(0, k*n).Copy(nu.Slice(0, k*n))
		rest.Slice(k*n, rest.Len).Copy(nu.Slice((k+1)*n, nu.Len))
		return rest
	}
	var first, second part
	first.floor, _ = in.Repeat(ctx, nu.Len/n-1, func(k int) float64 { return wasserstein.Exact(nu.Slice(k*n, (k+1)*n), others(k)) })
	first.value = wasserstein.Exact(in.X.Slice(0, n), others(0))
	ruler := gibbs.Ruler(ctx, nu.Len-n, false)
	second = part{ruler.Distance(others(0), 0), ruler.Floor, ruler.Spread}
	first.spread = first.floor * ruler.Spread / ruler.Floor
	p.Discretisation, p.DiscretisationFloor = result.Number(first.value), result.Number(first.floor)
	p.Diffusion, p.DiffusionFloor = result.Number(second.value), result.Number(second.floor)
	advise(in, gibbs, p, first.excess(), second.excess())
	return p
}

// diffuse returns two or more samples of n draws from ν, or none if they would take too long.
func diffuse(ctx context.Context, in *study.Input, gibbs *study.Target, n int) vec.Block {
	p, dim := in.Scenario.Problem, in.X.Dim
	d := &reference.Diffusion{Cost: p.Cost, Beta: p.Spec.Beta, Pi: in.Pi, Steps: float64(in.Steps())}
	d.StepSize, _ = problem.PerCoordinate(in.Role.StepSize, dim) // the sampler ran with them
	probes := starts(in, 1024)
	probes.Slice(0, 512).Copy(gibbs.Draw(512, in.Seed))
	work := float64(n * (3*reference.Work(p) + 50*dim)) // of one move of one sample
	moves, samples := d.Tune(probes), 2.0
	if dim == 1 { // where distances cost little, and their floors vary most
		samples = max(2, min(8, math.Floor(mostWork/8/work/moves)))
	}
	if samples*work*moves > mostWork {
		return vec.Block{}
	}
	nu := starts(in, int(samples)*n)
	ended := make([]bool, (nu.Len+vec.Width-1)/vec.Width)
	in.Cores.Each(len(ended), func(k int) {
		block := nu.Slice(k*vec.Width, min(nu.Len, (k+1)*vec.Width))
		ended[k] = d.Run(ctx, block, int(4*mostWork/samples/work), in.Seed.For(fmt.Sprint("diffusion", k)))
	})
	if slices.Contains(ended, false) {
		return vec.Block{}
	}
	return nu
}

// startLaw returns the law from which the chains started, or nil if only their own starts show it.
func startLaw(in *study.Input) *problem.Law {
	switch {
	case in.Role.From == "":
		law, _ := problem.NewLaw(in.Role.Start, in.X.Dim) // the chains were drawn from it, so it is sound
		return law
	case in.Role.From == "observations" && !in.Learner.Fresh:
		return nil
	}
	return in.Pi
}

// starts returns n points at which chains could have started.
func starts(in *study.Input, n int) vec.Block {
	x, seed := vec.NewBlock(in.X.Dim, n), in.Seed.For("starts")
	if law := startLaw(in); law != nil {
		law.Draw(x, seed.Stream(0, 0))
		return x
	}
	for j, rng := 0, seed.Rand(0, 0); j < n; j++ {
		x.SetPoint(j, in.Trace[0].Point(rng.IntN(in.Trace[0].Len)))
	}
	return x
}

// advise says what to change, given how far each part lies beyond its noise. It passes over one that is much the smaller.
func advise(in *study.Input, gibbs *study.Target, p *result.Parts, first, second float64) {
	const longer = 8 // since the diffusion slows as it nears the tails
	// The draws hardly show a distortion that is small beside their floor.
	tolerated := max(0.01, min(0.1, float64(in.Earlier.W2.Floor)/floats.Norm(gibbs.SD, 2)/2))
	if first+second == 0 || in.Earlier.W2.AtFloor {
		p.Advice = "Neither part stands out from the noise in W2, so only more chains would show more."
		return
	}
	p.Advice, p.Change = "", map[string]result.Number{}
	steps, stepSize := in.Role.Qualify("steps"), in.Role.Qualify("step_size")
	start, bandwidth := in.Role.Qualify("start"), in.Role.Qualify("bandwidth")
	shorter := 1.0
	switch {
	case first < second/2:
	case len(in.Part.Warnings) > 0 || in.Earlier.Diagnostics.Occupation > study.LargestOccupation:
		p.Advice = "The chains stray from their diffusion, for a cause that the warnings name and that no step size mends. "
	default:
		noise, blur := distortions(in, in.Scenario.Problem.Cost, gibbs.Draw(2048, in.Seed))
		narrower := 1.0
		if blur > 2*tolerated {
			narrower = figure.Round(math.Sqrt(blur / tolerated))
			p.Change["bandwidth"] = result.Number(1 / narrower)
			p.Advice = fmt.Sprintf("The kernel is too wide: divide %s by %g. ", bandwidth, narrower)
		}
		// A narrower kernel is taller, and so noisier.
		shorter = figure.Round(math.Ceil(noise * math.Pow(narrower, float64(in.X.Dim)) / tolerated))
		if narrower == 1 {
			shorter = max(2, shorter)
		}
		if shorter > 1 {
			p.Change["step_size"], p.Change["steps"] = result.Number(1/shorter), result.Number(shorter)
			p.Advice += fmt.Sprintf("The step is too large: divide %s by %g, and multiply steps by as much. ", stepSize, shorter)
		}
	}
	if second >= first/2 {
		p.Change["steps"] = result.Number(shorter * longer)
		p.Advice += fmt.Sprintf("The run is too short for the diffusion to settle: multiply %s by %d. ", steps, longer)
		if in.Role.From != "" { // so they start all over π
			p.Advice += fmt.Sprintf("Chains in the restart law's tails hardly move, so it is quicker to give %s half that law's sd. ", start)
		}
	}
	p.Advice = p.Advice[:len(p.Advice)-1]
}

func drawParts(in *study.Input, p *result.Parts) result.Figure {
	w, places := in.Earlier.W2, []float64{0, 1, 2}
	measured := []float64{float64(w.Value), float64(p.Discretisation), float64(p.Diffusion)}
	floors := result.Series{Label: "floor", Style: "dashed"}
	for k, floor := range []result.Number{w.Floor, p.DiscretisationFloor, p.DiffusionFloor} {
		floors.X = append(floors.X, places[k]-0.3, places[k]+0.3, math.NaN())
		floors.Y = append(floors.Y, float64(floor), float64(floor), math.NaN())
	}
	return result.Figure{
		Name:    "parts",
		Title:   "The two parts of W2, for " + in.Role.Name,
		X:       result.Axis{Ticks: []string{"the whole", "discretisation", "diffusion"}},
		Y:       result.Axis{Label: "W2"},
		Series:  []result.Series{{Label: "measured", Style: "marks", Colour: 1, X: places, Y: measured, Low: make([]float64, 3), High: measured}, floors},
		Caption: "Discretisation above its floor asks for a smaller step or kernel, and diffusion above its floor for a longer run.",
	}
}
