package store

import (
	"bytes"
	"encoding/binary"

	"github.com/synod/synod/internal/base/wire"
)

// A version is one state of one key. It is never changed once made. Being plain
// bytes, it gives the collector nothing to scan, and goes into a snapshot as is.
//
//	0          8        16     18           22
//	| revision | serial | skip | key length | key | count | created | lease | value |
//
// The serial numbers all versions in the order they were made. Skip is how far
// back, in serials, the key's first version in the same block of history lies.
// Count, created and lease are varints. A tombstone ends after the key.
type version []byte

const (
	serialOffset = 8
	skipOffset   = 16
	keyLenOffset = 18
	keyOffset    = 22
)

// appendHead appends the part of a version that places it in the indexes. Alone,
// it is a tombstone, or a probe to search with.
func appendHead(b, key []byte, rev int64, serial uint64) version {
	b = binary.LittleEndian.AppendUint64(b, uint64(rev))
	b = binary.LittleEndian.AppendUint64(b, serial)
	b = binary.LittleEndian.AppendUint16(b, 0)
	b = binary.LittleEndian.AppendUint32(b, uint32(len(key)))
	return append(b, key...)
}

func newHead(key []byte, rev int64, serial uint64) version {
	return appendHead(make([]byte, 0, keyOffset+len(key)), key, rev, serial)
}

func newVersion(kv *KeyValue, serial uint64) version {
	var buf [3 * binary.MaxVarintLen64]byte
	meta := wire.AppendInt(buf[:0], kv.Version)
	meta = wire.AppendInt(meta, kv.CreateRevision)
	meta = wire.AppendInt(meta, kv.Lease)
	v := make(version, 0, keyOffset+len(kv.Key)+len(meta)+len(kv.Value))
	v = appendHead(v, kv.Key, kv.ModRevision, serial)
	return append(append(v, meta...), kv.Value...)
}

func (v version) revision() int64 { return int64(binary.LittleEndian.Uint64(v)) }
func (v version) serial() uint64  { return binary.LittleEndian.Uint64(v[serialOffset:]) }
func (v version) skip() uint64    { return uint64(binary.LittleEndian.Uint16(v[skipOffset:])) }
func (v version) keyEnd() int     { return keyOffset + int(binary.LittleEndian.Uint32(v[keyLenOffset:])) }
func (v version) tombstone() bool { return v.keyEnd() == len(v) }

func (v version) key() []byte {
	end := v.keyEnd()
	return v[keyOffset:end:end]
}

// keyValue unpacks v without copying. A tombstone has a key and a revision only.
func (v version) keyValue() KeyValue {
	kv := KeyValue{Key: v.key(), ModRevision: v.revision()}
	if !v.tombstone() {
		r := wire.NewReader(v[v.keyEnd():])
		kv.Version, kv.CreateRevision, kv.Lease = r.Int(), r.Int(), r.Int()
		kv.Value = r.Take(r.Len())
	}
	return kv
}

// creation reports whether v brought its key into being.
func (v version) creation() bool {
	count, _ := binary.Varint(v[v.keyEnd():])
	return count == 1
}

// wellFormed reports whether bytes from a snapshot can be used as a version.
func (v version) wellFormed() bool {
	if len(v) < keyOffset || uint64(binary.LittleEndian.Uint32(v[keyLenOffset:])) > uint64(len(v)-keyOffset) {
		return false
	}
	r := wire.NewReader(v[v.keyEnd():])
	count, created, _ := r.Int(), r.Int(), r.Int()
	return v.tombstone() || !r.Failed() && count > 0 && created > 0
}

func byKey(a, b version) bool { return bytes.Compare(a.key(), b.key()) < 0 }
