package replica

import (
	"errors"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/transfer"
)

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

// dispatch decides whether a frame is for this member.
func (r *Replica) dispatch(e envelope, f frame) error {
	switch {
	case r.phase == misplaced:
		r.placement.receive(e, f)
		return nil
	case r.phase == blank:
		return r.bootstrap.receive(e, f)
	case e.cluster == r.identity.Cluster:
		r.net.note(e.from, e.addr)
		r.histories.heardFrom(e)
	case e.cluster != 0:
		return r.rivals.receive(e, f)
	}
	addressed := r.trust.same(e.to, r.identity.ID)
	switch m := f.(type) {
	case joinRequest:
		addressed = true
		r.admission.nameNewcomer(m, e)
	case joinResponse:
	default:
		addressed = addressed && e.cluster != 0
	}
	if !addressed || r.trust.same(e.from, r.identity.ID) || presumesHistory(f) && !r.histories.isSharedWith(e.from) {
		return nil
	}
	return r.route(e, f)
}

// route gives a frame to the part that it is for. An error ends the sender's connection.
func (r *Replica) route(e envelope, f frame) error {
	switch m := f.(type) {
	case enginePacket:
		err := r.engine.Receive(r.Now, e.from, m.head, m.batches)
		if !errors.Is(err, engine.ErrRolledBack) {
			return err
		}
		r.rolledBack(err)
	case forward:
		if r.lookAtEngine(); !r.trust.signs {
			return r.batching.receive(e.from, m.item)
		}
		r.takeSigned(m.item, e)
	case relay:
		r.proposals.takeRelay(m, e)
	case joinRequest:
		return r.admission.takeRequest(m, e)
	case joinResponse:
		return r.admission.takeResponse(m, e)
	case changeRequest:
		r.reconfigurations.takeRequest(m)
	case leadershipRequest:
		r.leadershipTransfers.takeRequest(m)
	case chunkRequest:
		if r.sender.CanServe(e.from) && !r.quarantine.withholdsSnapshot(e.from) {
			r.sender.Serve(e.from, transfer.Request(m))
		}
	case chunk:
		r.fetcher.Receive(e.from, transfer.Chunk(m))
	case badSnapshot:
		if m.slot == transfer.ArchiveSlot {
			r.sender.CheckArchive(r.snapshots.archiveDamaged)
		} else {
			r.snapshots.fileDamaged(m.slot)
		}
	case ping:
		r.takePing(m, e)
	case pong:
		r.takePong(m, e)
	case announce:
		r.upgrading.takeAnnouncement(m, e)
	case historyCheck:
		r.histories.takeCheck(m, e)
	case resultsQuestion:
		r.takeResultsQuestion(m, e)
	case resultsAnswer:
		r.takeResultsAnswer(m, e)
	}
	return nil
}
