package trainlog

import (
	"archive/zip"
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
	// A checkpoint is one row, whose step is the number in its name.
	checkpoint, epoch bool
	step              float64
}

var (
	numberedFile = regexp.MustCompile(`(?i)^(.*?)(\d+)(\D*)\.(npz|safetensors)$`)
	runWord      = regexp.MustCompile(`(?i)(seed|run|trial|agent|log|history)[^a-z/]*$`)
	epochWord    = regexp.MustCompile(`(?i)(epoch|\bep)[^a-z/]*$`)
	extensions   = regexp.MustCompile(`(?i)\.[a-z]+(\.gz)?$`)
)

// findSources names the files' runs, and tells checkpoints from logs.
func findSources(paths []string) (all []source) {
	if len(paths) == 0 {
		return nil
	}
	root := filepath.Dir(paths[0])
	for _, path := range paths {
		for root != filepath.Dir(root) && !strings.HasPrefix(path, root+"/") {
			root = filepath.Dir(root)
		}
	}
	for _, path := range paths {
		name, _ := filepath.Rel(root, path)
		s := source{path: path, run: extensions.ReplaceAllString(name, "")}
		// The last number counts, even if it is a folder's, as in checkpoint-500/model.safetensors.
		if parts := numberedFile.FindStringSubmatch(name); parts != nil && len(paths) > 1 && !runWord.MatchString(parts[1]) && !holdsSteps(path) {
			s.checkpoint, s.epoch, s.run = true, epochWord.MatchString(parts[1]), parts[1]+"*"+parts[3]
			s.step, _ = strconv.ParseFloat(parts[2], 64)
		}
		all = append(all, s)
	}
	return all
}

// holdsSteps reports whether a file of arrays has a whole array of steps, as a log has and a checkpoint has not.
func holdsSteps(path string) bool {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return false
	}
	defer archive.Close()
	const oneNumber = 128 + 8 // bytes, with its header
	return slices.ContainsFunc(archive.File, func(f *zip.File) bool {
		return slices.Contains(stepNames, strings.TrimSuffix(f.Name, ".npy")) && f.UncompressedSize64 > oneNumber
	})
}

func (s source) open() (*table.Table, error) {
	if s.checkpoint {
		return table.OpenCheckpoint(s.path)
	}
	return table.Open(s.path)
}
