package journal

import (
	"github.com/synod/synod/internal/base/process"
)

const (
	// zeroStep is how many zeros are written between syncs. A longer backlog would
	// hold up other syncs on the same device.
	zeroStep = 1 << 20
	// zeroPiece is how many are written at a time. Linux caches a file in units as
	// large as the writes that made it, and each later sync walks a whole unit.
	zeroPiece = 64 << 10
)

// closeFile closes a file whose writes, if they matter, have all been synced.
// An error could tell nothing new.
func closeFile(file process.File) { _ = file.Close() }

func writeAndSync(file process.File, b []byte, offset int64) error {
	if _, err := file.WriteAt(b, offset); err != nil {
		return err
	}
	return file.Sync()
}

// stageSeal writes a seal, and leaves it to the file's next sync. It writes the whole sector,
// or a wrong bit beside the seal would stay, and make a later torn seal look written over.
func stageSeal(file process.File, id segmentID, s seal) error {
	b := make([]byte, process.SectorSize)
	id.putSeal(b, s)
	_, err := file.WriteAt(b, sealOffset)
	return err
}

func writeSeal(file process.File, id segmentID, s seal) error {
	if err := stageSeal(file, id, s); err != nil {
		return err
	}
	return file.Sync()
}

// writeZeros creates a durable file of zeros. Writing over them later changes
// neither the file's size nor its blocks, which makes each sync cheaper.
func writeZeros(disk process.Disk, name string, size int64) error {
	file, err := disk.Create(name)
	if err != nil {
		return err
	}
	zeros := make([]byte, min(size, zeroPiece))
	for offset := int64(0); offset < size && err == nil; offset += zeroPiece {
		end := min(offset+zeroPiece, size)
		if _, err = file.WriteAt(zeros[:end-offset], offset); err == nil && (end%zeroStep == 0 || end == size) {
			err = file.Sync()
		}
	}
	closeFile(file)
	if err != nil {
		// The disk may be full, so give the space back if that can be done.
		_ = disk.Remove(name)
	}
	return err
}

// openWithSize opens a file, which the caller must close, and returns its size.
func openWithSize(open func(string) (process.File, error), name string) (process.File, int64, error) {
	file, err := open(name)
	if err != nil {
		return nil, 0, err
	}
	size, err := file.Size()
	if err != nil {
		closeFile(file)
		return nil, 0, err
	}
	return file, size, nil
}
