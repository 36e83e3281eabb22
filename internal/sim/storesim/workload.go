package storesim

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/search"
)

// The properties that the store is held to, besides the cluster's.
const (
	// Linearizability: operations seem to happen one at a time, each between its
	// call and its return.
	Linearizability = "linearizability"
	// Results: every answer is the one that a naive store gives.
	Results = "store-results"
	// RunsOnce: however a client retries, a write runs at most once, and not if it was told so.
	RunsOnce = "runs-once"
	// Cost: from cluster version 2 on, no result is much longer than its command, and applying
	// one visits few keys besides those that it writes or has to compare.
	Cost = "store-cost"
	// Space: a store holds, and counts against its quota, only its keys and their uncompacted history.
	Space = "store-space"
	// Admission: a request is served exactly if its class has room and its member can serve, and then gives the room back.
	Admission = "admission"
	// ReplyBudget: replies and events ask for the room that they take, and stay within their limits. A client
	// that does not read holds up only itself, and is hung up on only if its room is needed.
	ReplyBudget = "reply-budget"
	// Retention: automatic compaction takes nothing that was to be kept, and in the end all that was not.
	Retention = "retention"
	// Corruption: a store that differs is noticed, and serves nothing until it agrees.
	Corruption = "corruption"

	// WatchOrder: events come in order, once, and not from before the start.
	WatchOrder = "watch-order"
	// WatchEvents: no event is skipped or altered, and no revision is split.
	WatchEvents = "watch-events"
	// WatchProgress: a progress notice was asked for, and neither overtakes an event nor falls.
	WatchProgress = "watch-progress"
	// WatchHeader: no response has a revision beyond what its watch has been sent.
	WatchHeader = "watch-header"
	// WatchCancel: a watch is canceled only by a compaction that has passed it.
	WatchCancel = "watch-cancel"
	// WatchFresh: a request is answered as of no earlier a revision than its member had when it was sent.
	WatchFresh = "watch-fresh"
	// WatchComplete: once all is healed, every open watch gets every event, and the progress notices that it asked for.
	WatchComplete = "watch-complete"

	// LockHeld: a lock is granted to the oldest key alone, as of a revision that is not stale.
	LockHeld = "lock-held"
	// LockKept: no call takes away or changes a place in the queue that is another's.
	LockKept = "lock-kept"
	// LockLeft: a call that fails or is given up leaves no key.
	LockLeft = "lock-left"
	// LockServed: a waiter is granted the lock in its turn, or is told truly that it has lost its place.
	LockServed = "lock-served"
	// LeadersSeen: an observer sees each leader and proclamation, in order, unless a compaction passes it.
	LeadersSeen = "leaders-seen"

	// LeaseKept: a lease lasts its TTL from when an acknowledged renewal was sent.
	LeaseKept = "lease-kept"
	// LeaseKeys: the keys of a lease go with it, in one revision.
	LeaseKeys = "lease-keys"
	// LeaseEnds: a lease that is not renewed ends, however often leaders change.
	LeaseEnds = "lease-ends"
	// LeaseHeld: a lease does not end because its renewal waits behind other writes.
	LeaseHeld = "lease-held"
	// LeaseOutage: an outage counts for at most 750 ms against a lease.
	LeaseOutage = "lease-outage"
	// LeaseAnswered: each keep-alive is answered, in order, unless its stream breaks.
	LeaseAnswered = "lease-answered"
)

