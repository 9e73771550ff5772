// Package warning lists the code of every warning that qsim gives, each with its one meaning.
// The manual's tables of warnings are made from it. A third party's plugin may use these codes
// with these meanings, or codes of its own.
package warning

// A Kind is one kind of warning.
type Kind struct {
	Code string // as in result.json
	When string // completes "it comes when", in Markdown
}

// Topics returns the kinds of warning by topic. The manual has a table for each, under <!-- warnings: TOPIC -->.
func Topics() map[string][]Kind {
	return map[string][]Kind{
		"samplers": samplers(),
		"learners": learners(),
		"mdps":     mdps(),
		"logs":     logs(),
		"audits":   audits(),
		"twins":    twins(),
		"fits":     fits(),
	}
}

// Meaning says when the warning of a code comes, or returns "" if the code is not qsim's.
func Meaning(code string) string {
	for _, kinds := range Topics() {
		for _, kind := range kinds {
			if kind.Code == code {
				return kind.When
			}
		}
	}
	return ""
}
