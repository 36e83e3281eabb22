package replica

import (
	"errors"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// An envelope is what comes with every frame.
type envelope struct {
	cluster uint64 // zero from a blank member
	from    engine.NodeID
	to      engine.NodeID // zero in a join request that is for whoever is there
	addr    process.Address
	// name and key are those of the sender's certificate, if it showed one.
	name string
	key  []byte
}

func (r *Replica) send(to engine.NodeID, f frame) {
	if addr, ok := r.contacts.addressOf(to, r.status.Membership); ok {
		r.sendTo(addr, to, f)
	}
}

func (r *Replica) sendTo(addr process.Address, to engine.NodeID, f frame) {
	if presumesHistory(f) && !r.sharesHistory(to) {
		r.askUnlessAgreed(addr, to)
		return
	}
	parts := encodeFrame(envelope{cluster: r.admission.cluster, from: r.identity.ID, to: to}, f)
	send := process.Send{To: addr, Parts: parts, Urgent: isUrgent(f)}
	if later, ok := f.(laterFrame); ok {
		send.Needs = later.since()
	}
	if r.isSoleFounder() { // its links let older releases in, for the sake of askRival alone
		send.Needs = max(send.Needs, r.identity.Version)
	}
	r.Out.Sends = append(r.Out.Sends, send)
}

// sendToMembers sends a frame to every other member that has started.
func (r *Replica) sendToMembers(f frame) {
	for member := range r.applying.membership.All() {
		if member.ID == 0 || member.Name == r.identity.Name {
			continue
		}
		r.sendTo(member.Addr, member.ID, f)
		// One that has been given a new address may be at either, and may be unable
		// to say which, if it has a wrong one for this member.
		if addr, ok := r.contacts.addressOf(member.ID, r.status.Membership); ok && addr != member.Addr {
			r.sendTo(addr, member.ID, f)
		}
	}
}

// isUrgent reports whether a frame may overtake those that carry data.
func isUrgent(f frame) bool {
	switch m := f.(type) {
	case enginePacket:
		return m.urgent
	case forward:
		return m.urgent
	case chunk:
		return false
	}
	return true
}

// askLeader sends a request to the leader, which may be this member.
func (r *Replica) askLeader(request frame) {
	if r.leads() {
		_ = request.handle(r, envelope{from: r.identity.ID}) // only malformed frames fail
	} else {
		r.send(r.status.Leader, request)
	}
}

func (r *Replica) receive(m process.Message) {
	if r.phase != blank && r.phase != misplaced && r.phase != running || r.suspects.Ignores(m.Name) {
		return
	}
	e, f, err := decodeFrame(m.Frame)
	e.addr, e.name, e.key = m.From, m.Name, m.Key
	if err == nil && r.trust.signs {
		err = r.authenticate(e, f)
	}
	if err == nil {
		err = r.dispatch(e, f)
	}
	if err != nil {
		r.Out.Hangups = append(r.Out.Hangups, process.Hangup{Link: m.Link, Reason: err.Error()})
	}
}

func (r *Replica) dispatch(e envelope, f frame) error {
	if r.phase == misplaced {
		r.receiveWhileMisplaced(e, f)
		return nil
	}
	own := r.admission.cluster
	if e.cluster != 0 && own != 0 && e.cluster != own {
		return r.hearRival(e, f)
	}
	if e.cluster != 0 {
		r.contacts.note(e.from, e.addr)
		r.heardCluster(e)
		r.heardFrom(e)
	}
	addressed := r.trust.same(e.to, r.identity.ID)
	switch m := f.(type) {
	case joinRequest:
		addressed = true
		r.nameNewcomer(m, e)
	case joinResponse:
	default:
		addressed = addressed && own != 0 && e.cluster == own
	}
	if !addressed || r.trust.same(e.from, r.identity.ID) || presumesHistory(f) && !r.sharesHistory(e.from) {
		return nil
	}
	return f.handle(r, e)
}

func (m enginePacket) handle(r *Replica, e envelope) error {
	err := r.engine.Receive(r.Now, e.from, m.head, m.batches)
	if errors.Is(err, engine.ErrRolledBack) {
		r.rolledBack(err)
		return nil
	}
	return err
}
