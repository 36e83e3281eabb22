package snapshot

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"

	"github.com/synod/synod/internal/base/process"
)

// ErrEnough is for a visit to return that needs no more of the body. Read then succeeds, with no digest.
var ErrEnough = errors.New("the rest of the snapshot is not needed")

// Read opens the named file and calls visit, which may keep meta. The body is
// also an [io.ByteReader], and yields only bytes whose checksum was good. If
// visit returns nil, Read verifies whatever is left, so a visit that reads
// nothing makes a plain verification. A failure of the body's reader is Read's
// error, whatever visit made of it.
func Read(disk process.Disk, name string, visit func(meta []byte, body io.Reader) error) (Info, error) {
	file, err := disk.Open(name)
	if err != nil {
		return Info{}, fmt.Errorf("reading snapshot %s: %w", name, err)
	}
	r := &reader{file: file}
	if err := errors.Join(r.readFile(visit), file.Close()); err != nil {
		return Info{}, fmt.Errorf("reading snapshot %s: %w", name, err)
	}
	return r.info, nil
}

type reader struct {
	file   process.File
	info   Info
	offset int64 // of the next byte to take from the file
	digest hash.Hash
	sum    uint32 // of the last chunk
	buffer []byte

	unread []byte // verified bytes of the body
	short  bool   // a body chunk was not full, so it must be the last
	err    error  // what follows unread: io.EOF once the trailer is verified
}

func (r *reader) readFile(visit func(meta []byte, body io.Reader) error) (err error) {
	if r.info.Size, err = r.file.Size(); err != nil {
		return err
	}
	if err := r.readHeader(); err != nil {
		return err
	}
	meta, err := r.readChunk(MaxMeta)
	if err != nil {
		return err
	}
	r.digest = newDigest(meta)
	r.buffer = nil // it now belongs to visit

	err = visit(meta, r)
	for err == nil && r.err == nil { // without evicting: a file is verified in order to be used
		_, r.err = r.readBodyChunk()
	}
	if r.err != nil && !errors.Is(r.err, io.EOF) {
		return r.err
	}
	if errors.Is(err, ErrEnough) {
		return nil
	}
	return err
}

func (r *reader) readHeader() error {
	header, err := r.take(headerSize)
	if err != nil {
		return err
	}
	version := le.Uint32(header[len(magic):])
	if !bytes.Equal(header, appendHeader(nil, version)) {
		return damaged(0, "bad header")
	}
	if version != formatVersion {
		return fmt.Errorf("%w: the file has version %d and this program reads version %d; run the release that wrote it",
			ErrVersion, version, formatVersion)
	}
	return nil
}

// Read reads from the body.
func (r *reader) Read(p []byte) (int, error) {
	if !r.fill() {
		return 0, r.err
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// ReadByte reads one byte of the body.
func (r *reader) ReadByte() (byte, error) {
	if !r.fill() {
		return 0, r.err
	}
	b := r.unread[0]
	r.unread = r.unread[1:]
	return b, nil
}

// fill reports whether there are unread bytes, after reading more if need be.
func (r *reader) fill() bool {
	if len(r.unread) == 0 && r.err == nil {
		from := r.offset
		r.unread, r.err = r.readBodyChunk()
		EvictPassed(r.file, from, r.offset)
	}
	return len(r.unread) > 0
}

func (r *reader) readBodyChunk() ([]byte, error) {
	limit := uint32(chunkSize)
	if r.short {
		limit = 0
	}
	data, err := r.readChunk(limit)
	if err != nil {
		return nil, err
	}
	if len(data) == 0 {
		return nil, r.readDigest()
	}
	r.short = len(data) < chunkSize
	r.digest.Write(data)
	return data, nil
}

// readDigest returns io.EOF if the file ends as it should.
func (r *reader) readDigest() error {
	start := r.offset
	stored, err := r.readChunk(sha256.Size)
	if err != nil {
		return err
	}
	if !bytes.Equal(stored, r.digest.Sum(r.info.Digest[:0])) {
		return damaged(start, "the digest does not match the contents")
	}
	if r.offset != r.info.Size {
		return damaged(r.offset, "bytes follow the trailer")
	}
	return io.EOF
}

// readChunk returns the verified data of the next chunk, in r.buffer.
func (r *reader) readChunk(limit uint32) ([]byte, error) {
	start := r.offset
	b, err := r.take(lengthSize)
	if err != nil {
		return nil, err
	}
	length := le.Uint32(b)
	if length > limit {
		return nil, damaged(start, "bad chunk length")
	}
	r.sum = crc32.Update(r.sum, castagnoli, b)
	if b, err = r.take(int(length) + sumSize); err != nil {
		return nil, err
	}
	data := b[:length:length]
	if r.sum = crc32.Update(r.sum, castagnoli, data); r.sum != le.Uint32(b[length:]) {
		return nil, damaged(start, "bad chunk")
	}
	return data, nil
}

// take reads the next n bytes into r.buffer. It allocates only if they exist.
func (r *reader) take(n int) ([]byte, error) {
	if int64(n) > r.info.Size-r.offset {
		return nil, damaged(r.info.Size, "the file ends early")
	}
	if n > len(r.buffer) {
		r.buffer = make([]byte, n)
	}
	got, err := r.file.ReadAt(r.buffer[:n], r.offset)
	r.offset += int64(got)
	switch {
	case got == n:
		return r.buffer[:n], nil
	case errors.Is(err, io.EOF):
		return nil, damaged(r.offset, "the file ends early")
	}
	return nil, err
}

func damaged(offset int64, what string) error {
	return fmt.Errorf("%w: offset %d: %s", ErrDamaged, offset, what)
}
