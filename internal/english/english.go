// Package english writes numbers as they stand in a sentence.
package english

import (
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Count writes a whole number with commas between its thousands. A setting's value must not be written so.
func Count(n int) string { return message.NewPrinter(language.English).Sprint(n) }
