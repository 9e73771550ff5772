package wire

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/qsim-project/qsim/framework/vec"
)

// DecodedRows has the fields of the kit's Rows, and so converts to and from it.
type DecodedRows struct {
	Theta, Grad  vec.Block
	Run, Step    []int
	Rate         []float64
	Next         vec.Block
	Updates      []float64
	Clipped      []bool
	ScaleUnknown []bool
	RunNames     map[int]string
}

// NewRows encodes rows.
func NewRows(r DecodedRows) *Rows {
	out := &Rows{
		Theta: NewPoints(r.Theta), Gradient: NewPoints(r.Grad), Next: NewPoints(r.Next),
		Run: bytesOf(r.Run), Step: bytesOf(r.Step), Rate: Bytes(r.Rate), Updates: Bytes(r.Updates),
		Clipped: bytesOf(r.Clipped), ScaleUnknown: bytesOf(r.ScaleUnknown),
		RunNames: map[int64]string{},
	}
	for run, name := range r.RunNames {
		out.RunNames[int64(run)] = strings.ToValidUTF8(name, "?")
	}
	return out
}

// Decode returns the rows, once it has checked that all their fields have one length.
func (r *Rows) Decode() (out DecodedRows, _ error) {
	var errs [9]error
	out.Theta, errs[0] = r.GetTheta().Block()
	out.Grad, errs[1] = r.GetGradient().Block()
	out.Next, errs[2] = r.GetNext().Block()
	n, dim := out.Theta.Len, out.Theta.Dim
	out.Run, errs[3] = column[int]("run", r.GetRun(), n)
	out.Step, errs[4] = column[int]("step", r.GetStep(), n)
	out.Rate, errs[5] = column[float64]("rate", r.GetRate(), n)
	out.Updates, errs[6] = column[float64]("updates", r.GetUpdates(), n)
	out.Clipped, errs[7] = flags("clipped", r.GetClipped(), n)
	out.ScaleUnknown, errs[8] = flags("scale_unknown", r.GetScaleUnknown(), n)
	alike := func(b vec.Block) bool { return b.Len == n && b.Dim == dim }
	switch err := cmp.Or(errs[:]...); {
	case err != nil:
		return DecodedRows{}, err
	case len(out.Run) != n || len(out.Step) != n || !alike(out.Grad) || out.Next.Len > 0 && !alike(out.Next):
		return DecodedRows{}, fmt.Errorf("wrong shape: each of %d rows needs a run, a step, and points of %d coordinates", n, dim)
	case n > 0 && slices.Min(out.Run) < 0:
		return DecodedRows{}, errors.New("wrong kind: a run's number is negative")
	}
	out.RunNames = map[int]string{}
	for run, name := range r.GetRunNames() {
		out.RunNames[int(run)] = name
	}
	return out, nil
}

// column decodes one value for each of n rows, or none at all.
func column[T int | float64 | byte](name string, data []byte, n int) ([]T, error) {
	var one T
	if len(data) == 0 {
		return nil, nil
	} else if len(data) != n*int(unsafe.Sizeof(one)) {
		return nil, fmt.Errorf("wrong shape: %s has %d bytes for %d rows", name, len(data), n)
	}
	values := make([]T, n)
	copy(bytesOf(values), data)
	return values, nil
}

func flags(name string, data []byte, n int) (set []bool, err error) {
	values, err := column[byte](name, data, n)
	for _, v := range values {
		set = append(set, v != 0)
	}
	return set, err
}
