package fit

import (
	"testing"

	"github.com/qsim-project/qsim/framework/plugin"
	"github.com/qsim-project/qsim/framework/result"
)

func TestThePolicyLeavesTheHabitOnlyForAnActionThatIsStillTaken(t *testing.T) {
	for late, want := range map[float64]int{2: 0, 30: 1} {
		costs, counts := [][]result.Number{{1, -1}}, []float64{100 - late, late}
		fit := &plugin.FittedMDP{
			Costs: costs, Advantages: costs, AdvantagesSE: [][]result.Number{{0.5, 0.5}}, SizeError: 0.5,
			Habit: &plugin.Habit{Early: []float64{50, 50}, Late: counts, All: counts},
			World: &plugin.World{States: []string{"s"}, Actions: []string{"habit", "other"}, Start: []float64{1}, Choices: [][]int{{0, 1}}},
		}
		if got := findPolicy(fit, nil).best[0]; got != want {
			t.Errorf("with the other action in %v%% of the late moves, the policy takes the action %d", late, got)
		}
	}
}
