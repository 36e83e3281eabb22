package wal

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/consensus/replica/loop"
	"github.com/synod/synod/internal/sim/simdisk"
	"github.com/synod/synod/internal/testing/testkit"
)

var options = journal.Options{Owner: 1, SegmentSize: 64 << 10}

func recoverJournal(disk process.Disk) (*journal.Recovery, error) {
	return journal.Recover(disk, options, func(journal.Record, journal.Location) error { return nil })
}

// A busyLog writes a small group every millisecond, and so never pauses for a seal.
type busyLog struct {
	*Log
	disk *simdisk.Disk
}

func newBusyLog(t *testing.T) busyLog {
	disk := simdisk.New(rand.New(rand.NewPCG(1, 1)))
	testkit.Must(t, journal.Create(disk, options, 1))
	j, _, err := testkit.Value(recoverJournal(disk)).Resume()
	testkit.Must(t, err)
	l := &loop.Loop{Out: new(process.Effects), Fail: func(err error) { t.Fatal(err) }}
	return busyLog{New(l, Config{Journal: options, SealAfter: time.Second, Synced: func(engine.WriteSeq, time.Duration) {}}, j, nil), disk}
}

func (b busyLog) write() {
	b.loop.Now = b.loop.Now.Add(time.Millisecond)
	b.Add(&engine.Output{Records: []engine.Record{{Head: []byte("head"), Batch: fmt.Append(nil, b.durable+1)}}})
	b.Poll()
	b.runJobs()
}

func (b busyLog) runJobs() {
	for _, job := range b.loop.Out.Jobs {
		job.Run(b.disk).(loop.Completion)()
	}
	b.loop.Out.Reset()
}

const groupsPerSeal = int(sealInterval / time.Millisecond)

func TestTheLossOfAllButTheLatestWritesIsNoticed(t *testing.T) {
	b := newBusyLog(t)
	for written := 1; written <= 4*groupsPerSeal; written++ {
		if b.write(); written <= groupsPerSeal {
			continue
		}
		disk, from := b.disk.Clone(rand.New(rand.NewPCG(1, 1))), b.at(engine.WriteSeq(written-groupsPerSeal)).Location
		disk.PowerCut()
		testkit.Must(t, disk.Zero(journal.SegmentName(options.Owner, from.Segment), int64(from.Offset)))
		if _, err := recoverJournal(disk); !errors.Is(err, journal.ErrDamaged) {
			t.Fatalf("after %d groups, the loss of one that is %v old gives %v", written, sealInterval, err)
		}
	}
}

func TestABusyJournalIsSealedOnlyOnceInAnInterval(t *testing.T) {
	const intervals, writeAndSync = 4, 2
	b := newBusyLog(t)
	before := b.disk.Operations()
	for range intervals * groupsPerSeal {
		b.write()
	}
	if seals := b.disk.Operations() - before - intervals*groupsPerSeal*writeAndSync; seals > intervals {
		t.Errorf("in %d intervals, seals took %d disk operations", intervals, seals)
	}
}

func TestLoadsShareTheirTurnsOfTheDisk(t *testing.T) {
	b := newBusyLog(t)
	for range 3 {
		b.write()
	}
	for range 2 { // nothing is left of the first round
		var got []string
		for _, seqs := range [][]engine.WriteSeq{{1, 2}, {2}, {2, 3}, {1}, {3, 1}} {
			b.Load(seqs, func(batches [][]byte) { got = append(got, fmt.Sprintf("%s", batches)) })
		}
		testkit.Same(t, "the turns", len(b.loop.Out.Jobs), 2)
		b.runJobs()
		testkit.Same(t, "what was loaded", got, []string{"[1 2]", "[2]", "[2 3]", "[1]", "[3 1]"})
	}
}
