package replica

import (
	"fmt"
	"log/slog"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

// A member that comes back may hold batches that it does not know to be decided. If the
// others have decided otherwise, those were never acknowledged, unless a voter was rolled
// back. No disk tells which, so they are copied to a file called replaced-SLOT before the
// journal lets them go. No program reads it. It has a line of text before each batch.
const (
	maxHeldSlots = 1024     // that are looked at; the first are those that may have been decided
	maxHeldGap   = 16       // empty slots that end the looking
	maxHeldBytes = 16 << 20 // which end it too
)

// noteUndecided is called as a node is let in, before it can replace anything.
func (r *Replica) noteUndecided() {
	h, decided, size := &r.histories, r.engine.Status().Decided, int64(0)
	if len(h.undecided) > 0 {
		return
	}
	for slot, last := decided+1, decided; slot <= min(decided+maxHeldSlots, last+maxHeldGap) && size < maxHeldBytes; slot++ {
		d, held := r.engine.Pending(slot)
		if held {
			last = slot
		}
		// A record that the engine has only just made is no evidence of the past.
		if held && d.Write <= r.log.Durable() && r.log.Size(d.Write) > 0 {
			h.undecided, size = append(h.undecided, d), size+r.log.Size(d.Write)
		}
	}
}

// keepReplaced forgets the noted slots that are decided as they were. Once one has gone
// otherwise, it copies all from there on.
func (r *Replica) keepReplaced() {
	h := &r.histories
	for len(h.undecided) > 0 && h.undecided[0].Slot <= h.own.Tip() && h.own.Holds(h.undecided[0]) {
		h.undecided = h.undecided[1:]
	}
	if len(h.undecided) == 0 || h.undecided[0].Slot > h.own.Tip() {
		return
	}
	replaced, seqs := h.undecided, make([]engine.WriteSeq, len(h.undecided))
	for i, d := range replaced {
		seqs[i] = d.Write
	}
	h.undecided = nil
	name := datadir.ReplacedName(replaced[0].Slot)
	r.log.Load(seqs, func(batches [][]byte) {
		r.Run(process.LaneChores, func(disk process.Disk) (loop.Completion, error) {
			var content []byte
			for i, d := range replaced {
				content = append(fmt.Appendf(content, "\nslot %d, %d bytes\n", d.Slot, len(batches[i])), batches[i]...)
			}
			err := datadir.WriteReplaced(disk, name, content)
			return func() {
				r.Out.Log(slog.LevelWarn, "the other members have replaced undecided entries of this one's; "+
					"no caller was told that they were applied, unless a voter has run on an old copy of its data",
					"entries", len(replaced), "dir", r.cfg.Dir, "copy", name)
			}, err
		})
	})
}
