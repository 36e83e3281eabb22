package storesim

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/maintenance"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

// These are to the simulator's files as the real ones are to a real member's.
const (
	diskMargin = 128 << 10
	diskSize   = 16 * diskMargin
)

// A filler puts new keys, on a cluster whose members keep room on their disks and must not stop.
type filler struct {
	*stage
	keys, refusals int
}

func newFiller(t *testing.T, engine string) *filler {
	s := beginStage(t, cluster.Options{Engine: engine}, nil)
	m := &s.maintenance
	m.on, m.diskMargin, m.settings.CheckInterval = true, diskMargin, -1
	m.pace = maintenance.Pace{Look: 200 * time.Millisecond, Proposal: time.Second}
	s.OnEnd = append(s.OnEnd, func(m *cluster.Member) { t.Errorf("%s has stopped: %v", m.Name, m.Err) })
	s.awaitLeader()
	return &filler{stage: s}
}

func (f *filler) tryPut() (stored bool) {
	f.t.Helper()
	put, before := &store.Put{Key: fmt.Appendf(nil, "fill/%04d", f.keys), Value: make([]byte, 4<<10)}, f.refusals
	f.block(f.anyMember(), func(ctx *scope, m calls.Member) {
		if _, err := (calls.Call{Member: m, Context: ctx, Proposing: ctx}).Transact(put, nil); errors.Is(err, store.ErrNoSpace) {
			f.refusals++
		} else if f.keys++; err != nil {
			f.t.Errorf("a put failed: %v", err)
		}
	})
	if f.t.Failed() {
		f.t.FailNow()
	}
	return f.refusals == before
}

// insist puts until so many in a row have been refused.
func (f *filler) insist(refusals int) {
	for inARow := 0; inARow < refusals; inARow++ {
		if f.tryPut() {
			inARow = 0
		}
	}
}

// free deletes the keys. It takes two revisions, as a compaction keeps what its own has deleted.
func (f *filler) free() {
	f.do(&store.Delete{Span: store.Span{Key: []byte("fill/0001"), End: []byte("fill0")}})
	f.do(&store.Compact{Revision: f.do(&store.Delete{Span: store.Span{Key: []byte("fill/0000")}}).Revision})
}

func (f *filler) awaitSmallFiles() {
	f.t.Helper()
	f.until("the disks to be freed", func() bool {
		return !slices.ContainsFunc(f.Members, func(m *cluster.Member) bool { return m.Disk.Used() > diskMargin || serverOf(m).full })
	})
	if !f.tryPut() {
		f.t.Error("a put is refused, though there is room")
	}
	f.expect("")
}

func TestAStoreThatFillsItsDisksCanBeFreed(t *testing.T) {
	for _, engine := range []string{"raft", "paxos"} {
		f := newFiller(t, engine)
		for _, m := range f.Members {
			m.Disk.SetCapacity(diskSize)
		}
		f.insist(300)
		if held := serverOf(f.Leader()).Peek().Bytes(); held < diskSize/3 {
			t.Errorf("under %s, disks of %d bytes took a store of only %d", engine, diskSize, held)
		}
		for _, m := range f.Members { // so even a store that cannot shrink can have its log freed
			f.block(m, func(ctx *scope, _ calls.Member) {
				if err := serverOf(m).maintainer.Snapshot(ctx); err != nil {
					t.Errorf("under %s, %s can take no snapshot: %v", engine, m.Name, err)
				}
			})
		}
		f.free()
		f.awaitSmallFiles()
	}
}

func TestAMemberWhoseDiskOthersFillCanBeFreed(t *testing.T) {
	f := newFiller(t, "raft")
	for range 100 {
		f.tryPut()
	}
	f.Run(time.Second)
	victim := f.others(f.Leader())[0]
	victim.Disk.SetCapacity(victim.Disk.Used() + diskMargin/2) // its reserve
	f.until("the alarm", func() bool { return serverOf(f.Leader()).full })
	f.insist(100)
	f.block(victim, func(ctx *scope, _ calls.Member) {
		if err := serverOf(victim).maintainer.Snapshot(ctx); !errors.Is(err, process.ErrFull) {
			t.Errorf("a snapshot that has no room ended with %v", err)
		}
	})
	f.free()
	f.awaitSmallFiles()
}

// A shortage ends only with more room than it takes to begin one. This member restarts in between.
func TestAMemberThatRestartsWhileItsDiskIsShortClearsItsAlarm(t *testing.T) {
	f := newFiller(t, "raft")
	f.OnEnd = nil
	victim := f.others(f.Leader())[0]
	f.Run(time.Second)
	victim.Disk.SetCapacity(victim.Disk.Used() + diskMargin/2)
	f.until("the alarm", func() bool { return serverOf(victim).full })
	victim.Kill()
	victim.Disk.SetCapacity(victim.Disk.Used() + diskMargin + diskMargin/10)
	victim.Start()
	f.Run(2 * time.Second)
	if !serverOf(f.Leader()).full {
		t.Error("the alarm was cleared with little room to spare")
	}
	victim.Disk.SetCapacity(diskSize)
	f.until("the alarm to be cleared", func() bool { return !serverOf(f.Leader()).full })
}

func TestTheFilesOfAStoreThatHasShrunkGo(t *testing.T) {
	f := newFiller(t, "paxos")
	for range 150 {
		f.tryPut()
	}
	f.free()
	f.awaitSmallFiles()
}

func TestAWriteIsNotRefusedForAnAlarmThatHasBeenCleared(t *testing.T) {
	s := newStage(t, nil)
	alarm, lagging := store.Alarm{Kind: store.NoSpace}, s.others(s.Leader())[0]
	s.do(&store.SetAlarm{Alarm: alarm, Raised: true})
	s.until("the alarm", func() bool { return serverOf(lagging).full })
	s.After(50*time.Millisecond, s.isolate(lagging))
	s.do(&store.SetAlarm{Alarm: alarm})
	s.block(lagging, func(ctx *scope, m calls.Member) {
		if _, err := (calls.Call{Member: m, Context: ctx, Proposing: ctx}).Transact(&store.Put{Key: []byte("a")}, nil); err != nil {
			t.Errorf("the put failed: %v", err)
		}
	})
}

func TestAMemberClearsItsOwnAlarmAfterARestartAndNoClients(t *testing.T) {
	f := newFiller(t, "raft")
	m, full := f.others(f.Leader())[0], func() bool { return serverOf(f.Leader()).full }
	f.OnEnd = f.OnEnd[:len(f.OnEnd)-1] // it is killed on purpose
	restart := func() {
		m.Kill()
		m.Disk.SetCapacity(0)
		m.Start()
		f.Run(2 * time.Second)
	}
	m.Disk.SetCapacity(m.Disk.Used() + diskMargin/2)
	f.until("the alarm", full)
	alarm := serverOf(f.Leader()).Peek().Alarms()[0]
	if restart(); full() {
		t.Error("the member's alarm stays, though it has been given room")
	}
	m.Kill()
	f.do(&store.SetAlarm{Alarm: alarm, Raised: true})
	if restart(); !full() {
		t.Error("a client's alarm has been cleared")
	}
}
