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
	// Cost: from cluster version 2 on, no result is much longer than its command, and applying
	// one visits few keys besides those that it writes or has to compare.
	Cost = "store-cost"
	// Space: a store holds, and counts against its quota, only its keys and their uncompacted history.
	Space = "store-space"

	// WatchOrder: events come in order, once, and not from before the start.
	WatchOrder = "watch-order"
	// WatchEvents: no event is skipped or altered, and no revision is split.
	WatchEvents = "watch-events"
	// WatchProgress: a progress notice neither overtakes an event nor falls.
	WatchProgress = "watch-progress"
	// WatchHeader: no response has a revision beyond what its watch has been sent.
	WatchHeader = "watch-header"
	// WatchCancel: a watch is canceled only by a compaction that has passed it.
	WatchCancel = "watch-cancel"
	// WatchComplete: once all is healed, every open watch gets every event.
	WatchComplete = "watch-complete"

	// LeaseKept: a lease lasts its TTL from when an acknowledged renewal was sent.
	LeaseKept = "lease-kept"
	// LeaseKeys: the keys of a lease go with it, in one revision.
	LeaseKeys = "lease-keys"
	// LeaseEnds: a lease that is not renewed ends, however often leaders change.
	LeaseEnds = "lease-ends"
	// LeaseHeld: a lease does not end while it is renewed through a member that can be reached.
	LeaseHeld = "lease-held"
)

// Rare paths that the workload counts.
const (
	PathUnknownApplied = "unanswered-write-applied"
	PathReadCompacted  = "read-compacted"
	PathReplyRead      = "reply-read-from-history"
	PathReplyHeld      = "reply-read-after-compaction"
	PathCostlyCommand  = "command-visits-many-keys"
	PathLeaseExpired   = "lease-expired"
	PathLeaseRevoked   = "lease-revoked"
	PathLeaseElection  = "lease-across-election"
	PathWatchCompacted = "watch-compacted"
	PathWatchOvertaken = "watch-overtaken-by-compaction"
	PathWatchRestore   = "watch-across-restore"
	PathWatchResumed   = "watch-resumed"
	PathWatchAhead     = "watch-resumed-on-lagging-member"
	PathWatchProgress  = "watch-progress-notice"
	PathWatchBacklog   = "watch-header-behind-store"
	PathWatchFragment  = "watch-fragment"
)

// Paths lists them.
var Paths = []string{
	PathCostlyCommand,
	PathUnknownApplied, PathReadCompacted, PathLeaseExpired, PathLeaseRevoked, PathLeaseElection,
	PathWatchCompacted, PathWatchOvertaken, PathWatchRestore, PathWatchResumed, PathWatchAhead, PathWatchProgress,
	PathReplyRead, PathReplyHeld, PathWatchBacklog, PathWatchFragment,
}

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
	crowd crowd
}

// New returns the workload of one run. It is also a search.Compacter.
func New() search.Workload { return newWorkload() }

func newWorkload() *workload {
	c := &client{requests: map[*cluster.Command]store.Request{}, stripped: map[*cluster.Command]bool{}, replies: map[*cluster.Command][]reply{}}
	leases := &leaseSet{client: c, keeperSet: keeperSet{client: c}, ended: map[int64]ending{}, graces: map[*cluster.Member]*grace{}}
	c.onWrite = func() func() {
		sent, epoch := c.Now(), leases.epoch
		return func() { leases.ageLeases(sent, epoch) }
	}
	g := generator{c, leases}
	return &workload{c, g, registerSet{client: c}, leases, watchSet{generator: g}, crowd{generator: g}}
}

func (w *workload) Begin(c *cluster.Cluster) {
	w.Cluster = c
	c.OnStatus = append(c.OnStatus, w.follow, wakeUnready, func(m *cluster.Member) { serverOf(m).route() })
	c.OnEnd = append(c.OnEnd, w.dropSessions, w.pauseAging)
}

func (w *workload) NewMachine() machine.StateMachine {
	s := &server{Store: store.New(), checker: w.leaseSet, router: store.NewRouter()}
	s.PublishHolds(func(h *store.Hold) { s.hold = h })
	return s
}

func (w *workload) Step(m *cluster.Member) {
	if len(w.keepers) == 0 {
		w.keep(3*time.Second, nil)
		w.crowd.draw()
	}
	switch n := w.Rand.IntN(100); {
	case n < 35:
		w.useRegister(m)
	case n < 55:
		w.transact(m, w.drawPut(sim.Pick(w.Rand, plainKeys)))
	case n < 59:
		w.transact(m, &store.Delete{Span: w.drawSpan(plainSpans), PrevKV: w.oneIn(2)})
	case n < 63 && w.crowd.size > 0 && m.Running():
		w.transact(m, w.crowd.drawOp(serverOf(m).Peek()))
	case n < 69:
		w.transact(m, w.drawTxn())
	case n < 79:
		w.readFresh(m, w.drawRange(), nil)
	case n < 87:
		w.readLocal(m, w.drawRange())
	case n < 88:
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
	w.gatherSessions(members)
	holdsLease := func(m *cluster.Member) bool { return !m.Running() || len(serverOf(m).leases) > 0 }
	if !w.Poll(settleLimit, settlePeriod, func() bool { return !slices.ContainsFunc(members, holdsLease) }) {
		m := members[slices.IndexFunc(members, holdsLease)]
		w.Violate(LeaseEnds, "%v after the last fault and renewal, %s still has the leases %v", settleLimit, m.Name, serverOf(m).leases)
	}
	w.drainSessions(members)
	w.awaitSweeps(members)
	for _, m := range members {
		w.readLocal(m, &store.Range{Span: everything})
	}
}

func (w *workload) check() {
	if w.Violation != nil {
		return
	}
	w.checkRegisters()
	truth := w.checkWrites()
	w.checkReads(truth)
	for _, m := range w.Listed() {
		w.checkSpace(m, truth)
	}
	for _, watch := range w.watches {
		if property, detail := watch.check(truth); property != "" {
			w.Violate(property, "%v %s", watch, detail)
		}
	}
}
