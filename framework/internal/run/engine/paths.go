package engine

import "github.com/qsim-project/qsim/framework/internal/run/record"

// The report draws the paths of the first few runs over a fitted cost.
const (
	pathRuns    = 30
	pathNumbers = 1 << 20
	// A path has all its first rows. After those, each gap is a thirtieth of the rows so far.
	pathThinning = 30
)

// paths keeps those paths.
type paths struct {
	stream *stream
	pathState
}

type pathState struct {
	Seen, Next [pathRuns]int // for each run: how many rows it has had, and which is to be kept next
	Data       []float64     // for each row that was kept: its run, and then θ
}

func (*paths) appetite(place) appetite { return appetite{} }
func (*paths) end(error)               {}
func (p *paths) restore(c *checkpoint) { p.pathState = c.Paths }

func (p *paths) save(c *checkpoint) error {
	c.Paths = p.pathState
	return nil
}

func (p *paths) consume(d delivery) {
	for j, run := range d.rows.Run {
		if run >= pathRuns || d.rows.Theta.Len == 0 || len(p.Data) > pathNumbers {
			continue
		}
		if p.Seen[run] == p.Next[run] {
			p.Data = append(append(p.Data, float64(run)), d.rows.Theta.Point(j)...)
			p.Next[run] += 1 + p.Seen[run]/pathThinning
		}
		p.Seen[run]++
	}
}

func (p *paths) write() error {
	if p.Data == nil {
		return nil
	}
	width := 1 + p.stream.pilot.Dim
	return p.stream.engine.Folder.WriteArray(record.Paths, p.Data, len(p.Data)/width, width)
}
