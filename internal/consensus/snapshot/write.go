package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"

	"github.com/synod/synod/internal/base/process"
)

// syncInterval bounds the unsynced bytes. A device that is busy with a long
// backlog keeps the journal's syncs waiting.
const syncInterval = 4 << 20

// Write creates the named file from meta and from what body writes, and syncs
// it. The caller then renames it and syncs the directory. The writer that body
// gets is buffered. If Write fails, it tries to remove what it wrote.
func Write(disk process.Disk, name string, meta []byte, body func(io.Writer) error) (Info, error) {
	if len(meta) > MaxMeta {
		return Info{}, fmt.Errorf("writing snapshot %s: a meta of %d bytes is over the limit of %d", name, len(meta), MaxMeta)
	}
	file, err := disk.Create(name)
	if err != nil {
		return Info{}, fmt.Errorf("writing snapshot %s: %w", name, err)
	}
	w := &writer{file: file, digest: newDigest(meta), buffer: make([]byte, 0, len(meta)+512)}
	info, err := w.writeFile(meta, body)
	if err = errors.Join(err, file.Close()); err != nil {
		// The disk may be full, so give the space back if that can be done.
		_ = disk.Remove(name)
		return Info{}, fmt.Errorf("writing snapshot %s: %w", name, err)
	}
	return info, nil
}

// A writer builds chunks in place, in the buffer that goes to the file.
type writer struct {
	file   process.File
	digest hash.Hash
	sum    uint32 // of the last finished chunk

	buffer    []byte
	dataStart int // where in buffer the open chunk's data begins

	written, synced int64
	err             error // the first failure, which body cannot hide
}

func (w *writer) writeFile(meta []byte, body func(io.Writer) error) (Info, error) {
	w.buffer = appendHeader(w.buffer, formatVersion)
	w.beginChunk()
	w.buffer = append(w.buffer, meta...)
	w.nextChunk()
	if err := body(w); w.err != nil || err != nil {
		return Info{}, cmp.Or(w.err, err)
	}
	if len(w.data()) > 0 {
		w.digest.Write(w.data())
		w.nextChunk()
	}
	w.nextChunk() // the empty one
	w.buffer = w.digest.Sum(w.buffer)
	var info Info
	copy(info.Digest[:], w.data())
	w.endChunk()
	if err := w.flush(0); err != nil {
		return Info{}, err
	}
	info.Size = w.written
	return info, nil
}

// Write adds to the body.
func (w *writer) Write(p []byte) (n int, err error) {
	for n < len(p) && w.err == nil {
		part := p[n:min(len(p), n+chunkSize-len(w.data()))]
		w.buffer = append(w.buffer, part...)
		n += len(part)
		if len(w.data()) == chunkSize {
			w.digest.Write(w.data())
			w.endChunk()
			w.err = w.flush(syncInterval)
			w.beginChunk()
		}
	}
	return n, w.err
}

func (w *writer) data() []byte { return w.buffer[w.dataStart:] }

func (w *writer) beginChunk() {
	w.buffer = le.AppendUint32(w.buffer, 0)
	w.dataStart = len(w.buffer)
}

func (w *writer) endChunk() {
	chunk := w.buffer[w.dataStart-lengthSize:]
	le.PutUint32(chunk, uint32(len(w.data())))
	w.sum = crc32.Update(w.sum, castagnoli, chunk)
	w.buffer = le.AppendUint32(w.buffer, w.sum)
}

func (w *writer) nextChunk() {
	w.endChunk()
	w.beginChunk()
}

// flush writes the buffer out, and syncs unless fewer than backlog bytes wait.
func (w *writer) flush(backlog int64) error {
	n, err := w.file.WriteAt(w.buffer, w.written)
	w.buffer = w.buffer[:0]
	w.written += int64(n)
	if err != nil || w.written-w.synced < backlog {
		return err
	}
	if err := w.file.Sync(); err != nil {
		return err
	}
	EvictPassed(w.file, w.synced, w.written)
	w.synced = w.written
	return nil
}
