package raft

import (
	"slices"
	"sort"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
)

// An entryID names an entry. Two logs that hold the same one are equal up to
// it (the Log Matching Property, §5.3).
type entryID struct {
	index Index
	term  Term
}

// atLeast reports whether a log that ends with id is at least as up to date as
// one that ends with other (§5.4.1).
func (id entryID) atLeast(other entryID) bool {
	return id.term > other.term || id.term == other.term && id.index >= other.index
}

// entryHead is all of an entry but its batch.
type entryHead struct {
	term       Term
	time       time.Duration
	membership *engine.Membership // set if the entry changes it
}

type entry struct {
	entryHead
	write engine.WriteSeq // the record that holds the batch
	end   int64           // running total of sizes, this entry included
}

// log is the part of the Raft log that has not been released.
type log struct {
	base    entryID // the entry just before entries[0]
	baseEnd int64
	entries []entry
	// memberships holds the snapshot's membership, then those of later entries.
	memberships []engine.Membership
}

func (l *log) lastIndex() Index { return l.base.index + Index(len(l.entries)) }

func (l *log) last() entryID { return l.id(l.lastIndex()) }

func (l *log) at(i Index) *entry { return &l.entries[i-l.base.index-1] }

// id names the entry at i, which is the base or later.
func (l *log) id(i Index) entryID {
	if i == l.base.index {
		return l.base
	}
	return entryID{i, l.at(i).term}
}

// has reports whether the log is known to hold the entry.
func (l *log) has(id entryID) bool {
	return id.index >= l.base.index && id.index <= l.lastIndex() && l.id(id.index) == id
}

// size returns the bytes in the entries above after and up to through.
func (l *log) size(after, through Index) int64 { return l.endOf(through) - l.endOf(after) }

func (l *log) endOf(i Index) int64 {
	if i <= l.base.index {
		return l.baseEnd
	}
	return l.at(i).end
}

// lastWhere returns the index of the last entry that satisfies ok, which must
// hold for a prefix of the log; or the base's if none does.
func (l *log) lastWhere(ok func(*entry) bool) Index {
	return l.base.index + Index(sort.Search(len(l.entries), func(i int) bool { return !ok(&l.entries[i]) }))
}

// lastNotAfter returns the highest index, up to limit's, whose term may be no
// later than limit's. A log that holds limit cannot match this one above it.
func (l *log) lastNotAfter(limit entryID) Index {
	if l.base.term > limit.term {
		return min(limit.index, l.base.index-1)
	}
	return min(limit.index, l.lastWhere(func(e *entry) bool { return e.term <= limit.term }))
}

// membership returns the one in force: the latest, committed or not (§6).
func (l *log) membership() engine.Membership { return l.memberships[len(l.memberships)-1] }

func (l *log) append(head entryHead, write engine.WriteSeq, batchSize int) {
	end := l.endOf(l.lastIndex()) + int64(batchSize) + engine.SlotOverhead
	l.entries = append(l.entries, entry{entryHead: head, write: write, end: end})
	if head.membership != nil {
		l.memberships = append(l.memberships, *head.membership)
	}
}

// truncate drops the entries from i on, and so undoes their memberships.
func (l *log) truncate(i Index) {
	l.entries = l.entries[:i-l.base.index-1]
	l.memberships = slices.DeleteFunc(l.memberships, func(m engine.Membership) bool { return m.Since >= i })
}

// release drops the entries up to i.
func (l *log) release(i Index) {
	base, end := l.id(i), l.endOf(i)
	l.entries = slices.Clone(l.entries[i-l.base.index:])
	l.base, l.baseEnd = base, end
}

// rebase derives the memberships from a snapshot's and the entries after it.
func (l *log) rebase(snapshot Index, membership engine.Membership) {
	l.memberships = []engine.Membership{membership}
	for _, e := range l.entries[snapshot-l.base.index:] {
		if e.membership != nil {
			l.memberships = append(l.memberships, *e.membership)
		}
	}
}
