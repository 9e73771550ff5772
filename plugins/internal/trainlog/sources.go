package trainlog

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/qsim-project/qsim/framework/table"
)

// A source is one file of the log.
type source struct {
	path string
	run  string // the name of its run, unless a column gives that

	// A checkpoint is one row, whose step is a number in its name. Those of one run have one series.
	checkpoint, epoch bool
	step              float64
	series            string
}

var (
	arrayFile  = regexp.MustCompile(`(?i)\.(npz|safetensors)(\.csv)?$`) // a run folder keeps what it used of one as CSV
	extensions = regexp.MustCompile(`(?i)\.[a-z]+(\.gz)?$`)

	// A number in a name may be labelled by a word before it, or by one after it, as in model_500_steps.
	labelled = regexp.MustCompile(`(?i)([a-z]*)[^a-z\d/]*(\d+(\.\d+)?)(k\b|[-_]?(?:steps|iters|epochs)\b)?`)

	// The labels of counters, with the best first.
	counterWords = []*regexp.Regexp{
		regexp.MustCompile(`(?i)(steps?|iters?|iterations?|updates?|^it)$`),
		regexp.MustCompile(`(?i)(epochs?|^ep)$`),
		regexp.MustCompile(`(?i)(checkpoint|ckpt|round)$`),
	}
	runWord    = regexp.MustCompile(`(?i)(seed|run|trial|agent|log|history|version|fold|rank|^fp|^bf)$`)
	metricWord = regexp.MustCompile(`(?i)(loss|acc|accuracy|score|reward)$`)
)

// How surely a file's name shows it to be a checkpoint. The two add up.
const (
	numberInName  = 1 // and not in its folder's
	numberHasWord = 2
)

// findSources names the files' runs, and tells checkpoints from logs. It also returns the files that
// lie among checkpoints but have no place in their order, such as last.npz.
func findSources(paths []string) (all []source, unplaced []string) {
	if len(paths) == 0 {
		return nil, nil
	}
	root := filepath.Dir(paths[0])
	for _, path := range paths {
		for root != filepath.Dir(root) && !strings.HasPrefix(path, root+"/") {
			root = filepath.Dir(root)
		}
	}
	sureness, best, asSure := map[string]int{}, 0, 0
	for _, path := range paths {
		name, _ := filepath.Rel(root, path)
		s := source{path: path, run: extensions.ReplaceAllString(name, "")}
		if arrayFile.MatchString(name) && len(paths) > 1 {
			sureness[path] = s.readName(arrayFile.ReplaceAllString(name, ""))
		}
		if sureness[path] > best {
			best, asSure = sureness[path], 0
		}
		if all = append(all, s); sureness[path] == best {
			asSure++
		}
	}
	all = slices.DeleteFunc(all, func(s source) bool {
		sure, isArray := sureness[s.path]
		stray := isArray && sure < best && 2*asSure >= len(sureness)
		if stray {
			unplaced = append(unplaced, s.run)
		}
		return stray
	})
	return all, unplaced
}

// A count is a number in a name, with its place there.
type count struct {
	from, to int
	value    float64
	word     string
	whole    bool
	rank     int // in counterWords, or past their end
}

func countsIn(name string) (all []count) {
	for _, at := range labelled.FindAllStringSubmatchIndex(name, -1) {
		c := count{from: at[4], to: at[1], word: name[at[2]:at[3]], whole: at[6] < 0, rank: len(counterWords)}
		c.value, _ = strconv.ParseFloat(name[at[4]:at[5]], 64)
		if after := name[at[5]:at[1]]; strings.EqualFold(after, "k") {
			c.value, c.whole = 1000*c.value, true
		} else if after != "" {
			c.word = after
		}
		if rank := slices.IndexFunc(counterWords, func(words *regexp.Regexp) bool { return words.MatchString(c.word) }); rank >= 0 {
			c.rank = rank
		}
		all = append(all, c)
	}
	return all
}

// readName takes a file for a checkpoint if its name has a counter, and says how surely.
// The counter is the number with the best label, or else the last, unless that numbers a run.
// It may be a folder's, as in checkpoint-500/model.safetensors.
func (s *source) readName(name string) (sureness int) {
	counts := countsIn(name)
	var counter *count
	for i, c := range counts {
		if c.whole && !metricWord.MatchString(c.word) && (counter == nil || c.rank <= counter.rank) {
			counter = &counts[i]
		}
	}
	if counter == nil || runWord.MatchString(counter.word) {
		return 0
	}
	s.checkpoint, s.step, s.epoch = true, counter.value, counter.rank == 1
	for _, c := range slices.Backward(counts) { // what changes within a run is no part of its series
		inName := !strings.Contains(name[c.to:], "/")
		isMetric := metricWord.MatchString(c.word) || c.word == "" && !c.whole && c.from > counter.from
		if c == *counter && inName {
			sureness += numberInName
		}
		if c == *counter || isMetric || c.rank < len(counterWords) && (inName || c.value == counter.value) {
			name = name[:c.from] + "*" + name[c.to:]
		}
	}
	if s.series = name; counter.rank < len(counterWords) {
		sureness += numberHasWord
	}
	return sureness
}

// open opens the file, and settles whether it is a checkpoint.
func (s *source) open(o *Options) (*table.Table, error) {
	if !s.checkpoint {
		return table.OpenLog(s.path, o.RunColumn, o.StepColumn, o.GroupColumn)
	}
	t, err := table.OpenCheckpoint(s.path)
	if err != nil {
		return nil, err
	}
	if s.checkpoint, s.epoch = t.Checkpoint, s.epoch && t.Checkpoint; s.checkpoint {
		s.run = s.series
	}
	return t, nil
}
