package host

import "github.com/qsim-project/qsim/framework/plugin"

// NotShared is the offset of a batch that does not lie in shared memory.
const NotShared = -1

// A Room is memory for batches. It has places in a row, each of which holds one step of a stream.
type Room struct {
	all    plugin.Batch
	shared bool
}

// NewRoom makes a room in the shared memory, or in the host's own if that is nil.
func NewRoom(shared *Shared, places, agents, dim int) (r Room, err error) {
	r = Room{plugin.Batch{Steps: places, Agents: agents, Dim: dim}, shared != nil}
	if n := places * 2 * dim * agents; r.shared {
		r.all.Data, err = shared.Map(n)
	} else {
		r.all.Data = make([]float64, n)
	}
	return r, err
}

// Batch returns the n places from the given one, as the stream's steps from step on.
func (r Room) Batch(place, step, n int) plugin.Batch {
	b := r.all.Slice(place, place+n)
	b.Step = step
	return b
}

// Offset returns where plugins find a place.
func (r Room) Offset(place int) int {
	if !r.shared {
		return NotShared
	}
	return place * 2 * r.all.Dim * r.all.Agents
}
