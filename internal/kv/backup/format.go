package backup

import (
	"crypto/sha256"
	"encoding/binary"
	"io"
	"time"

	"github.com/synod/synod/internal/kv/store"
)

// A backup is a header and the store's snapshot, in the frame that etcd's client
// demands of any: whole blocks of 512 bytes, and then their SHA-256.
//
//	+--------+-------+-------+---------+
//	| header | store | zeros | SHA-256 |
//	+--------+-------+-------+---------+
//
// Integers are little-endian. The frame, and the header up to its version, are the
// same in every version of the format. A store that has had a user or a role takes version 2,
// which a release that knows of none refuses. Any other is written in version 1.
//
//	0       8         12      16     24        32         40      48
//	+-------+---------+-------+------+---------+----------+-------+
//	| magic | version | flags | size | cluster | revision | taken |
//	+-------+---------+-------+------+---------+----------+-------+
const (
	magic         = "SYNODBAK"
	formatVersion = 2
	plainVersion  = 1
	headerSize    = 48
	blockSize     = 512

	flagUnconfirmed = 1
)

type header struct {
	Magic          [len(magic)]byte
	Version, Flags uint32
	Size           int64 // of the store's snapshot
	Cluster        uint64
	Revision       int64
	Taken          int64 // in seconds since 1970
}

// padding returns the number of zeros after the store.
func (h header) padding() int64 { return -(headerSize + h.Size) & (blockSize - 1) }

func (h header) fileSize() int64 { return headerSize + h.Size + h.padding() + sha256.Size }

// An Origin says where and when a backup was taken.
type Origin struct {
	Cluster uint64
	Taken   time.Time
	// Unconfirmed says that no leader vouched for the state, which may thus have
	// lacked some acknowledged writes.
	Unconfirmed bool
}

// A Backup is a frozen store, ready to be written.
type Backup struct {
	header header
	view   *store.View
}

// Of returns the backup of a frozen view. It walks the view once, for its size.
func Of(view *store.View, from Origin) *Backup {
	h := header{Version: plainVersion, Cluster: from.Cluster, Revision: view.Revision(), Taken: from.Taken.Unix()}
	copy(h.Magic[:], magic)
	h.Size, _ = view.WriteTo(io.Discard) // only the writer can fail
	if !view.Auth().IsInitial() {
		h.Version = formatVersion
	}
	if from.Unconfirmed {
		h.Flags = flagUnconfirmed
	}
	return &Backup{h, view}
}

// Size returns the length of the file.
func (b *Backup) Size() int64 { return b.header.fileSize() }

// Write writes the file, a piece at a time.
func (b *Backup) Write(w io.Writer) error {
	sum := sha256.New()
	summed := io.MultiWriter(w, sum)
	if err := binary.Write(summed, binary.LittleEndian, b.header); err != nil {
		return err
	}
	if _, err := b.view.WriteTo(summed); err != nil {
		return err
	}
	if _, err := summed.Write(make([]byte, b.header.padding())); err != nil {
		return err
	}
	_, err := w.Write(sum.Sum(nil))
	return err
}
