package replica

import (
	"cmp"
	"fmt"
	"log/slog"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

// A member that is started at another address than its directory records may have
// been moved while it was down, or the directory may be a copy. So it takes no part until
// a peer shows it a later membership that has it here. It asks as a blank member would,
// since peers note where any other frame comes from. doubles.go has the next step.

// checkAddress reports whether the member may run where it is. If not, it has begun
// to ask, or has halted.
func (r *Replica) checkAddress() bool {
	member, listed := r.identity.Known.Find(r.identity.ID)
	p := &r.admission.probe
	if listed && r.identity.Alone() && p.addr == "" && p.until == 0 {
		p.addr = member.Addr
	}
	switch placed := !listed || member.Addr == r.cfg.Self.Addr; {
	case (placed || r.identity.Alone()) && p.addr != "" && p.addr != r.cfg.Self.Addr:
		r.phase, p.until = misplaced, r.Now.Add(r.cfg.listeningTime())
		return false
	case placed:
	case r.identity.Alone():
		r.Out.Log(slog.LevelWarn, "this member is not at its recorded peer address; start it there, or move it here, before adding others",
			"recorded", string(member.Addr), "given", string(r.cfg.Self.Addr))
	case r.trust.fixedMembers:
		r.haltMisplaced("as this engine's voters cannot be moved")
		return false
	default:
		r.phase, r.admission.askUntil = misplaced, r.Now.Add(3*r.cfg.listeningTime())
		return false
	}
	return true
}

func (r *Replica) pollMisplaced() {
	a := &r.admission
	switch {
	case a.probe.until != 0:
		r.pollProbe()
	case r.Due(a.askUntil):
		r.haltMisplaced("or give it the second with `synod member move`, and start it while another member runs")
	case r.Every(r.cfg.HeartbeatInterval, &a.requestAt):
		for _, addr := range r.everyAddress() {
			r.sendTo(addr, 0, joinRequest{name: r.identity.Name})
		}
	}
}

func (r *Replica) haltMisplaced(advice string) {
	member, _ := r.identity.Known.Find(r.identity.ID)
	r.halt(fmt.Errorf("%w: %q has the peer address %s in data directory %s, so the others would not find it at %s; start it with the first, %s",
		ErrMisplaced, member.Name, member.Addr, r.cfg.Dir, r.cfg.Self.Addr, advice))
}

func (r *Replica) receiveWhileMisplaced(e envelope, f frame) {
	next := r.identity
	if e.cluster != next.Cluster {
		return
	}
	if r.admission.probe.until != 0 {
		r.receiveWhileProbing(e, f)
		return
	}
	r.contacts.note(e.from, e.addr) // it may have moved too
	m, _ := f.(joinResponse)
	if member, _ := m.decided.Find(next.ID); member.Addr != r.cfg.Self.Addr || m.decided.Since <= next.Known.Since {
		return
	}
	r.Out.Log(slog.LevelInfo, "this member was moved while it was down", "addr", string(r.cfg.Self.Addr))
	was, _ := next.Known.Find(next.ID)
	former := cmp.Or(r.admission.probe.addr, was.Addr)
	r.phase, next.Known, r.admission.probe.addr = booting, m.decided, former
	r.Run(process.LaneChores, func(disk process.Disk) (loop.Completion, error) {
		if err := datadir.SaveFormerAddr(disk, next.ID, former); err != nil {
			return nil, err
		}
		return func() { r.resume(next) }, next.Save(disk)
	})
}
