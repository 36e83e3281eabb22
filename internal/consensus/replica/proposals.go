package replica

import (
	"crypto/sha256"
	"math"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
)

// smallSignedBundles stands in for Limits.SmallBundles where each bundle costs every voter
// the check of a signature, whatever its size.
const smallSignedBundles = 2

// A Proposal asks for a command to be applied on every member. It is answered
// once this member has applied it, or if it is urgent, once any has.
type Proposal struct {
	writeCall
	// ID, if set, makes the command run once however often it is proposed.
	ID      string
	Command []byte
	// Large raises the limit on the command from [apply.MaxCommandSize] to [apply.MaxAssembledSize].
	Large bool
	// Result is shared with the replica, and must not be changed.
	Result []byte
	// InPieces says that the command was not sent whole.
	InPieces bool
	// Pipeline, if set, orders the command after the earlier ones that name it.
	Pipeline *Pipeline

	heads extent // the group of a Pipeline that begins with it, if any
}

// Size returns the bytes that p holds.
func (p *Proposal) Size() int { return len(p.ID) + len(p.Command) }

func (p *Proposal) isTooLarge() bool {
	return len(p.Command) > apply.MaxCommandSize && !p.Large || len(p.Command) > apply.MaxAssembledSize || len(p.ID) > apply.MaxRequestIDSize
}

// proposals is this member's side of its session.
type proposals struct {
	*core
	batching   *batching
	reads      *reads
	quarantine *quarantine

	nonce    uint64
	session  engine.Slot // zero until it is open
	replaces engine.Slot // the session of an earlier boot, as far as is known
	openAt   process.Time
	request  []byte // for one, once it has been sent

	ordinary, urgent sendQueue
	splitter         splitter
	sequencer        sequencer
	lastSeq          uint64
	commands         []apply.Command // scratch
}

func (s *proposals) queues() [2]*sendQueue { return [...]*sendQueue{&s.urgent, &s.ordinary} }

// oldest returns the first unanswered bundle, or nil.
func (s *proposals) oldest() (first *bundle) {
	for _, q := range s.queues() {
		if len(q.sent) > 0 && (first == nil || q.sent[0].seq < first.seq) {
			first = q.sent[0]
		}
	}
	return first
}

// span returns how far the next bundle's number will be above its floor.
func (s *proposals) span() uint64 {
	if first := s.oldest(); first != nil {
		return s.lastSeq + 1 - first.seq
	}
	return 0
}

func (s *proposals) add(p *Proposal) {
	switch refusal := s.refusalOf(p); {
	case p.Pipeline != nil:
		s.sequencer.add(p, refusal)
	case refusal != nil:
		s.answer(p, NotApplied(refusal))
	case !s.enqueue(p):
		s.answer(p, NotApplied(ErrBusy))
	}
}

func (s *proposals) refusalOf(p *Proposal) error {
	switch {
	case p.isTooLarge():
		return ErrTooLarge
	case s.quarantine.refusal() != nil:
		return s.quarantine.refusal()
	case !s.identity.Bootstrap.MayWrite(s.cfg.Self.Name):
		return ErrNotPermitted
	}
	return nil
}

// enqueue reports false if there is no room.
func (s *proposals) enqueue(p *Proposal) bool {
	switch {
	case s.cfg.Urgent.Covers(p.Command):
		return s.urgent.add(p)
	case s.splitter.wants(p):
		return s.splitter.add(p)
	}
	return s.ordinary.add(p)
}

// pollSession asks for a session until one is open.
func (s *proposals) pollSession() {
	if s.session != 0 || s.status.Leader == 0 || !s.Due(s.openAt) {
		return
	}
	if _, member := s.status.Membership.Find(s.identity.ID); !member && !s.trust.fixedMembers {
		return
	}
	if s.request == nil {
		s.request = s.sign(apply.OpenSession{Origin: s.origin(), Nonce: s.nonce, Replaces: s.replaces, ClientAddrs: s.cfg.ClientAddrs}.Encode())
	}
	s.openAt = s.Now.Add(s.cfg.ElectionTimeout)
	s.WakeAt(s.openAt)
	s.batching.toLeader(s.origin(), s.request)
}

