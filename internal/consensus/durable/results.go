package durable

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
)

// A results file has an entry for each command since a snapshot:
//
//	0        4       8
//	+--------+-------+--------+
//	| length | check | result |
//	+--------+-------+--------+
//
// The check is a CRC32C of the slot, the log time, the command and the result. Bytes beyond
// those that the bookmark names mean nothing, and are written over.
const (
	headSize   = 8
	nameFormat = "results-%016x-%020d"
)

// ErrDamaged reports a directory that lacks the results which a bookmark names.
var ErrDamaged = errors.New("the state machine's database is ahead of the data directory")

func fileName(owner engine.NodeID, base engine.Slot) string {
	return fmt.Sprintf(nameFormat, uint64(owner), uint64(base))
}

// FileOwner returns the incarnation that a results file belongs to, if the name is of one.
func FileOwner(name string) (owner engine.NodeID, ok bool) {
	var base engine.Slot
	_, err := fmt.Sscanf(name, nameFormat, &owner, &base)
	return owner, err == nil && name == fileName(owner, base)
}

// An extent is the start of the file that follows the snapshot of slot base.
type extent struct {
	base engine.Slot
	size int64
	sum  uint32
}

// verify returns [ErrDamaged] unless the file begins so.
func (e extent) verify(disk process.Disk, owner engine.NodeID) error {
	name := fileName(owner, e.base)
	file, err := disk.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w, which has no file %s", ErrDamaged, name)
	} else if err != nil {
		return err
	}
	sum := crc32.New(castagnoli)
	size, err := io.Copy(sum, io.NewSectionReader(file, 0, e.size))
	if err == nil && (size != e.size || sum.Sum32() != e.sum) {
		err = fmt.Errorf("%w, whose file %s is cut short or changed", ErrDamaged, name)
	}
	return errors.Join(err, file.Close())
}

func check(cmd machine.Command, result []byte) uint32 {
	place := le.AppendUint64(le.AppendUint64(make([]byte, 0, 16), cmd.Slot), uint64(cmd.Time))
	return crc32.Update(crc32.Update(crc32.Checksum(place, castagnoli), castagnoli, cmd.Data), castagnoli, result)
}

// A recorder appends to a results file.
type recorder struct {
	extent  // what is durable
	exists  bool
	waiting []byte
}

func (r *recorder) add(cmd machine.Command, result []byte) {
	r.waiting = append(le.AppendUint32(le.AppendUint32(r.waiting, uint32(len(result))), check(cmd, result)), result...)
}

// sync makes the file, even if it stays empty, and all that was added durable.
func (r *recorder) sync(disk process.Disk, owner engine.NodeID) error {
	if r.exists && len(r.waiting) == 0 {
		return nil
	}
	// A file of an earlier boot has the same entries, and is not cut short: an earlier bookmark may name more of them.
	file, err := disk.Open(fileName(owner, r.base))
	if !r.exists && errors.Is(err, fs.ErrNotExist) {
		file, err = disk.Create(fileName(owner, r.base))
	}
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(r.waiting, r.size); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil && !r.exists {
		err = disk.SyncDir()
	}
	r.size, r.sum = r.size+int64(len(r.waiting)), crc32.Update(r.sum, castagnoli, r.waiting)
	r.exists, r.waiting = true, nil
	return err
}

// removeBefore removes the files that follow snapshots before a slot.
func removeBefore(disk process.Disk, owner engine.NodeID, base engine.Slot) error {
	names, err := disk.List()
	for _, name := range names {
		if of, ok := FileOwner(name); err == nil && ok && of == owner && name < fileName(owner, base) {
			err = disk.Remove(name)
		}
	}
	return err
}

// errOtherLog is for a log that has lost its end, or has forked, since the machine applied it.
var errOtherLog = fmt.Errorf("%w: it holds commands that the member's log does not; %s", ErrForeign, adviceOnForeign)

// A recaller reads the entries of an extent in turn.
type recaller struct {
	file process.File
	in   *bufio.Reader
	left int64
}

func openRecaller(disk process.Disk, owner engine.NodeID, e extent) (*recaller, error) {
	file, err := disk.Open(fileName(owner, e.base))
	if err != nil {
		return nil, err
	}
	return &recaller{file: file, in: bufio.NewReader(io.NewSectionReader(file, 0, e.size)), left: e.size}, nil
}

func (r *recaller) next(cmd machine.Command) ([]byte, error) {
	head, err := r.take(headSize)
	if err != nil {
		return nil, err
	}
	result, err := r.take(int64(le.Uint32(head)))
	if err == nil && check(cmd, result) != le.Uint32(head[4:]) {
		return nil, errOtherLog
	}
	return result, err
}

func (r *recaller) take(size int64) ([]byte, error) {
	if r.left -= size; r.left < 0 {
		return nil, errOtherLog
	}
	b := make([]byte, size)
	_, err := io.ReadFull(r.in, b)
	return b, err
}
