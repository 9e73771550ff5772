package table

import (
	"encoding/binary"
	"fmt"
	"testing"
)

func recorded(version int, groups string, rows ...any) string {
	raw := fmt.Appendf(nil, `qsim-log %d%s{"columns": ["step", "w"], "wide": 1, "dtype": "float32", "settings": {}%s}%[2]s`, version, "\n", groups)
	for _, number := range rows {
		raw, _ = binary.Append(raw, binary.LittleEndian, number)
	}
	return string(raw)
}

var (
	version1 = recorded(1, "", 0.0, float32(1.5), 1.0, float32(2.5))
	version2 = recorded(2, `, "groups": 2, "group_settings": ["step_size"], "group_of": [1]`, 0.0, float32(1.5), 0.1, 0.2, 1.0, float32(2.5), 0.3, 0.4)
)

func TestBothVersionsOfARecordingOpen(t *testing.T) {
	for content, groups := range map[string]string{version1: "[][]", version2: "[0.1 0.2][0.3 0.4]"} {
		path, got := save(t, "t.qlog", content), ""
		want(t, path, "step=[0 1] w=[1.5 2.5]")
		table, _ := Open(path)
		table.Scan(nil, nil, func(row *Row) error {
			got += fmt.Sprint(row.Groups)
			return nil
		})
		if got != groups {
			t.Error(got)
		}
	}
	want(t, save(t, "t.qlog", recorded(3, "")), "upgrade qsim")
}

// Cutting a recording anywhere loses only the rows that the cut reaches.
func FuzzRecording(f *testing.F) {
	f.Add(version1, uint(3))
	f.Add(version2, uint(30))
	f.Fuzz(func(t *testing.T, content string, cut uint) {
		rows := func(content string) (all []string) {
			if table, err := Open(save(t, "t.qlog", "qsim-log"+content[min(8, len(content)):])); err == nil {
				table.Scan(table.All(), nil, func(row *Row) error {
					if len(row.Groups) != table.Groups.Count*len(table.Groups.Settings) {
						t.Fatal(row.Groups, table.Groups)
					} else if !row.Torn {
						all = append(all, fmt.Sprint(row.Values, row.Groups))
					}
					return nil
				})
			}
			return all
		}
		whole := rows(content)
		for k, row := range rows(content[:len(content)-int(cut%uint(len(content)+1))]) {
			if k >= len(whole) || row != whole[k] {
				t.Fatalf("row %d is %s once the file is cut; all were %s", k, row, whole)
			}
		}
	})
}
