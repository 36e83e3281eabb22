package cluster

import (
	"hash/crc32"
	"slices"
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
	votes    map[engine.NodeID]raftVote   // the latest that each has sent
	voters   map[raftVote][]engine.NodeID // who has ever sent each vote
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
	return &raftWatch{
		cluster: c, leaders: map[raft.Term]engine.NodeID{}, votes: map[engine.NodeID]raftVote{},
		voters: map[raftVote][]engine.NodeID{}, kept: map[engine.NodeID]raft.Index{},
	}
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
	r.votes[voter], r.voters[cast] = cast, append(r.voters[cast], voter)
}

// raftLog mirrors one boot of one member, from the records that it writes.
type raftLog struct {
	*raftWatch
	name string
	self engine.NodeID

	vote     raftVote
	base     raft.Index
	baseTerm raft.Term // zero if unknown
	entries  []*raftEntry
	synced   raft.Index // entries up to here are on disk
	unsynced []unsyncedEntry
}

type unsyncedEntry struct {
	write engine.WriteSeq
	index raft.Index
	entry *raftEntry
}

func (l *raftLog) last() raft.Index { return l.base + raft.Index(len(l.entries)) }

// at returns the entry at an index, or nil if the log does not reach there.
func (l *raftLog) at(index raft.Index) *raftEntry {
	if index <= l.base || index > l.last() {
		return nil
	}
	return l.entries[index-l.base-1]
}

func (l *raftLog) epochAt(index raft.Index) uint64 {
	if index == l.base {
		return uint64(l.baseTerm)
	}
	if e := l.at(index); e != nil {
		return uint64(e.term)
	}
	return 0
}

// follow mirrors a record. For an entry it only makes room, and returns true.
func (l *raftLog) follow(head []byte) (raft.Record, bool) {
	record, err := raft.ReadRecord(head)
	switch {
	case err != nil:
		l.cluster.Violate(NoFalseAlarm, "%s has a malformed record", l.name)
	case record.Kind == raft.StateRecord:
		l.vote = raftVote{record.Term, record.Vote}
	case record.Kind == raft.ResetRecord:
		l.base, l.baseTerm, l.entries, l.synced = record.Index, record.Term, nil, record.Index
	case record.Index <= l.base || record.Index > l.last()+1:
		l.base, l.baseTerm, l.entries = record.Index-1, 0, nil
	default:
		l.entries, l.synced = l.entries[:record.Index-l.base-1], min(l.synced, record.Index-1)
	}
	return record, err == nil && record.Kind == raft.EntryRecord
}

func (l *raftLog) replayed(_ engine.WriteSeq, head []byte) {
	if record, isEntry := l.follow(head); isEntry {
		e := l.find(record.Index, record.Term)
		if e == nil {
			l.cluster.Violate(Integrity, "%s recovered entry %d of term %d, which nobody wrote", l.name, record.Index, record.Term)
			e = new(raftEntry)
		}
		l.entries = append(l.entries, e)
	}
}

// recovered checks that a restart has kept the promises of earlier boots.
func (l *raftLog) recovered(snapshot raft.Index) {
	if sent := l.votes[l.self]; l.vote.contradicts(sent) {
		l.cluster.Violate(VoteKept, "%s restarted with no record of its vote in term %d", l.name, sent.epoch)
	}
	if kept := l.kept[l.self]; kept > snapshot && l.at(kept) != l.log[kept-1] {
		l.cluster.Violate(Durability, "%s restarted without committed entry %d, which it had on disk", l.name, kept)
	}
	for _, e := range l.entries {
		l.hold(e)
	}
	l.synced = l.last()
}

func (l *raftLog) hold(e *raftEntry) {
	if !slices.Contains(e.holders, l.self) {
		e.holders = append(e.holders, l.self)
	}
}

func (l *raftLog) appended(write engine.WriteSeq, r engine.Record) {
	old := l.entries
	oldBase, oldTerm := l.base, l.vote.epoch
	record, isEntry := l.follow(r.Head)
	l.checkTerm(oldTerm, record)
	if record.Kind == raft.ResetRecord {
		l.cluster.Count(PathLogReplaced)
	}
	if !isEntry {
		return
	}
	if l.base == oldBase {
		l.truncated(old[len(l.entries):])
	}
	made := raftEntry{term: record.Term, prevTerm: l.baseTerm, batch: crc32.ChecksumIEEE(r.Batch), membership: record.Membership()}
	if prev := l.at(record.Index - 1); prev != nil {
		made.prevTerm = prev.term
	}
	e := l.find(record.Index, record.Term)
	switch {
	case e == nil:
		e = new(made)
		e.madeAt = l.cluster.ClockBound()
		for len(l.versions) < int(record.Index) {
			l.versions = append(l.versions, nil)
		}
		l.versions[record.Index-1] = append(l.versions[record.Index-1], e)
		l.cluster.decided.addRival(record.Index, r.Batch)
	case e.batch != made.batch || e.prevTerm != made.prevTerm && e.prevTerm != 0 && made.prevTerm != 0:
		l.cluster.Violate(LogMatching, "%s has entry %d of term %d, but differs from another log that has it", l.name, record.Index, record.Term)
	}
	l.entries = append(l.entries, e)
	l.unsynced = append(l.unsynced, unsyncedEntry{write, record.Index, e})
}

