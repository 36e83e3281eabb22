package host

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/synod/synod/internal/base/process"
)

// After the handshakes come frames. The checksum, CRC-32C, covers the length as
// well as the payload, so that a run of zeros is not a run of empty frames.
//
//	| length: 4 | checksum: 4 | payload |
const headerSize = 8

// bufferSize is the size of a connection's read buffer, the most that is
// allocated on a header's word alone, and the most that the loop writes itself.
const bufferSize = 64 << 10

const (
	errFrameTooLarge violation = "it sent a frame over the size limit"
	errChecksum      violation = "it sent a frame with a wrong checksum"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func sizeOf(parts [][]byte) (size int) {
	for _, part := range parts {
		size += len(part)
	}
	return size
}

// appendHeader appends the header of the frame that parts make up.
func appendHeader(b []byte, parts [][]byte) []byte {
	b = binary.BigEndian.AppendUint32(b, uint32(sizeOf(parts)))
	sum := crc32.Checksum(b[len(b)-4:], castagnoli)
	for _, part := range parts {
		sum = crc32.Update(sum, castagnoli, part)
	}
	return binary.BigEndian.AppendUint32(b, sum)
}

func readFrame(r *bufio.Reader) ([]byte, error) {
	header, err := r.Peek(headerSize)
	if err != nil {
		return nil, err
	}
	length, want := binary.BigEndian.Uint32(header), binary.BigEndian.Uint32(header[4:])
	if length > process.MaxFrame {
		return nil, errFrameTooLarge
	}
	sum := crc32.Checksum(header[:4], castagnoli)
	_, _ = r.Discard(headerSize) // cannot fail after Peek
	payload, err := readGrowing(r, int(length))
	if err != nil {
		return nil, err
	}
	if crc32.Update(sum, castagnoli, payload) != want {
		return nil, errChecksum
	}
	return payload, nil
}

// readGrowing reads length bytes into a buffer that grows as they arrive, so
// that claiming a large frame costs the sender as well as us.
func readGrowing(r io.Reader, length int) ([]byte, error) {
	var b []byte
	for len(b) < length {
		grown := make([]byte, min(length, max(bufferSize, 4*len(b))))
		if _, err := io.ReadFull(r, grown[copy(grown, b):]); err != nil {
			return nil, err
		}
		b = grown
	}
	return b, nil
}

// frameBuffered reports whether readFrame would return without waiting.
func frameBuffered(r *bufio.Reader) bool {
	if r.Buffered() < headerSize {
		return false
	}
	header, _ := r.Peek(headerSize) // cannot fail: the bytes are there
	return int64(binary.BigEndian.Uint32(header)) <= int64(r.Buffered()-headerSize)
}
