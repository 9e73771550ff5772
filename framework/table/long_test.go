package table

import (
	"fmt"
	"strings"
	"testing"
)

func TestLongFormIsWidened(t *testing.T) {
	const wide = "run=[1 1 2] step=[0 1 0] w2=[1 2 3] w10=[4 NaN 6]"
	for text, want := range map[string]string{
		"run,step,key,value\n1,0,w10,4\n1,0,w2,1\n1,1,w2,2\n2,0,w2,3\n2,0,w10,6\n":      wide,
		"run,step,variable,value\n1,0,w2,1\n1,1,w2,2\n2,0,w2,3\n1,0,w10,4\n2,0,w10,6\n": wide,
		"step,tag,value\n0,a,1\n0,b,2\n0,a,3\n0,b,4\n0,a,5\n0,b,6\n0,optimiser,sgd\n":   "step=[0 0 0] a=[1 3 5] b=[2 4 6]",
		"step,key,value\n0,1,2\n1,3,4\n":                                                "step=[0 1] key=[1 3] value=[2 4]",
	} {
		if got := contents(OpenLog(save(t, "t.csv", text))); got != want {
			t.Errorf("%q gives %s", text, got)
		}
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	for text, want := range map[string]string{
		`{"state": "=A(1)", "secret": "x", "w": -1e-3}` + "\n" + `{"state": "'-x", "w": NaN}`: "state,w\n'=A(1),-1e-3\n''-x,NaN\n",
		"state;secret;w\nup;x;1,500\ndown;y;\n":                                               "state;w\nup;1,500\ndown;\n",
	} {
		var got [2]string
		var out strings.Builder
		for k, columns := range [][]int{{0, 2}, {0, 1}} {
			table, err := Open(save(t, "t", text))
			if err != nil {
				t.Fatal(err)
			}
			read, _ := table.Read(columns[1:], columns[:1])
			got[k] = fmt.Sprint(read[0].Labels, read[columns[1]].Values)
			out.Reset()
			if err := table.WriteCSV(&out, columns); err != nil || out.String() != want {
				t.Errorf("%q, %v", out.String(), err)
			}
			text = out.String()
		}
		if got[0] != got[1] {
			t.Error(got)
		}
	}
}
