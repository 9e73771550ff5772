// Package saved gives a plugin checkpoints of the numbers that it names.
package saved

import (
	"encoding/binary"
	"errors"

	"github.com/qsim-project/qsim/framework/vec"
)

// Parts, embedded in a plugin, is its whole changing state.
type Parts struct{ parts []any }

// Keep adds to the state. A part is a vec.Block, or a slice of or pointer to numbers of fixed size.
func (p *Parts) Keep(parts ...any) {
	for _, part := range parts {
		b, ok := part.(vec.Block)
		if !ok {
			p.parts = append(p.parts, part)
		}
		for i := range b.Dim {
			p.parts = append(p.parts, []float64(b.Row(i)))
		}
	}
}

// MarshalBinary returns the state.
func (p *Parts) MarshalBinary() (data []byte, err error) {
	for _, part := range p.parts {
		if data, err = binary.Append(data, binary.LittleEndian, part); err != nil {
			return nil, err
		}
	}
	return data, nil
}

// UnmarshalBinary overwrites the state in place.
func (p *Parts) UnmarshalBinary(data []byte) error {
	for _, part := range p.parts {
		n, err := binary.Decode(data, binary.LittleEndian, part)
		if err != nil {
			return err
		}
		data = data[n:]
	}
	if len(data) > 0 {
		return errors.New("the checkpoint belongs to other settings")
	}
	return nil
}
