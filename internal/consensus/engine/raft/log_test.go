package raft

import (
	"testing"

	"github.com/synod/synod/internal/consensus/engine"
)

func members(ids ...engine.NodeID) (list []engine.Member) {
	for _, id := range ids {
		list = append(list, engine.Member{ID: id, Name: string(rune('a' + id))})
	}
	return list
}

func TestQuorumValue(t *testing.T) {
	for _, c := range []struct {
		voters, outgoing []engine.Member
		want             engine.NodeID
	}{
		{nil, nil, 0},
		{members(4), nil, 4},
		{members(4, 2), nil, 2},
		{members(3, 1, 2), nil, 2},
		{members(4, 3, 2, 1), nil, 2},
		{members(7, 8, 9), members(1, 2, 9), 2},
		{members(1, 2, 9), members(7, 8, 9), 2},
	} {
		m := engine.Membership{Voters: c.voters, Outgoing: c.outgoing, Learners: members(20, 21, 22)}
		if got := quorumValue(m, func(id engine.NodeID) engine.NodeID { return id }); got != c.want {
			t.Errorf("%v: got %d, want %d", m, got, c.want)
		}
	}
}

// sampleLog has terms 2 3 3 5 5 at 11 to 15, with a membership at 14.
func sampleLog() *log {
	l := &log{base: entryID{10, 2}, memberships: []engine.Membership{{Since: 4}}}
	for i, head := range []entryHead{{term: 2}, {term: 3}, {term: 3}, {term: 5, membership: &engine.Membership{Since: 14}}, {term: 5}} {
		l.append(head, engine.WriteSeq(i+1), 100)
	}
	return l
}

func TestLogSearches(t *testing.T) {
	l := sampleLog()
	for id, want := range map[entryID]bool{{9, 2}: false, {10, 2}: true, {10, 1}: false, {12, 2}: false, {15, 5}: true, {16, 5}: false} {
		if l.has(id) != want {
			t.Errorf("has(%v) is %v", id, !want)
		}
	}
	for limit, want := range map[entryID]Index{{20, 9}: 15, {20, 4}: 13, {12, 4}: 12, {15, 2}: 11, {15, 1}: 9, {3, 1}: 3} {
		if got := l.lastNotAfter(limit); got != want {
			t.Errorf("lastNotAfter(%v) = %d, want %d", limit, got, want)
		}
	}
}

func TestReleaseKeepsSizesAndTruncationUndoesAMembership(t *testing.T) {
	l := sampleLog()
	l.release(12)
	if size := l.size(0, 15); l.base != (entryID{12, 3}) || size != 3*(100+engine.SlotOverhead) {
		t.Errorf("the base is %v, with %d bytes after it", l.base, size)
	}
	for _, c := range []struct{ from, since Index }{{15, 14}, {14, 4}, {13, 4}} {
		if l.truncate(c.from); l.lastIndex() != c.from-1 || l.membership().Since != c.since {
			t.Errorf("cut at %d, the log ends at %d with the membership of %d", c.from, l.lastIndex(), l.membership().Since)
		}
	}
}
