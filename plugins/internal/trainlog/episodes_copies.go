package trainlog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qsim-project/qsim/internal/english"
)

// streamsOf returns the episodes of each env of each run, in order. It is given them sorted by run and env.
func streamsOf(all []episode) (streams [][]episode) {
	from := 0
	for k, e := range all {
		if k+1 < len(all) && all[k+1].first().run == e.first().run && all[k+1].first().env == e.first().env {
			continue
		}
		stream := all[from : k+1]
		slices.SortStableFunc(stream, func(a, b episode) int { return cmp.Compare(a.first().update, b.first().update) })
		streams, from = append(streams, stream), k+1
	}
	return streams
}

// dropCopiedStreams leaves out each stream that repeats another, or the beginning of a longer one.
func (l *Episodes) dropCopiedStreams(streams [][]episode) (kept [][]episode) {
	moves, order := make([][]int64, len(streams)), make([]int, len(streams))
	for k, stream := range streams {
		order[k] = len(streams) - 1 - k // so that of equals, the first is kept
		for _, e := range stream {
			for _, one := range e.rows {
				moves[k] = append(moves[k], int64(one.state)<<32|int64(one.action))
			}
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return slices.Compare(moves[a], moves[b]) })
	copied, example := make([]bool, len(streams)), ""
	for k := 1; k < len(order); k++ {
		own, other := moves[order[k-1]], moves[order[k]]
		if len(own) <= len(other) && slices.Equal(own, other[:len(own)]) && varied(own) {
			copied[order[k-1]] = true
			l.Skip(copiedRun, len(own))
			example = l.streamName(streams[order[k-1]]) + " repeats " + l.streamName(streams[order[k]])
		}
	}
	for k, stream := range streams {
		if !copied[k] {
			kept = append(kept, stream)
		}
	}
	if len(kept) < len(streams) {
		l.env.WarnOf("copied-runs", "file", "The log has %s, left out since a copy adds no evidence: %s. "+
			"Give each a seed of its own, and log it once.", english.CountOf(len(streams)-len(kept), "duplicate run"), example)
	}
	return kept
}

// varied reports whether some moves change their action in a state too often for two agents to match by chance.
func varied(moves []int64) bool {
	const enough = 10
	latest, changes := map[int64]int64{}, 0
	for k := 0; k < len(moves) && changes < enough; k++ {
		state := moves[k] >> 32
		if before, seen := latest[state]; seen && before != moves[k] {
			changes++
		}
		latest[state] = moves[k]
	}
	return changes == enough
}

func (l *Episodes) streamName(stream []episode) string {
	first := stream[0].first()
	name := fmt.Sprintf("the run %q", l.runNames.Names[first.run])
	if len(l.envNames.Names) > 1 {
		name = fmt.Sprintf("the env %q of %s", l.envNames.Names[first.env], name)
	}
	return name
}
