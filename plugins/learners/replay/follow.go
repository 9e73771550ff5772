package replay

import (
	"io"
	"maps"
	"slices"
)

// growth is what a player needs to take in new rows.
type growth struct {
	followers map[int]*follower // by the run's number in the reader
	fresh     []float64         // observations that wait to be read
}

// watch has the reader's further rows turned into observations as they come.
func (p *player) watch() {
	p.keep = func(o observation) { p.fresh = append(p.fresh, o...) }
	emit := func(one record) {
		f := p.followers[one.Run()]
		if p.RunOf(one.Run()).Copy {
			return
		} else if f == nil {
			f = p.newFollower(p.RunOf(one.Run()))
			p.followers[one.Run()] = f
		} else if f.last != nil && one.Step() <= f.last.Step() { // the run was resumed from an earlier step
			f.take(nil)
		}
		f.take(one)
	}
	p.Watch(emit, func() bool { return len(p.fresh) > 8*bufferNumbers })
}

// newObservations returns up to some observations that have not been read yet.
func (p *player) newObservations(limit int) (numbers []float64, err error) {
	if len(p.fresh) == 0 {
		err = p.Poll()
	}
	if len(p.fresh) == 0 && err == nil && p.Finished() {
		for _, number := range slices.Sorted(maps.Keys(p.followers)) {
			if p.RunOf(number).Len() > 1 {
				p.followers[number].take(nil)
			}
		}
		if clear(p.followers); len(p.fresh) == 0 {
			err = io.EOF
		}
	}
	n := min(len(p.fresh), limit*p.observations.Width())
	numbers, p.fresh = p.fresh[:n], p.fresh[n:]
	return numbers, err
}
