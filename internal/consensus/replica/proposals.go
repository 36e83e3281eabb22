package replica

import (
	"math"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica/apply"
)

// smallBundles is how many bundles a member may have unanswered before it waits
// for a full one. They leave maxGathering apart, so this many hide a long round trip.
// A signed one costs every voter a check, whatever its size.
const (
	smallBundles       = 32
	smallSignedBundles = 2
)

// A Proposal asks for a command to be applied on every member. It is answered
// once this member has applied it, or if it is urgent, once any has.
type Proposal struct {
	Call
	// ID, if set, makes the command run once however often it is proposed.
	ID      string
	Command []byte
	// Result is shared with the replica, and must not be changed.
	Result []byte

	sent bool
}

// Size returns the bytes that p holds.
func (p *Proposal) Size() int { return len(p.ID) + len(p.Command) }

// Abandoned implements Request.
func (p *Proposal) Abandoned(cause error) error {
	if p.sent {
		return OutcomeUnknown(cause)
	}
	return NotApplied(cause)
}

// proposals is this member's side of its session.
type proposals struct {
	nonce    uint64
	session  engine.Slot // zero until it is open
	replaces engine.Slot // the session of an earlier boot, as far as is known
	openAt   process.Time
	opening  []byte // the request for one, once it has been sent

	ordinary, urgent sendQueue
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

// waiting returns every proposal that the queues hold.
func (s *proposals) waiting() (all []*Proposal) {
	for _, q := range s.queues() {
		all = append(all, q.queued...)
		for _, b := range q.sent {
			all = append(all, b.proposals...)
		}
	}
	return all
}

func (r *Replica) propose(p *Proposal) {
	q := &r.proposals.ordinary
	if r.cfg.Urgent.Covers(p.Command) {
		q = &r.proposals.urgent
	}
	switch {
	case len(p.Command) > apply.MaxCommandSize || len(p.ID) > apply.MaxRequestIDSize:
		r.answer(p, NotApplied(ErrTooLarge))
	case r.quarantine.refusal() != nil:
		r.answer(p, NotApplied(r.quarantine.refusal()))
	case !r.identity.Bootstrap.MayWrite(r.cfg.Self.Name):
		r.answer(p, NotApplied(ErrNotPermitted))
	case !q.add(p):
		r.answer(p, NotApplied(ErrBusy))
	}
}

// pollSession asks for a session until one is open.
func (r *Replica) pollSession() {
	q := &r.proposals
	if q.session != 0 || r.status.Leader == 0 || !r.Due(q.openAt) {
		return
	}
	if _, member := r.status.Membership.Find(r.identity.ID); !member && !r.trust.fixedMembers {
		return
	}
	if q.opening == nil {
		q.opening = r.signRequest(apply.OpenSession{Origin: r.origin(), Nonce: q.nonce, Replaces: q.replaces, ClientAddrs: r.cfg.ClientAddrs}.Encode())
	}
	q.openAt = r.Now.Add(r.cfg.ElectionTimeout)
	r.WakeAt(q.openAt)
	r.toLeader(r.origin(), q.opening)
}

// refuseUnpermitted answers what was proposed before the bootstrap record was known.
func (r *Replica) refuseUnpermitted() {
	if q := &r.proposals; !r.identity.Bootstrap.MayWrite(r.cfg.Self.Name) {
		for _, p := range q.waiting() {
			r.answer(p, NotApplied(ErrNotPermitted))
		}
		q.dropAnswered()
	}
}

// observeSessions follows the replicated record of this member's session.
func (r *Replica) observeSessions(sessions []apply.Session) {
	q := &r.proposals
	var own apply.Session
	if i := slices.IndexFunc(sessions, func(s apply.Session) bool { return s.Origin == r.origin() }); i >= 0 {
		own = sessions[i]
	}
	if q.session != 0 && q.session != own.Opened {
		for _, each := range q.queues() {
			for len(each.sent) > 0 {
				for _, p := range each.remove(0).proposals {
					r.answer(p, OutcomeUnknown(errSessionEnded))
				}
			}
		}
		q.session, q.nonce, q.opening = 0, r.cfg.Rand.Uint64(), nil
	}
	if own.Nonce == q.nonce {
		q.session = own.Opened
	} else if own.Opened != q.replaces {
		q.replaces, q.openAt, q.opening = own.Opened, r.Now, nil
	}
}

// pollProposals sends new bundles, and those that seem to have been lost.
func (r *Replica) pollProposals() {
	s := &r.proposals
	if s.session == 0 || r.status.Leader == 0 {
		return
	}
	for _, q := range s.queues() {
		q.pollResending()
		for (len(q.queued) > 0 || !q.urgent && r.readsLackBundle()) && r.timeToBundle(q) {
			r.cutBundle(q)
		}
		q.forwardBundles(r.windowOf(q))
	}
}

// windowOf returns how many of a queue's bytes may be in flight. The leader's cross no link,
// so they have no bound unless it has room for no more of its own than of another's.
func (r *Replica) windowOf(q *sendQueue) int64 {
	if r.leads() && !r.trust.fairShares {
		return math.MaxInt64
	}
	return q.windowBytes
}

func (r *Replica) timeToBundle(q *sendQueue) bool {
	span := r.proposals.span()
	if span > apply.MaxBundleSpan || q.sentBytes+q.orphanBytes >= r.windowOf(q) {
		return false
	}
	// Urgent bundles keep leaving, however many are unanswered. The last half of the
	// numbers is theirs, and at this pace lasts for minutes.
	return span <= apply.MaxBundleSpan/2 && r.hasGathered(q) || q.urgent && r.Due(q.lastAt.Add(r.cfg.HeartbeatInterval))
}

func (r *Replica) hasGathered(q *sendQueue) bool {
	switch {
	case r.leads():
		return r.timeToBatch()
	case len(q.sent) == 0 || len(q.queued) >= apply.MaxBundleCommands || q.queuedBytes >= q.bundleBytes:
		return true
	case r.trust.signs:
		return len(q.sent) < smallSignedBundles
	}
	return len(q.sent) < smallBundles && r.Due(q.lastAt.Add(maxGathering))
}

func (r *Replica) cutBundle(q *sendQueue) {
	s := &r.proposals
	var size int64
	for _, p := range q.queued {
		full := len(s.commands) == apply.MaxBundleCommands || size+int64(p.Size()) > q.bundleBytes
		if full && len(s.commands) > 0 {
			break
		}
		p.sent = true
		size += int64(p.Size())
		s.commands = append(s.commands, apply.Command{ID: p.ID, Data: p.Command})
	}
	count := len(s.commands)
	s.lastSeq, q.lastAt = s.lastSeq+1, r.Now
	b := &bundle{seq: s.lastSeq, proposals: slices.Clone(q.queued[:count])}
	q.sent = append(q.sent, b)
	b.encoded = r.signRequest(apply.Bundle{Origin: r.origin(), Session: s.session, Seq: b.seq, Floor: s.oldest().seq, Commands: s.commands}.Encode())

	s.commands = slices.Delete(s.commands, 0, count)
	q.queued, q.queuedBytes = slices.Delete(q.queued, 0, count), q.queuedBytes-size
	q.sentCount, q.sentBytes = q.sentCount+count, q.sentBytes+b.size()
}

// settle follows the applying of one of this member's bundles.
func (r *Replica) settle(outcome apply.Outcome) {
	for _, q := range r.proposals.queues() {
		if i := q.find(outcome); i >= 0 {
			r.bundleApplied(outcome.Seq)
			r.answerBundle(q, i, outcome.Results)
		} else if outcome.Seq <= q.lastOrphan {
			q.noteArrival(outcome.Seq, nil)
		}
	}
}

func (r *Replica) answerBundle(q *sendQueue, i int, results []apply.Result) {
	b := q.remove(i)
	q.noteArrival(b.seq, b)
	for j, p := range b.proposals {
		if !p.answered {
			p.Result = results[j].Data
			r.answer(p, errorOf(results[j].Code))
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
	default:
		return nil
	}
}

func (s *proposals) dropAnswered() {
	for _, q := range s.queues() {
		q.dropAnswered()
	}
}

// resendAll makes everything due again, for a new leader. The old one may or
// may not have passed it on; the session makes sure that it runs once.
func (s *proposals) resendAll(now process.Time) {
	s.openAt = now
	for _, q := range s.queues() {
		q.forwarding = forwarding{}
		for _, b := range q.sent {
			b.sends = 0
		}
	}
}
