package apply

import (
	"testing"

	"github.com/synod/synod/internal/consensus/engine"
)

// recovers returns how many commands a recovery runs of these undecided batches.
func (s *State) recovers(batches ...[]byte) byte {
	before, rest := s.ran(), s.Recover(Tail{})
	for _, batch := range batches {
		rest.Apply(engine.Position{Slot: s.position.Slot + 1}, batch)
	}
	return s.ran() - before
}

func TestRecoveryRunsNoCopyOfADecidedBundle(t *testing.T) {
	const member, observer engine.NodeID = 1 << 40, 3 // the latter is a bare name
	for name, c := range map[string]struct {
		origin engine.NodeID
		then   func(*State)
	}{
		"the session lasts":       {member, func(*State) {}},
		"the floor has passed it": {member, func(s *State) { s.next(0, Bundle{Origin: member, Session: 1, Seq: 2, Floor: 2}.Encode()) }},
		"the session is replaced": {member, func(s *State) { s.next(0, OpenSession{Origin: member, Replaces: 1}.Encode()) }},
		"the member is removed": {member, func(s *State) {
			s.Apply(engine.Decision{Position: engine.Position{Slot: s.position.Slot + 1}, Membership: &pair}, nil)
		}},
		"the session is evicted": {observer, func(s *State) {
			for i := range engine.NodeID(maxSessions) {
				s.next(0, OpenSession{Origin: observer + 1 + i}.Encode())
			}
		}},
	} {
		s := New(1, new(echo), engine.Membership{Voters: pair.Voters, Learners: []engine.Member{{ID: member, Name: "c"}}})
		batch := Bundle{Origin: c.origin, Session: 1, Seq: 1, Floor: 1, Commands: []Command{{Data: []byte("x")}}}.Encode()
		s.next(0, OpenSession{Origin: c.origin}.Encode())
		s.next(0, batch)
		c.then(s)
		if s.recovers(batch); s.ran() != 1 {
			t.Errorf("%s: the bundle ran %d times", name, s.ran())
		}
	}
}

func TestRecoveryRunsAnUndecidedBundleOnce(t *testing.T) {
	for name, u := range map[string]Bundle{
		"of a decided session":           {Origin: 1, Session: 1},
		"of its undecided successor":     {Origin: 1, Session: 2},
		"of an undecided, first session": {Origin: 2, Session: 2},
	} {
		u.Commands = []Command{{Data: []byte("x")}}
		if runs := opened().recovers(u.Encode(), u.Encode()); runs != 1 {
			t.Errorf("a bundle %s ran %d times", name, runs)
		}
	}
}

func TestRecoverySkipsWhatTheClusterSkippedOnlyIfItIsSureOfTheTail(t *testing.T) {
	const member engine.NodeID = 1 << 40
	for name, c := range map[string]struct {
		before  []byte
		members *engine.Membership
		shuts   bool
	}{
		"a floor at it":           {before: Bundle{Origin: member, Session: 1, Seq: 2, Floor: 1}.Encode()},
		"a floor above it":        {before: Bundle{Origin: member, Session: 1, Seq: 2, Floor: 2}.Encode(), shuts: true},
		"another session's floor": {before: Bundle{Origin: member, Session: 2, Seq: 2, Floor: 2}.Encode()},
		"a new session":           {before: OpenSession{Origin: member, Replaces: 1}.Encode(), shuts: true},
		"a late copy of its own":  {before: OpenSession{Origin: member}.Encode()},
		"its member's removal":    {members: &pair, shuts: true},
	} {
		for _, sure := range []bool{false, true} {
			s := New(1, new(echo), engine.Membership{Voters: pair.Voters, Learners: []engine.Member{{ID: member, Name: "c"}}})
			s.next(0, OpenSession{Origin: member}.Encode())
			rest := s.Recover(Tail{Sure: sure, Memberships: map[engine.Slot]*engine.Membership{2: c.members}})
			rest.Apply(engine.Position{Slot: 2}, c.before)
			rest.Apply(engine.Position{Slot: 3}, Bundle{Origin: member, Session: 1, Seq: 1, Floor: 1, Commands: []Command{{Data: []byte("x")}}}.Encode())
			if skipped := s.ran() == 0; skipped != (sure && c.shuts) {
				t.Errorf("after %s, in a tail of which it is sure (%t), whether the bundle is skipped is %t", name, sure, skipped)
			}
		}
	}
}
