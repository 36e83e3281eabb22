package replica

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
)

// trust lists all that depends on whether peers may lie. A member chooses it once, from
// its Config. Package byzantine has the parts that only the second choice needs.
type trust struct {
	// believesPeers says that one peer's word will do: for the bootstrap record, an address,
	// a result, a damaged snapshot, a conflict, or who should lead.
	believesPeers bool
	// signs says that frames are held to their connection's certificate, and that requests
	// and consents are signed.
	signs bool
	// fixedMembers says that the founders stay the voters, where they are, and that observers
	// are in no membership.
	fixedMembers bool
	// alignedSnapshots says that all take their snapshots at the same slots, to compare them.
	alignedSnapshots bool
	// fairShares says that the leader has the same room for each sender, itself included.
	fairShares bool
	// reigns says that the engine records who led at each slot.
	reigns bool

	// node returns what an incarnation is known by.
	node func(engine.NodeID) engine.NodeID
	// quorum and liars take the number of voters.
	quorum, liars func(voters int) int
}

func trustFor(cfg *Config) trust {
	if cfg.Keyring == nil {
		return trust{
			believesPeers: true, reigns: true,
			node:   func(id engine.NodeID) engine.NodeID { return id },
			quorum: func(voters int) int { return voters/2 + 1 },
			liars:  func(int) int { return 0 },
		}
	}
	return trust{
		signs: true, fixedMembers: true, alignedSnapshots: true, fairShares: true,
		// A signature shows only a name, and a liar could claim any number of incarnations.
		// Peers must also reach a voter that has lost its disk, to give it its place back.
		node:   func(id engine.NodeID) engine.NodeID { return engine.NodeID(id.NameHash()) },
		quorum: engine.ByzantineQuorum,
		liars:  engine.Tolerated,
	}
}

func (t *trust) same(a, b engine.NodeID) bool { return a == b || t.node(a) == t.node(b) }

// find returns the member that a node is, if it is one.
func (t *trust) find(m engine.Membership, id engine.NodeID) (engine.Member, bool) {
	return m.FindFunc(func(member engine.Member) bool { return member.ID != 0 && t.same(member.ID, id) })
}

// origin is what this member's requests and session go under.
func (c *core) origin() engine.NodeID { return c.trust.node(c.identity.ID) }

// witnesses returns how many voters must say the same for it to be true.
func (c *core) witnesses() int { return c.trust.liars(len(c.identity.Bootstrap.Founders)) + 1 }

var errOtherName = errors.New("it claims the identity of another name than its certificate's")

// authenticate holds a frame's sender to the name and key of its connection.
func (c *core) authenticate(e envelope, f frame) error {
	if k, ok := f.(joinRequest); ok && k.name != e.name || e.name == "" || e.from.NameHash() != engine.HashName(e.name) {
		return errOtherName
	}
	if voter, key, ok := c.identity.Bootstrap.PinnedVoter(e.from.NameHash()); ok && (voter != e.name || !bytes.Equal(key, e.key)) {
		return byzantine.ErrOtherKey
	}
	return nil
}

// checkPlace returns an error unless this node is what the bootstrap record takes it for.
func (c *core) checkPlace(record datadir.Bootstrap) error {
	name := c.cfg.Self.Name
	switch voter, key, votes := record.PinnedVoter(engine.HashName(name)); {
	case votes && (c.cfg.Observer || voter != name):
		return fmt.Errorf("%q is a voter of this cluster, so an observer cannot be called %q", voter, name)
	case !votes && !c.cfg.Observer:
		return fmt.Errorf("%q is not a voter of this cluster; start it as an observer", name)
	case votes && !bytes.Equal(key, c.cfg.Keyring.Key()):
		return fmt.Errorf("the key of %q is not the one that was pinned at bootstrap; start it with that key", name)
	case !c.cfg.agreesOnWriters(record):
		return fmt.Errorf("the writers were fixed at bootstrap as %s, and cannot be %q", record.DescribeWriters(), c.cfg.Writers)
	}
	return nil
}

func (r *Replica) takeFaults(faults []engine.Fault) {
	for _, f := range faults {
		if name, _, ok := r.identity.Bootstrap.PinnedVoter(f.By.NameHash()); ok {
			r.suspects.Blame(name, f.Kind, f.Detail)
		}
	}
}
