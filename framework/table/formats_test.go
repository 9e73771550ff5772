package table

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
)

// contents spells a table's columns as "name=[values]", or gives the error that reading it ends in.
func contents(table *Table, err error) string {
	if err != nil {
		return err.Error()
	}
	columns := make([][]float64, len(table.Names))
	err = table.Scan(table.All(), nil, func(row *Row) error {
		for i, v := range row.Values {
			columns[i] = append(columns[i], v)
		}
		return row.Err
	})
	if err != nil {
		return err.Error()
	}
	var all []string
	for i, name := range table.Names {
		all = append(all, fmt.Sprint(name, "=", columns[i]))
	}
	return strings.Join(all, " ")
}

func want(t *testing.T, path, part string) {
	t.Helper()
	if got := contents(Open(path)); !strings.Contains(got, part) {
		t.Errorf("%s gives %.300s\nwant %s", filepath.Base(path), got, part)
	}
}

func TestJSONTakesWhatPythonWrites(t *testing.T) {
	rows := []string{`{"step": 5, "loss": NaN, "w0": -0.6, "v": [Infinity, -Infinity, 1]}`, `{"step": 6, "loss": null, "w0": "0.5", "v": [1, NaN, 2]}`}
	for _, text := range []string{strings.Join(rows, "\n"), "[" + strings.Join(rows, ", ") + "]", "[\n " + strings.Join(rows, ",\n ") + "\n]\n"} {
		want(t, save(t, "t.json", text), "step=[5 6] loss=[NaN NaN] w0=[-0.6 0.5] v[0]=[+Inf 1] v[1]=[-Inf NaN] v[2]=[1 2]")
	}
	want(t, save(t, "t.json", "["+rows[0]+`, {"step"`), "row 2 of the JSON array is not one whole")
	want(t, save(t, "t.jsonl", strings.Repeat(`{"w": [1]}`+"\n", 2000)+`{"w": [1, 2]}`), "t.jsonl:2001: row 2001 has w[1], and so a longer list")
}

func TestParquetKeepsItsMeaning(t *testing.T) {
	const decimals = "d4=[12.5 -0.25] d15=[12.5 -0.25] d30=[12.5 -0.25]"
	for name, part := range map[string]string{
		"decimal-bytes": decimals, "decimal-integers": decimals,
		"types":     "half=[1.5 -2] unsigned=[4.294967295e+09 1] flag=[1 0]",
		"range":     "w=[1 2 3] step=[0 10 20]",
		"late-list": "NaN 2] w[2]=[NaN",
		"nested": contents(Open(save(t, "t.jsonl", `
			{"w": [[1, 2], [3, 4]], "layers": [{"a": 1, "b": [2]}, {"a": 3, "b": [4]}], "m": {"p": [1, 2], "q": [3]}}
			{"w": [[5, 6], [7, 8]], "layers": [{"a": 5, "b": [6]}, {"a": 7, "b": [8]}], "m": {"q": [6], "p": [4, 5]}}`))),
	} {
		want(t, "testdata/"+name+".parquet", part)
	}
}

func TestAnIndexWithNoNameGivesItsStride(t *testing.T) {
	for path, stride := range map[string]int{
		"testdata/unnamed-range.parquet": 10, save(t, "t.csv", ",w\n0,1.5\n10,2.5\n20,3.5\n"): 10,
		save(t, "t.csv", ",w\n0,1.5\n2,2.5\n3,3.5\n"): 0, save(t, "t.csv", "i,w\n0,1.5\n10,2.5\n20,3.5\n"): 0,
	} {
		if table, err := Open(path); err != nil || table.Stride != stride {
			t.Errorf("%+v, %v; want the stride %d", table, err, stride)
		}
	}
}

