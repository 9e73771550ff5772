package replay

import (
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/plugins/internal/trainlog"
)

// observe turns every run into observations.
func (p *player) observe() (err error) {
	if p.observations, err = trainlog.NewSpool(observationHead + 3*p.Dim); err != nil {
		return err
	}
	const task = "finding the gradients"
	defer p.env.Show(task, 1)
	p.keep = func(o observation) { p.observations.Add(o) }
	done := 0
	for _, r := range p.Runs {
		f := p.newFollower(r)
		if err := p.Each(r, f.take); err != nil {
			return err
		}
		if p.env.Follow {
			p.followers[r.Number] = f
		} else if r.Len() > 1 {
			f.take(nil)
		}
		if f.number >= 0 {
			p.runs[f.number].count = p.observations.Len() - p.runs[f.number].from
		}
		done += r.Len()
		p.env.Show(task, 0.99*float64(done)/float64(p.Rows()))
	}
	return p.observations.Flush()
}

// nameGroups tells the estimators which group each run is in, if the log has a column for that.
func (p *player) nameGroups() error {
	const most = 200
	if p.GroupColumn == "" {
		return nil
	} else if p.env.Follow {
		return plugin.Invalid("group_column", "cannot go with --follow; fit the groups once the log is finished")
	}
	for _, r := range p.runs {
		p.traits.Reading.Groups = append(p.traits.Reading.Groups, r.group)
	}
	if n := len(slices.Compact(slices.Sorted(slices.Values(p.traits.Reading.Groups)))); n > most {
		return plugin.Invalid("group_column", "%q sorts the runs into %d groups, and the limit is %d", p.GroupColumn, n, most)
	}
	return nil
}

// A follower takes one run's records, and hands its observations to the player.
type follower struct {
	*undoer
	player *player
	source *trainlog.Run
	number int // among the runs that have observations; −1 until it has one
	recent clipHistory
}

func (p *player) newFollower(source *trainlog.Run) *follower {
	return &follower{undoer: p.newUndoer(), player: p, source: source, number: -1}
}

func (f *follower) take(next record) {
	o, reason := f.push(next)
	if o != nil && !f.clipping.admit(o, f.g(o), &f.recent) {
		o, reason = nil, clippedHere
	}
	if p := f.player; o != nil {
		if f.number < 0 {
			f.number = len(p.runs)
			p.runs = append(p.runs, run{name: f.source.Name, group: f.source.Group, from: p.observations.Len()})
		}
		o[runAt] = float64(f.number)
		p.keep(o)
	} else if reason != "" {
		f.Skip(reason, 1)
	}
}
