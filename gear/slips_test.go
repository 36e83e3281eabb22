package gear_test

import (
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/synod/synod/gear"
)

func TestGearsThatShareAVariableEachSeeTheirOwnInput(t *testing.T) {
	n := start(t, gear.Config{Workers: 4})
	var shared int
	var overwritten atomic.Int64
	for want, key := range []gear.Key[int]{x, y} {
		must(t, n.Serve("check", func(*gear.Run) error {
			if runtime.Gosched(); shared != want {
				overwritten.Add(1)
			}
			return nil
		}, key.Take(&shared)))
	}
	for range 1000 {
		must(t, x.Put(n, 0))
		must(t, y.Put(n, 1))
	}
	if must(t, n.Wait(deadline(t))); overwritten.Load() > 0 {
		t.Errorf("%d inputs were overwritten", overwritten.Load())
	}
}

type link struct {
	Next   *link
	Others map[string]any
	Back   *link `cbor:"-"`
}

func TestACycleIsRefused(t *testing.T) {
	a, _ := pair(t, gear.Config{})
	links := gear.NewKey[*link]("links")
	ring, knot, list := new(link), &link{Others: map[string]any{}}, new(link)
	ring.Next, knot.Others["self"], list.Next = ring, knot, &link{Back: list}
	mentions(t, links.PutTo(a, "b", ring), "cycle of pointers")
	mentions(t, links.PutTo(a, "b", knot), "cycle of pointers")
	must(t, links.PutTo(a, "b", list))
}
