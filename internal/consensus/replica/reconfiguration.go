package replica

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// A Reconfiguration asks for a change of membership. It is answered once this
// member has applied a membership in which the change is made; so that this is
// not an outdated one, the caller makes a Read first.
//
// The caller's member drives the change, asking the leader for each step in
// turn, so it carries on through a change of leader.
type Reconfiguration struct {
	writeCall
	Change Change

	sendAt process.Time
}

// reconfigurations drives the changes that this member's callers wait for.
type reconfigurations struct {
	*core
	net   *network
	calls []*Reconfiguration
}

func (q *reconfigurations) add(c *Reconfiguration) { q.calls = enlist(q.core, q.calls, c) }

// resendAll makes each change's next step due, once a membership has been applied.
func (q *reconfigurations) resendAll() {
	for _, c := range q.calls {
		c.sendAt = q.Now
	}
}

func (q *reconfigurations) poll() {
	if len(q.calls) == 0 {
		return
	}
	q.settle(q.applied.Membership)
	for _, c := range q.calls {
		if q.status.Leader != 0 && q.Every(q.cfg.HeartbeatInterval, &c.sendAt) {
			c.sent = true
			askLeader(q.net, changeRequest{version: q.applied.Membership.Since, change: c.Change}, q.takeRequest)
		}
	}
}

// settle answers the changes that a decided membership makes or rules out.
func (q *reconfigurations) settle(m engine.Membership) {
	for _, c := range q.calls {
		_, supported := q.engine.(engine.Reconfigurer)
		change := c.Change.named(m)
		switch err := change.check(m); {
		case !supported:
			q.answer(c, NotApplied(fmt.Errorf("engine %s has fixed members: %w", q.cfg.EngineName, errors.ErrUnsupported)))
		case err != nil:
			q.answer(c, c.Abandoned(err))
		case change.madeIn(m):
			q.publish() // so that the caller sees the change in the status
			q.answer(c, nil)
		}
	}
	q.calls = unanswered(q.calls)
}

// A request holds only for the membership that its sender saw, so a delayed
// copy cannot undo a later change.
func (q *reconfigurations) takeRequest(m changeRequest) {
	latest := q.engine.Status().Membership
	if m.change = m.change.named(latest); latest.Since == m.version && m.change.check(latest) == nil && !m.change.madeIn(latest) {
		q.tryMembership(m.change.step(latest))
	}
}

// A Change says what some members should become, and leaves the rest alone. A
// Peer that is a member already may leave out its address. A newcomer that is
// called by its address takes the name of whoever turns up there.
type Change struct {
	Voters   []Peer
	Learners []Peer
	// Candidates become learners, whom the leader promotes when it can.
	Candidates []Peer
	// Moves gives members new addresses.
	Moves  []Peer
	Remove []string
}

// placed returns the peers that the change gives a role.
func (c Change) placed() []Peer { return slices.Concat(c.Voters, c.Learners, c.Candidates) }

// named returns c with each newcomer that has since taken a name called by that.
func (c Change) named(m engine.Membership) Change {
	c.Remove = slices.Clone(c.Remove)
	for i, name := range c.Remove {
		c.Remove[i] = nameOf(Peer{Name: name}, m)
	}
	c.Moves = slices.Clone(c.Moves)
	for i, p := range c.Moves {
		c.Moves[i].Name = nameOf(Peer{Name: p.Name}, m)
	}
	for _, peers := range []*[]Peer{&c.Voters, &c.Learners, &c.Candidates} {
		*peers = slices.Clone(*peers)
		for i, p := range *peers {
			(*peers)[i].Name = nameOf(p, m)
		}
	}
	return c
}

// nameOf returns the name of the member that was added as p, or else p's own.
func nameOf(p Peer, m engine.Membership) string {
	for member := range m.All() {
		if member.Alias != "" && member.Alias == p.Name && (p.Addr == "" || p.Addr == member.Addr) {
			return member.Name
		}
	}
	return p.Name
}

// check returns why the change cannot be made to m, if it cannot.
func (c Change) check(m engine.Membership) error {
	names := slices.Clone(c.Remove)
	for _, p := range c.Moves {
		if _, listed := m.Named(p.Name); !listed || p.Addr == "" {
			return fmt.Errorf("%w: to move %q, it must be a member, and be given an address", ErrInvalidChange, p.Name)
		}
		m = Change{Moves: []Peer{p}}.goal(m)
	}
	for _, p := range slices.Concat(c.Moves, c.placed()) {
		names = append(names, p.Name)
		if err := checkPeer(p, m); err != nil {
			return fmt.Errorf("%w: %w", ErrInvalidChange, err)
		}
		m, _ = Change{Learners: []Peer{p}}.invite(m)
	}
	slices.Sort(names)
	switch {
	case len(slices.Compact(slices.Clone(names))) < len(names):
		return fmt.Errorf("%w: it names a member twice", ErrInvalidChange)
	case len(names) > engine.MaxMembers || len(m.Voters)+len(m.Learners) > engine.MaxMembers:
		return fmt.Errorf("%w: a cluster has at most %d members", ErrInvalidChange, engine.MaxMembers)
	case len(c.goal(m).Voters) == 0:
		return fmt.Errorf("%w: it would leave no voter", ErrInvalidChange)
	}
	return nil
}

