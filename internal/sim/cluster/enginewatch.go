package cluster

import (
	"hash/crc32"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// decidedLog is the one true sequence of decisions, as first made by anyone.
type decidedLog struct {
	slots      []decidedSlot
	membership engine.Membership // the latest
	everListed []engine.NodeID
	// rivals has, for each slot, the batch of every entry that was ever proposed for it.
	rivals map[engine.Slot][][]byte
}

type decidedSlot struct {
	engine.Position
	batch     uint32        // a checksum
	stampedAt time.Duration // by the world's bound on clocks
}

func (d *decidedLog) setMembership(m engine.Membership) {
	d.membership = m
	for member := range m.All() {
		if !slices.Contains(d.everListed, member.ID) {
			d.everListed = append(d.everListed, member.ID)
		}
	}
}

func (d *decidedLog) addRival(slot engine.Slot, batch []byte) {
	if d.rivals == nil {
		d.rivals = map[engine.Slot][][]byte{}
	}
	if len(batch) > 0 {
		d.rivals[slot] = append(d.rivals[slot], batch)
	}
}

func (d *decidedLog) wasRemoved(id engine.NodeID) bool {
	_, listed := d.membership.Find(id)
	return !listed && slices.Contains(d.everListed, id)
}

// engineWatch stands in for a member's engine, and looks at it after each call.
type engineWatch struct {
	engine.Engine
	member *Member
	self   engine.NodeID
	out    *engine.Output
	log    bootWatch
	// batches has the checksum of each record's batch, by its number - 1.
	batches []uint32
	durable engine.WriteSeq

	starting *engine.SnapshotMeta // given to Start, until the member puts the engine to work
	status   engine.Status        // as of the last look
	before   engine.Status        // as of the look before
	checked  engine.Slot          // decisions up to here have been compared
}

// reconfigurerWatch is an engineWatch of an engine whose membership can change.
type reconfigurerWatch struct{ *engineWatch }

// skepticWatch is an engineWatch of an engine that expects lies.
type skepticWatch struct {
	*engineWatch
	engine.Skeptic
}

func (m *Member) newEngine(cfg engine.Config) engine.Engine {
	c := m.cluster
	if c.isLeftBy(m, cfg.Self) {
		return c.Kind.New(cfg)
	}
	m.engine = &engineWatch{Engine: c.Kind.New(cfg), member: m, self: cfg.Self, out: cfg.Out, log: c.watch.boot(m.Name, cfg.Self)}
	if skeptic, ok := m.engine.Engine.(engine.Skeptic); ok {
		m.engine.Engine = c.protocol.newLiar(m, m.engine.Engine, cfg)
		return skepticWatch{m.engine, skeptic}
	}
	if _, ok := m.engine.Engine.(engine.Reconfigurer); ok {
		return reconfigurerWatch{m.engine}
	}
	return m.engine
}

func (w *engineWatch) Replay(write engine.WriteSeq, head []byte, batchSize int) error {
	var sum uint32
	if batchSize > 0 {
		sum = w.member.journalled[string(head)]
	}
	w.batches = append(w.batches, sum)
	w.log.replayed(write, head)
	return w.Engine.Replay(write, head, batchSize)
}

func (w *engineWatch) Start(now process.Time, snapshot engine.SnapshotMeta) error {
	if err := w.Engine.Start(now, snapshot); err != nil {
		return err
	}
	w.starting = &snapshot
	return nil
}

// Status is the first that a member asks of its engine once what was replayed is durable.
// A member that fails before that has promised nothing by reading it.
func (w *engineWatch) Status() engine.Status {
	if w.starting != nil {
		w.started()
	}
	return w.status
}

// hasRun reports whether the member has put its engine to work, if it has made one.
func (w *engineWatch) hasRun() bool { return w != nil && len(w.status.Membership.Voters) > 0 }

func (w *engineWatch) started() {
	snapshot := *w.starting
	w.starting = nil
	if d := &w.member.cluster.decided; len(d.everListed) == 0 {
		d.setMembership(snapshot.Membership)
	}
	w.member.checkNoSyncFailed(w.self)
	w.log.recovered(snapshot.Slot)
	w.status = w.Engine.Status()
	w.covered(snapshot)
}

func (w *engineWatch) Receive(now process.Time, from engine.NodeID, head []byte, batches [][]byte) error {
	err := w.Engine.Receive(now, from, head, batches)
	w.look()
	return err
}

func (w *engineWatch) Gone(now process.Time, id engine.NodeID) {
	w.Engine.Gone(now, id)
	w.look()
}

func (w *engineWatch) LimitTime(now process.Time, horizon time.Duration) {
	w.Engine.LimitTime(now, horizon)
	w.look()
}

func (w *engineWatch) Barrier(now process.Time, id uint64) {
	w.Engine.Barrier(now, id)
	w.look()
}

func (w *engineWatch) Propose(now process.Time, batch []byte) {
	w.Engine.Propose(now, batch)
	w.look()
}

func (w *engineWatch) RecordDecided() {
	w.Engine.RecordDecided()
	w.look()
}

func (w *engineWatch) Durable(now process.Time, through engine.WriteSeq) {
	w.durable = through
	w.log.durable(through)
	w.Engine.Durable(now, through)
	w.look()
}

func (w *engineWatch) Snapshotted(now process.Time, snapshot engine.SnapshotMeta) {
	w.Engine.Snapshotted(now, snapshot)
	w.covered(snapshot)
	if files := w.member.JournalFiles(); len(files) > 2 {
		w.member.cluster.Count(PathRollover) // two segments at least, and a spare
	}
}

func (w *engineWatch) Poll(now process.Time) process.Time {
	wake := w.Engine.Poll(now)
	w.look()
	return wake
}

func (w reconfigurerWatch) Reconfigure(now process.Time, target engine.Membership) bool {
	voters := w.status.Membership.Voters
	started := w.Engine.(engine.Reconfigurer).Reconfigure(now, target)
	if w.look(); started && !slices.Equal(target.Voters, voters) {
		w.member.enter(Joint)
	}
	return started
}

func (w *engineWatch) Transfer(now process.Time, to engine.NodeID) bool {
	defer w.look()
	started := w.Engine.(engine.Transferrer).Transfer(now, to)
	if started {
		w.member.enter(Transferring)
	}
	return started
}

func (w *engineWatch) SnapshotWithheld(from engine.NodeID) {
	if voter, ok := w.Engine.(engine.GapVoter); ok {
		voter.SnapshotWithheld(from)
		w.look()
	}
}

// covered checks a snapshot, which stands for the decisions up to its slot.
func (w *engineWatch) covered(snapshot engine.SnapshotMeta) {
	c := w.member.cluster
	if w.member.branch != nil {
		w.checkOnBranch(snapshot.Position)
	} else if slot := snapshot.Slot; slot > c.Decided() || slot > 0 && c.decided.slots[slot-1].Position != snapshot.Position {
		c.Violate(Agreement, "%s has a snapshot of slot %d, which was not decided so", w.member.Name, slot)
	}
	w.checked = max(w.checked, snapshot.Slot)
	w.look()
	if c.Violation == nil {
		w.log.covered(snapshot.Slot)
	}
}

func (w *engineWatch) look() {
	c, records := w.member.cluster, w.out.Records
	for _, r := range records[len(records)-(int(w.out.LastWrite)-len(w.batches)):] {
		sum := crc32.ChecksumIEEE(r.Batch)
		if w.batches = append(w.batches, sum); len(r.Batch) > 0 {
			w.member.journalled[string(r.Head)] = sum
		}
		w.log.appended(engine.WriteSeq(len(w.batches)), r)
	}
	w.before = w.status
	w.status = w.Engine.Status()
	w.log.moved(&w.before, &w.status)
	if becameLeader(w.self, &w.before, &w.status) {
		c.Count(PathLeaderChange)
	}
	w.announce()
	for w.checked < w.status.Decided && c.Violation == nil {
		w.checked++
		w.compare(w.Decision(w.checked))
	}
}

// becameLeader reports whether a node leads, and did not in that epoch before.
func becameLeader(self engine.NodeID, old, status *engine.Status) bool {
	return status.Leader == self && (old.Leader != self || old.Epoch != status.Epoch)
}

// compare checks a decision against the first for its slot, or makes it that.
func (w *engineWatch) compare(d engine.Decision) {
	c := w.member.cluster
	if w.member.branch != nil {
		w.checkOnBranch(d.Position)
		return
	}
	own := decidedSlot{Position: d.Position, batch: w.batches[d.Write-1]}
	if d.Slot <= c.Decided() {
		if earlier := c.decided.slots[d.Slot-1]; earlier.Position != own.Position || earlier.batch != own.batch {
			c.Violate(Agreement, "%s decided slot %d differently from an earlier member: at %v with a batch that sums to %x, and not at %v with %x",
				w.member.Name, d.Slot, own.Time, own.batch, earlier.Time, earlier.batch)
		}
		w.log.decided(d, false, w.before, w.status)
		return
	}
	own.stampedAt = w.log.decided(d, true, w.before, w.status)
	if d.Slot > 1 && !c.rolledBack { // only the engine's watch knows when a stamp was made
		c.checkStamps(c.decided.slots[d.Slot-2], own)
	}
	c.decided.slots = append(c.decided.slots, own)
	if d.Membership != nil {
		if c.decided.setMembership(*d.Membership); d.Membership.Joint() {
			w.member.enter(JointDecided)
		}
	}
}

func (c *Cluster) checkStamps(before, after decidedSlot) {
	const rounding = time.Microsecond
	step, passed := after.Time-before.Time, after.stampedAt-before.stampedAt
	if step < 0 || step > passed+rounding && !c.betrayed {
		c.Violate(LogTime, "log time moved by %v at slot %d, while the fastest clock moved by %v", step, after.Slot, passed)
	}
	if !c.betrayed {
		return
	}
	// A traitor may take what the honest voters allow it: some lead from each, and
	// less than twice the pace by playing them off against each other.
	c.TimeStolen += max(step-passed, 0)
	if c.timeLead = max(c.timeLead+step-2*passed, 0); c.timeLead > time.Duration(c.Founders)*c.protocol.maxLead+rounding {
		c.Violate(LogTime, "by slot %d a traitor had run log time %v ahead of twice the fastest clock", after.Slot, c.timeLead)
	}
}
