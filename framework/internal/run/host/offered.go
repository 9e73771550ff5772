package host

import (
	"math"

	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/vec"
)

// Offered is the cost that a learner brings. After a failure, every value is NaN and Err says why.
type Offered struct {
	Learner *Process
	Err     error
}

// Value writes J at each point of x.
func (o *Offered) Value(dst vec.Row, x vec.Block) {
	o.evaluate(vec.BlockOf(1, x.Len, dst), x, (*wire.Values).GetCost)
}

// Gradient writes ∇J at each point of x.
func (o *Offered) Gradient(dst, x vec.Block) { o.evaluate(dst, x, (*wire.Values).GetGradient) }

func (o *Offered) evaluate(dst, x vec.Block, part func(*wire.Values) *wire.Points) {
	if o.Err == nil {
		var reply *wire.Reply_Values
		reply, o.Err = call[*wire.Reply_Values](o.Learner, &wire.Request{Body: &wire.Request_Evaluate{Evaluate: wire.NewPoints(x)}})
		if o.Err == nil {
			if got, err := part(reply.Values).Block(); err == nil && got.Dim == dst.Dim && got.Len == dst.Len {
				dst.Copy(got)
				return
			}
			o.Err = o.Learner.Faultf("returned J or ∇J of the wrong shape, for %d points of %d coordinates", x.Len, x.Dim)
		}
	}
	for i := range dst.Dim {
		dst.Row(i).Fill(math.NaN())
	}
}
