package replica

import (
	"fmt"
	"log/slog"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/lineage"
	"github.com/synod/synod/internal/consensus/replica/wal"
)

// A member that comes back may hold batches that it does not know to be decided. If the
// others have decided otherwise, those were never acknowledged, unless a voter was rolled
// back. No disk tells which, so they are copied to a file called replaced-SLOT before the
// journal lets them go. No program reads it. It has a line of text before each batch.
// The first are those that may have been decided, so a copy ends once it has so many bytes.
const maxHeldBytes = 16 << 20

// undecided is what this member held as it last let a node in, until that is decided.
type undecided struct {
	*core
	log  *wal.Log
	held []engine.Decision
}

// note is called as a node is let in, before it can replace anything.
func (u *undecided) note(own *lineage.History) {
	if len(u.held) > 0 {
		return
	}
	var size int64
	for d := range own.Undecided() {
		// A record that the engine has only just made is no evidence of the past.
		if size < maxHeldBytes && d.Write <= u.log.Durable() && u.log.Size(d.Write) > 0 {
			u.held, size = append(u.held, d), size+u.log.Size(d.Write)
		}
	}
}

// keepReplaced forgets the noted slots that are decided as they were. Once one has gone
// otherwise, it copies all from there on.
func (u *undecided) keepReplaced(own *lineage.History) {
	for len(u.held) > 0 && u.held[0].Slot <= own.Tip() && own.Holds(u.held[0]) {
		u.held = u.held[1:]
	}
	if len(u.held) == 0 || u.held[0].Slot > own.Tip() {
		return
	}
	replaced, seqs := u.held, lists.Map(u.held, func(d engine.Decision) engine.WriteSeq { return d.Write })
	u.held = nil
	name := datadir.ReplacedName(replaced[0].Slot)
	u.log.Load(seqs, func(batches [][]byte) {
		u.Do(process.LaneChores, func(disk process.Disk) error {
			var content []byte
			for i, d := range replaced {
				content = append(fmt.Appendf(content, "\nslot %d, %d bytes\n", d.Slot, len(batches[i])), batches[i]...)
			}
			return datadir.WriteReplaced(disk, name, content)
		}, func() {
			u.Out.Log(slog.LevelWarn, "the other members have replaced undecided entries of this one's; "+
				"no caller was told that they were applied, unless a voter has run on an old copy of its data",
				"entries", len(replaced), "dir", u.cfg.Dir, "copy", name)
		})
	})
}
