package plugin

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
)

func TestEachBlockTakesEachStepOnceAndInOrder(t *testing.T) {
	for _, jobs := range []int{1, 2, 3, 8} {
		for _, n := range []int{0, 1, 10, 25, 163} {
			for _, steps := range []int{0, 1, 7, 100} {
				reached, calls := make([]int, n), atomic.Int64{}
				err := Env{Jobs: jobs}.Steps(t.Context(), n, 10, steps, func(block, lo, hi, from, to int) error {
					calls.Add(1)
					for i := lo; i < hi; i++ {
						if i/10 != block || reached[i] != from {
							return fmt.Errorf("item %d was at step %d, but was called in block %d from step %d", i, reached[i], block, from)
						}
						reached[i] = to
					}
					return nil
				})
				if err != nil || !slices.Equal(reached, slices.Repeat([]int{steps}, n)) {
					t.Errorf("%d jobs, %d items, %d steps: reached %v: %v", jobs, n, steps, reached, err)
				}
				if blocks := int64((n + 9) / 10); jobs == 1 && calls.Load() != blocks {
					t.Errorf("one job took %d calls for %d blocks", calls.Load(), blocks)
				}
			}
		}
	}
}

func TestTheLastBlocksTakeTurns(t *testing.T) {
	// Block 0 holds one worker until the other has taken blocks 1 and 2 to their ends.
	var order []int
	ended := make(chan struct{})
	Env{Jobs: 2}.Steps(t.Context(), 3, 1, 2, func(block, _, _, _, to int) error {
		if block == 0 {
			<-ended
		} else if order = append(order, block); block == 2 && to == 2 {
			close(ended)
		}
		return nil
	})
	if !slices.Equal(order, []int{1, 2, 1, 2}) {
		t.Errorf("the blocks ran in the order %v", order)
	}
}

func TestTheFirstBlocksErrorWinsAndEndsItsSteps(t *testing.T) {
	for range 100 {
		err := Env{Jobs: 3}.Steps(t.Context(), 4, 1, 80, func(block, _, _, from, to int) error {
			if fatal := 100 - 25*block; from <= fatal && fatal < to {
				return fmt.Errorf("block %d", block)
			}
			return nil
		})
		if fmt.Sprint(err) != "block 1" {
			t.Fatal(err)
		}
	}
}

func TestSharesShrinkAndKeepNeighboursTogether(t *testing.T) {
	r := &turnQueue{workers: 2, steps: 1, waiting: make([]turn, 16)}
	var sizes []int
	for mine := r.take(); len(mine) > 0; mine = r.take() {
		sizes = append(sizes, len(mine))
	}
	if want := []int{4, 4, 2, 2, 1, 1, 1, 1}; !slices.Equal(sizes, want) {
		t.Errorf("the shares were %v, not %v", sizes, want)
	}
}