// Rare paths that the workload counts.
const (
	PathUnknownApplied    = "unanswered-write-applied"
	PathReadCompacted     = "read-compacted"
	PathReplyRead         = "reply-read-from-history"
	PathReplyHeld         = "reply-read-after-compaction"
	PathCostlyCommand     = "command-visits-many-keys"
	PathRetriedRefusal    = "write-retried-after-refusal"
	PathOtherForm         = "tagged-write-in-both-forms"
	PathNextPage          = "read-next-page"
	PathStreamOvertaken   = "read-stream-overtaken-by-compaction"
	PathLockWaited        = "lock-granted-after-a-wait"
	PathLockShared        = "lock-key-shared-by-calls"
	PathLockWithdrawn     = "lock-withdrawn"
	PathLockLost          = "lock-place-lost"
	PathObserverOvertaken = "observer-overtaken-by-compaction"
	PathCallRefused       = "call-refused-at-the-gate"
	PathReplyWaited       = "reply-waited-for-room"
	PathReplyEvicted      = "stalled-client-hung-up-on"
	PathAutoCompaction    = "automatic-compaction"
	PathRefusedEarly      = "write-refused-before-the-log"
	PathRoomAgain         = "full-store-freed"
	PathLeaseExpired      = "lease-expired"
	PathLeaseRevoked      = "lease-revoked"
	PathLeaseElection     = "lease-across-election"
	PathRenewalsSplit     = "keep-alives-beyond-one-batch"
	PathWatchCompacted    = "watch-compacted"
	PathWatchOvertaken    = "watch-overtaken-by-compaction"
	PathWatchRestore      = "watch-across-restore"
	PathWatchResumed      = "watch-resumed"
	PathWatchAhead        = "watch-resumed-on-lagging-member"
	PathWatchProgress     = "watch-progress-notice"
	PathWatchBacklog      = "watch-header-behind-store"
	PathWatchMerged       = "watch-merged-by-proxy"
	PathWatchFragment     = "watch-fragment"
)

// Paths lists them.
var Paths = []string{
	PathRetriedRefusal, PathOtherForm, PathLockWaited, PathLockShared, PathLockWithdrawn, PathLockLost, PathObserverOvertaken,
	PathNextPage, PathStreamOvertaken,
	PathAutoCompaction, PathRoomAgain, PathRefusedEarly, PathCostlyCommand, PathCallRefused, PathReplyWaited, PathReplyEvicted,
	PathUnknownApplied, PathReadCompacted, PathLeaseExpired, PathLeaseRevoked, PathLeaseElection, PathRenewalsSplit,
	PathWatchCompacted, PathWatchOvertaken, PathWatchRestore, PathWatchResumed, PathWatchAhead, PathWatchProgress,
	PathReplyRead, PathReplyHeld, PathWatchBacklog, PathWatchFragment, PathWatchMerged,
}

// Rare paths of the corruption check, which only an engine that expects no lies has.
const (
	PathDigestReported    = "digest-reported"
	PathDivergenceNoticed = "divergence-noticed"
	PathNoMajority        = "in-doubt-with-no-majority"
)

// settleLimit is how long a healed cluster may take to end its leases, and then
// again to serve its watchers.
const (
	settleLimit  = 20 * time.Second
	settlePeriod = 50 * time.Millisecond
)

// A workload has a part for each feature of the store. To add one, give it a share of
// Step, and if it is judged at the end, a line in check.
type workload struct {
	*client
	generator
	registerSet
	*leaseSet
	watchSet
	lockSet
	crowd       crowd
	frontEnds   frontEndSet
	maintenance maintenanceSet
	limits      store.Limits
	// compactsLast says that the run ends by compacting everything.
	compactsLast bool
	// oddIDs says that some clients make up request ids which resemble turns.
	oddIDs bool
}

// New returns the workload of one run. It is also a search.Compacter, a search.Diverger and a search.Varied.
func New() search.Workload { return newWorkload() }

func newWorkload() *workload {
	c := &client{requests: map[*cluster.Command]store.Request{}, authors: map[int64]*cluster.Command{}}
	c.transactionOf = map[*cluster.Command]*transaction{}
	leases := newLeaseSet(c)
	c.onWrite = func() func() {
		sent, epoch := c.Now(), leases.epoch
		return func() { leases.ageLeases(sent, epoch) }
	}
	g := generator{c, leases}
	return &workload{
		client: c, generator: g, registerSet: registerSet{client: c}, leaseSet: leases, watchSet: watchSet{generator: g}, lockSet: newLockSet(c),
		crowd: crowd{generator: g}, frontEnds: frontEndSet{generator: g}, maintenance: newMaintenanceSet(leases), limits: store.DefaultLimits(),
	}
}

