// Package plugins lists the learners, samplers and estimators that are built into qsim.
package plugins

import (
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/plugins/episodes"
	"github.com/qsim-project/qsim/plugins/field"
	"github.com/qsim-project/qsim/plugins/iid"
	"github.com/qsim-project/qsim/plugins/killed"
	"github.com/qsim-project/qsim/plugins/mdp"
	"github.com/qsim-project/qsim/plugins/multikernel"
	"github.com/qsim-project/qsim/plugins/parametric"
	"github.com/qsim-project/qsim/plugins/psgld"
	"github.com/qsim-project/qsim/plugins/qlearning"
	"github.com/qsim-project/qsim/plugins/reinforce"
	"github.com/qsim-project/qsim/plugins/replay"
	"github.com/qsim-project/qsim/plugins/sgd"
	"github.com/qsim-project/qsim/plugins/sgld"
)

// Builtin returns the built-in plugins.
func Builtin() []plugin.Plugin {
	all := []plugin.Plugin{
		iid.Plugin(), sgd.Plugin(), reinforce.Plugin(), qlearning.Plugin(), replay.Plugin(),
		psgld.Plugin(), multikernel.Plugin(), sgld.Plugin(), killed.Plugin(),
		field.Plugin(), parametric.Plugin(), mdp.Plugin(), episodes.Plugin(),
	}
	for i := range all {
		all[i].Repeatable = true
	}
	return all
}