func checkPeer(p Peer, m engine.Membership) error {
	member, listed := m.Named(p.Name)
	switch {
	case p.Name == "" || len(p.Name) > engine.MaxNameLength || len(p.Addr) > engine.MaxNameLength:
		return fmt.Errorf("a name takes 1 to %d bytes, and an address no more", engine.MaxNameLength)
	case !listed && p.Addr == "":
		return fmt.Errorf("%q is not a member, so it needs an address", p.Name)
	case listed && p.Addr != "" && p.Addr != member.Addr:
		return fmt.Errorf("member %q is at %s; move it first, or give the newcomer another name", p.Name, member.Addr)
	}
	for other := range m.All() {
		if other.Addr == p.Addr && other.Name != p.Name {
			return fmt.Errorf("%s is the address of member %q", p.Addr, other.Name)
		}
		if other.Alias == p.Name && !listed {
			return fmt.Errorf("member %q was added as %s; give the newcomer a name", other.Name, p.Name)
		}
	}
	return nil
}

// invite returns m with the newcomers as learners, and whether there were any.
func (c Change) invite(m engine.Membership) (_ engine.Membership, invited bool) {
	for _, p := range c.placed() {
		if _, listed := m.Named(p.Name); listed {
			continue
		}
		member := engine.Member{Name: p.Name, Addr: p.Addr, AutoPromote: slices.Contains(c.Candidates, p)}
		if p.Name == string(p.Addr) {
			member.Alias = p.Name
		}
		m.Learners, invited = withMember(m.Learners, member), true
	}
	return m, invited
}

// goal returns m with the whole change made. Every Peer must be listed in m.
func (c Change) goal(m engine.Membership) engine.Membership {
	next := engine.Membership{Voters: m.Voters, Learners: m.Learners}
	for _, name := range c.Remove {
		next.Voters, next.Learners = without(next.Voters, name), without(next.Learners, name)
	}
	for _, p := range c.Voters {
		if _, votes := (engine.Membership{Voters: m.Voters}).Named(p.Name); !votes {
			member, _ := m.Named(p.Name)
			member.AutoPromote = false
			next.Voters, next.Learners = withMember(next.Voters, member), without(next.Learners, p.Name)
		}
	}
	for _, p := range c.Learners {
		if _, learns := (engine.Membership{Learners: m.Learners}).Named(p.Name); !learns {
			member, _ := m.Named(p.Name)
			next.Learners = withMember(next.Learners, member)
		}
		next.Voters = without(next.Voters, p.Name)
		next.Learners = amended(next.Learners, p.Name, func(member *engine.Member) { member.AutoPromote = false })
	}
	for _, p := range c.Candidates {
		if _, votes := (engine.Membership{Voters: m.Voters}).Named(p.Name); !votes {
			next.Learners = amended(next.Learners, p.Name, func(member *engine.Member) { member.AutoPromote = true })
		}
	}
	for _, p := range c.Moves {
		move := func(member *engine.Member) { member.Addr = p.Addr }
		next.Voters, next.Learners = amended(next.Voters, p.Name, move), amended(next.Learners, p.Name, move)
	}
	return next
}

// amended returns a copy of the list in which the named member has been changed.
func amended(members []engine.Member, name string, change func(*engine.Member)) []engine.Member {
	members = slices.Clone(members)
	for i := range members {
		if members[i].Name == name {
			change(&members[i])
		}
	}
	return members
}

// step returns the next membership on the way from m: first the newcomers as
// learners, and then everything else at once.
func (c Change) step(m engine.Membership) engine.Membership {
	if next, invited := c.invite(m); invited {
		return next
	}
	return c.goal(m)
}

// madeIn reports whether nothing of the change is left to do in m.
func (c Change) madeIn(m engine.Membership) bool {
	next := c.step(m)
	return !m.Joint() && slices.Equal(next.Voters, m.Voters) && slices.Equal(next.Learners, m.Learners)
}

// withMember returns the list with m in it, in place of any of its name.
func withMember(members []engine.Member, m engine.Member) []engine.Member {
	members = append(without(members, m.Name), m)
	slices.SortFunc(members, byName)
	return members
}

func without(members []engine.Member, name string) []engine.Member {
	return slices.DeleteFunc(slices.Clone(members), func(m engine.Member) bool { return m.Name == name })
}

func byName(a, b engine.Member) int { return cmp.Compare(a.Name, b.Name) }
