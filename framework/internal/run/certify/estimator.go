package certify

import (
	"errors"
	"slices"

	"github.com/qsim-project/qsim/framework/internal/study/fit"
	"github.com/qsim-project/qsim/framework/plugin"
)

// playEstimator shows an estimator a made-up stream, and returns its last fit as JSON.
func (b *Bench) playEstimator(m Manner) (string, error) {
	s, err := b.start(m, nil)
	if err != nil {
		return "", err
	}
	defer func() { s.close() }()
	rows := madeUp(plugin.Batch{Steps: steps, Agents: b.Agents, Dim: 2, Data: make([]float64, steps*4*b.Agents)}).Rows()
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

func (b *Bench) earlyFits() error {
	if !b.Repeatable {
		return unclaimed("it does not claim to be repeatable")
	}
	return b.same(Manner{Batch: 7, AskEarly: true}, "when it was asked for a fit along the way")
}

// ownRows reads a learner's own rows in two sizes, which must give the same.
func (b *Bench) ownRows() error {
	const most = 600
	read := func(size int) (all []float64, _ error) {
		s, err := b.start(Manner{}, nil)
		if err != nil {
			return nil, err
		}
		defer s.close()
		if !s.OffersRows {
			return nil, unclaimed("it has none, so estimators get rows made from its batches")
		}
		for from, calls := 0, 0; from < most && calls < most; calls++ {
			rows, ended, err := s.ReadRows(from, min(size, most-from), s.stream.Dim)
			for j := range rows.Len() {
				if err == nil {
					all = slices.Concat(all, rows.Theta.Point(j), rows.Grad.Point(j), []float64{float64(rows.Run[j]), float64(rows.Step[j])})
				}
			}
			if from += rows.Len(); err != nil || ended {
				return all, err
			}
		}
		return all, nil
	}
	whole, err := read(most)
	if err != nil {
		return err
	}
	pieces, err := read(7)
	if err == nil && b.Repeatable && !slices.Equal(whole, pieces) {
		err = errors.New("its rows changed with the number that were asked for at once")
	}
	return err
}