func TestLongIdsStayApart(t *testing.T) {
	for path, labels := range map[string]string{
		"testdata/ids.parquet": "[1152921504606846976 1152921504606846977][18446744073709551615 18446744073709551614]" +
			"[1152921504606846976 1152921504606846977][2024-01-01T00:00:00Z 2024-01-02T00:00:00Z]",
		save(t, "t.npy", npy("<i8", "2,", []int64{1 << 60, 1<<60 + 1})): "[1152921504606846976 1152921504606846977]",
	} {
		table, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		columns, err := table.Read(nil, table.All())
		got := ""
		for _, c := range columns {
			got += fmt.Sprint(c.Labels)
		}
		if got != labels {
			t.Error(got, err)
		}
	}
}

// bareNulls writes no bytes for a page that holds only nulls, as Java's writer does.
type bareNulls struct{ compress.Codec }

func (c bareNulls) Encode(dst, src []byte) ([]byte, error) {
	if len(src) == 0 {
		return dst[:0], nil
	}
	return c.Codec.Encode(dst, src)
}

func TestAnEmptyParquetPageIsNoDamage(t *testing.T) {
	type row struct {
		A *float64 `parquet:"a"`
		B float64  `parquet:"b"`
	}
	path := filepath.Join(t.TempDir(), "t.parquet")
	if err := parquet.WriteFile(path, []row{{nil, 1}}, parquet.Compression(bareNulls{&parquet.Snappy}), parquet.DataPageVersion(2)); err != nil {
		t.Fatal(err)
	}
	want(t, path, "a=[NaN] b=[1]")
}

func npy(dtype, shape string, numbers any) string {
	head := fmt.Sprintf("%-117s\n", "{'descr': '"+dtype+"', 'fortran_order': False, 'shape': ("+shape+"), }")
	raw, _ := binary.Append([]byte("\x93NUMPY\x01\x00\x76\x00"+head), binary.LittleEndian, numbers)
	return string(raw)
}

func zipped(namesAndContents ...string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for pair := range slices.Chunk(namesAndContents, 2) {
		w, _ := archive.Create(pair[0])
		w.Write([]byte(pair[1]))
	}
	archive.Close()
	return out.String()
}

func TestArraysKeepTheirOwnSteps(t *testing.T) {
	path := save(t, "t.npz", zipped("w.npy", npy("<f4", "1, 2, 1", []float32{1, 2}), "iteration.npy", npy("<i8", "2,", []int64{0, 10})))
	if got := contents(Open(path)); got != "w[0]=[1 2] iteration=[0 10] run=[0 0]" {
		t.Error(got)
	}
	header := `{"__metadata__": {"shape": "round"}, "step": {"dtype": "U8", "shape": [2], "data_offsets": [0, 2]},
		"w": {"dtype": "I8", "shape": [2, 2], "data_offsets": [2, 6]}}`
	path = save(t, "t.safetensors", string(binary.LittleEndian.AppendUint64(nil, uint64(len(header))))+header+"\x00\x0a\x01\x02\x03\xff")
	want(t, path, "step=[0 10] w[0]=[1 3] w[1]=[2 -1]")
}

func TestAPyTorchFileIsSentToPython(t *testing.T) {
	path := save(t, "model.pt", zipped("model/data.pkl", ""))
	want(t, path, "give it to qsim.fit")
	if _, err := Files(filepath.Dir(path)); err == nil || !strings.Contains(err.Error(), "give it to qsim.fit") {
		t.Error(err)
	}
}

func packed(text string, end func(*gzip.Writer) error) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	w.Write([]byte(text))
	end(w)
	return out.String()
}

func TestACutGzipIsRefused(t *testing.T) {
	for _, line := range []string{"%d,0.5\n", `{"step": %d}` + "\n"} {
		text := ""
		for step := range 1000 {
			text += fmt.Sprintf(line, step)
		}
		whole := packed(text, (*gzip.Writer).Close)
		table, err := Open(save(t, "t.gz", whole[:len(whole)/2]))
		if err == nil {
			err = table.Scan(table.All(), nil, func(*Row) error { return nil })
		}
		if err == nil || !strings.Contains(err.Error(), "is cut short after") {
			t.Error(err)
		}
		want(t, save(t, "t.gz", packed(text, (*gzip.Writer).Flush)), " 998 999]")
	}
}

