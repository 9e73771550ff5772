package engine

import (
	"cmp"
	"errors"
	"sync"

	"github.com/qsim-project/qsim/framework/plugin"
)

// A consumer takes in the stream. Passive samplers and estimators are consumers, and so is each thing
// that the host keeps of the stream. Each has a goroutine of its own, and they all work at once.
type consumer interface {
	// appetite says what the consumer wants of the next delivery, which begins at the given place.
	// It is called while the consumer may still be at work on earlier ones.
	appetite(at place) appetite
	consume(delivery)
	// end says that nothing more will come. The cause is nil unless the learner failed.
	end(cause error)
	save(*checkpoint) error
	restore(*checkpoint)
}

// A place is how many steps and rows have been delivered.
type place struct{ steps, rows int }

// An appetite is the most steps and rows that a consumer wants at once. Zero means none.
type appetite struct{ steps, rows int }

// and returns an appetite that suits two consumers.
func (a appetite) and(b appetite) appetite {
	least := func(x, y int) int { return min(cmp.Or(x, y), cmp.Or(y, x)) }
	return appetite{least(a.steps, b.steps), least(a.rows, b.rows)}
}

// A delivery is the next part of the stream, in both its forms. Either may be empty.
type delivery struct {
	batch  plugin.Batch
	offset int // of the batch in the shared memory
	rows   plugin.Rows
	// readers are the consumers that have not finished with it. After them, the batch's slot is free.
	readers *sync.WaitGroup
}

var (
	errNoStream    = errors.New("the learner failed before this plugin could finish")
	errEmptyStream = errors.New("the learner's stream ended before this plugin could take a step")
)
