package wire

import (
	"bytes"
	"math"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/qsim-project/qsim/framework/vec"
)

func FuzzDecode(f *testing.F) {
	for _, p := range []*Points{NewPoints(vec.NewBlock(2, 3)), {Dim: -1, Count: -1, Data: make([]byte, 8)}, {Dim: 1 << 61, Count: 8}} {
		raw, _ := proto.Marshal(p)
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		var p Points
		if proto.Unmarshal(raw, &p) != nil {
			return
		}
		b, err := p.Block()
		if err == nil && (b.Dim < 0 || b.Len < 0 || b.Len > 0 && !bytes.Equal(NewPoints(b).Data, p.Data)) {
			t.Fatalf("%v did not survive a round trip", &p)
		}
	})
}

func TestOnlyAFiniteRangeIsASoundExtent(t *testing.T) {
	covered := NewExtent(1)
	if j := covered.Cover(vec.BlockOf(1, 2, []float64{3, -1e300}), vec.BlockOf(1, 2, []float64{0, 1e300})); j >= 0 || !covered.Sound(1) {
		t.Errorf("finite numbers whose product overflows gave agent %d and %v", j, covered)
	}
	for _, bounds := range [][2][]float64{{{1}, {0}}, {{math.NaN()}, {0}}, {{0}, {math.Inf(1)}}, {{math.Inf(-1)}, {0}}, {{0}, nil}, {{0, 0}, {1, 1}}} {
		if (&Extent{Low: bounds[0], High: bounds[1]}).Sound(1) {
			t.Errorf("%v passed", bounds)
		}
	}
}

func FuzzRows(f *testing.F) {
	raw, _ := proto.Marshal(NewRows(DecodedRows{Theta: vec.NewBlock(2, 1), Grad: vec.NewBlock(2, 1), Run: []int{0}, Step: []int{3}}))
	f.Add(raw)
	f.Fuzz(func(t *testing.T, raw []byte) {
		var r Rows
		if proto.Unmarshal(raw, &r) != nil {
			return
		}
		if rows, err := r.Decode(); err == nil && (rows.Grad.Len != rows.Theta.Len || len(rows.Run) != rows.Theta.Len) {
			t.Fatalf("accepted %v", &r)
		}
	})
}
