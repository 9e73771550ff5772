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

	Episode, State, Action  []int
	Terminated              []bool
	StateNames, ActionNames map[int]string

	Records []string
}

// NewRows encodes rows.
func NewRows(r DecodedRows) *Rows {
	return &Rows{
		Theta: NewPoints(r.Theta), Gradient: NewPoints(r.Grad), Next: NewPoints(r.Next),
		Run: bytesOf(r.Run), Step: bytesOf(r.Step), Rate: Bytes(r.Rate), Updates: Bytes(r.Updates),
		Clipped: bytesOf(r.Clipped), ScaleUnknown: bytesOf(r.ScaleUnknown),
		Episode: bytesOf(r.Episode), State: bytesOf(r.State), Action: bytesOf(r.Action), Terminated: bytesOf(r.Terminated),
		RunNames: names[int64](r.RunNames), StateNames: names[int64](r.StateNames), ActionNames: names[int64](r.ActionNames),
		Records: r.Records,
	}
}

func names[To, From int | int64](given map[From]string) map[To]string {
	converted := map[To]string{}
	for number, name := range given {
		converted[To(number)] = strings.ToValidUTF8(name, "?")
	}
	return converted
}

// Decode returns the rows, once it has checked that all their fields have one length.
func (r *Rows) Decode() (out DecodedRows, _ error) {
	var errs [13]error
	out.Theta, errs[0] = r.GetTheta().Block()
	out.Grad, errs[1] = r.GetGradient().Block()
	out.Next, errs[2] = r.GetNext().Block()
	out.Records = r.GetRecords()
	n, dim := cmp.Or(len(out.Records), len(r.GetState())/8, out.Theta.Len), out.Theta.Dim
	out.Run, errs[3] = column[int]("run", r.GetRun(), n)
	out.Step, errs[4] = column[int]("step", r.GetStep(), n)
	out.Rate, errs[5] = column[float64]("rate", r.GetRate(), n)
	out.Updates, errs[6] = column[float64]("updates", r.GetUpdates(), n)
	out.Clipped, errs[7] = flags("clipped", r.GetClipped(), n)
	out.ScaleUnknown, errs[8] = flags("scale_unknown", r.GetScaleUnknown(), n)
	out.Episode, errs[9] = column[int]("episode", r.GetEpisode(), n)
	out.State, errs[10] = column[int]("state", r.GetState(), n)
	out.Action, errs[11] = column[int]("action", r.GetAction(), n)
	out.Terminated, errs[12] = flags("terminated", r.GetTerminated(), n)
	alike := func(b vec.Block) bool { return b.Len == out.Theta.Len && b.Dim == dim }
	switch err := cmp.Or(errs[:]...); {
	case err != nil:
		return DecodedRows{}, err
	case len(out.Run) != n || len(out.Step) != n || out.Grad.Len > 0 && !alike(out.Grad) || out.Next.Len > 0 && !alike(out.Next):
		return DecodedRows{}, fmt.Errorf("wrong shape: each of %d rows needs a run, a step, and points of %d coordinates", n, dim)
	case len(out.Episode) != len(out.State) || len(out.Action) != len(out.State) || out.State != nil && out.Theta.Len > 0:
		return DecodedRows{}, errors.New("wrong shape: a row of an episode needs an episode, a state and an action, and has no θ")
	case out.Records != nil && (out.State != nil || out.Theta.Len > 0):
		return DecodedRows{}, errors.New("wrong shape: a row with a record has no state and no θ")
	case slices.ContainsFunc([][]int{out.Run, out.State, out.Action}, func(numbers []int) bool { return numbers != nil && slices.Min(numbers) < 0 }):
		return DecodedRows{}, errors.New("wrong kind: the number of a run, a state or an action is negative")
	}
	out.RunNames, out.StateNames, out.ActionNames = names[int](r.GetRunNames()), names[int](r.GetStateNames()), names[int](r.GetActionNames())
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