// checkTerm requires a member's term never to fall, and to have reached that of all that it
// puts in its log, a snapshot included. Otherwise it would obey a leader whom its log shows to be deposed.
func (l *raftLog) checkTerm(old raft.Term, record raft.Record) {
	if term := l.vote.epoch; term < old {
		l.cluster.Violate(VoteKept, "%s went back from term %d to term %d", l.name, old, term)
	} else if term < record.Term {
		l.cluster.Violate(VoteKept, "%s is in term %d, although its log has reached term %d", l.name, term, record.Term)
	}
}

func (l *raftLog) truncated(dropped []*raftEntry) {
	if len(dropped) > 0 {
		l.cluster.Count(PathTruncation)
	}
	if slices.ContainsFunc(dropped, func(e *raftEntry) bool { return e.membership != nil }) {
		l.cluster.Count(PathChangeUndone)
	}
}

func (l *raftLog) durable(through engine.WriteSeq) {
	for ; len(l.unsynced) > 0 && l.unsynced[0].write <= through; l.unsynced = l.unsynced[1:] {
		u := l.unsynced[0]
		if l.hold(u.entry); l.at(u.index) == u.entry {
			l.synced = u.index
		}
	}
}

// covered requires the log to go on from a snapshot of the committed entries
// up to an index, and not from some rival of the last of them.
func (l *raftLog) covered(snapshot raft.Index) {
	if e := l.at(snapshot); e != nil && e != l.log[snapshot-1] {
		l.cluster.Violate(LogMatching, "%s kept entry %d of term %d under a snapshot that ends in term %d", l.name, snapshot, e.term, l.log[snapshot-1].term)
	}
}

func (l *raftLog) moved(old, status *engine.Status) {
	l.checkInForce(status.Membership.Since)
	if becameLeader(l.self, old, status) {
		l.elected(*status)
	}
}

// checkInForce requires the log to hold the membership that the member goes by,
// unless that is older than the log.
func (l *raftLog) checkInForce(since engine.Slot) {
	if e := l.at(since); since > l.base && (e == nil || e.membership == nil) {
		l.cluster.Violate(MembershipInForce, "%s goes by the membership of entry %d, which is no longer in its log", l.name, since)
	}
}

func (l *raftLog) elected(s engine.Status) {
	c, term := l.cluster, raft.Term(s.Epoch)
	if _, taken := l.leaders[term]; taken {
		c.Violate(ElectionSafety, "%s leads in term %d, which has had a leader already", l.name, term)
	}
	l.leaders[term] = l.self
	voters := l.voters[raftVote{term, l.self}]
	if !isMajority(s.Membership, func(v engine.Member) bool { return v.ID == l.self || slices.Contains(voters, v.ID) }) {
		c.Violate(ElectionSafety, "%s leads in term %d, in which no quorum has voted for it", l.name, term)
	}
	if s.Membership.Joint() {
		c.Count(PathJointLeader)
	}
	// By log matching it is enough to look for the last such entry.
	index := raft.Index(len(l.log))
	for index > 0 && l.log[index-1].committedIn > term {
		index--
	}
	if index > l.base && l.at(index) != l.log[index-1] {
		c.Violate(LeaderCompleteness, "%s leads in term %d without committed entry %d", l.name, term, index)
	}
}

// decided checks an entry that this member takes to be committed. If it is the
// first to do so, it has counted copies under the membership that was in force.
func (l *raftLog) decided(d engine.Decision, first bool, old, status engine.Status) time.Duration {
	c, e, inForce := l.cluster, l.at(d.Slot), old.Membership
	if e == nil {
		c.Violate(Integrity, "%s decided slot %d, which is not in its log", l.name, d.Slot)
		return 0
	}
	if first {
		e.committedIn = raft.Term(status.Epoch)
		l.log = append(l.log, e)
		if !isMajority(inForce, func(v engine.Member) bool { return l.holds(v.ID, d.Slot) }) {
			c.Violate(Durability, "%s committed entry %d before a quorum had it on disk", l.name, d.Slot)
		}
		l.checkCannotBeOverwritten(d.Slot, inForce)
	}
	if e != l.log[d.Slot-1] {
		c.Violate(Agreement, "%s committed entry %d of term %d, and another member that of term %d", l.name, d.Slot, e.term, l.log[d.Slot-1].term)
	}
	if d.Slot <= l.synced && d.Slot > l.kept[l.self] {
		l.kept[l.self] = d.Slot
	}
	return e.madeAt
}

// holds reports whether a node has had this log's entry at an index on disk, or
// a later one, which it cannot have without that or a snapshot.
func (l *raftLog) holds(id engine.NodeID, index raft.Index) bool {
	return slices.ContainsFunc(l.entries[index-l.base-1:], func(e *raftEntry) bool { return slices.Contains(e.holders, id) })
}

// checkCannotBeOverwritten catches figure 8 of the paper before the damage is
// done. A commit is safe only if a quorum holds an entry, at or after it, of a
// term that no rival version of it has reached.
func (l *raftLog) checkCannotBeOverwritten(index raft.Index, inForce engine.Membership) {
	e := l.at(index)
	for _, rival := range l.versions[index-1] {
		if rival.term <= e.term || rival.term > e.committedIn {
			continue
		}
		later := slices.IndexFunc(l.entries[index-l.base-1:], func(own *raftEntry) bool { return own.term > rival.term })
		if later < 0 || !isMajority(inForce, func(v engine.Member) bool { return l.holds(v.ID, index+raft.Index(later)) }) {
			l.cluster.Violate(LeaderCompleteness, "%s committed entry %d of term %d, which a log ending in term %d could still overwrite", l.name, index, e.term, rival.term)
		}
	}
}
