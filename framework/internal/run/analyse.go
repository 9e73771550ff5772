package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qsim-project/qsim/framework/internal/run/analysis"
	"github.com/qsim-project/qsim/framework/internal/run/folder"
	"github.com/qsim-project/qsim/framework/internal/run/legacy"
	"github.com/qsim-project/qsim/framework/internal/run/record"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/internal/verdict"
	"github.com/qsim-project/qsim/scenarios"
)

// Analyse builds the analysis and the reports from the folder of a run or a sweep. It needs no plugin.
func Analyse(ctx context.Context, dir string, options Options) (*Outcome, error) {
	options.SamplesOnly = false
	return newRunner(options).analyseFolder(ctx, folder.Folder(dir))
}

func (o *runner) analyseFolder(ctx context.Context, f folder.Folder) (*Outcome, error) {
	if f.Has(sweepFile) {
		return o.analyseSweep(ctx, f)
	}
	m, unlock, err := openRun(f)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return o.analyse(ctx, f, m)
}

// readFinished reads the scenario and the record of a run whose plugins have finished.
func readFinished(f folder.Folder, m *manifest) (*scenarios.Scenario, *record.Record, error) {
	if !f.Has(record.File) {
		return nil, nil, folder.Refuse("the run in %s has not finished; continue it with: qsim resume %s", f, f)
	}
	rec := &record.Record{}
	if err := f.ReadJSON(record.File, rec); err != nil {
		return nil, nil, err
	}
	s, err := scenarios.Load(f.Path(scenarioFile), scenarios.Options{Describe: m.describe, Finished: true, Format1: m.Format == 1, Follow: m.Follow})
	if err != nil {
		return nil, nil, err
	}
	if s.Written() != m.Scenario {
		return nil, nil, folder.Refuse(
			"%s has changed since the run, whose text is in %s; put it back, or run the new one afresh",
			f.Path(scenarioFile),
			manifestFile,
		)
	} else if slices.ContainsFunc(s.Samplers, func(r *scenarios.Role) bool { return rec.Samplers[r.Name] == nil }) ||
		slices.ContainsFunc(s.Estimators, func(r *scenarios.Role) bool { return rec.Estimators[r.Name] == nil }) {
		return nil, nil, folder.Refuse("%s is damaged", f.Path(record.File))
	}
	return s, rec, nil
}

// checkSamples refuses a finished sampler's files if they are missing or cut short.
// It need not look at the traces if an analysis will read them.
func checkSamples(f folder.Folder, s *scenarios.Scenario, rec *record.Record, traces bool) error {
	for _, role := range s.Samplers {
		if rec.Samplers[role.Name].Error != "" {
			continue
		}
		name := f.Path(record.Samples(role.Name))
		text, err := os.ReadFile(name)
		if rows := bytes.Count(text, []byte("\n")) - 1; err == nil && rows != role.Count {
			err = fmt.Errorf("%s has %d whole rows, where %d were written", name, max(0, rows), role.Count)
		}
		if err == nil && traces {
			_, err = record.ReadTrace(f, role.Name)
		}
		if err != nil {
			return folder.Refuse("the files of the sampler %s are damaged: %v; restore them, or run %s afresh", role.Name, err, f.Path(scenarioFile))
		}
	}
	return nil
}

