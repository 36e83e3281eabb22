package replica

import (
	"cmp"
	"fmt"
	"log/slog"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
)

// placement holds a member back until it is known to belong at the address that it was started at.
//
// If the directory records another, the member may have been moved while it was down, or the
// directory may be a copy. So it takes no part until a peer shows it a later membership that has
// it here. It asks as a blank member would, since peers note where any other frame comes from.
//
// A copy of a directory that runs beside its original is a second node with one
// incarnation, and the two could vote twice. So before a member first runs at a new
// address, it probes its old one, and does not start if it is answered. Of two that
// cannot reach each other, one soon lacks an entry that the other has acknowledged. It
// is then taken for an old copy, and gives up the incarnation.
type placement struct {
	*core
	net    *network
	resume func(datadir.Identity) // goes on with the boot, which checks again

	saved   datadir.Identity
	former  process.Address // where the directory last ran; empty if there is nothing to probe
	probing bool            // that has begun
	until   process.Time    // when the asking or the probing ends
	sendAt  process.Time
}

// check reports whether the member may run where it is. If not, it has begun
// to ask or to probe, or has halted.
func (p *placement) check(saved datadir.Identity) bool {
	p.saved = saved
	member, listed := saved.Known.Find(saved.ID)
	if listed && saved.Alone() && p.former == "" && !p.probing {
		p.former = member.Addr
	}
	switch placed := !listed || member.Addr == p.cfg.Self.Addr; {
	case (placed || saved.Alone()) && p.former != "" && p.former != p.cfg.Self.Addr:
		p.phase, p.probing, p.until = misplaced, true, p.Now.Add(p.cfg.listeningTime())
	case placed:
		return true
	case saved.Alone():
		p.Out.Log(slog.LevelWarn, "this member is not at its recorded peer address; start it there, or move it here, before adding others",
			"recorded", string(member.Addr), "given", string(p.cfg.Self.Addr))
		return true
	case p.trust.fixedMembers:
		p.giveUp("as this engine's voters cannot be moved")
	default:
		p.phase, p.until = misplaced, p.Now.Add(3*p.cfg.listeningTime())
	}
	return false
}

func (p *placement) poll() {
	saved := p.saved
	switch over := p.Due(p.until); {
	case over && p.probing:
		p.phase, p.former = booting, ""
		p.Do(process.LaneChores, func(disk process.Disk) error { return datadir.RemoveFormerAddr(disk, saved.ID) }, func() { p.resume(saved) })
	case over:
		p.giveUp("or give it the second with `synod member move`, and start it while another member runs")
	case !p.Every(p.cfg.HeartbeatInterval, &p.sendAt):
	case p.probing: // under an id that is made up, since a member ignores frames from itself
		p.net.sendAs(envelope{cluster: saved.Cluster, from: saved.ID ^ 2, to: saved.ID}, ping{}, p.former)
	default:
		p.net.askToJoin(joinRequest{name: saved.Name})
	}
}

func (p *placement) giveUp(advice string) {
	member, _ := p.saved.Known.Find(p.saved.ID)
	p.halt(fmt.Errorf("%w: %q has the peer address %s in data directory %s, so the others would not find it at %s; start it with the first, %s",
		ErrMisplaced, member.Name, member.Addr, p.cfg.Dir, p.cfg.Self.Addr, advice))
}

func (p *placement) receive(e envelope, f frame) {
	switch _, answers := f.(pong); {
	case e.cluster != p.saved.Cluster:
	case !p.probing:
		p.net.note(e.from, e.addr) // it may have moved too
		m, _ := f.(joinResponse)
		p.followMove(m.decided)
	case answers && e.from == p.saved.ID:
		p.halt(fmt.Errorf("%w: data directory %s is a copy, and member %q still runs at %s; stop it there, and copy the directory again",
			ErrMisplaced, p.cfg.Dir, p.saved.Name, p.former))
	}
}

// followMove takes on a peer's membership, if that is a later one and has this member here.
func (p *placement) followMove(decided engine.Membership) {
	next := p.saved
	if member, _ := decided.Find(next.ID); member.Addr != p.cfg.Self.Addr || decided.Since <= next.Known.Since {
		return
	}
	p.Out.Log(slog.LevelInfo, "this member was moved while it was down", "addr", string(p.cfg.Self.Addr))
	was, _ := next.Known.Find(next.ID)
	p.phase, next.Known, p.former = booting, decided, cmp.Or(p.former, was.Addr)
	p.Do(process.LaneChores, next.MovingFrom(p.former), func() { p.resume(next) })
}
