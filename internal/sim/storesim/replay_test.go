package storesim

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/kv/store"
)

// lavish is a store that builds every result, as the first release does.
type lavish struct{ machine.TimedMachine }

// A replay is member 1 at a restart, at cluster version 1, with 4 MiB of data.
type replay struct {
	*apply.State
	slot engine.Slot
	seq  uint64
}

func newReplay(m machine.StateMachine) *replay {
	r := &replay{State: apply.New(1, m, engine.Membership{Voters: []engine.Member{{ID: 1, Name: "a"}}})}
	r.next(apply.OpenSession{Origin: 1}.Encode())
	for i := range 16 {
		r.run(true, command("", &store.Put{Key: fmt.Append(nil, "k", i), Value: make([]byte, 256<<10)}))
	}
	return r
}

func command(id string, op store.Op) apply.Command {
	return apply.Command{ID: id, Data: store.Encode(op)}
}

func (r *replay) next(batch []byte) {
	r.slot++
	r.Apply(engine.Decision{Position: engine.Position{Slot: r.slot}}, batch)
}

// run applies a bundle, which may say that those before it have been answered.
func (r *replay) run(answered bool, commands ...apply.Command) {
	r.seq++
	u := apply.Bundle{Origin: 1, Session: 1, Seq: r.seq, Commands: commands}
	if answered {
		u.Floor = r.seq
	}
	r.next(u.Encode())
}

// listing returns a transaction that writes, and reads everything so many times.
func listing(times int) store.Op {
	return &store.Txn{Then: append(slices.Repeat([]store.Op{&store.Range{Span: everything}}, times), &store.Put{Key: []byte("z")})}
}

func TestAnOldJournalOfListingsReplaysInBoundedMemory(t *testing.T) {
	r := newReplay(store.New())
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 10 {
		r.run(true, slices.Repeat([]apply.Command{command("", listing(5))}, 20)...)
	}
	runtime.ReadMemStats(&after)
	if got := after.TotalAlloc - before.TotalAlloc; got > 10<<20 {
		t.Errorf("200 transactions that each read 20 MiB allocated %d MiB", got>>20)
	}
}

func TestSparingResultsLeavesSnapshotsAsTheyWere(t *testing.T) {
	frugal, plain := newReplay(store.New()), newReplay(lavish{store.New()})
	small := command("", &store.Put{Key: []byte("z")})
	for i, bundle := range [][]apply.Command{
		{small, command("", listing(3))},
		{small, command("", listing(1)), small},              // overflows the session
		{command("", listing(70)), small},                    // too large, and so one byte long
		{command("a", listing(5)), small},                    // kept under its id alone
		{command("b", listing(8)), command("c", listing(0))}, // and this one nowhere
		{small, command("b", listing(8))},
		{small, command("a", listing(5))},
	} {
		var snapshots [2]bytes.Buffer
		for j, r := range []*replay{frugal, plain} {
			r.run(false, bundle...)
			if err := r.Freeze().WriteBody(&snapshots[j]); err != nil {
				t.Fatal(err)
			}
		}
		if !bytes.Equal(snapshots[0].Bytes(), snapshots[1].Bytes()) {
			t.Fatalf("after bundle %d the snapshots differ, with %d and %d bytes", i, snapshots[0].Len(), snapshots[1].Len())
		}
	}
}
