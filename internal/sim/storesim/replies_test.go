package storesim

import (
	"testing"
	"time"

	"github.com/synod/synod/internal/kv/store"
)

// listing returns a transaction that reads everything, before and after it writes.
func (s *stage) listing() store.Op {
	all := &store.Range{Span: everything}
	return &store.Txn{Then: []store.Op{all, &store.Put{Key: []byte("c"), Value: s.newValue(), PrevKV: true}, all}}
}

func (s *stage) fill() {
	for _, key := range plainKeys {
		s.do(&store.Put{Key: key, Value: make([]byte, 2<<10)})
	}
}

func TestListingsCostOtherMembersNothing(t *testing.T) {
	s := newStage(t, nil)
	s.fill()
	for s.Reached[PathReplyRead] < 20 {
		listing := s.transact(s.Leader(), s.listing(), nil)
		s.until("a reply", func() bool { return listing.over })
	}
	s.finishClean()
}

// sweepAway may compact all history, and then writes until snapshots have replaced the log.
func (s *stage) sweepAway(compacts bool) {
	if compacts {
		s.do(&store.Compact{Revision: s.put("a", 2)})
		s.Run(2 * time.Second)
	}
	for range 100 {
		s.do(&store.Put{Key: []byte("a"), Value: make([]byte, 4<<10)})
	}
}

func TestAReplyAfterASnapshotIsRightOrLost(t *testing.T) {
	for _, compacts := range []bool{false, true} {
		s := newStage(t, nil)
		s.fill()
		deaf, op := s.others(s.Leader())[0], s.listing()
		for _, other := range s.others(deaf) {
			other.Cut(deaf.Node)
		}
		listing := &transaction{op: op, timeout: time.Minute}
		s.attempt(listing, deaf)
		s.until("the write", func() bool { return listing.runs() > 0 })
		s.sweepAway(compacts)
		for _, other := range s.others(deaf) {
			other.Mend(deaf.Node)
		}
		if !s.RunUntil(3*time.Minute, func() bool { return listing.decided }) {
			t.Fatal("the listing was not answered")
		}
		if restored, lost := serverOf(deaf).restores > 0, len(listing.replies) == 0; !restored || lost != compacts {
			t.Errorf("with a compaction: %t; a snapshot was installed: %t; the reply is lost: %t", compacts, restored, lost)
		}
		s.finishClean()
	}
}