// observeSessions follows the replicated record of this member's session.
func (s *proposals) observeSessions(sessions []apply.Session) {
	var own apply.Session
	if i := slices.IndexFunc(sessions, func(each apply.Session) bool { return each.Origin == s.origin() }); i >= 0 {
		own = sessions[i]
	}
	if s.session != 0 && s.session != own.Opened {
		for _, each := range s.queues() {
			for len(each.sent) > 0 {
				for _, p := range each.remove(0).proposals {
					s.answer(p, OutcomeUnknown(errSessionEnded))
				}
			}
		}
		s.session, s.nonce, s.request = 0, s.cfg.Rand.Uint64(), nil
	}
	if own.Nonce == s.nonce {
		s.session = own.Opened
	} else if own.Opened != s.replaces {
		s.replaces, s.openAt, s.request = own.Opened, s.Now, nil
	}
}

// poll sends new bundles, and those that seem to have been lost.
func (s *proposals) poll() {
	s.splitter.poll()
	s.sequencer.poll()
	if s.session == 0 || s.status.Leader == 0 {
		return
	}
	for _, q := range s.queues() {
		q.pollResending(s.windowOf(q))
		for (len(q.queued) > 0 || !q.urgent && s.reads.lackBundle(q.sent)) && s.timeToBundle(q) {
			s.cutBundle(q)
		}
		q.forwardBundles(s.windowOf(q))
	}
}

// windowOf returns how many of a queue's bytes may be in flight. The leader's cross no link,
// so they have no bound unless it has room for no more of its own than of another's.
func (s *proposals) windowOf(q *sendQueue) int64 {
	if s.leads() && !s.trust.fairShares {
		return math.MaxInt64
	}
	return q.windowBytes
}

func (s *proposals) timeToBundle(q *sendQueue) bool {
	span, most := s.span(), uint64(s.cfg.Limits.BundleSpan)
	if span > most || q.sentBytes+q.orphanBytes >= s.windowOf(q) {
		return false
	}
	// Urgent bundles keep leaving, however many are unanswered. The last half of the
	// numbers is theirs, and at this pace lasts for minutes.
	return span <= most/2 && s.hasGathered(q) || q.urgent && s.Due(q.lastAt.Add(s.cfg.HeartbeatInterval))
}

func (s *proposals) hasGathered(q *sendQueue) bool {
	switch {
	case s.leads():
		return s.batching.timeToBatch()
	case len(q.sent) == 0 || len(q.queued) >= s.cfg.Limits.BundleCommands || q.queuedBytes >= q.bundleBytes:
		return true
	case s.trust.signs:
		return len(q.sent) < smallSignedBundles
	}
	return len(q.sent) < s.cfg.Limits.SmallBundles && s.Due(q.lastAt.Add(maxGathering))
}

func (s *proposals) cutBundle(q *sendQueue) {
	var size int64
	for _, p := range q.queued {
		next := p.extent()
		full := !q.fitsBundle(extent{len(s.commands) + next.count, size + next.bytes})
		if full && len(s.commands) > 0 {
			break
		}
		p.sent = true
		size += int64(p.Size())
		s.commands = append(s.commands, apply.Command{ID: p.ID, Data: p.Command})
	}
	count := len(s.commands)
	s.lastSeq, q.lastAt = s.lastSeq+1, s.Now
	b := &bundle{seq: s.lastSeq, proposals: slices.Clone(q.queued[:count])}
	q.sent = append(q.sent, b)
	b.encoded = s.sign(apply.Bundle{Origin: s.origin(), Session: s.session, Seq: b.seq, Floor: s.oldest().seq, Commands: s.commands}.Encode())

	s.commands = slices.Delete(s.commands, 0, count)
	q.queued, q.queuedBytes = slices.Delete(q.queued, 0, count), q.queuedBytes-size
	q.sentCount, q.sentBytes = q.sentCount+count, q.sentBytes+b.size()
}

