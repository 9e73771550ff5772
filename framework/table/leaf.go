package table

import (
	"encoding/binary"
	"encoding/hex"
	"math/big"
	"reflect"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"
	logical "github.com/parquet-go/parquet-go/format"
)

// A leaf is one column of a Parquet file. Within lists or maps, it has several values in a row.
type leaf struct {
	index int
	set   func(*cells, parquet.Value)
	start *branch // the place that all its values lie within,
	steps []step  // and the way on from there
	seen  bool    // it has had a value
}

// A step leads to a field, or else, if it has a repetition level, to an item of a list or an entry of a map.
type step struct {
	key   string
	level int
	keys  *parquet.Column // of the map
	count int             // of the items so far in this list, or of the entries in this row
}

// leavesOf returns the leaves within a column, to which some steps lead.
func leavesOf(c *parquet.Column, steps []step) (all []*leaf) {
	steps = slices.Clip(steps)
	parts := c.Columns()
	if c.Repeated() {
		steps = append(steps, step{level: c.MaxRepetitionLevel()})
	}
	if c.Leaf() {
		return []*leaf{{index: c.Index(), set: setter(c.Type()), steps: slices.Clone(steps)}}
	}
	// A list or a map is a group that holds one repeated group, and neither adds to a name.
	if _, isMap := logicalType(c.Type()).(*logical.MapType); isMap && len(parts[0].Columns()) == 2 {
		entry := parts[0]
		return leavesOf(entry.Columns()[1], append(steps, step{level: entry.MaxRepetitionLevel(), keys: entry.Columns()[0]}))
	}
	if _, isList := logicalType(c.Type()).(*logical.ListType); isList {
		if item := parts[0]; len(item.Columns()) == 1 && !item.Columns()[0].Repeated() {
			return leavesOf(item.Columns()[0], append(steps, step{level: item.MaxRepetitionLevel()}))
		}
		return leavesOf(parts[0], steps)
	}
	for _, part := range parts {
		all = append(all, leavesOf(part, append(slices.Clip(steps), step{key: part.Name()}))...)
	}
	return all
}

// begin takes the steps that are the same for every value.
func (l *leaf) begin(root *branch) {
	for l.start = root; len(l.steps) > 0 && l.steps[0].level == 0; l.steps = l.steps[1:] {
		l.start = l.start.part(l.steps[0].key)
	}
	l.start.filled = l.start.filled || len(l.steps) == 0
}

// walk finds the place of each of the leaf's values in a row. A value's repetition level says
// which list has moved on to its next item, and the lists within that one begin again.
func (l *leaf) walk(byLeaf [][]parquet.Value, visit func(*leaf, *branch, parquet.Value)) {
	for k, v := range byLeaf[l.index] {
		place, level := l.start, v.RepetitionLevel()
		for i := range l.steps {
			s := &l.steps[i]
			if k == 0 || s.keys == nil && level < s.level {
				s.count = 0
			} else if level <= s.level {
				s.count++
			}
			switch {
			case s.level == 0:
				place = place.part(s.key)
			case s.keys == nil:
				place = place.item(s.count)
			default:
				place = place.part(byLeaf[s.keys.Index()][s.count].String())
			}
		}
		if visit(l, place, v); place.tree.err != nil {
			return
		}
	}
}

func logicalType(t parquet.Type) logical.LogicalTypeValue {
	if given := t.LogicalType(); given != nil {
		return given.Value
	}
	return nil
}

// setter returns the function that puts a value of some type into a cell.
func setter(t parquet.Type) func(*cells, parquet.Value) {
	switch given := logicalType(t).(type) {
	case *logical.DecimalType:
		return func(c *cells, v parquet.Value) {
			var number float64
			if t.AssignValue(reflect.ValueOf(&number).Elem(), v); given.Scale == 0 && c.codes != nil {
				c.setLabel(decimalDigits(t, v))
			} else {
				c.setNumber(number)
			}
		}
	case *logical.Float16Type:
		return func(c *cells, v parquet.Value) { numberType{'f', 2, binary.LittleEndian}.set(c, v.ByteArray(), 0) }
	case *logical.IntType:
		if !given.IsSigned {
			mask := ^uint64(0) >> (64 - given.BitWidth)
			return func(c *cells, v parquet.Value) { c.setUnsigned(v.Uint64() & mask) }
		}
	case *logical.TimestampType, *logical.DateType:
		return func(c *cells, v parquet.Value) {
			var at time.Time
			t.AssignValue(reflect.ValueOf(&at).Elem(), v)
			c.setText(at.UTC().Format(time.RFC3339Nano))
		}
	}
	switch t.Kind() {
	case parquet.Double:
		return func(c *cells, v parquet.Value) { c.setNumber(v.Double()) }
	case parquet.Float:
		return func(c *cells, v parquet.Value) { c.setNumber(float64(v.Float())) }
	case parquet.Int32:
		return func(c *cells, v parquet.Value) { c.setInteger(int64(v.Int32())) }
	case parquet.Int64:
		return func(c *cells, v parquet.Value) { c.setInteger(v.Int64()) }
	case parquet.FixedLenByteArray, parquet.Int96: // such as a UUID, or a time as Spark writes it
		return func(c *cells, v parquet.Value) { c.setText("#" + hex.EncodeToString(v.ByteArray())) }
	}
	return func(c *cells, v parquet.Value) { c.setText(v.String()) }
}

// decimalDigits spells a decimal with no fraction in full.
func decimalDigits(t parquet.Type, v parquet.Value) string {
	var number *big.Float
	t.AssignValue(reflect.ValueOf(&number).Elem(), v)
	return number.Text('f', 0)
}
