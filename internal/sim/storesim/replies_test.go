package storesim

import (
	"testing"
	"time"

	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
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

func (s *stage) replied(command *cluster.Command) func() bool {
	return func() bool { return len(s.replies[command]) > 0 }
}

func TestListingsCostOtherMembersNothing(t *testing.T) {
	s := newStage(t, nil)
	s.fill()
	for range 20 {
		s.until("a reply", s.replied(s.write(s.Leader(), s.listing(), nil)))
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
		command, at := s.NewCommand(store.Encode(op)), newAttempt(deaf, false)
		s.requests[command] = op
		var result []byte
		deaf.Propose(command, time.Minute, func(got []byte, _ error) { result = got })
		s.until("the write", func() bool { _, applied := command.Result(); return applied })
		s.sweepAway(compacts)
		for _, other := range s.others(deaf) {
			other.Mend(deaf.Node)
		}
		s.until("the result", func() bool { return result != nil })
		s.complete(at, command, decode(result).Result)
		if restored, lost := at.server.restores > at.restores, !s.replied(command)(); !restored || lost != compacts {
			t.Errorf("with a compaction: %t; a snapshot was installed: %t; the reply is lost: %t", compacts, restored, lost)
		}
		s.finishClean()
	}
}
