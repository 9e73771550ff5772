package replay

import (
	"context"
	"errors"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/plugins/internal/saved"
	"github.com/qsim-project/qsim/plugins/internal/trainlog"
)

// An episodePlayer plays a log of states and actions.
type episodePlayer struct {
	saved.Parts // empty: the rows depend on their place alone
	*trainlog.Episodes
}

func (p *episodePlayer) Info() plugin.Info {
	runs, actions := p.Size()
	return plugin.Info{Schema: plugin.Episodes, Agents: runs, Distinct: actions}
}

func (p *episodePlayer) Traits() plugin.Traits {
	return plugin.Traits{Notes: p.Notes, Skipped: p.Skipped, Used: p.Used}
}

func (*episodePlayer) Fill(context.Context, plugin.Batch) error { return errors.ErrUnsupported }