func (w *workload) Begin(c *cluster.Cluster) {
	w.Cluster = c
	w.drawLimits()
	c.OnStatus = append(c.OnStatus, w.follow, noteRecovery, wakeUnready, w.maintenance.startTasks, w.endInQuarantine, func(m *cluster.Member) { serverOf(m).hub.follow() })
	c.OnEnd = append(c.OnEnd, w.dropSessions, w.pauseAging)
}

func (w *workload) NewMachine() machine.StateMachine {
	s := newServer(w.client)
	s.checker, s.maintenance = w.leaseSet, &w.maintenance
	s.UseLimits(w.limits)
	return s
}

func (w *workload) Step(m *cluster.Member) {
	if len(w.keepers) == 0 {
		w.crowd.draw()
		w.compactsLast, w.oddIDs = w.oneIn(4), w.oneIn(3)
		w.frontEnds.draw()
		w.maintenance.draw()
	}
	w.keepOne()
	switch n := w.Rand.IntN(100); {
	case w.contend(m):
	case n < 35:
		w.useRegister(m)
	case n < 38 && w.mostAlarms > 0:
		w.stirAlarms(m)
	case n == 38 && w.oddIDs:
		w.useOddIDs(m)
	case n < 55 && w.frontEnds.ofBoot != nil && takesCalls(m):
		w.frontEnds.request(m)
	case n < 55:
		w.transact(m, w.drawPut(sim.Pick(w.Rand, plainKeys)), nil)
	case n < 59:
		w.transact(m, &store.Delete{Span: w.drawSpan(plainSpans), PrevKV: w.oneIn(2)}, nil)
	case n < 63 && w.crowd.size > 0 && m.Running():
		w.transact(m, w.crowd.drawOp(serverOf(m).Peek()), nil)
	case n < 69:
		w.transact(m, w.drawTxn(), nil)
	case n < 79:
		w.list(m, w.drawRange())
	case n < 82:
		w.readTxn(m, w.drawReadTxn())
	case n < 86:
		w.readRange(m, w.drawRange(), true, nil)
	case n < 87:
		w.readLocal(m, w.drawRange())
	case n < 88 && !w.maintenance.compacts():
		w.Compact()
	case n < 91:
		w.startLease(m)
	default:
		w.stirWatches(m)
	}
}

// Compact gives up all but the last few revisions, or all of them.
func (w *workload) Compact() {
	w.write(w.anyMember(), &store.Compact{Revision: w.revision - w.Rand.Int64N(1<<w.Rand.IntN(7))}, nil)
}

func (w *workload) Finish() {
	w.settle()
	w.check()
}

// settle lets the leases end and the watchers catch up, and takes a last look at
// each member.
func (w *workload) settle() {
	w.finishing = true
	members := w.Listed()
	w.maintenance.awaitAgreement(members)
	w.gatherSessions(members)
	w.settleLocks(members)
	holdsLease := func(m *cluster.Member) bool { return !m.Running() || len(serverOf(m).leases) > 0 }
	if !w.Poll(settleLimit, settlePeriod, func() bool { return !slices.ContainsFunc(members, holdsLease) }) {
		m := members[slices.IndexFunc(members, holdsLease)]
		w.Violate(LeaseEnds, "%v after the last fault and renewal, %s still has the leases %v", settleLimit, m.Name, serverOf(m).leases)
	}
	w.frontEnds.awaitIdle(members)
	w.checkKeepAlives()
	w.drainSessions(members)
	w.maintenance.finish(members)
	w.awaitSweeps(members, w.compactsLast)
	for _, m := range members {
		w.readLocal(m, &store.Range{Span: everything})
	}
}

func (w *workload) check() {
	if w.Violation != nil {
		return
	}
	w.checkRegisters()
	w.checkRuns()
	truth := w.checkWrites()
	w.checkLocks(truth)
	w.checkReads(truth)
	if truth.reliefs > 0 {
		w.Count(PathRoomAgain)
	}
	for _, m := range w.Listed() {
		w.checkSpace(m, truth)
	}
	for _, watch := range w.watches {
		if property, detail := watch.check(truth); property != "" {
			w.Violate(property, "%v %s", watch, detail)
		}
	}
}
