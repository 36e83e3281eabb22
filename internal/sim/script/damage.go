package script

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/sim/cluster"
)

func (r *run) zero(m *cluster.Member, w *words) {
	if err := m.Disk.Zero(locate(m, w.next())); err != nil {
		failf("%v", err)
	}
	m.Damaged = true
}

// otherChecks leaves the header of each segment sound, and changes the salt in it, so
// that no seal or record passes its check.
func (r *run) otherChecks(m *cluster.Member, _ *words) {
	const saltOffset, sumOffset = 48, process.SectorSize - 4
	for _, name := range m.JournalFiles() {
		header := m.Disk.Contents(name)[:sumOffset]
		header[saltOffset]++
		header = binary.LittleEndian.AppendUint32(header, crc32.Checksum(header, crc32.MakeTable(crc32.Castagnoli)))
		overwrite(m, name, header, 0)
	}
	m.Damaged = true
}

// tear leaves the start of one more record in the journal, as a power cut may.
func (r *run) tear(m *cluster.Member, _ *words) {
	name, last, ok := m.LastRecord()
	if !ok {
		failf("the journal of %s has no record", m.Name)
	}
	overwrite(m, name, m.Disk.Contents(name)[last.Offset:][:last.Size/2], int64(last.Offset+last.Size))
}

func overwrite(m *cluster.Member, name string, b []byte, offset int64) {
	file, err := m.Disk.Open(name)
	if err == nil {
		_, err = file.WriteAt(b, offset)
		err = errors.Join(err, file.Sync(), file.Close())
	}
	if err != nil {
		failf("%v", err)
	}
}

func (r *run) unchanged(m *cluster.Member) bool {
	b := r.notesOf(m.Name).backup
	if b == nil {
		failf("%s has no backup", m.Name)
	}
	return m.Disk.Equal(b.disk)
}