// analyse writes result.json last, so that a folder which has it is complete.
func (o *runner) analyse(ctx context.Context, f folder.Folder, m *manifest) (*Outcome, error) {
	s, rec, err := readFinished(f, m)
	if err != nil {
		return nil, err
	}
	if err := checkSamples(f, s, rec, o.SamplesOnly); err != nil {
		return nil, err
	}
	for _, in := range m.Inputs {
		if hash, err := folder.Hash(f.Path(in.Path)); err == nil && hash != in.SHA256 {
			o.Notice(f.Path(in.Path) + " has changed since the run, so the scores may be wrong")
		}
	}
	if s, _, err = schedule(s); err != nil {
		return nil, err
	}
	if m.Format == 1 {
		legacy.Complete(s, rec)
	}
	if m.Notes != nil {
		s.Unused.Notes = m.Notes
	}
	r := analysis.Summary(s, rec)
	r.Version, r.Chosen, r.Provenance = Version(), m.Chosen, m.provenance()
	r.Live, r.Copies = o.live, m.copies(f)
	r.Cell = cellOf(f)
	if r.Live {
		r.Written = time.Now().Truncate(time.Second)
	}
	if column := s.Unused.Ends; column != "" && r.Learner != nil {
		r.Learner.Warnings = append(r.Learner.Warnings, result.Warning{Code: "dropped-ends", Key: "problem.mdp.table", Text: fmt.Sprintf(
			"The qsim that made this run ignored the table's column %q, so no episode ever ended. It is analysed as it was run. Run the scenario afresh.", column)})
	}
	for _, p := range m.Plugins {
		r.Plugins = append(r.Plugins, result.Plugin{Name: p.Name, Version: p.Version, SHA256: p.SHA256})
	}
	if !o.SamplesOnly {
		o.Progress("analysis", 0, 1)
		defer o.Progress("analysis", 1, 1)
		if err := analysis.Analyse(ctx, r, s, rec, f, o.Jobs, o.Progress); err != nil {
			return nil, err
		}
	}
	r.Verdict = verdict.Of(r, !o.SamplesOnly)
	if !o.SamplesOnly {
		if err := publish(f, o.Report, r); err != nil {
			return nil, err
		}
	}
	if err := f.WriteJSON(resultFile, r); err != nil {
		return nil, err
	}
	return &Outcome{Dir: string(f), Result: r}, failure(r, rec)
}

// cellOf returns a run's place in the sweep that holds it, or nil.
func cellOf(f folder.Folder) *result.Cell {
	var m sweepManifest
	path, _ := filepath.Abs(string(f))
	name := filepath.Base(path)
	cell, err := strconv.Atoi(name)
	if err != nil || f.ReadJSON("../../"+sweepFile, &m) != nil || cell < 0 || cell >= m.Grid.Cells() {
		return nil
	}
	return &result.Cell{Name: name, Settings: m.Grid.Sets(cell)}
}

func publish[T any](f folder.Folder, report func(T) (map[string][]byte, error), r T) error {
	if dropFolders(r); report == nil {
		return nil
	}
	files, err := report(r)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err == nil {
			err = f.WriteBytes(name, files[name])
		}
	}
	return err
}

func (o *runner) readOutcome(f folder.Folder, rec *record.Record) (*Outcome, error) {
	r := &result.Result{}
	if err := f.ReadJSON(resultFile, r); err != nil {
		return nil, err
	}
	if r.Verdict.Colour == "" { // an earlier release stored none
		r.Verdict = verdict.Of(r, !o.SamplesOnly)
	}
	return &Outcome{Dir: string(f), Result: r}, failure(r, rec)
}

// failure returns what went wrong in a run that came to its end.
func failure(r *result.Result, rec *record.Record) error {
	parts := []record.Part{rec.Learner.Part}
	for _, name := range r.Order {
		if part := rec.Samplers[name]; part != nil {
			parts = append(parts, part.Part)
		}
	}
	for _, name := range r.EstimatorOrder {
		if part := rec.Estimators[name]; part != nil {
			parts = append(parts, part.Part)
		}
	}
	var failures []string
	status := 1
	for _, part := range parts {
		if part.Error != "" && !slices.Contains(failures, part.Error) {
			failures = append(failures, part.Error)
		}
		if part.BadInput {
			status = 2
		}
	}
	switch {
	case failures != nil:
		return statusError{errors.New(strings.Join(failures, "\n")), status}
	case r.Missed != nil:
		return statusError{fmt.Errorf("[expect] was missed: %s", strings.Join(r.Missed, "; ")), 3}
	}
	return nil
}
