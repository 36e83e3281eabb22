package replica

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/snapshot"
)

// A copy of a directory that runs beside its original is a second node with one
// incarnation, and the two could vote twice. So before a member first runs at a new
// address, it calls its old one, and does not start if it is answered. Of two that
// cannot reach each other, one soon lacks an entry that the other has acknowledged. It
// is then taken for an old copy, and gives up the incarnation.

// formerName is that of a file which holds the address that the directory last ran at.
// It exists from when the member knows of a move until it has run at the new address.
func formerName(owner engine.NodeID) string { return fmt.Sprintf("moved-%016x", uint64(owner)) }

func saveFormer(disk process.Disk, owner engine.NodeID, addr process.Address) error {
	if _, err := snapshot.Write(disk, identityScratchName, []byte(addr), func(io.Writer) error { return nil }); err != nil {
		return err
	}
	return commitFile(disk, identityScratchName, formerName(owner))
}

// loadFormer returns no address if there is no such file, or if it is damaged.
func loadFormer(disk process.Disk, owner engine.NodeID) (addr process.Address, err error) {
	_, err = snapshot.Read(disk, formerName(owner), func(meta []byte, _ io.Reader) error {
		addr = process.Address(meta)
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) || isDamage(err) {
		return "", nil
	}
	return addr, err
}

// A probe is a call to the address that the directory last ran at.
type probe struct {
	addr  process.Address // empty if there is nothing to call
	until process.Time    // zero until the calling has begun
}

// pollProbe pings under an id that is made up, since a member ignores frames from itself.
func (r *Replica) pollProbe() {
	a := &r.admission
	if r.due(a.probe.until) {
		saved := r.identity
		r.phase, a.probe.addr = booting, ""
		r.run(process.LaneChores, func(disk process.Disk) (completion, error) {
			return func() { r.resume(saved) }, removeFile(disk, formerName(saved.id))
		})
	} else if r.due(a.knockAt) {
		a.knockAt = r.now.Add(r.cfg.HeartbeatInterval)
		r.wakeAt(a.knockAt)
		parts := encodeFrame(envelope{cluster: r.identity.cluster, from: r.identity.id ^ 2, to: r.identity.id}, ping{})
		r.out.Sends = append(r.out.Sends, process.Send{To: a.probe.addr, Parts: parts, Urgent: true})
	}
}

func (r *Replica) receiveWhileProbing(e envelope, f frame) {
	if _, answers := f.(pong); answers && e.from == r.identity.id {
		r.halt(fmt.Errorf("%w: data directory %s is a copy, and member %q still runs at %s; stop it there, and copy the directory again",
			ErrMisplaced, r.cfg.Dir, r.identity.name, r.admission.probe.addr))
	}
}
