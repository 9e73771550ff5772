// Package english writes numbers as they stand in a sentence.
package english

import (
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Count writes a whole number with commas between its thousands. A setting's value must not be written so.
func Count(n int) string { return message.NewPrinter(language.English).Sprint(n) }

// CountOf writes a number of things, as in "1 run" and "2 runs".
func CountOf(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return Count(n) + " " + thing
}
