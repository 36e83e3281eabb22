package script

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/sim/cluster"
)

func zero(m target, w *line) {
	must(m.Disk.Zero(locate(m.Member, w.next())))
	m.Damaged = true
}

// otherChecks leaves the header of each segment sound, and changes the salt in it, so
// that no seal or record passes its check.
func otherChecks(m target, _ *line) {
	const saltOffset, sumOffset = 48, process.SectorSize - 4
	for _, name := range m.JournalFiles() {
		header := m.Disk.Contents(name)[:sumOffset]
		header[saltOffset]++
		header = binary.LittleEndian.AppendUint32(header, crc32.Checksum(header, crc32.MakeTable(crc32.Castagnoli)))
		overwrite(m.Member, name, header, 0)
	}
	m.Damaged = true
}

// tear leaves the start of one more record in the journal, as a power cut may.
func tear(m target, _ *line) {
	name, last, ok := m.LastRecord()
	if !ok {
		failf("the journal of %s has no record", m.Name)
	}
	overwrite(m.Member, name, m.Disk.Contents(name)[last.Offset:][:last.Size/2], int64(last.Offset+last.Size))
}

func overwrite(m *cluster.Member, name string, b []byte, offset int64) {
	file, err := m.Disk.Open(name)
	if err == nil {
		_, err = file.WriteAt(b, offset)
		err = errors.Join(err, file.Sync(), file.Close())
	}
	must(err)
}

// locate returns a file of the member's, and an offset in it that matters.
func locate(m *cluster.Member, what string) (file string, offset int64) {
	for _, name := range slices.Backward(m.Disk.Names()) {
		contents := m.Disk.Contents(name)
		if what == "identity" && name == "member" || what == "snapshot" && strings.HasPrefix(name, "snapshot-") {
			return name, int64(len(contents) / 2)
		}
		if at := bytes.Index(contents, dataOf(what)); at >= 0 && slices.Contains(m.JournalFiles(), name) {
			return name, int64(at)
		}
	}
	failf("the disk of %s does not hold %s", m.Name, what)
	return "", 0
}

func rot(m target, w *line) {
	must(m.Disk.Rot(locate(m.Member, w.next())))
	m.Damaged = true
}

func lose(m target, w *line) {
	file, _ := locate(m.Member, w.next())
	must(m.Disk.Remove(file))
	m.Damaged = true
}