// settle follows the applying of one of this member's bundles.
func (s *proposals) settle(outcome apply.Outcome) {
	for _, q := range s.queues() {
		if i := q.find(outcome); i >= 0 {
			s.reads.bundleApplied(outcome.Seq)
			s.answerBundle(q, i, outcome.Results)
		} else if outcome.Seq <= q.lastOrphan {
			q.noteArrival(outcome.Seq, nil)
		}
	}
}

func (s *proposals) answerBundle(q *sendQueue, i int, results []apply.Result) {
	b := q.remove(i)
	q.noteArrival(b.seq, b)
	for j, p := range b.proposals {
		if !p.answered {
			p.Result = results[j].Data
			s.answer(p, errorOf(results[j].Code))
		}
	}
}

func errorOf(code apply.Code) error {
	switch code {
	case apply.Forgotten:
		return ErrResultLost
	case apply.IDReused:
		return NotApplied(ErrIDReused)
	case apply.IDsExhausted:
		return NotApplied(ErrBusy)
	case apply.PiecesLost:
		return NotApplied(errPiecesLost)
	default:
		return nil
	}
}

func (s *proposals) cancelAll(cause error) {
	s.sequencer.cancelAll(cause)
	cancel(s.core, cause, s.splitter.waiting...)
	for _, q := range s.queues() {
		cancel(s.core, cause, q.queued...)
		for _, b := range q.sent {
			cancel(s.core, cause, b.proposals...)
		}
	}
}

func (s *proposals) dropAnswered() {
	s.splitter.dropAnswered()
	for _, q := range s.queues() {
		q.dropAnswered()
	}
}

// resendAll makes everything due again, for a new leader. The old one may or
// may not have passed it on; the session makes sure that it runs once.
func (s *proposals) resendAll() {
	s.openAt = s.Now
	for _, q := range s.queues() {
		q.forwarding = forwarding{}
		for _, b := range q.sent {
			b.sends = 0
		}
	}
}

// firstDue returns the request of this member's that is the first to be overdue, and when.
// A bundle is allowed time for those that were ahead of it in its queue.
func (s *proposals) firstDue(allowance func(bytes int64) time.Duration) (item []byte, due process.Time) {
	wait := s.cfg.ElectionTimeout / 2
	if s.session == 0 {
		return s.request, s.Now.Add(wait)
	}
	due = process.Never
	for _, q := range s.queues() {
		if len(q.sent) == 0 || q.sent[0].sends == 0 {
			continue
		}
		if b := q.sent[0]; b.sentAt.Add(wait+allowance(b.inFlight)) < due {
			item, due = b.encoded, b.sentAt.Add(wait+allowance(b.inFlight))
		}
	}
	return item, due
}

// sign returns a session request or a bundle of this member's, in the form to send.
func (s *proposals) sign(item []byte) []byte {
	if !s.trust.signs {
		return item
	}
	return s.signer.SignRequest(item, s.cfg.Observer)
}

func (r *Replica) sendRelays(relays []apply.Relay) {
	if len(relays) == 0 || !r.published.Recovered || r.quarantine.cause() != nil || !r.status.Membership.IsVoter(r.identity.ID) {
		return
	}
	for _, each := range relays {
		r.net.send(each.Origin, relay{each})
	}
}

func (s *proposals) takeRelay(m relay, e envelope) {
	q := &s.urgent
	if m.Origin != s.origin() || m.Session != s.session {
		return
	}
	if i := q.find(m.Outcome); i >= 0 && (s.trust.believesPeers || s.corroborate(q.sent[i], m, e.from.NameHash())) {
		s.answerBundle(q, i, m.Results)
	}
}

// corroborate notes a relay, and reports whether an honest voter must have sent the same.
func (s *proposals) corroborate(b *bundle, m relay, from engine.NameHash) bool {
	if _, _, votes := s.identity.Bootstrap.PinnedVoter(from); !votes {
		return false
	}
	if b.relayed == nil {
		b.relayed = map[engine.NameHash][32]byte{}
	}
	digest := sha256.Sum256(m.AppendTo(nil))
	b.relayed[from] = digest
	agreeing := lists.Count(s.identity.Bootstrap.Founders, func(v engine.Member) bool { return b.relayed[v.ID.NameHash()] == digest })
	return agreeing >= s.witnesses()
}
