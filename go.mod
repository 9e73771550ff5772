module github.com/qsim-project/qsim

go 1.26.0

require (
	github.com/expr-lang/expr v1.18.1
	golang.org/x/sys v0.50.0
	pgregory.net/rapid v1.3.0
)
