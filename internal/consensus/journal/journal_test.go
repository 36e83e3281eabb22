package journal

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/synod/synod/internal/sim/simdisk"
)

const testSalt = 0x5a17

func fresh(t testing.TB, options Options) (*simdisk.Disk, *Journal) {
	disk := simdisk.New(seeded(0))
	must(t, Create(disk, options, testSalt))
	j, _, err := openAll(disk, options)
	must(t, err)
	return disk, j
}

func appendOne(t testing.TB, j *Journal, size int) Location {
	t.Helper()
	locations, err := j.Append([]Record{{Head: []byte("h"), Batch: make([]byte, size)}})
	must(t, err)
	return locations[0]
}

func TestAGroupCostsOneWriteAndOneSync(t *testing.T) {
	disk, j := fresh(t, Options{SegmentSize: 4096})
	before := disk.Operations()
	_, err := j.Append(make([]Record, 500))
	must(t, errors.Join(err, j.Seal(), j.Seal()))
	if got := disk.Operations() - before; got != 4 {
		t.Fatalf("a group and its seal took %d operations, want 4", got)
	}
}

func TestAFailedJournalWritesNoMore(t *testing.T) {
	disk, j := fresh(t, Options{SegmentSize: 4096})
	at := appendOne(t, j, 10)
	disk.FailSyncAfter(0)
	_, first := j.Append([]Record{{}})
	before := disk.Operations()
	_, second := j.Append([]Record{{}})
	for i, err := range []error{first, second, j.Seal(), j.Release(at), j.AdoptSpare()} {
		if !errors.Is(err, simdisk.ErrIO) {
			t.Errorf("call %d: got %v", i, err)
		}
	}
	if disk.Operations() != before {
		t.Error("the disk was used after the failure")
	}
}

func TestLimits(t *testing.T) {
	options := Options{SegmentSize: 4096}
	disk, j := fresh(t, options)
	at := appendOne(t, j, MaxRecord-1)
	big := Record{Batch: make([]byte, MaxRecord)}
	for _, group := range [][]Record{{{Head: []byte("h"), Batch: big.Batch}}, slices.Repeat([]Record{big}, MaxGroup/MaxRecord)} {
		j, got, err := openAll(disk, options)
		if err != nil || len(got) != 1 || got[0].at != at {
			t.Fatalf("recovered %d records, with error %v", len(got), err)
		}
		if _, err := j.Append(group); err == nil {
			t.Errorf("an oversized group of %d was accepted", len(group))
		}
	}
	for _, size := range []int64{-1, 0, MaxSegmentSize + 1} {
		if Create(disk, Options{Owner: 1, SegmentSize: size}, testSalt) == nil {
			t.Errorf("segment size %d was accepted", size)
		}
	}
	if _, _, err := openAll(disk, Options{SegmentSize: MaxSegmentSize}); err != nil {
		t.Errorf("the largest segment size was refused: %v", err)
	}
}

func TestReleasedSegmentsAreRecycled(t *testing.T) {
	options := Options{SegmentSize: 2048}
	disk, j := fresh(t, options)
	first := appendOne(t, j, 1100)
	appendOne(t, j, 1100)
	if !j.WantsSpare() {
		t.Fatal("there is no spare yet")
	}
	must(t, j.Release(appendOne(t, j, 1100)))
	if _, err := j.Read(first); err == nil || errors.Is(err, ErrDamaged) {
		t.Fatalf("reading a released record: got %v", err)
	}
	disk.SetFull(true)
	for range 10 {
		if j.WantsSpare() || len(disk.Names()) != 2 {
			t.Fatalf("want one segment and a spare, got %v", disk.Names())
		}
		must(t, j.Release(appendOne(t, j, 1100)))
	}
	must(t, j.Close())
	if disk.Handles() != 0 {
		t.Fatalf("%d files are still open", disk.Handles())
	}
}

func TestAFailedPrepareSpareDoesNoHarm(t *testing.T) {
	options := Options{SegmentSize: 4096}
	disk, j := fresh(t, options)
	disk.SetCapacity(6000)
	if err := PrepareSpare(disk, options); !errors.Is(err, simdisk.ErrFull) || disk.Used() != 4096 {
		t.Fatalf("got %v, with %d bytes used", err, disk.Used())
	}
	appendOne(t, j, 10)
}

func TestReadReportsDamage(t *testing.T) {
	disk, j := fresh(t, Options{SegmentSize: 1})
	missing, cut, rotten := appendOne(t, j, 9), appendOne(t, j, 9), appendOne(t, j, 9)
	must(t, disk.Remove(j.current.sibling(missing.Segment).name()))
	must(t, disk.Cut(j.current.sibling(cut.Segment).name(), int64(cut.Offset)+1))
	must(t, disk.Rot(j.current.sibling(rotten.Segment).name(), int64(rotten.Offset)+frameSize))
	for _, at := range []Location{missing, cut, rotten} {
		if _, err := j.Read(at); !errors.Is(err, ErrDamaged) {
			t.Errorf("at %+v: got %v", at, err)
		}
	}
}

func TestCreateKeepsAnExistingJournal(t *testing.T) {
	options := Options{SegmentSize: 4096}
	disk, j := fresh(t, options)
	appendOne(t, j, 10)
	before := image(disk)
	must(t, Create(disk, options, testSalt))
	stop := errors.New("stop")
	_, err := Recover(disk, options, func(Record, Location) error { return stop })
	if !errors.Is(err, stop) || image(disk) != before {
		t.Fatalf("want visit's error and an unchanged disk, got %v", err)
	}
}

func TestOwners(t *testing.T) {
	other := Options{Owner: 1 << 63, SegmentSize: 2048}
	disk, j := fresh(t, other)
	appendOne(t, j, 10)
	must(t, errors.Join(PrepareSpare(disk, other), j.AdoptSpare(), PrepareSpare(disk, other)))
	names, before := disk.Names(), disk.Clone(seeded(0))
	m := newModel(t, 1)
	m.disk = disk
	m.mustRun(100)
	for _, name := range names {
		if owner, ok := Owner(name); !ok || owner != other.Owner || !bytes.Equal(disk.Contents(name), before.Contents(name)) {
			t.Errorf("%s has owner %x (%v), or was changed", name, owner, ok)
		}
	}
	for _, name := range []string{"", "journal-1-spare", "0000000000000001-spare", "journal-0000000000000001-notes", names[0] + ".bak"} {
		if _, ok := Owner(name); ok {
			t.Errorf("%q passed for a journal's file", name)
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	_, j := fresh(b, Options{SegmentSize: 1 << 20})
	for b.Loop() {
		must(b, j.Release(appendOne(b, j, 256)))
	}
}
