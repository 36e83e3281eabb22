package journal

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc64"
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/sim/simdisk"
)

func TestLossUnderSteadyLoadIsNoticed(t *testing.T) {
	for _, size := range []int{40, 3000, 50_000} {
		options := Options{SegmentSize: 1 << 19}
		disk, j := fresh(t, options)
		var last Location
		for last.Offset < 200<<10 {
			places, err := j.Append([]Record{{Batch: bytes.Repeat([]byte("x"), size)}})
			must(t, err)
			last = places[0]
		}
		disk.Crash()
		from := int64(last.Offset) - DefaultSealLag
		overwrite(t, disk, j.current.name(), from, make([]byte, options.SegmentSize-from))
		if _, got, err := openAll(disk, options); !errors.Is(err, ErrDamaged) {
			t.Errorf("records of %d bytes: recovered %d, with error %v", size, len(got), err)
		}
	}
}

func TestASealWithAGroupCostsOneWriteAndNoSync(t *testing.T) {
	options := Options{SegmentSize: 4096}
	disk, j := fresh(t, options)
	first := appendOne(t, j, 10)
	j.SealWithNext()
	before := disk.Operations()
	appendOne(t, j, 10)
	appendOne(t, j, 10)
	if got := disk.Operations() - before; got != 5 {
		t.Errorf("two groups and one seal took %d operations, want 5", got)
	}
	disk.PowerCut()
	overwrite(t, disk, j.current.name(), int64(first.Offset), make([]byte, 1024))
	if _, _, err := openAll(disk, options); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestASealThatNoTearExplainsIsDamage(t *testing.T) {
	for _, filler := range []byte{0, 0xff} {
		for _, length := range []int{recordsStart - sealOffset, 4096 - sealOffset} {
			for _, groups := range []int{1, 3} {
				options := Options{SegmentSize: 4096}
				disk, j := fresh(t, options)
				for range groups {
					appendOne(t, j, 3000)
				}
				must(t, j.Seal())
				overwrite(t, disk, j.current.name(), sealOffset, bytes.Repeat([]byte{filler}, length))
				if _, got, err := openAll(disk, options); !errors.Is(err, ErrDamaged) {
					t.Errorf("%d bytes of %#x after %d groups: recovered %d, with error %v", length, filler, groups, len(got), err)
				}
			}
		}
	}
}

func TestAWrongBitBesideTheSealDoesNotOutliveRecovery(t *testing.T) {
	options := Options{SegmentSize: 4096}
	disk, j := fresh(t, options)
	appendOne(t, j, 10)
	name := j.current.name()
	must(t, disk.Rot(name, sealOffset+2*sealSize))
	_, _, err := openAll(disk, options)
	must(t, err)
	must(t, disk.Rot(name, sealOffset)) // as a tear leaves it
	if _, got, err := openAll(disk, options); err != nil || len(got) != 1 {
		t.Errorf("recovered %d records, with error %v", len(got), err)
	}
}

// withOtherChecks gives the seal and each frame a CRC, as a build with another checksum
// and the same format version would have.
func withOtherChecks(t *testing.T, disk *simdisk.Disk, id segmentID) {
	b, table := disk.Contents(id.name()), crc64.MakeTable(crc64.ECMA)
	le.PutUint64(b[sealOffset+16:], crc64.Checksum(b[sealOffset:][:16], table))
	for offset := range id.frames(disk.Contents(id.name()), recordsStart) {
		le.PutUint64(b[offset+24:], crc64.Checksum(b[offset:][:24], table))
	}
	overwrite(t, disk, id.name(), 0, b)
}

func TestAJournalWithOtherChecksIsRefusedAndLeftAlone(t *testing.T) {
	for _, groups := range []int{1, 2, 9} {
		options := Options{SegmentSize: 2048}
		disk, j := fresh(t, options)
		for range groups {
			appendOne(t, j, 500)
		}
		for number := range j.current.number {
			withOtherChecks(t, disk, j.current.sibling(number+1))
		}
		before := image(disk)
		if _, got, err := openAll(disk, options); !errors.Is(err, ErrVersion) || errors.Is(err, ErrDamaged) || image(disk) != before {
			t.Errorf("of %d groups, recovered %d, with error %v", groups, len(got), err)
		}
	}
}

func TestAnyOneWrongBitInTheLastGroupIsMended(t *testing.T) {
	options := Options{Owner: 7, SegmentSize: 2048}
	disk, j := fresh(t, options)
	group := []Record{{}, {Head: []byte("head"), Batch: []byte("a batch of some blocks and a half")}, {Batch: []byte("sixteen bytes...")}}
	_, err := j.Append(group)
	must(t, err)
	disk.PowerCut()
	name := j.current.name()
	written := disk.Contents(name)
	for bit := 8 * recordsStart; bit < 8*int(j.end); bit++ {
		d := disk.Clone(seeded(bit))
		overwrite(t, d, name, int64(bit/8), []byte{written[bit/8] ^ 1<<(bit%8)})
		checkInspected(t, d, options.Owner, group)
		_, got, repairs, err := recoverAll(d, options)
		if err != nil || len(got) != len(group) || repairs.Mended != 1 || repairs.Dropped != 0 {
			t.Fatalf("bit %d: recovered %d records, with %+v and error %v", bit, len(got), repairs, err)
		}
		if d.PowerCut(); !bytes.Equal(d.Contents(name)[recordsStart:], written[recordsStart:]) {
			t.Fatalf("bit %d is still wrong on the disk", bit)
		}
	}
}

func checkInspected(t *testing.T, disk *simdisk.Disk, owner uint64, want []Record) {
	t.Helper()
	before := image(disk)
	var places []Location
	j, err := Inspect(disk, owner, func(_ Record, at Location) error {
		places = append(places, at)
		return nil
	})
	must(t, err)
	same := slices.EqualFunc(places, want, func(at Location, want Record) bool {
		got, err := j.Read(at)
		return err == nil && sameRecord(got, want)
	})
	if must(t, j.Close()); !same || image(disk) != before {
		t.Fatal("an inspection read other records, or changed the disk")
	}
}

func TestEachRecordOfALargeGroupIsMended(t *testing.T) {
	options := Options{SegmentSize: 4096}
	disk, j := fresh(t, options)
	places, err := j.Append(slices.Repeat([]Record{{Batch: bytes.Repeat([]byte("value"), 60_000)}}, 3))
	must(t, err)
	for i, at := range places {
		must(t, disk.Rot(j.current.name(), int64(at.Offset)+frameSize+int64(i)*140_001))
	}
	if _, got, repairs, err := recoverAll(disk, options); err != nil || len(got) != 3 || repairs.Mended != 3 {
		t.Fatalf("recovered %d records, with %+v and error %v", len(got), repairs, err)
	}
}

// tear appends a record, and leaves it as a power cut might have. It returns what is left.
func tear(t *testing.T, disk *simdisk.Disk, j *Journal, value string, from int64) []byte {
	places, err := j.Append([]Record{{Batch: []byte(value + "8 bytes.")}})
	must(t, err)
	at := places[0]
	overwrite(t, disk, j.current.name(), int64(at.Offset)+from, make([]byte, 8))
	return disk.Contents(j.current.name())[at.Offset:][:at.Size]
}

func TestWhatIsDroppedIsReportedAndKept(t *testing.T) {
	options := Options{SegmentSize: 2048}
	disk, j := fresh(t, options)
	for round := range 3 * maxCopies {
		if round >= maxCopies { // from here on the files have had a former life
			for range 4 {
				must(t, j.Release(appendOne(t, j, 600)))
			}
		}
		left := tear(t, disk, j, fmt.Sprintf("value %10d", round), []int64{16, frameSize}[round%2])
		next, _, repairs, err := recoverAll(disk, options)
		must(t, err)
		disk.PowerCut()
		line, kept, _ := bytes.Cut(disk.Contents(repairs.Copy), []byte("\n"))
		if !bytes.HasPrefix(kept, left) || repairs.Dropped != int64(len(kept)) || !bytes.Contains(line, []byte(next.current.name())) {
			t.Fatalf("round %d: %+v, and the copy holds %q and %q", round, repairs, line, kept)
		}
		if _, isJournal := Owner(repairs.Copy); isJournal {
			t.Fatalf("%s passes for a part of a journal", repairs.Copy)
		}
		if j, _, repairs, err = recoverAll(disk, options); err != nil || repairs.Dropped > 0 {
			t.Fatalf("round %d: a second recovery has %+v and error %v", round, repairs, err)
		}
		copies := slices.DeleteFunc(disk.Names(), func(name string) bool { return !strings.HasPrefix(name, copyPrefix) })
		if len(copies) != min(round+1, maxCopies) {
			t.Fatalf("round %d: the copies are %v", round, copies)
		}
	}
}

func TestAFormerLifeIsNotReportedAsDropped(t *testing.T) {
	options := Options{SegmentSize: 2048}
	disk, j := fresh(t, options)
	for range 7 {
		places, err := j.Append([]Record{{Batch: bytes.Repeat([]byte("x"), 600)}})
		must(t, err, j.Release(places[0]))
	}
	if lengthInUse(disk.Contents(j.current.name())) <= j.end {
		t.Fatal("the last segment shows no former life")
	}
	if _, _, repairs, err := recoverAll(disk, options); err != nil || repairs.Dropped > 0 || repairs.Copy != "" {
		t.Fatalf("got %+v and error %v", repairs, err)
	}
}

func TestAFullDiskCostsTheCopyAndSaysSo(t *testing.T) {
	for _, room := range []int64{0, 10} {
		options := Options{SegmentSize: 2048}
		disk, j := fresh(t, options)
		tear(t, disk, j, "a value.", frameSize)
		disk.SetCapacity(disk.Used() + room)
		_, _, repairs, err := recoverAll(disk, options)
		if err != nil || repairs.Dropped == 0 || repairs.Copy != "" || !errors.Is(repairs.CopyErr, simdisk.ErrFull) || len(disk.Names()) != 1 {
			t.Fatalf("got %+v, error %v and the files %v", repairs, err, disk.Names())
		}
	}
}
