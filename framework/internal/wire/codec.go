// Package wire is the plugin protocol: its messages, its handshake, and the encoding of numbers.
package wire

//go:generate go run -C ../tools ./protogen

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"unsafe"

	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/vec"
)

// The handshake, and the files that a plugin inherits.
const (
	Version     = 1
	CookieKey   = "QSIM_PLUGIN"
	CookieValue = "learner-or-sampler"
	// LifelineFD is a pipe that closes when the host ends.
	LifelineFD = 3
	// SharedFD is the file whose mapping holds batches.
	SharedFD = 4
	// MaxMessage is the largest message, in bytes.
	MaxMessage = math.MaxInt32
	// UsualRows is how many rows an estimator gets from an endless learner, unless it asks otherwise.
	UsualRows = 1 << 16
)

// Bytes views numbers as their encoding.
func Bytes(numbers []float64) []byte { return bytesOf(numbers) }

// bytesOf views values as their encoding. Every platform that qsim builds for is little-endian, with a 64-bit int.
func bytesOf[T int | float64 | bool | byte](values []T) []byte {
	var one T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), int(unsafe.Sizeof(one))*len(values))
}

// View is the inverse of Bytes, for memory that is aligned as a mapping is.
func View(memory []byte) []float64 {
	return unsafe.Slice((*float64)(unsafe.Pointer(unsafe.SliceData(memory))), len(memory)/8)
}

// Count returns the number of elements of an array, or an error if no message could hold it.
func Count(shape ...int64) (int, error) {
	n := int64(1)
	for _, k := range shape {
		if k < 0 || k > MaxMessage/8 || n*k > MaxMessage/8 {
			return 0, fmt.Errorf("the shape %v is impossible", shape)
		}
		n *= k
	}
	return int(n), nil
}

// Decode returns the numbers of an array of the given shape.
func Decode(data []byte, shape ...int64) ([]float64, error) {
	n, err := Count(shape...)
	if err != nil {
		return nil, err
	}
	if len(data) != 8*n {
		return nil, fmt.Errorf("wrong shape: %d bytes, where %v float64 numbers take %d", len(data), shape, 8*n)
	}
	numbers := make([]float64, n)
	copy(Bytes(numbers), data)
	return numbers, nil
}

// NewPoints encodes a block.
func NewPoints(b vec.Block) *Points {
	return &Points{Dim: int64(b.Dim), Count: int64(b.Len), Data: Bytes(b.Flat())}
}

// Block decodes the points.
func (p *Points) Block() (vec.Block, error) {
	numbers, err := Decode(p.GetData(), p.GetDim(), p.GetCount())
	if err != nil {
		return vec.Block{}, err
	}
	return vec.BlockOf(int(p.GetDim()), int(p.GetCount()), numbers), nil
}

// Evaluated returns a cost and its gradient at the points.
func Evaluated(cost problem.Cost, p *Points, dim int) (*Values, error) {
	x, err := p.Block()
	if err != nil {
		return nil, err
	}
	if x.Dim != dim {
		return nil, fmt.Errorf("wrong shape: asked for J at points of %d coordinates, where it takes %d", x.Dim, dim)
	}
	j, g := vec.NewBlock(1, x.Len), vec.NewBlock(x.Dim, x.Len)
	cost.Value(j.Row(0), x)
	cost.Gradient(g, x)
	return &Values{Cost: NewPoints(j), Gradient: NewPoints(g)}, nil
}

// schedules are the formulas in a plan's SchedulesJson.
type schedules struct{ Beta, StepSize []problem.Formula }

// SetSchedules encodes those of β and of the step size. Either may be nil.
func (p *Plan) SetSchedules(beta, stepSize *problem.Schedule) {
	if beta != nil || stepSize != nil {
		none := &problem.Schedule{}
		text, _ := json.Marshal(schedules{cmp.Or(beta, none).Formulas, cmp.Or(stepSize, none).Formulas}) // params are finite
		p.SchedulesJson = string(text)
	}
}

// Schedules is the inverse of SetSchedules.
func (p *Plan) Schedules() (beta, stepSize *problem.Schedule, err error) {
	var sent schedules
	if err = json.Unmarshal([]byte(cmp.Or(p.SchedulesJson, "null")), &sent); err != nil {
		return nil, nil, err
	}
	if beta, err = problem.NewSchedule(sent.Beta); err != nil {
		return nil, nil, err
	}
	stepSize, err = problem.NewSchedule(sent.StepSize)
	return beta, stepSize, err
}

// NewLaw encodes a law, or nil.
func NewLaw(l *problem.Law) *Law {
	if l == nil {
		return nil
	}
	spec, _ := json.Marshal(l.Spec) // finite numbers and strings cannot fail
	out := &Law{Mean: l.Mean, Sd: l.SD, SpecJson: string(spec)}
	if !l.Gaussian() && !l.Joint() {
		const n = 1 << 14
		for i := range n {
			out.Quantiles = append(out.Quantiles, l.Quantile(0, (float64(i)+0.5)/n))
		}
	}
	return out
}

// Law decodes a law, or nil.
func (l *Law) Law(dim int) (*problem.Law, error) {
	if l == nil {
		return nil, nil
	}
	spec := problem.LawSpec{Mean: l.Mean, SD: l.Sd}
	if l.SpecJson != "" {
		spec = problem.LawSpec{}
		if err := json.Unmarshal([]byte(l.SpecJson), &spec); err != nil {
			return nil, err
		}
	}
	return problem.NewLaw(spec, dim)
}
