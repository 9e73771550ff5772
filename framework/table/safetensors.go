package table

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
)

// tensorTypes gives the kind and the size of each type that qsim reads.
var tensorTypes = map[string]numberType{
	"F64": {kind: 'f', size: 8}, "F32": {kind: 'f', size: 4}, "F16": {kind: 'f', size: 2}, "BF16": {kind: 'B', size: 2},
	"I64": {kind: 'i', size: 8}, "I32": {kind: 'i', size: 4}, "I16": {kind: 'i', size: 2}, "I8": {kind: 'i', size: 1},
	"U64": {kind: 'u', size: 8}, "U32": {kind: 'u', size: 4}, "U16": {kind: 'u', size: 2}, "U8": {kind: 'u', size: 1},
}

// openSafetensors reads the header, which is its own length and then JSON.
// Since the format keeps no order, the tensors stand in that of their names.
func (t *Table) openSafetensors(f *io.SectionReader) error {
	var length int64
	var tensors map[string]json.RawMessage
	binary.Read(io.NewSectionReader(f, 0, 8), binary.LittleEndian, &length)
	if err := json.NewDecoder(io.NewSectionReader(f, 8, min(max(0, length), maxLine))).Decode(&tensors); err != nil {
		return fmt.Errorf("not a .safetensors file: its header cannot be read (%w)", err)
	}
	delete(tensors, "__metadata__")
	var all []*array
	for _, name := range slices.SortedFunc(maps.Keys(tensors), compareNames) {
		var tensor struct {
			DType   string
			Shape   []int
			Offsets [2]int64 `json:"data_offsets"`
		}
		if err := json.Unmarshal(tensors[name], &tensor); err != nil {
			return fmt.Errorf("the header of the tensor %q cannot be read (%w)", name, err)
		}
		a := &array{name: cmp.Or(name, "tensor"), shape: tensor.Shape, numberType: tensorTypes[tensor.DType]}
		from, to := 8+length+tensor.Offsets[0], 8+length+tensor.Offsets[1]
		if a.size == 0 {
			t.note("the tensor %q has the type %s, and is left out", name, tensor.DType)
			continue
		} else if from < 0 || slices.ContainsFunc(a.shape, func(n int) bool { return n < 0 }) {
			return fmt.Errorf("the tensor %q has a negative place or size", name)
		} else if err := a.checkSize(min(to, f.Size()) - from); err != nil {
			return fmt.Errorf("the tensor %q: %w", name, err)
		}
		a.order = binary.LittleEndian
		a.open = func(f *io.SectionReader) (io.Reader, error) { return io.NewSectionReader(f, from, to-from), nil }
		all = append(all, a)
	}
	return t.useNamed(all)
}
