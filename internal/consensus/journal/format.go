package journal

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"iter"

	"github.com/synod/synod/internal/base/process"
)

// A segment file. All integers are little-endian.
//
//	0        512      1024
//	+--------+--------+--------+--------+- - -+---------------------------+
//	| header |  seal  | record | record |     | zeros, or a former life's |
//	+--------+--------+--------+--------+- - -+---------------------------+
const (
	sealOffset   = process.SectorSize
	recordsStart = 2 * process.SectorSize

	magic         = "SYNODJNL"
	formatVersion = 1
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// A header is durable before its file gets a segment's name, and never changes.
// Magic, version and checksum keep their places in every version of the format.
//
//	0       8         12  16      24       32     40            48     56  508      512
//	+-------+---------+---+-------+--------+------+-------------+------+---+--------+
//	| magic | version | 0 | owner | number | size | previousEnd | salt | 0 | CRC32C |
//	+-------+---------+---+-------+--------+------+-------------+------+---+--------+
type header struct {
	salt        uint64
	size        int64 // the file is at least this long
	previousEnd int64 // where the records of the segment before this one end
}

const headerSumOffset = process.SectorSize - 4

func (id segmentID) putHeader(b []byte, h header) {
	copy(b, magic)
	le.PutUint32(b[8:], formatVersion)
	le.PutUint64(b[16:], id.owner)
	le.PutUint64(b[24:], id.number)
	le.PutUint64(b[32:], uint64(h.size))
	le.PutUint64(b[40:], uint64(h.previousEnd))
	le.PutUint64(b[48:], h.salt)
	le.PutUint32(b[headerSumOffset:], crc32.Checksum(b[:headerSumOffset], castagnoli))
}

// parseHeader decodes the start of a file.
func (id segmentID) parseHeader(b []byte) (header, error) {
	if len(b) < recordsStart {
		return header{}, id.damaged(int64(len(b)), "the file ends inside its header")
	}
	if string(b[:8]) != magic || le.Uint32(b[headerSumOffset:]) != crc32.Checksum(b[:headerSumOffset], castagnoli) {
		return header{}, id.damaged(0, "bad header")
	}
	if version := le.Uint32(b[8:]); version != formatVersion {
		return header{}, fmt.Errorf("%w: file %s has version %d and this program reads version %d; run the release that wrote it",
			ErrVersion, id.name(), version, formatVersion)
	}
	if le.Uint64(b[16:]) != id.owner || le.Uint64(b[24:]) != id.number {
		return header{}, id.damaged(0, "the header is another segment's")
	}
	return header{salt: le.Uint64(b[48:]), size: int64(le.Uint64(b[32:])), previousEnd: int64(le.Uint64(b[40:]))}, nil
}

// A seal says what recovery must find. It is the one thing that is overwritten
// in place, so it has a sector to itself, and a torn seal just says nothing.
// Being far from the records, it outlives a tail that is zeroed or cut off.
//
//	0        8        12       16      24
//	+--------+--------+--------+-------+
//	| oldest | synced | closed | check |
//	+--------+--------+--------+-------+
type seal struct {
	oldest uint64 // no segment from this one on has been released
	synced int64  // the records before this offset were synced
	closed bool   // the next segment exists
}

const sealSize = 24

func (id segmentID) putSeal(b []byte, s seal) {
	le.PutUint64(b[0:], s.oldest)
	le.PutUint32(b[8:], uint32(s.synced))
	if s.closed {
		le.PutUint32(b[12:], 1)
	}
	le.PutUint64(b[16:], id.check(sealOffset, b[:16]))
}

func (id segmentID) parseSeal(b []byte) (seal, bool) {
	if le.Uint64(b[16:]) != id.check(sealOffset, b[:16]) {
		return seal{}, false
	}
	return seal{oldest: le.Uint64(b), synced: int64(le.Uint32(b[8:])), closed: le.Uint32(b[12:]) != 0}, true
}

// mayBeTorn reports whether a power cut could have left a bad seal's sector as it is.
// Each byte would be that of one good seal or of the next, so the check would not be
// zero, and what follows it would.
func mayBeTorn(sector []byte) bool {
	return le.Uint64(sector[16:]) != 0 && lengthInUse(sector) <= sealSize
}

// lengthInUse returns the length of b without the zeros at its end.
func lengthInUse(b []byte) int64 { return int64(len(bytes.TrimRight(b, "\x00"))) }

// A frame precedes each record's body. It has a check of its own, so that recovery
// can believe it without reading the body, and scan in linear time. It starts with
// the low half of the segment's number, which spares most offsets that check.
//
//	0         4        8         12         16          24      32
//	+---------+--------+---------+----------+-----------+-------+------+-------+-----+
//	| segment | synced | headLen | batchLen | bodyCheck | check | head | batch | pad |
//	+---------+--------+---------+----------+-----------+-------+------+-------+-----+
//	 \_______________ covered by check ________________/         \____ the body ____/
type frame struct {
	synced            int64 // the records before this offset were synced when this one was written
	headLen, batchLen int64
	bodyCheck         uint64
}

const (
	frameSize = 32
	alignment = 8
)

// storedSize returns the room that a record with so long a body takes.
func storedSize(body int64) int64 { return (frameSize + body + alignment - 1) &^ (alignment - 1) }

func (f frame) storedSize() int64 { return storedSize(f.headLen + f.batchLen) }

// checkBody goes by an offset at which no frame can lie, so that a body's check is never a frame's.
func (id segmentID) checkBody(frameOffset int64, body []byte) uint64 {
	return id.check(frameOffset+1, body)
}

// appendRecord appends r as it is stored at offset.
func (id segmentID) appendRecord(b []byte, r Record, offset, synced int64) []byte {
	var blank [frameSize]byte
	start := len(b)
	b = append(append(append(b, blank[:]...), r.Head...), r.Batch...)
	b = append(b, blank[:(start-len(b))&(alignment-1)]...)
	stored := b[start:]
	le.PutUint32(stored[0:], uint32(id.number))
	le.PutUint32(stored[4:], uint32(synced))
	le.PutUint32(stored[8:], uint32(len(r.Head)))
	le.PutUint32(stored[12:], uint32(len(r.Batch)))
	le.PutUint64(stored[16:], id.checkBody(offset, stored[frameSize:]))
	le.PutUint64(stored[24:], id.check(offset, stored[:24]))
	return b
}

// beginsFrame reports whether b starts as the segment's frames do, good or bad.
func (id segmentID) beginsFrame(b []byte) bool {
	return len(b) >= frameSize && le.Uint32(b) == uint32(id.number)
}

// frames yields the good frames of a file from an offset on, with their offsets. A bad
// record's length cannot be trusted, so any aligned offset may hold the next.
func (id segmentID) frames(file []byte, from int64) iter.Seq2[int64, frame] {
	return func(yield func(int64, frame) bool) {
		for offset := from; offset < int64(len(file)); {
			f, ok := id.parseFrame(file[offset:], offset)
			switch {
			case !ok:
				offset += alignment
			case !yield(offset, f):
				return
			default:
				offset += f.storedSize()
			}
		}
	}
}

// parseFrame decodes the frame at the start of b, which was read at offset.
func (id segmentID) parseFrame(b []byte, offset int64) (frame, bool) {
	if !id.beginsFrame(b) || le.Uint64(b[24:]) != id.check(offset, b[:24]) {
		return frame{}, false
	}
	f := frame{
		synced:    int64(le.Uint32(b[4:])),
		headLen:   int64(le.Uint32(b[8:])),
		batchLen:  int64(le.Uint32(b[12:])),
		bodyCheck: le.Uint64(b[16:]),
	}
	return f, f.synced <= offset && f.headLen+f.batchLen <= MaxRecord
}

// parseRecord decodes the record at the start of b, without copying it.
func (id segmentID) parseRecord(b []byte, offset int64) (Record, frame, bool) {
	f, ok := id.parseFrame(b, offset)
	if !ok || f.storedSize() > int64(len(b)) {
		return Record{}, frame{}, false
	}
	body := b[frameSize:f.storedSize()]
	if id.checkBody(offset, body) != f.bodyCheck {
		return Record{}, frame{}, false
	}
	end := f.headLen + f.batchLen
	return Record{Head: body[:f.headLen:f.headLen], Batch: body[f.headLen:end:end]}, f, true
}
