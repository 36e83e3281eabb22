package journal

import (
	"bytes"
	"errors"
	"hash/crc32"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/synod/synod/internal/sim/simdisk"
)

func image(disk *simdisk.Disk) string {
	var b strings.Builder
	for _, name := range disk.Names() {
		b.WriteString(name)
		b.Write(disk.Contents(name))
	}
	return b.String()
}

func overwrite(t testing.TB, disk *simdisk.Disk, name string, offset int64, b []byte) {
	file, err := disk.Open(name)
	must(t, err)
	must(t, errors.Join(writeAndSync(file, b, offset), file.Close()))
}

// damageFound harms a copy of the disk. Open must then either recover all that
// was promised, or report damage and change nothing.
func (m *model) damageFound(harm func(*simdisk.Disk) error) bool {
	f := m.fork(int(m.random.Int32()))
	must(m.t, harm(f.disk))
	before := image(f.disk)
	err := f.open()
	if err != nil && (!errors.Is(err, ErrDamaged) || image(f.disk) != before || f.disk.Handles() > 0) {
		m.t.Fatalf("seed %d: want damage, an unchanged disk and no open file; got %v", m.seed, err)
	}
	return err != nil
}

func sealedModel(t testing.TB, seed int) *model {
	m := newModel(t, seed)
	m.mustRun(20)
	must(t, errors.Join(m.append(), m.append(), m.journal.Seal()))
	m.disk.PowerCut()
	return m
}

func (m *model) segments() []segmentID {
	ids, err := listSegments(m.disk, m.options.Owner)
	must(m.t, err)
	return ids
}

func TestHarmToSealedDataIsNeverSilentLoss(t *testing.T) {
	for seed := range 4 {
		m := sealedModel(t, seed)
		ids := m.segments()
		for _, id := range ids[max(len(ids)-2, 0):] {
			name := id.name()
			size := int64(len(m.disk.Contents(name)))
			for offset := range size {
				inRecord := slices.ContainsFunc(m.promised, func(e entry) bool {
					return e.at.Segment == id.number && int64(e.at.Offset) <= offset && offset < int64(e.at.Offset+e.at.Size)
				})
				found := m.damageFound(func(d *simdisk.Disk) error { return d.Rot(name, offset) })
				if want := inRecord || offset < sealOffset; found != want {
					t.Fatalf("seed %d: rot in %s at %d: damage is %v, want %v", seed, name, offset, found, want)
				}
				if offset%8 > 0 {
					continue
				}
				if !m.damageFound(func(d *simdisk.Disk) error { return d.Cut(name, offset) }) {
					t.Fatalf("seed %d: cutting %s at %d went unnoticed", seed, name, offset)
				}
				// Zeros over the seal and the records too are a second fault.
				if offset >= recordsStart {
					m.damageFound(func(d *simdisk.Disk) error {
						overwrite(t, d, name, offset, make([]byte, size-offset))
						return nil
					})
				}
			}
		}
	}
}

func TestAnyRunOfMissingSegmentsIsDamage(t *testing.T) {
	for seed := range 40 {
		m := sealedModel(t, seed)
		ids := m.segments()
		for from := range ids {
			for to := from + 1; to <= len(ids); to++ {
				if !m.damageFound(func(d *simdisk.Disk) (err error) {
					for _, id := range ids[from:to] {
						err = errors.Join(err, d.Remove(id.name()))
					}
					return err
				}) {
					t.Fatalf("seed %d: the loss of %v went unnoticed", seed, ids[from:to])
				}
			}
		}
	}
}

// Whatever a crash interrupted, once a segment holds records its loss shows.
func TestFinishedRolloverGuardsTheLastSegment(t *testing.T) {
	for point := range 200 {
		m := newModel(t, 0)
		m.mustRun(1)
		m.disk = m.disk.Clone(seeded(point))
		must(t, m.open())
		if point%2 == 0 {
			m.disk.DieAfter(point / 2 % 10)
		} else {
			m.disk.FailSyncAfter(point / 2 % 3)
		}
		if m.append() == nil {
			continue
		}
		m.disk.Crash()
		m.mustRun(0)
		must(t, m.append())
		m.disk.PowerCut()
		if !m.damageFound(func(d *simdisk.Disk) error { return d.Remove(m.journal.current.name()) }) {
			t.Fatalf("fault %d: the loss of the last segment went unnoticed", point)
		}
	}
}

