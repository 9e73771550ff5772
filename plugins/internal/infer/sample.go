package infer

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
	"github.com/qsim-project/qsim/internal/english"
	"github.com/qsim-project/qsim/internal/linalg"
)

// stretchLength is how many consecutive rows are kept or dropped together.
const stretchLength = 64

// A sample has at most this many rows, and this many coordinates of θ in all.
const (
	mostRows    = 1 << 17
	mostNumbers = 1 << 23
)

// A Sample keeps up to some number of the stream's rows. It is an estimator's whole state.
//
// Each stretch of a run has a priority, from a hash of the seed, the run and the step. The sample
// keeps those below a threshold, which falls whenever they are too many. So what it keeps does not
// depend on how the rows arrived. Early stretches are favoured, since a run covers most ground then.
type Sample struct {
	env         plugin.Env
	dim, most   int
	coordinates []string
	reading     plugin.Reading
	state       sampleState
}

type sampleState struct {
	Threshold float64
	Numbers   []float64 // for each row: θ, g, the rate and the updates
	Run, Step []int
	Priority  []float64
	Names     map[int]string // of the runs that it has had rows of
	// Seen counts all rows. Of those that have a next θ, Down and Up count the ones that move against g and along it.
	Seen, Down, Up int
}

// NewSample returns an empty sample, which will keep up to most rows, and no more than the limits.
func NewSample(env plugin.Env, task *plugin.Task, most int) *Sample {
	s := &Sample{env: env, dim: len(task.Coordinates), coordinates: task.Coordinates, reading: task.Reading}
	s.most = max(4*stretchLength, min(most, mostRows, mostNumbers/s.dim))
	s.state = sampleState{Threshold: 1e9, Names: map[int]string{}}
	return s
}

// Observe takes in the next rows.
func (s *Sample) Observe(_ context.Context, rows plugin.Rows) error {
	state := &s.state
	state.Seen += rows.Len()
	var last [2]int // the run and the stretch of the row before
	var priority float64
	for j, run := range rows.Run {
		spacing := 1.0
		if len(rows.Updates) > 0 && rows.Updates[j] > 1 {
			spacing = rows.Updates[j]
		}
		if at := [2]int{run, int(math.Abs(float64(rows.Step[j])) / (stretchLength * spacing))}; j == 0 || at != last {
			last, priority = at, s.priority(run, at[1])
		}
		if priority < state.Threshold {
			s.keep(rows, j, priority)
		}
	}
	return nil
}

func (s *Sample) priority(run, stretch int) float64 {
	var source rand.PCG
	source.Seed(uint64(s.env.Seed)+uint64(run)*0x9e3779b97f4a7c15, uint64(stretch)*0xbf58476d1ce4e5b9+uint64(run))
	return float64(source.Uint64()>>11) / (1 << 53) * math.Sqrt(float64(1+stretch))
}

func (s *Sample) keep(rows plugin.Rows, j int, priority float64) {
	state, descent := &s.state, 0.0
	for i := range s.dim {
		state.Numbers = append(state.Numbers, rows.Theta.Row(i)[j])
	}
	for i := range s.dim {
		g := rows.Grad.Row(i)[j]
		state.Numbers = append(state.Numbers, g)
		if rows.Next.Len > 0 {
			descent += g * (rows.Theta.Row(i)[j] - rows.Next.Row(i)[j])
		}
	}
	state.Numbers = append(state.Numbers, ifKnown(rows.Rate, j), ifKnown(rows.Updates, j))
	if descent > 0 {
		state.Down++
	} else if descent < 0 {
		state.Up++
	}
	run := rows.Run[j]
	if n := len(state.Run); (n == 0 || state.Run[n-1] != run) && rows.RunNames[run] != "" {
		state.Names[run] = rows.RunNames[run]
	}
	state.Run, state.Step = append(state.Run, run), append(state.Step, rows.Step[j])
	state.Priority = append(state.Priority, priority)
	if len(state.Run) > s.most {
		s.shed()
	}
}

func ifKnown(values []float64, j int) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	return values[j]
}

// shed lowers the threshold, so that about a sixth of the rows go.
func (s *Sample) shed() {
	state, width := &s.state, 2*s.dim+2
	state.Threshold = linalg.Quantile(state.Priority, 5.0/6)
	names, n := map[int]string{}, 0
	for j, priority := range state.Priority {
		// If one stretch fills the sample, as when all its rows have one step, its first rows stay.
		if priority < state.Threshold || priority == state.Threshold && n < s.most/2 {
			copy(state.Numbers[n*width:], state.Numbers[j*width:][:width])
			state.Run[n], state.Step[n], state.Priority[n] = state.Run[j], state.Step[j], priority
			if name, ok := state.Names[state.Run[n]]; ok {
				names[state.Run[n]] = name
			}
			n++
		}
	}
	state.Numbers, state.Names = state.Numbers[:n*width], names
	state.Run, state.Step, state.Priority = state.Run[:n], state.Step[:n], state.Priority[:n]
}

// MarshalBinary returns a checkpoint.
func (s *Sample) MarshalBinary() ([]byte, error) {
	var out bytes.Buffer
	err := gob.NewEncoder(&out).Encode(s.state)
	return out.Bytes(), err
}

// UnmarshalBinary takes up a checkpoint.
func (s *Sample) UnmarshalBinary(data []byte) error {
	s.state = sampleState{Names: map[int]string{}}
	return gob.NewDecoder(bytes.NewReader(data)).Decode(&s.state)
}

// Data returns the rows that are kept.
func (s *Sample) Data() Data {
	state := &s.state
	order := upTo(len(state.Run))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(state.Run[a], state.Run[b]) })
	all := vec.NewBlock(2*s.dim+2, len(order))
	for k, j := range order {
		all.SetPoint(k, state.Numbers[j*all.Dim:][:all.Dim])
	}
	return Data{
		Theta: all.Rows(0, s.dim), Grad: all.Rows(s.dim, 2*s.dim), Rate: all.Row(2 * s.dim), Updates: all.Row(2*s.dim + 1),
		Run: pick(state.Run, order), Step: pick(state.Step, order), Reading: s.reading,
	}
}

// begin begins a fit. It returns the sample's rows, and a report that says what was left out.
func (s *Sample) begin() (Data, *Report) {
	report, d := &Report{sample: s}, s.Data()
	if kept := d.Len(); kept < s.state.Seen {
		report.Note("The fit takes a sample of %s rows: stretches of up to %d, chosen at random, and more often from early in a run.", english.Count(kept), stretchLength)
	}
	if s.state.Up > 3*s.state.Down+fewestRows {
		report.Warn("maximising", "learner.maximize",
			"The learner moves along its gradients, not against them, so it climbs the fitted J: J is its reward, and its cost is −J. "+
				"To fit the cost, set learner.maximize for a log, or negate the gradients.")
	}
	return d, report
}
