package cluster

import (
	"time"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/raft"
	"github.com/synod/synod/internal/consensus/replica"
)

// Rare paths of Raft.
const (
	PathTruncation   = "log-truncation"
	PathLogReplaced  = "log-replaced-by-snapshot"
	PathJointLeader  = "leader-change-while-joint"
	PathChangeUndone = "membership-truncated"
)

var raftPaths = []string{PathTruncation, PathLogReplaced, PathJointLeader, PathChangeUndone}

// raftWatch is what all members together have ever done, in Raft's terms. It is
// built from their records and messages alone.
type raftWatch struct {
	cluster  *Cluster
	versions [][]*raftEntry // every entry that any log has held, by index - 1
	log      []*raftEntry   // the committed ones
	leaders  map[raft.Term]engine.NodeID
	votes    map[engine.NodeID]raftVote // the latest that each has sent
	// kept is the committed log that each has been told is on its disk.
	kept map[engine.NodeID]raft.Index
}

type raftVote = vote[raft.Term]

type raftEntry struct {
	term, prevTerm raft.Term
	batch          uint32 // a checksum
	membership     *engine.Membership
	madeAt         time.Duration   // by the world's bound on clocks
	holders        []engine.NodeID // who has had it on disk
	committedIn    raft.Term
}

func newRaftWatch(c *Cluster) protocolWatch {
	return &raftWatch{cluster: c, leaders: map[raft.Term]engine.NodeID{}, votes: map[engine.NodeID]raftVote{}, kept: map[engine.NodeID]raft.Index{}}
}

func (r *raftWatch) boot(name string, self engine.NodeID) bootWatch {
	return &raftLog{raftWatch: r, name: name, self: self}
}

func (r *raftWatch) find(index raft.Index, term raft.Term) *raftEntry {
	if int(index) <= len(r.versions) {
		for _, e := range r.versions[index-1] {
			if e.term == term {
				return e
			}
		}
	}
	return nil
}

// undecidedMemberships returns those in entries that could still be committed.
func (r *raftWatch) undecidedMemberships() []engine.Membership {
	var last raft.Term
	if len(r.log) > 0 {
		last = r.log[len(r.log)-1].term
	}
	var found []engine.Membership
	for _, versions := range r.versions[len(r.log):] {
		for _, e := range versions {
			if e.membership != nil && e.term >= last {
				found = append(found, *e.membership)
			}
		}
	}
	return found
}

// sent picks out the votes. To ask for votes is to cast one.
func (r *raftWatch) sent(name string, frame replica.FrameInfo) {
	switch kind, term := raft.PeekMessage(frame.EngineHead); kind {
	case "vote-request":
		r.voted(name, frame.From, raftVote{raft.Term(term), frame.From})
	case "vote-grant":
		r.voted(name, frame.From, raftVote{raft.Term(term), frame.To})
	}
}

func (r *raftWatch) voted(name string, voter engine.NodeID, cast raftVote) {
	if old := r.votes[voter]; cast.contradicts(old) {
		r.cluster.Violate(VoteKept, "%s voted in term %d, after voting otherwise in term %d", name, cast.epoch, old.epoch)
	}
	r.votes[voter] = cast
}