func TestALaterGroupVouchesForAnUnsealedOne(t *testing.T) {
	m := newModel(t, 0)
	m.options.SegmentSize = 1 << 13
	m.mustRun(0)
	must(t, m.append())
	last := m.promised[len(m.promised)-1].at
	must(t, m.append())
	for offset := int64(recordsStart); offset < int64(last.Offset+last.Size); offset++ {
		if !m.damageFound(func(d *simdisk.Disk) error { return d.Rot(m.journal.current.name(), offset) }) {
			t.Fatalf("rot at %d passed for an unsynced tail", offset)
		}
	}
}

// Each imitation would prove damage if it were believed. Only the control, which
// is made with the owner's secret for the very place where it lands, may be.
func TestValuesThatImitateRecords(t *testing.T) {
	const place = recordsStart + frameSize
	options := Options{Owner: 7, SegmentSize: 4096}
	for _, c := range []struct {
		name   string
		id     segmentID
		offset int64
		want   error
	}{
		{"another owner", keyed(t, 8, 1, testSalt), place, nil},
		{"another segment", keyed(t, 7, 2, testSalt), place, nil},
		{"another offset", keyed(t, 7, 1, testSalt), place + alignment, nil},
		{"another salt", keyed(t, 7, 1, 0), place, nil},
		{"control", keyed(t, 7, 1, testSalt), place, ErrDamaged},
	} {
		disk, j := fresh(t, options)
		_, err := j.Append([]Record{{Batch: c.id.appendRecord(nil, Record{Head: []byte("fake")}, c.offset, place)}})
		must(t, err)
		overwrite(t, disk, j.current.name(), recordsStart, make([]byte, frameSize)) // as if torn
		if _, got, err := openAll(disk, options); !errors.Is(err, c.want) || len(got) > 0 {
			t.Errorf("%s: got %d records and error %v, want none and %v", c.name, len(got), err, c.want)
		}
	}
}

// Only who knows the salt can write, inside a value, a record for the file's next life.
func TestValuesThatImitateRecordsOfALaterSegment(t *testing.T) {
	const gap = 64
	const at = recordsStart + frameSize + gap
	for guess, want := range map[uint64]int{testSalt: 3, testSalt + 1: 2, 0: 2} {
		options := Options{Owner: 7, SegmentSize: 2048}
		disk, j := fresh(t, options)
		value := keyed(t, options.Owner, 3, guess).appendRecord(make([]byte, gap), Record{Head: []byte("invented")}, at, at)
		_, err := j.Append([]Record{{Batch: append(value, make([]byte, 1100)...)}})
		must(t, err, j.Release(appendOne(t, j, 1100)))
		appendOne(t, j, gap-1)
		must(t, j.Seal(), j.Close())
		if _, got, err := openAll(disk, options); err != nil || len(got) != want {
			t.Errorf("with the salt guessed as %x, recovered %d records and error %v, want %d", guess, len(got), err, want)
		}
	}
}

func keyed(t *testing.T, owner, number, salt uint64) segmentID {
	key, err := newKey(owner, salt)
	must(t, err)
	return segmentID{owner, number, key}
}

// With a salted CRC, a change to the bytes or to their place would change the check
// alike under every salt. A value could then borrow a real frame's check.
func TestTheEffectOfAChangeDependsOnTheSalt(t *testing.T) {
	for name, changed := range map[string]func(segmentID) uint64{
		"bytes":   func(id segmentID) uint64 { return id.check(recordsStart, []byte("b")) },
		"offset":  func(id segmentID) uint64 { return id.check(recordsStart+alignment, []byte("a")) },
		"segment": func(id segmentID) uint64 { return id.sibling(2).check(recordsStart, []byte("a")) },
	} {
		effects := map[uint64]bool{}
		for salt := range uint64(10) {
			id := keyed(t, 7, 1, salt)
			effects[id.check(recordsStart, []byte("a"))^changed(id)] = true
		}
		if len(effects) != 10 {
			t.Errorf("another %s has %d effects under 10 salts", name, len(effects))
		}
	}
}

