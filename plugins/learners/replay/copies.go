package replay

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/qsim-project/qsim/internal/english"
)

// Runs that were given one seed are copies of each other. Their noise then repeats at each point,
// and a fit would take it for the shape of the cost.

// openingRows is how many of a run's first rows are hashed, to find the runs that may be copies.
const openingRows = 2

// addToOpening takes one of a run's first rows into their hash.
func (r *run) addToOpening(seed maphash.Seed, row record) {
	r.opening = maphash.Comparable(seed, [2]uint64{r.opening, maphash.Bytes(seed, bytesOf(row[recordHead:]))})
}

// dropCopies leaves out each run that repeats another, or the beginning of a longer one.
func (l *log) dropCopies() error {
	longest := map[uint64]*run{} // of those with one opening
	for _, r := range l.runs {
		if other := longest[r.opening]; other == nil || r.len() > other.len() {
			longest[r.opening] = r
		}
	}
	var kept []*run
	example := ""
	for _, r := range l.runs {
		original := longest[r.opening]
		copied, err := l.repeats(r, original)
		if err != nil {
			return err
		}
		if !copied {
			kept = append(kept, r)
			continue
		}
		l.skip(copiedRun, r.len())
		example = fmt.Sprintf("the run %q repeats %q", r.name, original.name)
	}
	if len(kept) < len(l.runs) {
		l.env.WarnOf("copied-runs", "file", "The log has %s, left out since a copy adds no evidence: %s. "+
			"Give each run a seed of its own, and log it once.", english.CountOf(len(l.runs)-len(kept), "duplicate run"), example)
	}
	l.runs = kept
	return nil
}

// repeats reports whether a run passes through the same points as another, for as long as it lasts.
func (l *log) repeats(r, original *run) (bool, error) {
	if r == original || r.len() < openingRows {
		return false, nil
	}
	const atOnce = 64
	for lo := 0; lo < r.len(); lo += atOnce {
		own, errOwn := l.records(r, lo, min(r.len(), lo+atOnce))
		other, errOther := l.records(original, lo, lo+len(own))
		if !slices.EqualFunc(own, other, func(a, b record) bool { return slices.Equal(l.theta(a), l.theta(b)) }) || errOwn != nil {
			return false, cmp.Or(errOwn, errOther)
		}
		l.env.Progress()
	}
	return true, nil
}
