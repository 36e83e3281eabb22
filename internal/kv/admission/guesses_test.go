package admission

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testkit"
)

func TestWrongGuessesAreBoundedForEachSourceAndUser(t *testing.T) {
	g, now := NewGuesses(new(sync.Mutex)), time.Unix(1000, 0)
	guess := func(source string, user func(int) string) (n int) {
		for ; g.Allow(source, user(n), now) == nil; n++ {
			g.Wrong(source, user(n), now)
		}
		return n
	}
	root := func(int) string { return "root" }
	testkit.Same(t, "at once", guess("a", root), 32)
	testkit.Same(t, "from elsewhere, and for another user", []error{g.Allow("b", "root", now), g.Allow("a", "alice", now)}, []error{nil, nil})
	now = now.Add(3 * time.Second)
	testkit.Same(t, "3 s later", guess("a", root), 3)
	now = now.Add(time.Hour)
	testkit.Same(t, "an hour later", guess("a", root), 32)
	testkit.Same(t, "over many users", guess("c", func(n int) string { return fmt.Sprint(n) }), 256)
}
