package wire

import (
	"bytes"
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
