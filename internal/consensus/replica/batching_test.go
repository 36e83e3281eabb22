package replica

import (
	"bytes"
	"slices"
	"testing"

	"github.com/synod/synod/internal/consensus/replica/apply"
)

func TestABundleThatIsSentAgainWaitsOnce(t *testing.T) {
	r := New(Config{Limits: DefaultLimits()})
	r.identity.ID, r.status.Leader = 1, 1
	for _, item := range []string{"first", "other", "first"} {
		r.batching.toLeader(1, []byte(item))
	}
	if batch := r.batching.cut(1 << 10); string(batch) != "firstother" {
		t.Fatalf("the batch is %q", batch)
	}
}

func TestUrgentAndOrdinaryItemsTakeTurns(t *testing.T) {
	r := New(Config{Limits: DefaultLimits(), Urgent: func(cmd []byte) bool { return cmd[0] == 'u' }})
	r.identity.ID, r.status.Leader = 1, 1
	seq := uint64(0)
	send := func(kind byte, size int) []byte {
		seq++
		item := apply.Bundle{Seq: seq, Commands: []apply.Command{{Data: bytes.Repeat([]byte{kind}, size)}}}.Encode()
		r.batching.toLeader(1, item)
		return item
	}
	expect := func(what string, items ...[]byte) {
		t.Helper()
		if batch := r.batching.cut(1 << 20); !bytes.Equal(batch, slices.Concat(items...)) {
			t.Fatalf("the batch, of %d bytes, is not %s", len(batch), what)
		}
	}
	full, largest := send('o', 1<<20), send('o', apply.MaxCommandSize)
	expect("an urgent item and then a full one", send('u', apply.MaxUrgentSize), full)
	expect("an urgent item alone", send('u', apply.MaxUrgentSize))
	urgent, tooLarge := send('u', apply.MaxUrgentSize), send('u', apply.MaxUrgentSize+1)
	expect("the item that was passed over", largest)
	expect("a session request, ahead of what is too large to be urgent", urgent, sendOpenSession(r), tooLarge)
}

func TestWherePeersMayLieNoSenderFillsABatch(t *testing.T) {
	limits := DefaultLimits()
	limits.BatchItems = 6
	r := New(Config{Limits: limits, Keyring: testKeyring{}})
	r.identity.ID, r.status.Leader = 1, 1
	for _, item := range []byte("abcdefgh") {
		r.batching.toLeader(2, []byte{item})
	}
	r.batching.toLeader(3, []byte("Z"))
	if batch := r.batching.cut(1 << 10); string(batch) != "abcZ" {
		t.Fatalf("the batch is %q, and not half a batch of the flood and then the other sender's item", batch)
	}
}

func sendOpenSession(r *Replica) []byte {
	item := apply.OpenSession{Origin: 2}.Encode()
	r.batching.toLeader(2, item)
	return item
}
