package trainlog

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
func (r *Run) addToOpening(seed maphash.Seed, row Record) {
	r.opening = maphash.Comparable(seed, [2]uint64{r.opening, maphash.Bytes(seed, bytesOf(row[recordHead:]))})
}

// dropCopies leaves out each run that repeats another, or the beginning of a longer one.
func (l *Log) dropCopies() error {
	longest := map[uint64]*Run{} // of those with one opening
	for _, r := range l.Runs {
		if other := longest[r.opening]; other == nil || r.Len() > other.Len() {
			longest[r.opening] = r
		}
	}
	var kept []*Run
	example := ""
	for _, r := range l.Runs {
		original := longest[r.opening]
		copied, err := l.repeats(r, original)
		if err != nil {
			return err
		}
		if !copied {
			kept = append(kept, r)
			continue
		}
		r.Copy = true
		l.Skip(copiedRun, r.Len())
		example = fmt.Sprintf("the run %q repeats %q", r.Name, original.Name)
	}
	if len(kept) < len(l.Runs) {
		l.env.WarnOf("copied-runs", "file", "The log has %s, left out since a copy adds no evidence: %s. "+
			"Give each run a seed of its own, and log it once.", english.CountOf(len(l.Runs)-len(kept), "duplicate run"), example)
	}
	l.Runs = kept
	return nil
}

// repeats reports whether a run passes through the same points as another, for as long as it lasts.
func (l *Log) repeats(r, original *Run) (bool, error) {
	if r == original || r.Len() < openingRows {
		return false, nil
	}
	const atOnce = 64
	for lo := 0; lo < r.Len(); lo += atOnce {
		own, errOwn := l.Records(r, lo, min(r.Len(), lo+atOnce))
		other, errOther := l.Records(original, lo, lo+len(own))
		if !slices.EqualFunc(own, other, func(a, b Record) bool { return slices.Equal(l.Theta(a), l.Theta(b)) }) || errOwn != nil {
			return false, cmp.Or(errOwn, errOther)
		}
		l.env.Progress()
	}
	return true, nil
}
