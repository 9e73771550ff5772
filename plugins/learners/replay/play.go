package replay

import (
	"context"
	"io"
	"math"
	"sort"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/plugins/internal/saved"
	"github.com/qsim-project/qsim/plugins/internal/trainlog"
)

// bufferNumbers is how many numbers are read at once.
const bufferNumbers = 1 << 16

// A player plays a log's observations: once and in order for estimators, and over and over for samplers.
type player struct {
	saved.Parts // empty: the stream is a pure function of the step
	*log
	observations *trainlog.Spool
	runs         []run
	agents       []agent
	keep         func(observation)
	growth       // if the files may grow
}

// A run is the observations of one training.
type run struct {
	name, group string
	from, count int
}

// An agent plays its runs back to back, in a new random order on each pass. Its first pass starts
// part of the way in, so that each step of the stream holds a mix of ages.
type agent struct {
	runs           []int32
	length, offset int
	pass           int
	order, ends    []int // this pass's runs, and where each ends

	held     []float64 // some observations that have been read ahead
	heldFrom int
}

// deal shares the runs among the agents.
func (p *player) deal() {
	p.agents = make([]agent, min(p.env.Agents, len(p.runs)))
	for i, r := range p.runs {
		a := &p.agents[i%len(p.agents)]
		a.runs, a.length = append(a.runs, int32(i)), a.length+r.count
	}
	rng := p.env.Seed.For("offsets").Rand(0, 0)
	for j := range p.agents {
		p.agents[j].offset, p.agents[j].pass = rng.IntN(p.agents[j].length), -1
	}
}

func (p *player) Info() plugin.Info {
	return plugin.Info{Dim: p.Dim, Agents: len(p.agents), Coordinates: p.Columns, Ages: true, Distinct: p.observations.Len()}
}

func (p *player) Traits() plugin.Traits {
	traits := *p.traits
	traits.Notes, traits.Skipped, traits.Used = p.Notes, p.Skipped, p.Used
	advice := "The cost may have changed on the way."
	if _, fixed := p.StepSize.(float64); fixed && !p.Logged {
		advice = "The learning rate may decay: if so, give learner.step_size as a column. Or the cost may have changed."
	}
	traits.Advice = map[string]string{"early-late": advice}
	return traits
}

// locate returns the run that agent j plays at a step of the stream, and the place in it.
func (p *player) locate(j, step int) (run, int) {
	a := &p.agents[j]
	pass, at := (step+a.offset)/a.length, (step+a.offset)%a.length
	if pass != a.pass {
		a.pass, a.order, a.ends = pass, p.env.Seed.Rand(pass, j).Perm(len(a.runs)), a.ends[:0]
		end := 0
		for _, r := range a.order {
			end += p.runs[a.runs[r]].count
			a.ends = append(a.ends, end)
		}
	}
	i := sort.SearchInts(a.ends, at+1)
	r := p.runs[a.runs[a.order[i]]]
	return r, at - a.ends[i] + r.count
}

// fetch returns an observation of a run, and reads the next few ahead.
func (p *player) fetch(a *agent, r run, at int) (_ observation, err error) {
	width := p.observations.Width()
	if k := r.from + at - a.heldFrom; k < 0 || k >= len(a.held)/width {
		a.heldFrom = r.from + at
		a.held, err = p.observations.Read(a.held, a.heldFrom, min(r.count-at, 1+16*bufferNumbers/width/len(p.agents)))
	}
	return a.held[(r.from+at-a.heldFrom)*width:][:width], err
}

func (p *player) Fill(ctx context.Context, b plugin.Batch) error {
	return p.env.Blocks(ctx, b.Agents, 32, func(_, lo, hi int) error {
		for k := range b.Steps {
			theta, g := b.Theta(k), b.Grad(k)
			for j := lo; j < hi; j++ {
				r, at := p.locate(j, b.Step+k)
				o, err := p.fetch(&p.agents[j], r, at)
				if err != nil {
					return err
				}
				b.Ages[k*b.Agents+j] = (float64(at) + 0.5) / float64(r.count)
				theta.SetPoint(j, o[observationHead:][:p.Dim])
				g.SetPoint(j, p.g(o))
			}
		}
		return nil
	})
}

// ReadRows gives each observation of the log once, run after run.
func (p *player) ReadRows(_ context.Context, from, limit int) (plugin.Rows, error) {
	total, width := p.observations.Len(), p.observations.Width()
	limit = min(limit, 1+8*bufferNumbers/width)
	numbers, err := p.observations.Read(nil, from, max(0, min(limit, total-from)))
	if from >= total && p.env.Follow {
		numbers, err = p.newObservations(limit)
	} else if err == nil && from+limit >= total && !p.env.Follow {
		err = io.EOF
	}
	n := len(numbers) / width
	all := vec.NewBlock(width, n)
	for j := range n {
		all.SetPoint(j, numbers[j*width:][:width])
	}
	part := func(k int) vec.Block { return all.Rows(observationHead+k*p.Dim, observationHead+(k+1)*p.Dim) }
	rows := plugin.Rows{Theta: part(0), Grad: part(1), Next: part(2), Updates: all.Row(updatesAt), RunNames: map[int]string{}}
	if p.Rated {
		rows.Rate = all.Row(rateAt)
	}
	for j, run := range all.Row(runAt) {
		rows.Run, rows.Step = append(rows.Run, int(run)), append(rows.Step, int(math.Round(all.Row(stepAt)[j])))
		rows.Clipped, rows.ScaleUnknown = append(rows.Clipped, all.Row(clippedAt)[j] > 0), append(rows.ScaleUnknown, p.traits.Reading.ScaleUnknown)
		rows.RunNames[int(run)] = p.runs[int(run)].name
	}
	return rows, err
}
