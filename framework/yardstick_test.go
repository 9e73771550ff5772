package framework_test

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/qsim-project/qsim/framework"
	"github.com/qsim-project/qsim/internal/yardstick"
)

// A measurement is what qsim made of one of the yardstick's logs.
type measurement struct {
	yardstick.Score
	habits    yardstick.Habits
	warnings  []string
	changed   bool
	gradients yardstick.Coverage // of qsim eval, at the supported points of fresh runs
	farOff    int                // how many of those are wrong
}

func measure(t *testing.T, log *yardstick.Log, seed int) measurement {
	m := measurement{Score: log.Score(nil), habits: log.Habits}
	scenario := fmt.Sprintf("[learner]\nfile = %q\n%s%s", write(t, "log.csv", string(log.CSV())), log.Settings, field)
	out, err := try(t, scenario, options(t))
	if err != nil {
		t.Fatal(err)
	}
	e := out.Result.Estimators["field"]
	m.Score, m.changed, m.warnings = log.Score(e.Minima), len(e.Changes) > 0, codes(out.Result.Learner.Warnings, e.Warnings)
	points := log.FreshPoints(seed)
	query := framework.Query{Points: saveArray(t, slices.Concat(points...), len(points), log.Dim)}
	fitted := must(framework.Evaluate(t.Context(), out.Dir, query, options(t)))
	for j, x := range points {
		truth := log.Gradient(x)
		for i := 0; i < log.Dim && fitted.Supported[j]; i++ {
			if m.gradients.Add(fitted.Grad.Row(i)[j], fitted.GradSE.Row(i)[j], truth[i], max(0.02, floats.Norm(truth, 2)/10)) {
				m.farOff++
			}
		}
	}
	t.Logf("%s, close %v, changed %v, %v, eval %v/%d, %s, %v", m.Verdict, m.Close, m.changed, m.warnings, m.gradients, m.farOff, e.Model, log.Habits)
	return m
}

// measureAll measures some logs side by side. QSIM_FIRST_SEED moves a study to other ones, and QSIM_LOGS sets their number.
func measureAll(t *testing.T, first, n int, draw func(seed int) *yardstick.Log) []measurement {
	if given := os.Getenv("QSIM_FIRST_SEED"); given != "" {
		first = must(strconv.Atoi(given))
	}
	if given := os.Getenv("QSIM_LOGS"); given != "" {
		n = must(strconv.Atoi(given))
	}
	all, slots := make([]measurement, n), make(chan int, 2)
	var group sync.WaitGroup
	for k := range n {
		slots <- k
		group.Go(func() {
			t.Run(fmt.Sprint(first+k), func(t *testing.T) { all[k] = measure(t, draw(first+k), first+k) })
			<-slots
		})
	}
	group.Wait()
	return all
}

func countOf(all []measurement, passes func(measurement) bool) (n int) {
	for _, m := range all {
		if passes(m) {
			n++
		}
	}
	return n
}

func isRight(m measurement) bool    { return m.Verdict == "right" }
func isNotWrong(m measurement) bool { return m.Verdict != "wrong" }

func TestSoundLogsAreAnsweredRightly(t *testing.T) {
	costly(t)
	all := measureAll(t, 10_000, seeds(18, 300), func(seed int) *yardstick.Log { return yardstick.Train(yardstick.DrawHabits(seed), seed) })
	atLeast(t, "logs with no wrong number", countOf(all, isNotWrong), len(all), 0.98)
	atLeast(t, "logs with every curvature within 15%", countOf(all, func(m measurement) bool { return m.Close }), len(all), 0.69)
	atLeast(t, "logs with no change", countOf(all, func(m measurement) bool { return !m.changed }), len(all), 0.97)
	quiet := countOf(all, func(m measurement) bool { return isRight(m) && m.warnings == nil })
	atLeast(t, "right answers with no warning", quiet, countOf(all, isRight), 0.95)
	intervals, farOff := map[string]yardstick.Coverage{}, 0
	for _, m := range all {
		for name, c := range map[string]yardstick.Coverage{"places": m.Places, "curvatures": m.Curvatures, "gradients": m.gradients} {
			sum := intervals[m.habits.Batches+" batches, "+name]
			intervals[m.habits.Batches+" batches, "+name] = yardstick.Coverage{Held: sum.Held + c.Held, All: sum.All + c.All}
		}
		farOff += m.farOff
	}
	t.Log("gradients that are wrong:", farOff)
	for _, name := range slices.Sorted(maps.Keys(intervals)) {
		// A log's intervals fail together, so a short study counts each log as one trial.
		margin := float64(seeds(2, 0)) * math.Sqrt(0.88*0.12/(float64(len(all))/3))
		between(t, name+" that their intervals hold", float64(intervals[name].Held)/float64(intervals[name].All), 0.88-margin, 1)
	}
}

func TestSpoiledLogsGiveNoWrongNumber(t *testing.T) {
	costly(t)
	spoilers := yardstick.Spoilers
	spoilerOf := map[yardstick.Habits]yardstick.Spoiler{}
	var mu sync.Mutex
	all := measureAll(t, 20_000, seeds(len(spoilers), 200), func(seed int) *yardstick.Log {
		log := yardstick.Spoil(yardstick.DrawHabits(seed), seed, spoilers[seed%len(spoilers)])
		mu.Lock()
		defer mu.Unlock()
		spoilerOf[log.Habits] = spoilers[seed%len(spoilers)]
		return log
	})
	for _, s := range spoilers {
		verdicts := map[string]int{}
		for _, m := range all {
			if spoilerOf[m.habits].Name == s.Name {
				verdicts[m.Verdict]++
				for _, code := range m.warnings {
					verdicts[code]++
				}
			}
		}
		t.Log(s.Name, verdicts)
	}
	atLeast(t, "logs with no wrong number", countOf(all, isNotWrong), len(all), 0.95)
	mendable := slices.DeleteFunc(slices.Clone(all), func(m measurement) bool { return !spoilerOf[m.habits].Remedy })
	atLeast(t, "logs with a remedy that are answered rightly", countOf(mendable, isRight), len(mendable), 0.8)
}
