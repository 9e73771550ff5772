package engine

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/qsim-project/qsim/framework/internal/host"
	"github.com/qsim-project/qsim/framework/internal/record"
	"github.com/qsim-project/qsim/framework/internal/recovery"
	"github.com/qsim-project/qsim/framework/internal/reference"
	"github.com/qsim-project/qsim/framework/internal/store"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
	"github.com/qsim-project/qsim/framework/vec"
)

// The host keeps of the stream: a sample as large as the pilot, the normal equations
// of an MDP's cost and, if asked, all of it as a log.

const growingLog = "stream/.log.csv"

// watch picks the sample: one step at random from each of many equal stretches.
func (s *stream) watch() {
	total, stretches := s.total, min(s.total, s.pilot.Steps)
	rng := vec.Seed(s.engine.Scenario.Seed).For("sample").Rand(0, 0)
	for k := range stretches {
		lo, hi := k*total/stretches, (k+1)*total/stretches
		s.kept = append(s.kept, lo+rng.IntN(hi-lo))
	}
	if mdp := s.engine.Scenario.Problem.Spec.MDP; mdp != nil {
		s.Equations = recovery.NewEquations(&mdp.Dynamics, s.role.Count)
	}
	s.summed.fixed = s.engine.Batch
}

func (s *stream) observe(b plugin.Batch, _ int) {
	s.engine.timed(&s.summed, b.Steps, func() {
		for k := range b.Steps {
			one, theta := b.Slice(k, k+1), b.Theta(k)
			if _, ok := slices.BinarySearch(s.kept, one.Step); ok {
				s.keep(one)
			}
			if s.Equations != nil && (s.passive == nil || s.InSums < recoveryObservations) {
				s.Equations.Add(&s.engine.Scenario.Problem.Spec.MDP.Dynamics, theta, b.Grad(k))
				s.InSums += b.Agents
			}
			if s.log != nil {
				s.write(one)
			}
		}
	})
}

// sampleShape returns the rows and the agents that the sample has of one step.
func (s *stream) sampleShape() (rows, agents int) {
	return 2*s.pilot.Dim + min(1, len(s.pilot.Ages)), min(s.pilot.Agents, pilotObservations, 1+pilotNumbers/s.pilot.Dim)
}

func (s *stream) keep(one plugin.Batch) {
	rows, agents := s.sampleShape()
	if s.Sample == nil {
		s.Sample = make([]float64, 0, len(s.kept)*rows*agents)
	}
	for row := range slices.Chunk(one.Data, one.Agents) {
		s.Sample = append(s.Sample, row[:agents]...)
	}
	if rows > 2*one.Dim {
		s.Sample = append(s.Sample, slices.Concat(one.Ages, slices.Repeat([]float64{math.NaN()}, agents))[:agents]...)
	}
}

// openLog opens the saved stream, if there is to be one and it is not open yet.
func (s *stream) openLog() (err error) {
	if !s.engine.SaveStream || s.log != nil {
		return nil
	}
	f := s.engine.Folder
	os.Rename(f.Path(record.Log), f.Path(growingLog)) // from an attempt that ended too late
	if s.log, err = f.Append(growingLog); err != nil {
		return err
	}
	if info, err := s.log.Stat(); err != nil || info.Size() < s.LogSize {
		return store.Refuse("%s is shorter than the checkpoint says; remove %s to start again", s.log.Name(), f.Path("checkpoints"))
	}
	if err := s.log.Truncate(s.LogSize); err != nil || s.LogSize > 0 {
		return err
	}
	n, err := fmt.Fprintln(
		s.log,
		strings.Join(slices.Concat([]string{"run", "step"}, store.Numbered("x", s.pilot.Dim), store.Numbered("grad_x", s.pilot.Dim)), ","),
	)
	s.LogSize = int64(n)
	return err
}

func (s *stream) write(one plugin.Batch) {
	var text []byte
	for j := range one.Agents {
		text = strconv.AppendInt(append(strconv.AppendInt(text, int64(j), 10), ','), int64(one.Step), 10)
		text = append(store.AppendPoint(text, vec.BlockOf(2*one.Dim, one.Agents, one.Data), j), '\n')
	}
	if _, err := s.log.Write(text); err != nil {
		s.engine.failDisk(err)
	}
	s.LogSize += int64(len(text))
}

// finish writes what was kept.
func (s *stream) finish() error {
	f := s.engine.Folder
	if s.Steps == 0 {
		return nil
	}
	if s.Sample == nil {
		s.keep(s.pilot.Slice(0, 1))
	}
	if s.offersCost && s.Error == "" && s.passive != nil {
		if err := s.writeReference(); err != nil {
			return err
		}
	}
	s.close()
	rows, agents := s.sampleShape()
	err := f.WriteArray(record.Observations, s.Sample, len(s.Sample)/(rows*agents), rows, agents)
	if err == nil && s.Equations != nil {
		err = f.WriteArray(record.Equations, s.Equations.Sums, len(s.Equations.Sums)/s.Equations.Clusters, s.Equations.Clusters)
	}
	if err == nil { // the stream may have ended before the last checkpoint
		err = s.openLog()
	}
	if err == nil && s.log != nil {
		err = cmp.Or(s.log.Sync(), os.Rename(s.log.Name(), f.Path(record.Log)))
	}
	return err
}

// writeReference draws from the Gibbs law of the learner's own cost, while it is there to be asked.
func (s *stream) writeReference() error {
	cost := &host.Offered{Learner: s.learner}
	law, err := reference.Gibbs(reference.Target{Cost: cost, Beta: s.engine.Scenario.Problem.Spec.Beta, Centre: s.restart.Mean, Work: 1 << 15})
	if cost.Err != nil {
		s.engine.fail(&s.Part, s.role, cost.Err)
		return nil
	} else if err != nil {
		s.Warnings = append(
			s.Warnings,
			result.Warning{Code: "no-reference", Text: fmt.Sprintf("The learner's own cost gives no reference law: %v.", err)},
		)
		return nil
	}
	draws := law.Draw(1<<14, vec.Seed(s.engine.Scenario.Seed).For("offered"))
	return s.engine.Folder.WriteArray(record.Reference, draws.Flat(), draws.Dim, draws.Len)
}
