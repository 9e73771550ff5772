package table

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
)

// A recording is the log that the Python package's Recorder writes. After its magic line comes one line of
// JSON, and then the rows. Each has the header's first columns as float64, and the rest in its dtype, all little-endian.
type recording struct {
	Columns  []string       `json:"columns"`
	Wide     int            `json:"wide"` // how many are float64 whatever the dtype
	Dtype    string         `json:"dtype"`
	Settings map[string]any `json:"settings"`
}

const recordingMagic = "qsim-log 1\n"

func readRecordingHeader(r *bufio.Reader) (header recording, _ error) {
	if magic, _ := r.ReadString('\n'); magic != recordingMagic {
		return header, fmt.Errorf("it begins with %.20q, and this qsim reads %q; upgrade qsim", magic, recordingMagic)
	}
	line, err := r.ReadBytes('\n')
	if err != nil {
		return header, ErrNoRows
	}
	if err := json.Unmarshal(line, &header); err != nil {
		return header, fmt.Errorf("its header is damaged: %w", err)
	} else if header.Dtype != "float32" && header.Dtype != "float64" || len(header.Columns) == 0 {
		return header, errors.New("its header must name some columns, and the dtype float32 or float64")
	}
	return header, nil
}

func (t *Table) openRecording(f *io.SectionReader) error {
	header, err := readRecordingHeader(bufio.NewReader(io.NewSectionReader(f, 0, 16<<20)))
	t.format, t.Names, t.Settings = header, header.Columns, header.Settings
	return err
}

func (h recording) size(column int) int {
	if column < h.Wide || h.Dtype == "float64" {
		return 8
	}
	return 4
}

func (h recording) read(f *io.SectionReader, s *scan) error {
	r, starts := bufio.NewReader(f), []int{0}
	if _, err := readRecordingHeader(r); err != nil {
		return fmt.Errorf("%s: %w", s.table.Path, err)
	}
	for i := range h.Columns {
		starts = append(starts, starts[i]+h.size(i))
	}
	row := make([]byte, starts[len(h.Columns)])
	for {
		switch _, err := io.ReadFull(r, row); {
		case err == io.EOF:
			return nil
		case err != nil:
			s.row.Torn, s.row.Err = true, fmt.Errorf("%s is cut short", s.row.Where())
			return s.endRow()
		}
		for _, i := range s.wanted {
			if cell := row[starts[i]:]; h.size(i) == 8 {
				s.cells[i].setNumber(math.Float64frombits(binary.LittleEndian.Uint64(cell)))
			} else {
				s.cells[i].setNumber(float64(math.Float32frombits(binary.LittleEndian.Uint32(cell))))
			}
		}
		if err := s.endLine(0); err != nil {
			return err
		}
	}
}
