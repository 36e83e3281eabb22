package ledger

import (
	"slices"
	"sync"

	"github.com/synod/synod/internal/ledger/pow"
)

// waiters holds the callers who wait for a final block to fill a place in a sequence.
type waiters struct {
	mu      sync.Mutex
	byPlace map[pow.Place][]*waiter
}

type waiter struct {
	place   pow.Place
	settled chan struct{} // closed once receipt is set
	receipt Receipt       // of whichever transaction took the place
}

func (ws *waiters) add(txs []Transaction) (added []*waiter) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.byPlace == nil {
		ws.byPlace = map[pow.Place][]*waiter{}
	}
	for _, tx := range txs {
		w := &waiter{place: pow.PlaceOf(tx), settled: make(chan struct{})}
		ws.byPlace[w.place], added = append(ws.byPlace[w.place], w), append(added, w)
	}
	return added
}

func (ws *waiters) remove(added []*waiter) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range added {
		if rest := slices.DeleteFunc(ws.byPlace[w.place], func(other *waiter) bool { return other == w }); len(rest) > 0 {
			ws.byPlace[w.place] = rest
		} else {
			delete(ws.byPlace, w.place)
		}
	}
}

func (ws *waiters) settle(s pow.Settled) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	receipts := sync.OnceValue(func() func(int) Receipt { return s.Anchor.Receipts(s.Transactions) })
	for i, tx := range s.Transactions {
		for _, w := range ws.byPlace[pow.PlaceOf(tx)] {
			w.receipt = receipts()(i)
			close(w.settled)
		}
		delete(ws.byPlace, pow.PlaceOf(tx))
	}
}
