package transfer

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/replica/loop"
	"github.com/synod/synod/internal/consensus/snapshot"
	"github.com/synod/synod/internal/sim/simdisk"
	"github.com/synod/synod/internal/testing/testkit"
)

const (
	receiver, firstVoter, secondVoter engine.NodeID = 1, 3, 5

	electionTimeout = time.Second
	tick            = electionTimeout / 10
)

var history = bytes.Repeat([]byte("history "), 100)

// A member has a loop and a disk, and runs jobs when it is told to.
type member struct {
	loop loop.Loop
	disk *simdisk.Disk
	err  error // that halted it
}

func newMember() *member {
	m := &member{disk: simdisk.New(rand.New(rand.NewPCG(1, 1)))}
	m.loop = loop.Loop{Out: new(process.Effects), ElectionTimeout: electionTimeout, Fail: func(err error) { m.err = err }}
	return m
}

func (m *member) runJobs() {
	jobs := m.loop.Out.Jobs
	m.loop.Out.Jobs = nil
	for _, job := range jobs {
		if done, ok := job.Run(m.disk).(loop.Completion); ok && m.err == nil {
			done()
		}
	}
}

// A fetch is a blank member's download of a certified snapshot and its archive.
type fetch struct {
	*member
	fetcher   Fetcher
	certified engine.CertifiedSnapshot
	voter     *member // stands for both, since they have the same files

	latency   time.Duration // of every chunk
	arrivals  []arrival
	asked     []engine.NodeID // the sources, in turn
	installed bool
}

type arrival struct {
	at    process.Time
	from  engine.NodeID
	chunk Chunk
}

func newFetch(t *testing.T) *fetch {
	f := &fetch{member: newMember(), voter: newMember()}
	served, meta := writeFiles(t, f.voter.disk)
	f.certified = engine.CertifiedSnapshot{Slot: meta.Slot, Size: meta.Size, Digest: meta.Digest, Sources: []engine.NodeID{firstVoter, secondVoter}}
	// The sender is told the source's id in place of the receiver's, and so hands it back with the chunk.
	sender := Sender{Loop: &f.voter.loop, Files: &served, Send: func(source engine.NodeID, m Chunk) {
		f.arrivals = append(f.arrivals, arrival{f.loop.Now.Add(f.latency), source, m})
	}}
	files := NewFiles(receiver, engine.SnapshotMeta{}, testkit.Value(archive.Open(f.disk, datadir.ArchiveName(receiver))))
	f.fetcher = Fetcher{
		Loop: &f.loop, Files: &files, ChunkBytes: 64, SyncBytes: 256,
		Ask: func(source engine.NodeID, m Request) {
			f.asked = slices.Compact(append(f.asked, source))
			sender.Serve(source, m)
		},
		Reject:    func(engine.NodeID, engine.Slot) { t.Error("a sound file was rejected") },
		Installed: func(meta engine.SnapshotMeta) { f.installed = files.Add(meta) },
	}
	return f
}

func writeFiles(t *testing.T, disk process.Disk) (Files, engine.SnapshotMeta) {
	file := testkit.Value(archive.Open(disk, datadir.ArchiveName(firstVoter)))
	a := archive.New(file)
	a.Append(history)
	testkit.Must(t, a.Flush())
	meta := engine.SeedSnapshot([]engine.Member{{ID: firstVoter, Name: "a", Addr: "a:1"}}, 0)
	meta.Archive = a.Prefix()
	frozen, name := testkit.Value(apply.Seeded(meta, nil)), datadir.SnapshotName(firstVoter, meta.Slot)
	testkit.Value(snapshot.Write(disk, name, frozen.EncodeMeta(), frozen.WriteBody))
	meta = testkit.Value(datadir.VerifySnapshot(disk, name))
	return NewFiles(firstVoter, meta, file), meta
}

// run goes on until the snapshot is installed, the member halts, or five minutes have passed.
// Each job that reads or copies a whole file takes the time bulk.
func (f *fetch) run(bulk time.Duration) {
	for !f.installed && f.err == nil && f.loop.Now.Sub(0) < 5*time.Minute {
		f.step(&f.certified, bulk)
	}
}

// step passes a tick, in which the engine wants a snapshot unless that is nil.
func (f *fetch) step(wanted *engine.CertifiedSnapshot, bulk time.Duration) {
	f.fetcher.Poll(0, wanted)
	f.voter.runJobs()
	for ; len(f.arrivals) > 0 && f.arrivals[0].at <= f.loop.Now; f.arrivals = f.arrivals[1:] {
		f.fetcher.Receive(f.arrivals[0].from, f.arrivals[0].chunk)
	}
	if slices.ContainsFunc(f.loop.Out.Jobs, func(job process.Job) bool { return job.Lane == process.LaneBulk }) {
		f.loop.Now = f.loop.Now.Add(bulk)
	}
	f.runJobs()
	f.loop.Now = f.loop.Now.Add(tick)
}

func TestSourcesGetLongerUntilASlowLinkDelivers(t *testing.T) {
	f := newFetch(t)
	f.latency = 5 * electionTimeout
	if f.run(0); !f.installed || len(f.asked) != 3 {
		t.Errorf("installed is %t after %d sources; the third should have had the time to finish", f.installed, len(f.asked))
	}
}

func TestASourceIsNotBlamedForTheTimeThatVerifyingTakes(t *testing.T) {
	f := newFetch(t)
	if f.run(10 * electionTimeout); !f.installed || len(f.asked) != 1 {
		t.Errorf("installed is %t after %d sources; the first was prompt", f.installed, len(f.asked))
	}
}

func TestAFetchLeavesNoScratchFile(t *testing.T) {
	f := newFetch(t)
	f.run(0)
	testkit.Same(t, "the files", f.disk.Names(), []string{datadir.ArchiveName(receiver), datadir.SnapshotName(receiver, f.certified.Slot)})
}

// The engine stops asking after each step in turn, until the fetch ends before that.
func TestAFetchThatIsGivenUpLeavesNoScratchFile(t *testing.T) {
	for steps := 1; ; steps++ {
		f := newFetch(t)
		for range steps {
			f.step(&f.certified, 0)
		}
		if f.installed {
			return
		}
		f.arrivals, f.latency = nil, time.Hour
		for range 10 * electionTimeout / tick {
			f.step(nil, 0)
		}
		testkit.Must(t, f.err)
		if usage := datadir.UsageOf(f.disk.Names(), f.disk.Size); usage.Passing > 0 {
			t.Fatalf("given up after %d steps, a fetch left %v", steps, f.disk.Names())
		}
	}
}

// Each sync of a fetch fails in turn, until there is none left to fail.
func TestASnapshotIsInstalledOnlyOnceItAndItsArchiveAreDurable(t *testing.T) {
	for syncs := 0; ; syncs++ {
		f := newFetch(t)
		f.disk.FailSyncAfter(syncs)
		f.run(0)
		name := datadir.SnapshotName(receiver, f.certified.Slot)
		if failed := f.disk.FailedSync(); failed != "" {
			if !errors.Is(f.err, simdisk.ErrIO) || slices.Contains(f.disk.Names(), name) {
				t.Fatalf("after a failed sync of %s, the error is %v and the files are %v", failed, f.err, f.disk.Names())
			}
			continue
		}
		f.disk.PowerCut()
		_, err := datadir.VerifySnapshot(f.disk, name)
		testkit.Must(t, f.err, err)
		testkit.Same(t, "the archive", string(f.disk.Contents(datadir.ArchiveName(receiver))), string(history))
		return
	}
}
