// Asmgen writes the vector kernels of the package that -pkg names. Each kernel handles a prefix of
// its rows, returns that prefix's length, and mirrors a plain Go loop operation by operation.
package main

import (
	"flag"
	"log"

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
	default:
		log.Fatalf("there are no kernels for package %q", pkg)
	}
	asm.Generate()
}
