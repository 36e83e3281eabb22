package replica

import (
	"fmt"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

// A copy of a directory that runs beside its original is a second node with one
// incarnation, and the two could vote twice. So before a member first runs at a new
// address, it calls its old one, and does not start if it is answered. Of two that
// cannot reach each other, one soon lacks an entry that the other has acknowledged. It
// is then taken for an old copy, and gives up the incarnation.

// A probe is a call to the address that the directory last ran at.
type probe struct {
	addr  process.Address // empty if there is nothing to call
	until process.Time    // zero until the calling has begun
}

// pollProbe pings under an id that is made up, since a member ignores frames from itself.
func (r *Replica) pollProbe() {
	a := &r.admission
	if r.Due(a.probe.until) {
		saved := r.identity
		r.phase, a.probe.addr = booting, ""
		r.Run(process.LaneChores, func(disk process.Disk) (loop.Completion, error) {
			return func() { r.resume(saved) }, datadir.RemoveFormerAddr(disk, saved.ID)
		})
	} else if r.Every(r.cfg.HeartbeatInterval, &a.requestAt) {
		parts := encodeFrame(envelope{cluster: r.identity.Cluster, from: r.identity.ID ^ 2, to: r.identity.ID}, ping{})
		r.Out.Sends = append(r.Out.Sends, process.Send{To: a.probe.addr, Parts: parts, Urgent: true})
	}
}

func (r *Replica) receiveWhileProbing(e envelope, f frame) {
	if _, answers := f.(pong); answers && e.from == r.identity.ID {
		r.halt(fmt.Errorf("%w: data directory %s is a copy, and member %q still runs at %s; stop it there, and copy the directory again",
			ErrMisplaced, r.cfg.Dir, r.identity.Name, r.admission.probe.addr))
	}
}
