package table

import (
	"encoding/binary"
	"fmt"
	"math"
	"regexp"

	"github.com/x448/float16"
)

// A numberType is one of NumPy's types for real numbers.
type numberType struct {
	kind  byte // f, i, u or B, for a float, a signed integer, an unsigned one and a bfloat16
	size  int  // in bytes
	order binary.ByteOrder
}

var typeCode = regexp.MustCompile(`^([<>|=]?)(f[248]|[iu][1248]|b1)$`)

func parseNumberType(code string) (numberType, error) {
	parts := typeCode.FindStringSubmatch(code)
	if parts == nil {
		return numberType{}, fmt.Errorf("the array holds %.20s, which is no float of up to 64 bits, integer or boolean; save it as float64", code)
	}
	t := numberType{kind: parts[2][0], size: int(parts[2][1] - '0'), order: binary.LittleEndian}
	if parts[1] == ">" {
		t.order = binary.BigEndian
	}
	return t, nil
}

// set puts the k-th number of some data into a cell.
func (t numberType) set(c *cells, data []byte, k int) {
	var bits uint64
	switch item := data[k*t.size:]; t.size {
	case 1:
		bits = uint64(item[0])
	case 2:
		bits = uint64(t.order.Uint16(item))
	case 4:
		bits = uint64(t.order.Uint32(item))
	default:
		bits = t.order.Uint64(item)
	}
	switch spare := 64 - 8*t.size; {
	case t.kind == 'i':
		c.setInteger(int64(bits<<spare) >> spare)
	case t.kind == 'B':
		c.setNumber(float64(math.Float32frombits(uint32(bits) << 16)))
	case t.kind != 'f':
		c.setUnsigned(bits)
	case t.size == 2:
		c.setNumber(float64(float16.Frombits(uint16(bits)).Float32()))
	case t.size == 4:
		c.setNumber(float64(math.Float32frombits(uint32(bits))))
	default:
		c.setNumber(math.Float64frombits(bits))
	}
}
