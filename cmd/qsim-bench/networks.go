package main

import (
	_ "embed"
	"fmt"
	"strings"
)

//go:embed audit.py
var auditPeer []byte

// audit measures what qsim.Audit adds to a training of 10 million weights.
func (b bench) audit() {
	if !strings.Contains("audit", *only) {
		return
	}
	b.write("audit.py", auditPeer)
	fmt.Println("\n| 10 million weights, three terms | audited | not audited | ratio |\n|---|--:|--:|--:|")
	for _, row := range []struct {
		label, argument string
		unit            float64
	}{{"CPU milliseconds for a step", "time", 1e3}, {"peak memory, in copies of the weights", "memory", 1}} {
		fmt.Printf("| %s | %s |\n", row.label, compare(func() (float64, float64) {
			c := b.on("0").command("env", "PYTHONPATH=plugins/python", "QSIM_EXECUTABLE="+b.path("qsim"),
				*python, "-B", b.path("audit.py"), row.argument)
			return row.unit * c.With, row.unit * c.Without
		}))
	}
}

//go:embed twin.py
var twinPeer []byte

// twin measures qsim's own share of a twin's time, on ten thousand weights and on a million.
func (b bench) twin() {
	if !strings.Contains("twin", *only) {
		return
	}
	b.write("twin.py", twinPeer)
	fmt.Println("\n| weights | CPU seconds | qsim's share |\n|--:|--:|--:|")
	for _, width := range []string{"70", "970"} {
		fmt.Printf("%s", b.command("env", "PYTHONPATH=plugins/python", "QSIM_EXECUTABLE="+b.path("qsim"), *python, "-B", b.path("twin.py"), width).output)
	}
}
