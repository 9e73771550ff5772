package plugin

import (
	"fmt"

	"github.com/qsim-project/qsim/framework/internal/wire"
	"github.com/qsim-project/qsim/framework/vec"
)

// Env is what the host hands to every plugin.
type Env struct {
	Seed   vec.Seed // this plugin's own; draw all randomness from it
	Jobs   int      // how many cores to use
	Agents int      // the stream's width

	session *session
}

// Progress tells the host that a long call is still at work. It is cheap enough to call often.
func (e Env) Progress() {
	if e.session != nil {
		e.session.progress()
	}
}

// Warn adds a warning to the report. Call it from the constructor.
func (e Env) Warn(code, format string, args ...any) {
	if e.session != nil {
		e.session.warnings = append(e.session.warnings, &wire.Warning{Code: code, Text: fmt.Sprintf(format, args...)})
	}
}
