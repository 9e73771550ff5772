package engine

import (
	"math"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
)

// A sample keeps as many steps of the stream as the pilot has, for the studies: one at random from
// each of that many equal stretches.
type sample struct {
	stream *stream
	steps  []int // that it keeps
	data   []float64
}

func newSample(s *stream) *sample {
	k := &sample{stream: s}
	stretches := min(s.total, s.pilot.Steps)
	rng := vec.Seed(s.engine.scenario.Seed).For("sample").Rand(0, 0)
	for i := range stretches {
		lo, hi := i*s.total/stretches, (i+1)*s.total/stretches
		k.steps = append(k.steps, lo+rng.IntN(hi-lo))
	}
	return k
}

func (*sample) appetite(place) appetite { return appetite{} }
func (*sample) end(error)               {}
func (k *sample) restore(c *checkpoint) { k.data = c.Sample }

func (k *sample) save(c *checkpoint) error {
	c.Sample = k.data
	return nil
}

func (k *sample) consume(d delivery) {
	first, _ := slices.BinarySearch(k.steps, d.batch.Step)
	for _, step := range k.steps[first:] {
		at := step - d.batch.Step
		if at >= d.batch.Steps {
			break
		}
		k.keep(d.batch.Slice(at, at+1))
	}
}

// shape returns the rows of numbers, and the agents, that the sample has of one step.
func (k *sample) shape() (rows, agents int) {
	pilot := k.stream.pilot
	return 2*pilot.Dim + min(1, len(pilot.Ages)), min(pilot.Agents, pilotObservations, 1+pilotNumbers/pilot.Dim)
}

func (k *sample) keep(step plugin.Batch) {
	rows, agents := k.shape()
	if k.data == nil {
		k.data = make([]float64, 0, len(k.steps)*rows*agents)
	}
	for row := range slices.Chunk(step.Data, step.Agents) {
		k.data = append(k.data, row[:agents]...)
	}
	if rows > 2*step.Dim {
		k.data = append(k.data, slices.Concat(step.Ages, slices.Repeat([]float64{math.NaN()}, agents))[:agents]...)
	}
}

// write writes the sample. Where the stream stopped before the sample had much, the pilot stands in.
func (k *sample) write() error {
	s := k.stream
	if s.Steps == 0 {
		return nil
	}
	rows, agents := k.shape()
	if s.Ended && 2*len(k.data) < s.pilot.Steps*rows*agents {
		k.data = nil
		for step := range s.pilot.Steps {
			k.keep(s.pilot.Slice(step, step+1))
		}
	} else if k.data == nil {
		k.keep(s.pilot.Slice(0, 1))
	}
	return s.engine.Folder.WriteArray(record.Observations, k.data, len(k.data)/(rows*agents), rows, agents)
}
