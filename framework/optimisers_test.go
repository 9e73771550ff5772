package framework_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/qsim-project/qsim/framework/result"
)

// penalties is the cost of the logs in testdata/optimisers, but for the weights of its penalties.
const penalties = `[estimator.parametric]
J = 'mean(d, let z = dot(row("f*"), x); softplus(z) - .y * z) + l2 * dot(x, x) / 2 + l1 * sum(abs(x))'
unknown = {l2 = 0.01, l1 = 0.01}`

func TestLogsOfRealOptimisers(t *testing.T) {
	costly(t)
	t.Parallel()
	dir := must(filepath.Abs("testdata/optimisers"))
	fit := func(t *testing.T, log, keys string) (*result.Result, result.Param) {
		r := run(t, fmt.Sprintf("[learner]\nfile = '%s/%s.npz'\n%s\n[data]\nd = '%[1]s/table.csv'\n%[4]s", dir, log, keys, penalties))
		return r, r.Estimators["parametric"].Params["l2"]
	}
	for name, keys := range map[string]string{
		"sgd": "", "coarse": "", "momentum": "momentum = 0.9", "nesterov": "momentum = 0.9\nnesterov = true",
		"dampening": "momentum = 0.9\ndampening = 0.9", "adam": "optimizer = 'adam'", "adamw": "optimizer = 'adamw'\nweight_decay = 0.1",
		"schedule": "momentum = 0.5", "clipping": "clip_norm = 0.4\nminibatch = 32",
	} {
		for _, library := range []string{"pytorch", "optax"} {
			t.Run(library+"-"+name, func(t *testing.T) {
				if t.Parallel(); library == "optax" {
					costly(t)
				}
				r, l2 := fit(t, library+"-"+name, keys)
				within(t, "the L2 weight", float64(l2.Value[0]), 0.05, min(0.005, 3*float64(l2.SE[0])))
				if got := codes(r.Learner.Warnings, r.Estimators["parametric"].Warnings); got != nil {
					t.Error(r.Learner.Warnings, r.Estimators["parametric"].Warnings)
				}
			})
		}
	}
	for _, name := range []string{"momentum", "adam"} {
		r, l2 := fit(t, "pytorch-"+name, "")
		wantWarning(t, r.Learner.Warnings, "optimiser-memory", "")
		if l2.Value[0].Known() {
			t.Error("with the optimiser not undone, the weight is given as", l2)
		}
	}
}
