// Package record is what sampling leaves in a run folder for the analysis.
package record

import (
	"cmp"
	"io/fs"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/problem"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// The versions of the run folder and of result.json. The result has only ever gained fields.
const (
	Format       = 2
	ResultFormat = 1
)

// The files that sampling writes. The record comes last, and so marks its end.
const (
	File         = "stream/record.json"
	Observations = "stream/observations.npy" // as (step, θ then g then any age, agent)
	Paths        = "stream/paths.npy"        // as (row, run then θ)
	Reference    = "stream/reference.npy"    // draws from the law of a learner's own cost
	Log          = "stream/log.csv"
)

// Samples returns the name of a sampler's final states.
func Samples(name string) string { return "samples/" + name + ".csv" }

// Traces returns the name of a sampler's history.
func Traces(name string) string { return "traces/" + name + ".npy" }

// Fits returns the name of an estimator's fit.
func Fits(name string) string { return "fits/" + name + ".json" }

// A Record says how sampling went.
type Record struct {
	Dim         int                   `json:"dim"`
	Coordinates []string              `json:"coordinates"`
	Restart     problem.LawSpec       `json:"restart"` // π, as the passive samplers were told it
	Fitted      bool                  `json:"restart_fitted"`
	Learner     Stream                `json:"learner"`
	Samplers    map[string]*Sampler   `json:"samplers"`
	Estimators  map[string]*Estimator `json:"estimators,omitempty"`
	// Broken says that a plugin broke down, so that resuming may yet finish the run.
	Broken bool `json:"broken"`
}

// A Part is how one plugin fared.
type Part struct {
	Error    string           `json:"error,omitempty"`
	BadInput bool             `json:"bad_input,omitempty"`
	Warnings []result.Warning `json:"warnings,omitempty"`
	Traits   *plugin.Traits   `json:"traits,omitempty"` // nil if the plugin declared none
}

// A Stream is the learner's part.
type Stream struct {
	Part
	Schema   string    `json:"schema,omitempty"`
	Steps    int       `json:"steps"`
	Distinct int       `json:"distinct"`
	Low      []float64 `json:"low"` // of all observed θ
	High     []float64 `json:"high"`
	Ended    bool      `json:"ended,omitempty"` // by the learner, before all the steps that were wanted
	// OwnRows says that estimators read the learner's own rows, and Rows is how many were read.
	OwnRows bool      `json:"own_rows,omitempty"`
	Rows    int       `json:"rows,omitempty"`
	Last    []float64 `json:"last,omitempty"` // θ in the last of those rows
}

// An Estimator is an estimator's part.
type Estimator struct {
	Part
	Rows int `json:"rows"` // that it was shown
}

// A Sampler is a sampler's part.
type Sampler struct {
	Part
	Steps    []int                        `json:"steps"`            // at which the trace has its draws
	Series   map[string][][]result.Number `json:"series"`           // at those steps
	Stride   int                          `json:"stride,omitempty"` // the learner's steps to one of a passive sampler's
	FrozenAt int                          `json:"frozen_at,omitempty"`
	Mean     []result.Number              `json:"mean"`
	SD       []result.Number              `json:"sd"`
}

// WriteTrace writes the chains' positions at each recorded step, as (chain, draw, dim).
func WriteTrace(f folder.Folder, name string, draws []vec.Block) error {
	dim, chains := draws[0].Dim, draws[0].Len
	var rows []vec.Row
	for _, x := range draws {
		for i := range dim {
			rows = append(rows, x.Row(i))
		}
	}
	data := make([]float64, 0, chains*len(rows))
	for c := range chains {
		for _, row := range rows {
			data = append(data, row[c])
		}
	}
	return f.WriteArray(Traces(name), data, chains, len(draws), dim)
}

// ReadTrace is the inverse of WriteTrace.
func ReadTrace(f folder.Folder, name string) ([]vec.Block, error) {
	data, shape, err := f.ReadArray(Traces(name), 3)
	if err != nil {
		return nil, err
	}
	draws := make([]vec.Block, shape[1])
	for d := range draws {
		draws[d] = vec.NewBlock(shape[2], shape[0])
		for c := range shape[0] {
			draws[d].SetPoint(c, data[(c*shape[1]+d)*shape[2]:][:shape[2]])
		}
	}
	return draws, nil
}

// Seen is a sample of the stream. Observation j is agent j mod Agents's.
type Seen struct {
	Theta, Grad vec.Block
	Ages        vec.Row // nil if the learner gave none
	Agents      int
}

// ReadSeen reads the sample of the stream. It is empty if there was no stream.
func ReadSeen(f folder.Folder, dim int) (Seen, error) {
	if !f.Has(Observations) {
		return Seen{}, nil
	}
	data, shape, err := f.ReadArray(Observations, 3)
	if err != nil {
		return Seen{}, err
	} else if shape[1] < 2*dim {
		return Seen{}, &fs.PathError{Op: "read", Path: f.Path(Observations), Err: fs.ErrInvalid}
	}
	rows, agents := shape[1], shape[2]
	all := vec.NewBlock(rows, shape[0]*agents)
	for k := range shape[0] {
		all.Slice(k*agents, (k+1)*agents).Copy(vec.BlockOf(rows, agents, data[k*rows*agents:]))
	}
	seen := Seen{Theta: all.Rows(0, dim), Grad: all.Rows(dim, 2*dim), Agents: agents}
	if rows > 2*dim {
		seen.Ages = all.Row(2 * dim)
	}
	return seen, nil
}

// Declared returns the plugin's traits, which are all zero if it declared none.
func (p Part) Declared() plugin.Traits { return *cmp.Or(p.Traits, &plugin.Traits{}) }

// A PathSample is some of the rows of the first few runs, in the order in which they came.
type PathSample struct {
	Run   vec.Row
	Theta vec.Block
}

// ReadPaths reads the sample of paths.
func ReadPaths(f folder.Folder, dim int) (PathSample, error) {
	if !f.Has(Paths) { // no run had a low enough number
		return PathSample{Theta: vec.NewBlock(dim, 0)}, nil
	}
	data, shape, err := f.ReadArray(Paths, 2)
	if err != nil {
		return PathSample{}, err
	} else if shape[1] != 1+dim {
		return PathSample{}, folder.Refuse("%s does not belong to this run", f.Path(Paths))
	}
	all := vec.NewBlock(shape[1], shape[0])
	for j := range all.Len {
		all.SetPoint(j, data[j*all.Dim:][:all.Dim])
	}
	return PathSample{all.Row(0), all.Rows(1, all.Dim)}, nil
}
