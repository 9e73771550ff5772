package table

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func save(t testing.TB, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// Each of these holds the points (1.5, −2) and (0.25, 4).
var variants = map[string]string{
	"clean":           "a,b\n1.5,-2\n0.25,4\n",
	"BOM and CRLF":    "\ufeffa,b\r\n1.5,-2\r\n0.25,4",
	"tabs":            "a\tb\n1.5\t-2\n0.25\t4\n",
	"decimal commas":  "a;b\n1,5;-2\n0,25;4\n",
	"quoted commas":   "a,b\n\"1,5\",-2\n\"0,25\",4\n",
	"quotes, spaces":  "\"a\", \"b\"\n \"1.5\", −2 \n0.25 , 4\n",
	"blank rows":      "\n,\na,b\n\n1.5,-2\n,\n0.25,4\n\n",
	"comments":        "# made today, by us\na,b\n1.5,-2\n# 1, 2\n0.25,4\n",
	"title":           "Run 7 of 9\n\na,b\n1.5,-2\n0.25,4\n",
	"padded title":    "Results;\n;\na;b\n1,5;-2\n0,25;4\n",
	"Excel's hint":    "sep=;\na;b\n1.5;-2\n0.25;4\n",
	"pandas":          ",a,b\n0,1.5,-2\n1,0.25,4\n",
	"pandas, unnamed": ",0,1\n0,1.5,-2\n1,0.25,4\n",
	"pandas, twice":   "Unnamed: 0,a,b\n0,1.5,-2\n1,0.25,4\n",
	"R":               "\"\",\"a\",\"b\"\n\"1\",1.5,-2\n\"2\",0.25,4\n",
	"R's table":       "\"a\" \"b\"\n\"1\" 1.5 -2\n\"2\" 0.25 4\n",
	"NumPy":           "# a b\n1.5e+00 -2.0e+00\n2.5e-01  4.0e+00\n",
	"no header":       "1.5,-2\n0.25,4\n",
	"trailing commas": "a,b,\n1.5,-2,\n0.25,4,\n",
}

func TestVariantsReadAlike(t *testing.T) {
	for name, content := range variants {
		points, err := Points(save(t, "t.csv", content))
		if got := fmt.Sprint(points.Flat()); err != nil || points.Dim != 2 || got != "[1.5 0.25 -2 4]" {
			t.Errorf("%s: %s, %v", name, got, err)
		}
	}
}

func TestFaultsNameTheirPlace(t *testing.T) {
	for content, want := range map[string]string{
		"a,b\n1,2\n\n3,x\n":         `t.csv:4: row 2, column "b": "x" is not a number`,
		"a,b\n1,x\n3,4\n":           `t.csv:2: row 1, column "b"`,
		"1,\n3,4\n":                 "cells",
		"a,b\n1,2\nNaN,4\n":         `t.csv:3: row 2, column "a": NaN is not a finite number`,
		"a,b\n1,2\n#N/A,4\n":        `"#N/A" is not a number`,
		"a,b\n1,2\n3,\n":            "the cell is empty",
		"a,b\n1,2\n3,4\n5\n":        "t.csv:4: row 3 has 1 cells",
		"a,b\n1\n3,4\n5,6\n":        "t.csv:2: row 1 has 1 cells",
		"a,b\n1,5,2,5\n3,5,4,5\n":   "cells",
		"a\n1,5\n2,5\n":             "decimal comma",
		"a,b\n\"1,000\",2\n999,3\n": "thousands",
		"a,a\n1,2\n":                "two columns",
		"a,b\n":                     "no row of numbers",
	} {
		if _, err := Points(save(t, "t.csv", content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func TestLabelsAndLooseNames(t *testing.T) {
	table, err := Open(save(t, "t.csv", "State,Next State,p\nup,down,1\ndown,down,1\n"))
	if err != nil {
		t.Fatal(err)
	}
	i, err := table.Find("next_state")
	if err != nil || i != 1 {
		t.Fatal(i, err)
	}
	columns, err := table.Read(nil, []int{0})
	if got := fmt.Sprint(columns[0]); err != nil || got != "{[0 1] [up down] <nil>}" {
		t.Error(got, err)
	}
}

func TestArrays(t *testing.T) {
	for header, want := range map[string]string{
		"False, 'shape': (2, 3), }":    "[1 4 2 5 3 6]",
		"True, 'shape': (2, 3), }":     "[1 2 3 4 5 6]",
		"False, 'shape': (2, 3, 1), }": "[1 2 3 4 5 6 0 0 0 1 1 1 0 1 2 0 1 2]",
	} {
		head := fmt.Sprintf("%-117s\n", "{'descr': '<f4', 'fortran_order': "+header)
		raw, _ := binary.Append([]byte("\x93NUMPY\x01\x00\x76\x00"+head), binary.LittleEndian, []float32{1, 2, 3, 4, 5, 6})
		table, err := Open(save(t, "t.npy", string(raw)))
		if err != nil {
			t.Fatal(err)
		}
		var got []float64
		columns, err := table.Read(table.All(), nil)
		for _, c := range columns {
			got = append(got, c.Values...)
		}
		if err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: %v, %v", header, got, err)
		}
		if _, err := Points(table.Path); (err != nil) != strings.Contains(header, "3, 1)") {
			t.Errorf("%s as a sample: %v", header, err)
		}
		if _, err := Points(save(t, "t.npy", string(raw[:len(raw)-8]))); err == nil {
			t.Errorf("%s: a truncated file passed", header)
		}
	}
}

func FuzzPoints(f *testing.F) {
	for _, content := range variants {
		f.Add(content)
	}
	f.Add("\x93NUMPY\x01\x00\x31\x00{'descr':'>f2','fortran_order':True,'shape':(1,)}\x3c\x00")
	f.Add("y,z\n1,2\nTotal,2\n")
	f.Fuzz(func(t *testing.T, content string) {
		points, err := Points(save(t, "t.csv", content))
		if err == nil && (points.Len == 0 || points.NonFinite() >= 0) {
			t.Fatalf("accepted %v", points.Flat())
		}
	})
}

func FuzzScan(f *testing.F) {
	header := `{"w":{"dtype":"F16","shape":[1,2],"data_offsets":[0,4]}}`
	f.Add("t.safetensors", string(binary.LittleEndian.AppendUint64(nil, uint64(len(header))))+header+"\x00\x3c\x00\x40")
	f.Add("t.csv", "step,w\n1,\n2,1e")
	f.Add("t.parquet", "PAR1\x00\x00\x00\x00PAR1")
	f.Add("t.npz", "PK\x03\x04")
	f.Fuzz(func(t *testing.T, name, content string) {
		table, err := Open(save(t, "t"+regexp.MustCompile(`\.[a-z]{1,12}$`).FindString(name), content))
		if err != nil {
			return
		}
		visit := func(row *Row) error {
			if len(row.Values) != len(table.Names) {
				t.Fatalf("a row has %d values for the columns %q", len(row.Values), table.Names)
			}
			return nil
		}
		table.Scan(table.All(), nil, visit)
		table.Follow(table.All(), nil, visit, func() bool { return false })
	})
}
