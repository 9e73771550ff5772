package table

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

// A recording is the log that the Python package's Recorder writes. After its magic line comes one line of
// JSON, and then the rows. Each has the header's first columns as float64, the rest in its dtype, and then
// the groups' settings as float64, all little-endian. Version 1 has no groups.
type recording struct {
	Columns  []string       `json:"columns"`
	Wide     int            `json:"wide"` // how many are float64 whatever the dtype
	Dtype    string         `json:"dtype"`
	Settings map[string]any `json:"settings"`
	Groups
}

// Groups says how a recording's rows hold the settings of each group of an optimiser's weights.
type Groups struct {
	Count    int      `json:"groups"`
	Settings []string `json:"group_settings"` // the names of one group's numbers in [Row.Groups]
	Of       []int    `json:"group_of"`       // the group of each weight; their columns follow the wide ones
	First    int      `json:"-"`              // the first weight's column
}

var recordingMagics = []string{"qsim-log 1\n", "qsim-log 2\n"}

func readRecordingHeader(r *bufio.Reader) (header recording, _ error) {
	magic, err := r.ReadString('\n')
	if err == nil && !slices.Contains(recordingMagics, magic) {
		return header, fmt.Errorf("it begins with %.20q, and this qsim reads %q; upgrade qsim", magic, recordingMagics)
	}
	line, err := r.ReadBytes('\n')
	if err != nil {
		return header, ErrNoRows
	}
	if err := json.Unmarshal(line, &header); err != nil {
		return header, fmt.Errorf("its header is damaged: %w", err)
	}
	header.First = header.Wide
	return header, header.check()
}

func (h recording) check() error {
	const mostSettings = 64
	noGroup := func(group int) bool { return group < 0 || group >= h.Count }
	switch {
	case h.Dtype != "float32" && h.Dtype != "float64" || len(h.Columns) == 0:
		return errors.New("its header must name some columns, and the dtype float32 or float64")
	case h.Count < 0 || h.Count > maxColumns || len(h.Groups.Settings) > mostSettings || slices.ContainsFunc(h.Of, noGroup):
		return errors.New("its header's groups are damaged")
	}
	return nil
}

func (t *Table) openRecording(f *io.SectionReader) error {
	header, err := readRecordingHeader(bufio.NewReader(io.NewSectionReader(f, 0, 4*maxLine)))
	t.format, t.Names, t.Settings, t.Groups = header, header.Columns, header.Settings, header.Groups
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
	s.row.Groups = make([]float64, h.Count*len(h.Groups.Settings))
	groupsAt := starts[len(h.Columns)]
	row := make([]byte, groupsAt+8*len(s.row.Groups))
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
		binary.Decode(row[groupsAt:], binary.LittleEndian, s.row.Groups)
		if err := s.endLine(0); err != nil {
			return err
		}
	}
}
