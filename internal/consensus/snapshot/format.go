package snapshot

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
)

// A file is a header and a series of chunks. Integers are little-endian.
//
//	+--------+------+------+- - -+------+-------+--------+
//	| header | meta | body |     | body | empty | digest |
//	+--------+------+------+- - -+------+-------+--------+
//	                                     \__ trailer ___/
//
// The header is the same in every version of the format:
//
//	0       8         12       16
//	+-------+---------+--------+
//	| magic | version | CRC32C |
//	+-------+---------+--------+
//
// A chunk's checksum goes on from that of the chunk before, so a chunk in the
// wrong place is bad too. Every body chunk but the last holds chunkSize bytes.
//
//	0        4
//	+--------+------+--------+
//	| length | data | CRC32C |
//	+--------+------+--------+
const (
	magic         = "SYNODSNP"
	formatVersion = 1

	headerSize = 16
	lengthSize = 4
	sumSize    = 4
	chunkSize  = 256 << 10
)

// MaxMeta is the size limit of a snapshot's meta, in bytes.
const MaxMeta = 1 << 20

var (
	// ErrDamaged reports a file that is not as Write left it.
	ErrDamaged = errors.New("the snapshot is damaged")
	// ErrVersion reports an intact header of a format that is not known here.
	ErrVersion = errors.New("unknown snapshot format")
)

// Info identifies a snapshot file.
type Info struct {
	// Size is the length of the file.
	Size int64
	// Digest is the SHA-256 of the meta's length (eight bytes, little-endian),
	// the meta and the body.
	Digest [sha256.Size]byte
}

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func appendHeader(b []byte, version uint32) []byte {
	start := len(b)
	b = le.AppendUint32(append(b, magic...), version)
	return le.AppendUint32(b, crc32.Checksum(b[start:], castagnoli))
}

// newDigest starts a digest. The length fixes where the meta ends.
func newDigest(meta []byte) hash.Hash {
	digest := sha256.New()
	digest.Write(le.AppendUint64(nil, uint64(len(meta))))
	digest.Write(meta)
	return digest
}
