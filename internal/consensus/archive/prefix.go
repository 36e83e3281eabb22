package archive

import (
	"crypto/sha256"
	"encoding"
	"fmt"
	"hash"
	"io"
	"math"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/wire"
)

// syncInterval bounds the unsynced bytes of a Graft, which other files' syncs
// would have to wait for.
const syncInterval = 4 << 20

// A Prefix names the start of an archive. The zero Prefix is that of no bytes.
type Prefix struct {
	Size int64
	// state is SHA-256 after those bytes, unfinished, so that what follows can be
	// checked without reading them.
	state string
}

func prefixOf(size int64, h hash.Hash) Prefix {
	if size == 0 {
		return Prefix{}
	}
	state, _ := h.(encoding.BinaryMarshaler).MarshalBinary() // never fails
	return Prefix{size, string(state)}
}

func (m Prefix) resume() (hash.Hash, error) {
	h := sha256.New()
	if m.Size == 0 {
		return h, nil
	}
	return h, h.(encoding.BinaryUnmarshaler).UnmarshalBinary([]byte(m.state))
}

// AppendTo encodes a prefix that is not zero.
func (m Prefix) AppendTo(b []byte) []byte {
	return wire.AppendBytes(wire.AppendInt(b, m.Size), m.state)
}

// ReadPrefix undoes AppendTo.
func ReadPrefix(in *wire.Reader) Prefix {
	m := Prefix{in.Int(), in.Text()}
	if _, err := m.resume(); err != nil || m.Size <= 0 || m.Size > math.MaxInt64/2 {
		in.Fail()
	}
	return m
}

// Verify checks that part, from its start, holds the bytes between two prefixes.
func Verify(part io.ReaderAt, from, to Prefix) error {
	h, err := from.resume()
	if err != nil {
		return err
	}
	n, err := io.Copy(h, io.NewSectionReader(part, 0, to.Size-from.Size))
	if err == nil && prefixOf(from.Size+n, h) != to {
		err = fmt.Errorf("%w: bytes %d to %d do not match their hash", ErrDamaged, from.Size, to.Size)
	}
	return err
}

// Graft verifies part, and then writes it into an archive's file and syncs that.
// Appends may go on meanwhile, since they write the same bytes in the same places.
func Graft(file process.File, part io.ReaderAt, from, to Prefix) error {
	if err := Verify(part, from, to); err != nil {
		return err
	}
	for done, size := int64(0), to.Size-from.Size; done < size; done += syncInterval {
		piece := io.NewSectionReader(part, done, min(syncInterval, size-done))
		if _, err := io.Copy(io.NewOffsetWriter(file, from.Size+done), piece); err != nil {
			return err
		}
		if err := file.Sync(); err != nil {
			return err
		}
	}
	return nil
}
