package replica

import (
	"slices"

	"github.com/synod/synod/internal/engine"
	"github.com/synod/synod/internal/process"
	"github.com/synod/synod/internal/replica/apply"
)

// smallBundles is how many bundles a member may have unanswered before it waits
// for a full one. They leave maxGathering apart, so this many hide a long round trip.
// A signed one costs every voter a check, whatever its size.
const (
	smallBundles       = 32
	smallSignedBundles = 2
)

// A Proposal asks for a command to be applied on every member. It is answered
// once this member has applied it.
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

	queued      []*Proposal // not sent yet, so sure not to have been applied
	queuedBytes int64
	sent        []*bundle // unanswered, in order
	sentCount   int
	sentBytes   int64
	lastSeq     uint64
	lastAt      process.Time    // when that bundle was cut
	commands    []apply.Command // scratch

	forwarding
}

type bundle struct {
	seq       uint64
	encoded   []byte
	proposals []*Proposal
	sends     int          // to the present leader
	sentAt    process.Time // the first of them
}

func (r *Replica) propose(p *Proposal) {
	q, limits := &r.proposals, r.cfg.Limits
	switch {
	case len(p.Command) > apply.MaxCommandSize || len(p.ID) > apply.MaxRequestIDSize:
		r.answer(p, NotApplied(ErrTooLarge))
	case r.quarantine.verdict != nil:
		r.answer(p, NotApplied(r.quarantine.verdict))
	case !r.identity.charter.mayWrite(r.cfg.Self.Name):
		r.answer(p, NotApplied(ErrNotPermitted))
	case len(q.queued)+q.sentCount >= limits.Calls || q.queuedBytes+q.sentBytes >= limits.ProposalBytes:
		r.answer(p, NotApplied(ErrBusy))
	default:
		q.queued = append(q.queued, p)
		q.queuedBytes += int64(p.Size())
	}
}

// pollSession asks for a session until one is open.
func (r *Replica) pollSession() {
	q := &r.proposals
	if q.session != 0 || r.view.Leader == 0 || !r.due(q.openAt) {
		return
	}
	if _, member := r.view.Membership.Find(r.identity.id); !member && !r.wary() {
		return
	}
	if q.opening == nil {
		q.opening = r.seal(apply.Opening{Origin: r.origin(), Nonce: q.nonce, Replaces: q.replaces, ClientAddrs: r.cfg.ClientAddrs}.Encode())
	}
	q.openAt = r.now.Add(r.cfg.ElectionTimeout)
	r.wakeAt(q.openAt)
	r.toLeader(r.origin(), q.opening)
}

// refuseUnpermitted answers what was proposed before the charter was known.
func (r *Replica) refuseUnpermitted() {
	if q := &r.proposals; !r.identity.charter.mayWrite(r.cfg.Self.Name) {
		for _, p := range q.queued {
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
		for len(q.sent) > 0 {
			for _, p := range q.remove(0).proposals {
				r.answer(p, OutcomeUnknown(errSessionEnded))
			}
		}
		q.session, q.nonce, q.opening = 0, r.cfg.Rand.Uint64(), nil
	}
	if own.Nonce == q.nonce {
		q.session = own.Opened
	} else if own.Opened != q.replaces {
		q.replaces, q.openAt, q.opening = own.Opened, r.now, nil
	}
}

// pollProposals sends new bundles, and those that seem to have been lost.
func (r *Replica) pollProposals() {
	q := &r.proposals
	if q.session == 0 || r.view.Leader == 0 {
		return
	}
	r.pollResending()
	for (len(q.queued) > 0 || r.readsLackBundle()) && r.timeToBundle() {
		r.cutBundle()
	}
	r.forwardBundles()
}

func (r *Replica) timeToBundle() bool {
	q := &r.proposals
	switch {
	case len(q.sent) > 0 && q.lastSeq+1-q.sent[0].seq > apply.MaxBundleSpan:
		return false
	case r.windowIsFull(q.sentBytes + q.orphanBytes):
		return false
	case r.leads():
		return r.timeToBatch()
	case len(q.sent) == 0 || len(q.queued) >= apply.MaxBundleCommands || q.queuedBytes >= r.cfg.Limits.BatchBytes:
		return true
	case r.wary():
		return len(q.sent) < smallSignedBundles
	}
	return len(q.sent) < smallBundles && r.due(q.lastAt.Add(maxGathering))
}

func (r *Replica) cutBundle() {
	q := &r.proposals
	var size int64
	for _, p := range q.queued {
		full := len(q.commands) == apply.MaxBundleCommands || size+int64(p.Size()) > r.cfg.Limits.BatchBytes
		if full && len(q.commands) > 0 {
			break
		}
		p.sent = true
		size += int64(p.Size())
		q.commands = append(q.commands, apply.Command{ID: p.ID, Data: p.Command})
	}
	count := len(q.commands)
	q.lastSeq, q.lastAt = q.lastSeq+1, r.now
	b := &bundle{seq: q.lastSeq, proposals: slices.Clone(q.queued[:count])}
	q.sent = append(q.sent, b)
	b.encoded = r.seal(apply.Bundle{Origin: r.origin(), Session: q.session, Seq: b.seq, Floor: q.sent[0].seq, Commands: q.commands}.Encode())

	q.commands = slices.Delete(q.commands, 0, count)
	q.queued, q.queuedBytes = slices.Delete(q.queued, 0, count), q.queuedBytes-size
	q.sentCount, q.sentBytes = q.sentCount+count, q.sentBytes+b.size()
}

// settle answers the callers of a bundle that has been applied.
func (r *Replica) settle(outcome apply.Outcome) {
	q := &r.proposals
	i := slices.IndexFunc(q.sent, func(b *bundle) bool { return b.seq == outcome.Seq })
	if i < 0 || len(q.sent[i].proposals) != len(outcome.Results) {
		r.noteArrival(outcome.Seq, nil)
		return
	}
	b := q.remove(i)
	r.noteArrival(b.seq, b)
	r.bundleApplied(b.seq)
	for j, p := range b.proposals {
		if !p.answered {
			p.Result = outcome.Results[j].Data
			r.answer(p, errorOf(outcome.Results[j].Code))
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

func (q *proposals) remove(i int) *bundle {
	b := q.sent[i]
	q.sent = slices.Delete(q.sent, i, i+1)
	q.sentCount, q.sentBytes = q.sentCount-len(b.proposals), q.sentBytes-b.size()
	return b
}

// dropAnswered forgets cancelled proposals, and stops sending a bundle that
// nobody waits for. The next bundle's floor then rules it out for good.
func (q *proposals) dropAnswered() {
	q.queued, q.queuedBytes = unanswered(q.queued), 0
	for _, p := range q.queued {
		q.queuedBytes += int64(p.Size())
	}
	for i := len(q.sent) - 1; i >= 0; i-- {
		if all := q.sent[i].proposals; len(all) > 0 && !slices.ContainsFunc(all, func(p *Proposal) bool { return !p.answered }) {
			q.orphan(q.remove(i))
		}
	}
}
