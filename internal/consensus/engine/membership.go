package engine

import (
	"iter"
	"slices"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/wire"
)

// A NodeID is the incarnation of one data directory: a random number, never
// zero. A member that has lost its directory comes back under its name but with
// another NodeID, so to an engine it is a stranger, and no node ever forgets a vote.
type NodeID uint64

// Limits of a membership.
const (
	MaxMembers    = 64
	MaxNameLength = 255 // of a name or an address, in bytes
)

// A Member is a node with a place in the cluster. Its ID is zero while it is a
// learner that has been invited but has not shown up.
type Member struct {
	ID   NodeID
	Name string
	Addr process.Address
	// The rest means nothing to an engine. Alias is what the member was called
	// when it was invited by address alone. AutoPromote marks a learner that is to
	// vote as soon as it can.
	Alias       string
	AutoPromote bool
}

// A Membership says who takes part. Its slices are never changed in place.
type Membership struct {
	// Since is the slot that holds it; zero for the initial membership.
	Since  Slot
	Voters []Member
	// Outgoing holds the voters from before a change that is half made. While
	// there are any, a quorum needs a majority of them as well.
	Outgoing []Member
	// Learners get the log, and count for nothing.
	Learners []Member
}

// Joint reports whether a change of voters is half made.
func (m Membership) Joint() bool { return len(m.Outgoing) > 0 }

// IsVoter reports whether the node counts in a quorum.
func (m Membership) IsVoter(id NodeID) bool {
	return Includes(m.Voters, id) || Includes(m.Outgoing, id)
}

// FindFunc returns the first member that matches.
func (m Membership) FindFunc(matches func(Member) bool) (Member, bool) {
	for member := range m.All() {
		if matches(member) {
			return member, true
		}
	}
	return Member{}, false
}

// Find returns the member with the given id.
func (m Membership) Find(id NodeID) (Member, bool) {
	// Each turn of a member asks this several times, which is why it is no FindFunc.
	for _, members := range [...][]Member{m.Voters, m.Learners, m.Outgoing} {
		if i := indexOf(members, id); i >= 0 && id != 0 {
			return members[i], true
		}
	}
	return Member{}, false
}

// Named returns the first member with the given name.
func (m Membership) Named(name string) (Member, bool) {
	return m.FindFunc(func(member Member) bool { return member.Name == name })
}

// All yields each member once: voters, learners, and then those who are only
// outgoing.
func (m Membership) All() iter.Seq[Member] {
	return func(yield func(Member) bool) {
		for _, member := range m.Voters {
			if !yield(member) {
				return
			}
		}
		for _, member := range m.Learners {
			if !yield(member) {
				return
			}
		}
		for _, member := range m.Outgoing {
			if !Includes(m.Voters, member.ID) && !Includes(m.Learners, member.ID) && !yield(member) {
				return
			}
		}
	}
}

// Includes reports whether one of the members has the given id.
func Includes(members []Member, id NodeID) bool { return indexOf(members, id) >= 0 }

func indexOf(members []Member, id NodeID) int {
	for i := range members {
		if members[i].ID == id {
			return i
		}
	}
	return -1
}

// MajorityValue returns the highest value that more than half of the voters have reached.
func MajorityValue[T ~uint64](voters []Member, value func(NodeID) T) T {
	if len(voters) == 0 {
		return 0
	}
	values := make([]T, 0, 8)
	for _, v := range voters {
		if v.ID == 0 {
			values = append(values, 0) // no leader gives a vote to a member with no id, but a peer's bytes might
		} else {
			values = append(values, value(v.ID))
		}
	}
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// IsMajority reports whether yes holds for more than half of the voters.
func IsMajority(voters []Member, yes func(NodeID) bool) bool {
	return 2*lists.Count(voters, func(v Member) bool { return v.ID != 0 && yes(v.ID) }) > len(voters)
}

// AppendTo appends the encoding of m.
func (m Membership) AppendTo(b []byte) []byte {
	b = wire.AppendUint(b, m.Since)
	return AppendMembers(AppendMembers(AppendMembers(b, m.Voters), m.Outgoing), m.Learners)
}

// ReadMembership decodes what AppendTo wrote.
func ReadMembership(r *wire.Reader) Membership {
	return Membership{Since: Slot(r.Uint()), Voters: ReadMembers(r), Outgoing: ReadMembers(r), Learners: ReadMembers(r)}
}

// AppendMembers appends the encoding of a list of members.
func AppendMembers(b []byte, members []Member) []byte {
	return wire.AppendList(b, members, func(b []byte, m Member) []byte {
		b = wire.AppendBytes(wire.AppendBytes(wire.AppendWord(b, m.ID), m.Name), m.Addr)
		return wire.AppendBool(wire.AppendBytes(b, m.Alias), m.AutoPromote)
	})
}

// ReadMembers decodes what AppendMembers wrote.
func ReadMembers(r *wire.Reader) []Member {
	text := func() string { return r.TextUpTo(MaxNameLength) }
	return wire.ReadList(r, 2*MaxMembers, func() Member { // one that is being readmitted is listed twice
		return Member{ID: NodeID(r.Word()), Name: text(), Addr: process.Address(text()), Alias: text(), AutoPromote: r.Bool()}
	})
}
