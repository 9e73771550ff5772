package host

import (
	"fmt"

	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/plugin"
)

// Fill has a learner write a batch, whose data lies at the given index of the shared memory.
// It shortens the batch to what was written. It returns the extent of θ and whether the stream has
// ended, or an error if a number is not finite.
func (p *Process) Fill(b *plugin.Batch, offset int) (extent *wire.Extent, ended bool, err error) {
	request := p.encode(*b, offset, false)
	reply, err := call[*wire.Reply_Filled](p, &wire.Request{Body: &wire.Request_Fill{Fill: &wire.Fill{Batch: request}}})
	if err != nil {
		return nil, false, err
	}
	if steps := reply.Filled.Steps; steps != nil {
		if *steps < 0 || *steps > request.Steps {
			return nil, false, p.Faultf("says that it wrote %d steps of a batch of %d", *steps, request.Steps)
		}
		*b = b.Slice(0, int(*steps))
	}
	extent, err = p.receive(b, reply.Filled, request.SharedOffset != nil)
	return extent, reply.Filled.Ended, err
}

// receive takes in the numbers of a batch, unless they lie in shared memory, and checks them.
func (p *Process) receive(b *plugin.Batch, filled *wire.Filled, shared bool) (_ *wire.Extent, err error) {
	if data := filled.Data; !shared {
		if len(data) != 8*len(b.Data) {
			return nil, p.Faultf(
				"returned the wrong shape: %d bytes, where %d steps × 2 × %d coordinates × %d agents of float64 take %d",
				len(data),
				b.Steps,
				b.Dim,
				b.Agents,
				8*len(b.Data),
			)
		}
		copy(wire.Bytes(b.Data), data)
	}
	b.Ages = nil
	if len(filled.Ages) > 0 {
		if b.Ages, err = wire.Decode(filled.Ages, int64(b.Steps), int64(b.Agents)); err != nil {
			return nil, p.Faultf("returned ages of the %v", err)
		}
	}
	switch extent := filled.Extent; {
	case extent == nil || b.Steps == 0:
		return p.Measure(*b)
	case !extent.Sound(b.Dim):
		return nil, p.Faultf("returned an extent that is not a finite range for each of %d coordinates", b.Dim)
	default:
		return extent, nil
	}
}

// Measure reads a learner's batch for what Fill returns.
func (p *Process) Measure(b plugin.Batch) (*wire.Extent, error) {
	extent := wire.NewExtent(b.Dim)
	for k := range b.Steps {
		if j := extent.Cover(b.Theta(k), b.Grad(k)); j >= 0 {
			return nil, fmt.Errorf(
				"%s: agent %d stopped being finite at step %d, with θ = %.4g and g = %.4g; lower learner.step_size, or narrow [restart] to where J is defined%s",
				p.label,
				j,
				b.Step+k,
				b.Theta(k).Point(j)[:min(b.Dim, 4)],
				b.Grad(k).Point(j)[:min(b.Dim, 4)],
				p.tail(),
			)
		}
	}
	return extent, nil
}

// ReadRows returns up to limit of a learner's own rows, after the first from, and whether they are its last.
// Rows of episodes or of an audit have 0 coordinates.
func (p *Process) ReadRows(from, limit, dim int, finish bool) (_ plugin.Rows, ended bool, _ error) {
	request := &wire.Request{Body: &wire.Request_ReadRows{ReadRows: &wire.ReadRows{From: int64(from), Limit: int64(limit), Finish: finish}}}
	reply, err := call[*wire.Reply_Rows](p, request)
	if err != nil {
		return plugin.Rows{}, false, err
	}
	p.LastTraits = reply.Rows.GetTraitsJson()
	decoded, err := reply.Rows.Decode()
	rows := plugin.Rows(decoded)
	switch {
	case err != nil:
		err = p.Faultf("returned rows of the %v", err)
	case rows.Len() == 0:
	case rows.Len() > limit || rows.Theta.Dim != dim || dim == 0 && rows.State == nil && rows.Records == nil:
		err = p.Faultf("returned the wrong shape: %d rows of %d coordinates, when asked for up to %d of %d", rows.Len(), rows.Theta.Dim, limit, dim)
	case rows.Grad.Len != rows.Theta.Len && p.Schema != plugin.Checkpoints:
		err = p.Faultf("returned the wrong shape: each of %d rows needs a gradient", rows.Len())
	default:
		if j := max(rows.Theta.NonFinite(), rows.Grad.NonFinite()); j >= 0 {
			err = fmt.Errorf("%s: θ or g is not finite at step %d of run %d%s", p.label, rows.Step[j], rows.Run[j], p.tail())
		}
	}
	return rows, reply.Rows.GetEnded(), err
}

// Land has a learner that has just started go through a trial. Its landings need not be finite.
func (p *Process) Land(trial *wire.Trial) (*wire.Points, error) {
	reply, err := call[*wire.Reply_Landed](p, &wire.Request{Body: &wire.Request_Land{Land: trial}})
	if err != nil {
		return nil, err
	}
	dim, count := trial.GetTheta().GetDim(), trial.GetTheta().GetCount()
	if got := reply.Landed; got.GetDim() != dim || got.GetCount() != count || len(got.GetData()) != int(8*dim*count) {
		return nil, p.Faultf("returned the wrong shape: a trial has %d points of %d coordinates", count, dim)
	}
	return reply.Landed, nil
}
