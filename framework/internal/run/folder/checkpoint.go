package folder

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"io"
	"io/fs"
	"os"
)

// A checkpoint is a gob followed by its SHA-256. Only the build that wrote one reads it.
var checkpoints = [2]string{"checkpoints/latest", "checkpoints/previous"}

// Trainings is the folder in which twins' landings wait for a resume. It goes with the checkpoints.
const Trainings = "checkpoints/trainings"

// SaveCheckpoint writes a checkpoint, and keeps the one before.
func (f Folder) SaveCheckpoint(state any) error {
	if err := os.Rename(f.Path(checkpoints[0]), f.Path(checkpoints[1])); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return f.Write(checkpoints[0], func(w io.Writer) error {
		sum := sha256.New()
		if err := gob.NewEncoder(io.MultiWriter(w, sum)).Encode(state); err != nil {
			return err
		}
		_, err := w.Write(sum.Sum(nil))
		return err
	})
}

// LoadCheckpoint reads the newest sound checkpoint. It removes damaged ones, and returns their paths.
func (f Folder) LoadCheckpoint(state any) (found bool, damaged []string, err error) {
	for _, name := range checkpoints {
		data, err := os.ReadFile(f.Path(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return false, damaged, err
		}
		body := data[:max(0, len(data)-sha256.Size)]
		if sum := sha256.Sum256(body); bytes.Equal(sum[:], data[len(body):]) {
			return true, damaged, gob.NewDecoder(bytes.NewReader(body)).Decode(state)
		}
		damaged = append(damaged, f.Path(name))
		os.Remove(f.Path(name))
	}
	return false, damaged, nil
}

// DropCheckpoints removes the checkpoints of a finished run.
func (f Folder) DropCheckpoints() error { return os.RemoveAll(f.Path("checkpoints")) }
