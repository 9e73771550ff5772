package host

import (
	"fmt"
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/plugin"
)

// A Leg is some steps of a sampler.
type Leg struct {
	Steps  int
	Seen   plugin.Batch // a passive sampler is shown it
	Offset int          // of Seen in the shared memory
	Want   int          // how many chains State will be asked for afterwards, which saves a round trip
}

// Advance takes a sampler through some legs. It calls arrived after each, and stops at the first error.
// A plugin that queues is sent them all at once, so that it never waits for the host.
func (p *Process) Advance(legs []Leg, arrived func(leg Leg, frozen bool) error) error {
	requests := make([]*wire.Request, len(legs))
	for i, leg := range legs {
		advance := &wire.Advance{Steps: int64(leg.Steps)}
		if leg.Want > 0 {
			advance.Then = &wire.GetState{Limit: int64(leg.Want)}
		}
		if p.Kind == "passive" {
			advance.Seen = p.encode(leg.Seen, leg.Offset, true)
		}
		requests[i] = &wire.Request{Body: &wire.Request_Advance{Advance: advance}}
	}
	// Requests that hold a batch could fill the connection, while the plugin waits to send a state.
	queued := p.Queues && !slices.ContainsFunc(requests, func(r *wire.Request) bool { return r.GetAdvance().Seen.GetData() != nil })
	if queued {
		for _, request := range requests {
			p.stream.Send(request) // if this fails, Recv tells why
		}
		clear(requests) // call then only waits for the reply
	}
	for i, leg := range legs {
		reply, err := call[*wire.Reply_Advanced](p, requests[i])
		if err != nil {
			return err
		}
		if p.ready = reply.Advanced.State; queued && leg.Want > 0 && p.ready == nil {
			return p.Faultf("says that it queues, but did not answer `then` with a state")
		}
		if err := arrived(leg, reply.Advanced.Frozen); err != nil {
			return err
		}
	}
	return nil
}

// State returns at least the first want of a sampler's chains, checked for shape and finite values.
func (p *Process) State(dim, chains, want, step int) (state plugin.State, err error) {
	reply := &wire.Reply_State{State: p.ready}
	p.ready = nil
	if reply.State == nil {
		if reply, err = call[*wire.Reply_State](
			p,
			&wire.Request{Body: &wire.Request_GetState{GetState: &wire.GetState{Limit: int64(want)}}},
		); err != nil {
			return state, err
		}
	}
	state = plugin.State{LogWeights: reply.State.LogWeights, Series: map[string][]float64{}}
	for name, series := range reply.State.Series {
		state.Series[name] = series.GetValues()
	}
	switch state.X, err = reply.State.Positions.Block(); {
	case err != nil:
		return state, p.Faultf("returned a state of the %v", err)
	case state.X.Dim != dim || state.X.Len != chains && state.X.Len != want || state.LogWeights != nil && len(state.LogWeights) != state.X.Len:
		return state, p.Faultf(
			"returned the wrong shape: %d chains of %d coordinates with %d weights, where there are %d chains of %d",
			state.X.Len,
			state.X.Dim,
			len(state.LogWeights),
			chains,
			dim,
		)
	case state.X.NonFinite() >= 0:
		return state, fmt.Errorf("%s: chain %d stopped being finite by step %d; lower step_size%s", p.label, state.X.NonFinite(), step, p.tail())
	case state.LogWeights != nil && !(math.Abs(slices.Max(state.LogWeights)) < math.Inf(1)):
		return state, p.Faultf("returned log weights whose largest is %v", slices.Max(state.LogWeights))
	}
	return state, nil
}