func TestAnOpenQuoteLosesNoRows(t *testing.T) {
	rows := strings.Repeat("1,2,ok\n", 60)
	for text, refused := range map[string]bool{"3,4,\"oops\n": true, "3,4,\"two\nlines, of text\"\n": false} {
		table, err := Open(save(t, "t.csv", "a,b,note\n"+rows+text+rows))
		if err == nil {
			_, err = table.Read([]int{0, 1}, nil)
		}
		if refused != (err != nil) || refused && !strings.Contains(err.Error(), "t.csv:62: a quote is not closed") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestLinksAreFollowedOnce(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"log/run-1/t.csv", "elsewhere/t.csv"} {
		os.MkdirAll(filepath.Join(root, filepath.Dir(name)), 0o700)
		os.WriteFile(filepath.Join(root, name), nil, 0o600)
	}
	for link, target := range map[string]string{"latest": "run-1", "best.csv": "run-1/t.csv", "run-2": "../elsewhere", "loop": "."} {
		os.Symlink(target, filepath.Join(root, "log", link))
	}
	files, err := Files(filepath.Join(root, "log"))
	if got := strings.ReplaceAll(fmt.Sprint(files), root, ""); got != "[/log/run-1/t.csv /log/run-2/t.csv]" {
		t.Error(got, err)
	}
}

func TestLimitsAreNamed(t *testing.T) {
	rows := "a,b\n" + strings.Repeat("1,2\n", 60)
	var huge bytes.Buffer
	archive := zip.NewWriter(&huge)
	head := npy("|i1", "1000000000,", []byte{})
	w, _ := archive.CreateRaw(&zip.FileHeader{Name: "w.npy", CompressedSize64: uint64(len(head)), UncompressedSize64: uint64(len(head)) + 1e9})
	w.Write([]byte(head))
	archive.Close()
	for content, part := range map[string]string{
		`{"w": ` + strings.Repeat("[", 100) + "1" + strings.Repeat("]", 100) + "}": "nested deeper than the limit of 32",
		`{"` + strings.Repeat("k", 2000) + `": [1, 2]}`:                            "name is longer than the limit of 1000",
		`{"w": [` + strings.Repeat("[],", 50_000) + "1]}":                          "limit of 10000 columns",
		`{"w": "` + strings.Repeat("k", 5<<20) + `"}`:                              "row is longer than the limit of 4 MiB",
		rows + "1,\"2\n" + strings.Repeat("3,4\n", 2<<20):                          "a quote that is never closed",
		rows + "1," + strings.Repeat("2", 1<<17):                                   "cell is longer than the limit of 64 KiB",
		huge.String():                                                              "1000000000 cells, above the limit",
	} {
		want(t, save(t, "t", content), part)
	}
}

// The standard library is the oracle for every line that is strict JSON.
func FuzzJSONLines(f *testing.F) {
	f.Add(`{"step": 1, "w": [NaN, {"a": 2}], "loss": -Infinity}`)
	f.Add(`{"a": 1.5, "b\n": {"c": [true, null, "x\""]}, "d": -2e3}`)
	f.Add("{\"step\": 1}\n{\"step\": 2, \"w\"")
	f.Add(`[{"a": 1}, {"a": 2}]`)
	f.Fuzz(func(t *testing.T, text string) {
		table, err := Open(save(t, "t.jsonl", text))
		got := contents(table, err)
		var strict map[string]any
		if strings.ContainsAny(text, "\r\n") || json.Unmarshal([]byte(text), &strict) != nil || err != nil {
			return
		}
		if strings.Contains(got, errNotJSON.Error()) {
			t.Fatal(got)
		}
		for key, value := range strict {
			column := slices.Index(table.Names, key)
			if number, ok := value.(float64); ok && column >= 0 && !strings.ContainsAny(key, ".[") {
				table.Scan([]int{column}, nil, func(row *Row) error {
					if row.Err == nil && row.Values[column] != number {
						t.Fatalf("%q is %v, want %v", key, row.Values[column], number)
					}
					return nil
				})
			}
		}
	})
}
