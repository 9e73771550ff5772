package certify

import (
	"errors"
	"hash/crc32"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/study/fit"
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/vec"
)

// playEstimator shows an estimator a made-up stream, and returns its last fit as JSON.
func (b *Bench) playEstimator(m Manner) (string, error) {
	s, err := b.start(m, nil)
	if err != nil {
		return "", err
	}
	defer func() { s.close() }()
	rows := madeUp(plugin.Batch{Steps: steps, Agents: b.Agents, Dim: 2, Data: make([]float64, steps*4*b.Agents)}).Rows()
	switch b.Schema {
	case plugin.Episodes:
		rows = madeUpEpisodes(rows.Len())
	case plugin.Audit:
		rows = madeUpAudit(rows.Len())
	case plugin.Checkpoints:
		rows.Grad = vec.Block{}
	}
	size := m.Batch * (b.Agents - 1) // so that the cuts fall within the steps
	for k := 0; k*size < rows.Len(); k++ {
		if k > 0 && k*m.Batch == m.RestartAt {
			next, err := b.takeOver(s, m)
			if err != nil {
				return "", err
			}
			s.close()
			s = next
		}
		if err := s.Observe(rows.Slice(k*size, min(rows.Len(), (k+1)*size))); err != nil {
			return "", err
		}
		if m.AskEarly && k == 2 {
			if _, _, err := s.Fit(); err != nil {
				return "", err
			}
		}
	}
	fitted, text, err := s.Fit()
	if err != nil {
		return "", err
	}
	if err := fit.Check(fitted, s.problem, nil); err != nil {
		return "", s.Faultf("returned a fit that qsim cannot use: %v", err)
	}
	return text, nil
}

// madeUpEpisodes returns some steps of an agent that comes to prefer its second action.
func madeUpEpisodes(n int) plugin.Rows {
	rng := vec.Seed(1).Rand(0, 0)
	rows := plugin.Rows{Run: make([]int, n), StateNames: map[int]string{0: "a", 1: "b"}, ActionNames: map[int]string{0: "stay", 1: "go"}}
	for j := range n {
		rows.Step, rows.Episode = append(rows.Step, j/200), append(rows.Episode, j/10)
		rows.State, rows.Action = append(rows.State, rng.IntN(2)), append(rows.Action, rng.IntN(2*n-j)/n^1)
	}
	return rows
}

func (b *Bench) earlyFits() error {
	if !b.Repeatable {
		return unclaimed("it does not claim to be repeatable")
	}
	return b.same(Manner{Batch: 7, AskEarly: true}, "when it was asked for a fit along the way")
}

const mostRows = 600

// readRows returns the numbers of a learner's first rows, which it asks for so many at a time.
func (b *Bench) readRows(m Manner, size int) (all []float64, _ error) {
	s, err := b.start(m, nil)
	if err != nil {
		return nil, err
	}
	defer func() { s.close() }()
	if !s.OffersRows && b.Schema != "" {
		return nil, errors.New("it has a schema of rows, but offers none")
	} else if !s.OffersRows {
		return nil, unclaimed("it has none, so estimators get rows made from its batches")
	}
	for from, calls := 0, 0; from < mostRows && calls < mostRows; calls++ {
		if calls > 0 && calls*size == m.RestartAt {
			next, err := b.takeOver(s, m)
			if err != nil {
				return nil, err
			}
			s.close()
			s = next
		}
		rows, ended, err := s.ReadRows(from, min(size, mostRows-from), s.stream.Dim, false)
		for j := 0; j < rows.Len() && err == nil; j++ {
			if all = append(all, float64(rows.Run[j]), float64(rows.Step[j])); rows.State != nil {
				all = append(all, float64(rows.Episode[j]), float64(rows.State[j]), float64(rows.Action[j]))
			} else if rows.Records != nil {
				all = append(all, float64(crc32.ChecksumIEEE([]byte(rows.Records[j]))))
			} else if rows.Grad.Len == 0 {
				all = append(all, rows.Theta.Point(j)...)
			} else {
				all = slices.Concat(all, rows.Theta.Point(j), rows.Grad.Point(j))
			}
		}
		if from += rows.Len(); err != nil || ended {
			return all, err
		}
	}
	return all, nil
}

// ownRows reads a learner's own rows in two sizes, which must give the same.
func (b *Bench) ownRows() error {
	whole, err := b.readRows(Manner{}, mostRows)
	if err != nil {
		return err
	}
	pieces, err := b.readRows(Manner{}, 7)
	if err == nil && b.Repeatable && !slices.Equal(whole, pieces) {
		err = errors.New("its rows changed with the number that were asked for at once")
	}
	return err
}