func TestTornValueThatKeepsItsCRCIsDropped(t *testing.T) {
	options := Options{Owner: 7, SegmentSize: 4096}
	disk, j := fresh(t, options)
	value := make([]byte, 2048)
	le.PutUint64(value[1024:], crc32.Castagnoli<<1|1) // the polynomial, which adds nothing to a CRC
	if crc32.Checksum(value, castagnoli) != crc32.Checksum(make([]byte, len(value)), castagnoli) {
		t.Fatal("the value's CRC is not that of zeros")
	}
	_, err := j.Append([]Record{{Batch: value}})
	must(t, err)
	overwrite(t, disk, j.current.name(), recordsStart+frameSize, make([]byte, len(value)))
	if _, got, err := openAll(disk, options); err != nil || len(got) > 0 {
		t.Fatalf("got %d records and error %v", len(got), err)
	}
}

func TestSegmentWithAnotherSaltIsDamage(t *testing.T) {
	options := Options{Owner: 7, SegmentSize: 1}
	disk, j := fresh(t, options)
	appendOne(t, j, 10)
	appendOne(t, j, 10)
	b := disk.Contents(j.current.name())
	h, err := j.current.parseHeader(b)
	must(t, err)
	h.salt++
	j.current.putHeader(b, h)
	overwrite(t, disk, j.current.name(), 0, b)
	if _, _, err := openAll(disk, options); !errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
}

func TestUnknownVersionIsNotDamage(t *testing.T) {
	options := Options{Owner: 7, SegmentSize: 4096}
	disk, j := fresh(t, options)
	b := disk.Contents(j.current.name())
	le.PutUint32(b[8:], formatVersion+1)
	le.PutUint32(b[headerSumOffset:], crc32.Checksum(b[:headerSumOffset], castagnoli))
	overwrite(t, disk, j.current.name(), 0, b)
	if _, _, err := openAll(disk, options); !errors.Is(err, ErrVersion) || errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v", err)
	}
}

// FuzzOpen recovers an arbitrary segment. With signed set, it first makes good
// every checksum that it can, so that the fuzzer reaches the code behind them.
func FuzzOpen(f *testing.F) {
	options := Options{Owner: 7, SegmentSize: 1200}
	disk, j := fresh(f, options)
	_, err := j.Append([]Record{{Head: []byte("a"), Batch: []byte("batch")}, {}})
	must(f, errors.Join(err, j.Seal()))
	id := j.current
	f.Add(disk.Contents(id.name()), true)
	f.Add(disk.Contents(id.name()), false)
	f.Fuzz(func(t *testing.T, data []byte, signed bool) {
		if signed && len(data) >= recordsStart {
			data = id.sign(bytes.Clone(data))
		}
		disk := simdisk.New(seeded(0))
		file, err := disk.Create(id.name())
		must(t, err)
		must(t, errors.Join(writeAndSync(file, data, 0), disk.SyncDir()))

		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, first, err := openAll(disk, options)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > uint64(16*len(data)+256<<10) {
			t.Fatalf("allocated %d bytes for an input of %d", used, len(data))
		}
		if errors.Is(err, ErrDamaged) || errors.Is(err, ErrVersion) {
			return
		}
		must(t, err)
		disk.PowerCut()
		if _, second, err := openAll(disk, options); err != nil || !slices.EqualFunc(first, second, sameEntry) {
			t.Fatalf("a second recovery differs from the first: %v", err)
		}
	})
}

func (id segmentID) sign(b []byte) []byte {
	le.PutUint32(b[headerSumOffset:], crc32.Checksum(b[:headerSumOffset], castagnoli))
	le.PutUint64(b[sealOffset+16:], id.check(sealOffset, b[sealOffset:][:16]))
	for offset := int64(recordsStart); offset+frameSize <= int64(len(b)); offset += alignment {
		stored := b[offset:]
		if le.Uint32(stored) != uint32(id.number) {
			continue
		}
		if size := storedSize(int64(le.Uint32(stored[8:])) + int64(le.Uint32(stored[12:]))); size <= int64(len(stored)) {
			le.PutUint64(stored[16:], id.checkBody(offset, stored[frameSize:size]))
		}
		le.PutUint64(stored[24:], id.check(offset, stored[:24]))
	}
	return b
}
