package journal

import (
	"fmt"
	"strings"
)

// What recovery drops is first copied to a file called dropped-NUMBER, for whoever has
// to find out what a crash cost. No program reads it. It has a line of text that says
// where the bytes lay, and then the bytes. The copies of all a directory's journals are
// numbered together, so that the bounds hold however often a member is resynced.
const (
	copyPrefix  = "dropped-"
	maxCopies   = 4
	maxCopySize = 16 << 20
)

// copyDropped makes the copy durable before the tail is erased. A disk with no room for
// it does not stop recovery, which would turn a full disk into a member that cannot start.
func (r *Recovery) copyDropped() error {
	dropped := r.data[r.end:][:min(r.repairs.Dropped, maxCopySize)]
	if len(dropped) == 0 {
		return nil
	}
	name, err := r.makeRoomForCopy()
	if err != nil {
		return err
	}
	file, err := r.disk.Create(name)
	if err != nil {
		r.repairs.CopyErr = err
		return nil
	}
	defer closeFile(file)
	content := fmt.Appendf(nil, "%d of %d bytes dropped from %s at offset %d\n", len(dropped), r.repairs.Dropped, r.id.name(), r.end)
	if _, r.repairs.CopyErr = file.WriteAt(append(content, dropped...), 0); r.repairs.CopyErr != nil {
		return r.disk.Remove(name)
	}
	if err := file.Sync(); err != nil {
		return err
	}
	r.repairs.Copy = name
	return r.disk.SyncDir()
}

// makeRoomForCopy removes the oldest copies, and returns the name of the next.
func (r *Recovery) makeRoomForCopy() (string, error) {
	names, err := r.disk.List()
	if err != nil {
		return "", err
	}
	var copies []string
	var last uint64
	for _, name := range names {
		digits, isCopy := strings.CutPrefix(name, copyPrefix)
		if number, ok := parseNumber(digits); ok && isCopy {
			copies, last = append(copies, name), number
		}
	}
	for ; len(copies) >= maxCopies; copies = copies[1:] {
		if err := r.disk.Remove(copies[0]); err != nil {
			return "", err
		}
	}
	return copyPrefix + formatNumber(last+1), nil
}
