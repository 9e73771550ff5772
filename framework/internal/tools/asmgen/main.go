// Asmgen writes the vector kernels of the package that -pkg names. Each kernel handles a prefix of
// its rows, returns that prefix's length, and mirrors a plain Go loop operation by operation.
package main

import (
	"flag"
	"log"
	"os"
	"regexp"
	"strings"

	asm "github.com/mmcloughlin/avo/build"
)

func main() {
	flag.Parse()
	asm.ConstraintExpr("!purego")
	switch pkg := flag.Lookup("pkg").Value.String(); pkg {
	case "vec":
		arithmetic()
		transcendental()
		reductions()
		generators()
		prefetch()
	case "matrix":
		matrix()
	case "reinforce":
		episodes()
	default:
		log.Fatalf("there are no kernels for package %q", pkg)
	}
	asm.Generate()
	checkRegisters(flag.Lookup("out").Value.String())
}

// checkRegisters refuses a register above 15 in a kernel that a CPU without AVX-512 may run.
// avo hands them out without a word.
func checkRegisters(path string) {
	text, err := os.ReadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	high := regexp.MustCompile(`\b[XY](1[6-9]|[23]\d)\b`)
	for kernel := range strings.SplitSeq(string(text), "TEXT ·") {
		if name, _, _ := strings.Cut(kernel, "("); !strings.HasSuffix(name, "512") && high.MatchString(kernel) {
			log.Fatalf("%s uses %s; give it narrower bundles", name, high.FindString(kernel))
		}
	}
}
