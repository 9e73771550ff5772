package labels

import (
	"slices"
	"testing"
)

func TestNumbersAreOneLabelOnlyIfTheyAreEqual(t *testing.T) {
	got := Ordered([]string{"10000000000000000000", "10000000000000000001", "1.0", "1"})
	if !slices.Equal(got, []string{"1", "10000000000000000000", "10000000000000000001"}) {
		t.Error(got)
	}
}
