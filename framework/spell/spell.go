// Package spell suggests what a mistyped name was meant to be.
package spell

import (
	"fmt"
	"slices"
	"strings"
)

// Suggest returns `; did you mean "…"?` with the known name closest to a mistyped one,
// or "" if none is close.
func Suggest(name string, known []string) string {
	best, least := "", len([]rune(name))/3+2
	for _, k := range slices.Sorted(slices.Values(known)) {
		d := edits([]rune(strings.ToLower(name)), []rune(strings.ToLower(k)))
		if d < least && d < max(len(name), len(k)) {
			best, least = k, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// edits counts the insertions, deletions, replacements and swaps that turn a into b.
func edits(a, b []rune) int {
	if max(len(a), len(b)) > 64 {
		return max(len(a), len(b))
	}
	var d [65][65]int
	for i := range len(a) + 1 {
		for j := range len(b) + 1 {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-2][j-2])
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
