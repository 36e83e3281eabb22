package lists

import (
	"slices"
	"strconv"
	"testing"
)

func TestLists(t *testing.T) {
	numbers, odd := []int{2, 3, 4, 5}, func(n int) bool { return n%2 == 1 }
	if got := Map(numbers, strconv.Itoa); !slices.Equal(got, []string{"2", "3", "4", "5"}) || Map(nil, strconv.Itoa) == nil {
		t.Errorf("Map gives %q, or nil for no items", got)
	}
	if got := Filter(numbers, odd); !slices.Equal(got, []int{3, 5}) || Filter(numbers[:1], odd) != nil {
		t.Errorf("Filter gives %v, or more than nil for no match", got)
	}
	if got, found := Find(numbers, odd); got != 3 || !found {
		t.Errorf("Find gives %d, %t", got, found)
	}
	if got, found := Find(numbers[:1], odd); got != 0 || found {
		t.Errorf("with no match, Find gives %d, %t", got, found)
	}
	if got := Count(numbers, odd); got != 2 {
		t.Errorf("Count gives %d", got)
	}
}
