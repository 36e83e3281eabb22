package paxos

import (
	"testing"

	"github.com/synod/synod/internal/consensus/engine"
)

func TestOnePeerAtATimeIsAskedForValues(t *testing.T) {
	n := newNode(t)
	requests := func(of engine.NodeID) int {
		n.hear(of, header{ballot: 1, decided: 2}, progress{})
		return len(said[valueRequest](n, of))
	}
	same(t, "requests of the first peer that is ahead", requests(2), 1)
	same(t, "requests of it again, at once", requests(2), 0)
	n.pass(timeout)
	same(t, "requests of another, while the first may yet answer", requests(3), 0)
	same(t, "requests of the first again, after a while", requests(2), 1)
	n.pass(2 * timeout)
	same(t, "requests of another, once the first has long been silent", requests(3), 1)
	n.hear(3, header{ballot: 1, decided: 2}, values{runOf(1, chainStart(1, 0))})
	same(t, "request for the rest", said[valueRequest](n, 3), []valueRequest{{2, 2}})
}

func TestATakeoverFetchesOnlyTheValuesThatItLacks(t *testing.T) {
	n := newNode(t)
	n.hear(2, header{ballot: 1}, acceptOf(3, batch(1, 0)))
	n.hear(3, header{ballot: 2}, refusal{})
	n.prepare()
	n.hear(2, header{ballot: 3}, promise{[]report{{1, 2, 1}, {2, 2, 1}, {3, 2, 1}, {4, 2, 1}}})
	same(t, "first request", said[valueRequest](n, 2), []valueRequest{{1, 2}})
	n.hear(2, header{ballot: 3}, values{runOf(1, chainStart(1, 0), batch(1, 0))})
	same(t, "second request", said[valueRequest](n, 2), []valueRequest{{4, 4}})
}
