// Package python holds the kit for writing plugins in Python, for qsim plugin new to copy.
package python

import (
	"embed"
	"io/fs"
)

//go:embed pyproject.toml qsim_plugin/*.py qsim_plugin/py.typed qsim_plugin/protocol.binpb
var kit embed.FS

// Kit returns the kit's files.
func Kit() fs.FS { return kit }
