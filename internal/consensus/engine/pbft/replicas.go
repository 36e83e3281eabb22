package pbft

import (
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// MaxObservers bounds the other nodes that one voter serves.
const MaxObservers = 64

// replicas is the paper's set R (§4), with the observers that follow it: who they are,
// what each has lately said of itself, and the ways to send to them.
type replicas struct {
	*clock
	out           *engine.Output
	id            engine.NodeID // this node's
	fullAllowance int64

	voters    []*peer // in the order of the membership, this node included
	observers []*peer
	// voting says that this incarnation is a voter. Only then is self valid.
	voting bool
	self   message.Voter
}

// A peer is another node. It is known by its name's hash, as it is the key that
// votes, whichever incarnation holds it. What a sub-protocol keeps about a voter
// is in that part, by the voter's place.
type peer struct {
	id          engine.NodeID
	name        string
	votes       bool
	place       message.Voter
	equivocated bool

	status  message.Status // its own word, and no more
	heard   bool
	heardAt process.Time
	// answerAt is when its next status is answered.
	answerAt process.Time
	// doubtedUntil is set by bad grounds. Until then no more of an observer's are
	// checked, which is costly. The replica itself ignores a voter that forges.
	doubtedUntil process.Time

	// What it is owed, and how much more it may be sent before renewAt.
	wants     engine.Slot
	allowance int64
	renewAt   process.Time
}

// adopt brings the voters into line with the membership.
func (r *replicas) adopt(membership engine.Membership) {
	r.voting = false
	for i, m := range membership.Voters {
		if i == len(r.voters) {
			r.voters = append(r.voters, &peer{name: m.Name, votes: true, place: message.Voter(i)})
		}
		v := r.voters[i]
		v.id, v.equivocated = m.ID, v.equivocated && v.id == m.ID
		if m.ID == r.id {
			r.voting, r.self = true, v.place
		}
	}
}

func (r *replicas) quorum() int { return engine.ByzantineQuorum(len(r.voters)) }

// someHonest is f+1, the size of a group that cannot be all traitors.
func (r *replicas) someHonest() int { return engine.Tolerated(len(r.voters)) + 1 }

// named returns the peer that has the same name as id, or nil.
func named(peers []*peer, id engine.NodeID) *peer {
	if i := slices.IndexFunc(peers, func(v *peer) bool { return v.id.SameName(id) }); i >= 0 {
		return peers[i]
	}
	return nil
}

// sender returns that of a packet, or nil if there is no room for it.
func (r *replicas) sender(id engine.NodeID) *peer {
	if id.SameName(r.id) {
		return nil
	}
	if v := named(r.voters, id); v != nil {
		return v
	}
	if o := named(r.observers, id); o != nil {
		o.id = id
		return o
	}
	if r.observers = slices.DeleteFunc(r.observers, func(o *peer) bool { return !r.isPresent(o) }); len(r.observers) == MaxObservers {
		return nil
	}
	r.observers = append(r.observers, &peer{id: id, heard: true, heardAt: r.now})
	return r.observers[len(r.observers)-1]
}

func (r *replicas) isSelf(v *peer) bool { return v.id.SameName(r.id) }

func (r *replicas) isPresent(v *peer) bool { return v.heard && r.now.Sub(v.heardAt) < r.silence() }

// count returns how many of the other voters have lately sent a status that
// satisfies a test.
func (r *replicas) count(test func(*message.Status) bool) (n int) {
	return lists.Count(r.voters, func(v *peer) bool { return r.isPresent(v) && test(&v.status) })
}

// someHonestSay reports whether f+1 of them have, so that it is true of an honest one.
func (r *replicas) someHonestSay(test func(*message.Status) bool) bool {
	return r.count(test) >= r.someHonest()
}

// farAheadOf reports whether an honest voter is more than a pipeline beyond a slot.
func (r *replicas) farAheadOf(decided engine.Slot) bool {
	return r.someHonestSay(func(s *message.Status) bool { return s.Decided > decided+longPipeline })
}

// send sends a vote, once all that this node has written is durable.
func (r *replicas) send(to *peer, m message.Message, batches ...engine.WriteSeq) {
	r.out.Send(to.id, message.Encode(m), batches...)
}

// multicast does that for each of the other voters.
func (r *replicas) multicast(m message.Message, batches ...engine.WriteSeq) {
	head := message.Encode(m)
	for _, v := range r.voters {
		if !r.isSelf(v) {
			r.out.Send(v.id, head, batches...)
		}
	}
}

// announce tells them something that binds this node to nothing.
func (r *replicas) announce(m message.Message) {
	head := message.Encode(m)
	for _, v := range r.voters {
		if !r.isSelf(v) {
			r.tellEncoded(v, head)
		}
	}
}

// tell sends a small message that waits for neither the disk nor a slow link.
func (r *replicas) tell(to *peer, m message.Message) { r.tellEncoded(to, message.Encode(m)) }

func (r *replicas) tellEncoded(to *peer, head []byte) {
	r.out.SendEager(to.id, head)
	r.out.Hurry()
}

// spend reports whether a peer may be sent something that it asked for, and if
// so charges it. No peer can thus keep the disk or the network to itself.
func (r *replicas) spend(to *peer, bytes int64) bool {
	full := r.fullAllowance
	if r.now >= to.renewAt {
		to.allowance, to.renewAt = min(to.allowance+full, full), r.now.Add(r.heartbeat)
	}
	if to.allowance <= 0 {
		return false
	}
	to.allowance -= max(bytes, full/256)
	return true
}

func (r *replicas) blame(v *peer, kind engine.FaultKind, detail string) {
	r.out.Faults = append(r.out.Faults, engine.Fault{By: v.id, Kind: kind, Detail: detail})
}
