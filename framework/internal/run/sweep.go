package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/sweep"
	"github.com/qsim-project/qsim/scenarios"
)

const (
	sweepFile = "sweep.json"
	causeFile = "error.txt" // in the folder of a cell that failed without a result
)

// A Plan says what to sweep over. It adds to the scenario's [sweep] table.
type Plan struct {
	Vary  []string // each KEY=A,B,C
	Seeds int
	Slurm *Slurm // nil to run here
}

// A sweepManifest keeps the scenario as it was written, so that settings over [params] still move together.
type sweepManifest struct {
	manifest
	Grid       sweep.Grid `json:"grid"`
	Sets       []string   `json:"sets"`
	Name       string     `json:"name"`
	Dir        string     `json:"dir"` // of the scenario's file; empty for a built-in, whose tables are in inputs/
	WorkDir    string     `json:"work_dir"`
	Title      string     `json:"title"`
	Samplers   []string   `json:"samplers"`
	Estimators []string   `json:"estimators,omitempty"` // those that get rows
}

// Sweep runs a grid of settings and seeds, each into a run folder of its own. A cell that fails is
// recorded, and the rest go on.
func Sweep(ctx context.Context, scenario string, plan Plan, options Options) (*Outcome, error) {
	o := newRunner(options)
	s, src, err := o.read(ctx, scenario, false)
	if first, errGrid := sweep.NewGrid(plan.Vary, 0, 1); err != nil && errGrid == nil { // only --vary may give a key that is required
		src.close()
		trial := *o
		trial.Sets = slices.Concat(o.Sets, first.Sets(0)[:len(first.Keys)])
		s, src, err = trial.read(ctx, scenario, false)
	}
	defer src.close()
	if err != nil {
		return nil, err
	}
	m, err := o.planSweep(ctx, s, src, plan)
	if err != nil {
		return nil, err
	}
	m.Command = commandFor("sweep", scenario, o.Sets)
	for _, axis := range plan.Vary {
		m.Command = append(m.Command, "--vary", axis)
	}
	if plan.Seeds > 0 {
		m.Command = append(m.Command, "--seeds", strconv.Itoa(plan.Seeds))
	}
	if plan.Slurm != nil {
		_, scripts, err := plan.Slurm.prepare(ctx, folder.Folder(cmp.Or(o.Out, "runs/"+src.name())), m, o)
		if err != nil {
			return nil, err
		} else if plan.Slurm.DryRun != nil {
			_, err = fmt.Fprintf(plan.Slurm.DryRun, "%s\n# Once the array has ended, a second job runs: qsim report\n", scripts[0])
			return nil, err
		}
	}
	f, unlock, err := folder.Create(o.Out, src.name()+"-sweep")
	if err != nil {
		return nil, err
	}
	err = f.WriteJSON(sweepFile, m)
	if err == nil {
		err = m.settle(f)
	}
	unlock()
	if err != nil {
		return nil, err
	}
	return o.continueSweep(ctx, f, plan.Slurm)
}

func (o *runner) planSweep(ctx context.Context, s *scenarios.Scenario, src source, plan Plan) (*sweepManifest, error) {
	grid, err := sweep.NewGrid(slices.Concat(s.Sweep.Vary, plan.Vary), s.Seed, cmp.Or(plan.Seeds, s.Sweep.Seeds))
	if err != nil {
		return nil, badInput(err)
	}
	base, err := o.newManifest(ctx, s)
	if err != nil {
		return nil, err
	}
	m := &sweepManifest{manifest: *base, Grid: grid, Sets: o.Sets, Name: src.shown, Title: s.Title}
	for _, r := range s.Samplers {
		m.Samplers = append(m.Samplers, r.Name)
	}
	for _, r := range s.Estimators {
		if len(s.Samplers) == 0 || r.Plugin.Needs != "mdp" { // an MDP's error is on each sampler's row
			m.Estimators = append(m.Estimators, r.Name)
		}
	}
	// A bad value fails its own cells. A mistake that no cell escapes, such as a misspelt key, stops the sweep.
	var mistake error
	var idle map[string]bool // the params that no cell uses
	settings, sound := grid.Cells()/len(grid.Seeds), false
	for k := range min(settings, 64) {
		cell := k * 7919 % settings * len(grid.Seeds) // a prime stride mixes the values of every key
		s, err := o.load(ctx, src.path, scenarios.Options{Name: src.shown, Sets: slices.Concat(o.Sets, grid.Sets(cell))})
		if err == nil && s.Learner == nil && s.Samplers == nil {
			err = badInput(errNothing)
		} else if err == nil {
			if !sound {
				idle = s.Unused.Params
			}
			maps.DeleteFunc(idle, func(name string, _ bool) bool {
				_, here := s.Unused.Params[name]
				return !here
			})
			sound, err = true, m.add(ctx, o.host, s)
		}
		mistake = cmp.Or(mistake, err)
	}
	if !sound {
		return nil, mistake
	} else if err := o.checkParams(s, idle, grid.Keys); err != nil {
		return nil, err
	}
	dir, errDir := filepath.Abs(filepath.Dir(src.path))
	m.WorkDir, err = os.Getwd()
	m.Scenario, m.Dir = s.Written(), dir
	if src.temp != "" {
		m.Dir = ""
		for i, in := range m.Inputs {
			if inside := within(dir, in.Path); inside != "" {
				m.Inputs[i].Source, m.Inputs[i].Path = in.Path, "inputs/"+inside
			}
		}
	}
	return m, cmp.Or(errDir, err, m.identify(ctx, o.host))
}

// reopenSweep returns a sweep's manifest, and a runner with the options that it was started with.
func (o *runner) reopenSweep(ctx context.Context, f folder.Folder) (*sweepManifest, *runner, error) {
	m := &sweepManifest{}
	if err := readManifest(f, sweepFile, m, &m.manifest); err != nil {
		return nil, nil, err
	}
	o = o.continuing(&m.manifest)
	return m, o, m.reopen(ctx, f, o.host)
}

func (o *runner) continueSweep(ctx context.Context, f folder.Folder, cluster *Slurm) (*Outcome, error) {
	unlock, err := f.Lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	o.sayIfUnguarded(f)
	m, o, err := o.reopenSweep(ctx, f)
	if err != nil {
		return nil, err
	}
	if cluster != nil {
		unlock() // for the job that builds the report
		return cluster.submit(ctx, f, m, o)
	}
	if err := o.runCells(ctx, f, m, 0, 1); errors.Is(err, context.Canceled) {
		return &Outcome{Dir: string(f)}, fmt.Errorf("%w\nTo continue: qsim resume %s", interruption{}, f)
	} else if err != nil {
		return nil, err
	}
	return o.summarise(f, m)
}
