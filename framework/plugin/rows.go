package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/vec"
)

// Rows are some observations, each with its place in the learner's history. Estimators read the
// stream in this form: every observation once, and in the learner's own order.
//
// A run is one stretch of learning, such as one training of a model. The rows of several runs may
// be interleaved, but each run's steps come in order.
type Rows struct {
	Theta, Grad vec.Block // a point for each row; the schema [Checkpoints] has no Grad
	Run         []int     // counted from 0
	Step        []int     // the learner's count of its updates

	// The rest is empty if the learner does not know it.

	Rate    []float64 // the learning rate
	Next    vec.Block // θ at the run's next row; NaN where there is none
	Updates []float64 // how many updates lead from Theta to Next
	Clipped []bool    // the gradient was shortened before it was used
	// ScaleUnknown says that each coordinate of Grad is off by a positive factor, which is the same throughout the run.
	ScaleUnknown []bool
	RunNames     map[int]string // for messages

	// Rows of the schema [Episodes] have these in place of Theta and Grad. Their Step is the update,
	// or −1 if that is not known. A run's episodes come one after another.
	Episode       []int  // it changes from one episode of a run to the next
	State, Action []int  // counted from 0
	Terminated    []bool // the episode came to its own end after this action; empty if that is not known
	// The names are those of the states and actions in these rows. By default they are their numbers.
	StateNames, ActionNames map[int]string

	// Rows of the schema [Audit] have a JSON object each, in place of Theta and Grad.
	Records []string
}

// Episodes is the schema of a stream of states and actions. That of θ and g is "".
const Episodes = "episodes"

// Len returns the number of rows.
func (r Rows) Len() int { return len(r.Run) }

// Names returns the names of a row's state and action.
func (r Rows) Names(j int) (state, action string) {
	return cmp.Or(r.StateNames[r.State[j]], strconv.Itoa(r.State[j])), cmp.Or(r.ActionNames[r.Action[j]], strconv.Itoa(r.Action[j]))
}

// Slice returns a view of the rows lo, …, hi−1.
func (r Rows) Slice(lo, hi int) Rows {
	if r.State == nil && r.Records == nil {
		r.Theta = r.Theta.Slice(lo, hi)
	}
	if r.Grad.Len > 0 {
		r.Grad = r.Grad.Slice(lo, hi)
	}
	r.Episode, r.Terminated = sliceIfKnown(r.Episode, lo, hi), sliceIfKnown(r.Terminated, lo, hi)
	r.State, r.Action = sliceIfKnown(r.State, lo, hi), sliceIfKnown(r.Action, lo, hi)
	r.Records = sliceIfKnown(r.Records, lo, hi)
	r.Run, r.Step = r.Run[lo:hi], r.Step[lo:hi]
	r.Rate, r.Updates = sliceIfKnown(r.Rate, lo, hi), sliceIfKnown(r.Updates, lo, hi)
	r.Clipped, r.ScaleUnknown = sliceIfKnown(r.Clipped, lo, hi), sliceIfKnown(r.ScaleUnknown, lo, hi)
	if r.Next.Len > 0 {
		r.Next = r.Next.Slice(lo, hi)
	}
	return r
}

func sliceIfKnown[T any](values []T, lo, hi int) []T {
	if len(values) == 0 {
		return nil
	}
	return values[lo:hi]
}

// Rows returns a copy of the batch's observations, step after step, with each agent as one run.
func (b Batch) Rows() Rows {
	rows := Rows{Run: make([]int, b.Steps*b.Agents), Step: make([]int, b.Steps*b.Agents)}
	rows.Theta, rows.Grad = b.Pooled()
	for j := range rows.Run {
		rows.Run[j], rows.Step[j] = j%b.Agents, b.Step+j/b.Agents
	}
	return rows
}

// A RowReader is a learner that has a history of its own to give to estimators, as a recorded log
// has. For any other learner, the host makes rows from its batches.
type RowReader interface {
	// ReadRows returns up to limit rows, after skipping the given number. With the last rows, or
	// after them, it returns [io.EOF]. No rows and no error mean that there are none yet.
	ReadRows(ctx context.Context, from, limit int) (Rows, error)
}

// StartAgain is the error of a learner that follows its files, if they are too short yet or have been rewritten.
// The host starts a new learner once they have changed. Such a learner may also have a method Finish(),
// after which it takes its files as finished.
type StartAgain struct{ Reason string }

func (s StartAgain) Error() string { return s.Reason }

// A ShortBatch is what a learner's Fill returns if it has written only the first steps of its batch.
// The host asks again for the rest, after a pause if there were none, unless they were the last.
type ShortBatch struct {
	Steps int
	Last  bool
}

func (s ShortBatch) Error() string { return fmt.Sprintf("the batch has only %d steps", s.Steps) }

func readRows(ctx context.Context, reader RowReader, request *wire.ReadRows) (*wire.Rows, error) {
	if follower, ok := reader.(interface{ Finish() }); ok && request.Finish {
		follower.Finish()
	}
	rows, err := reader.ReadRows(ctx, int(request.From), int(request.Limit))
	message := wire.NewRows(wire.DecodedRows(rows))
	if errors.Is(err, io.EOF) {
		message.Ended = true
		message.TraitsJson, err = encodeTraits(reader)
	}
	return message, err
}
