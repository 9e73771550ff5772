// Package plugins lists the learners, samplers and estimators that are built into qsim.
package plugins

import (
	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/plugins/estimators/episodes"
	"github.com/qsim-project/qsim/plugins/estimators/field"
	"github.com/qsim-project/qsim/plugins/estimators/mdp"
	"github.com/qsim-project/qsim/plugins/estimators/parametric"
	"github.com/qsim-project/qsim/plugins/estimators/terms"
	"github.com/qsim-project/qsim/plugins/estimators/twin"
	"github.com/qsim-project/qsim/plugins/learners/audit"
	"github.com/qsim-project/qsim/plugins/learners/checkpoints"
	"github.com/qsim-project/qsim/plugins/learners/iid"
	"github.com/qsim-project/qsim/plugins/learners/qlearning"
	"github.com/qsim-project/qsim/plugins/learners/reinforce"
	"github.com/qsim-project/qsim/plugins/learners/replay"
	"github.com/qsim-project/qsim/plugins/learners/sgd"
	"github.com/qsim-project/qsim/plugins/samplers/killed"
	"github.com/qsim-project/qsim/plugins/samplers/multikernel"
	"github.com/qsim-project/qsim/plugins/samplers/psgld"
	"github.com/qsim-project/qsim/plugins/samplers/sgld"
)

// Builtin returns the built-in plugins.
func Builtin() []plugin.Plugin {
	all := []plugin.Plugin{
		iid.Plugin(), sgd.Plugin(), reinforce.Plugin(), qlearning.Plugin(), audit.Plugin(), checkpoints.Plugin(), replay.Plugin(),
		psgld.Plugin(), multikernel.Plugin(), sgld.Plugin(), killed.Plugin(),
		field.Plugin(), parametric.Plugin(), mdp.Plugin(), episodes.Plugin(), terms.Plugin(), twin.Plugin(),
	}
	for i := range all {
		all[i].Repeatable = true
	}
	return all
}
