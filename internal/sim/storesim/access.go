package storesim

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/search"
)

// The properties of access control.
const (
	// AccessDenied: no call sees or changes a key without the right: a write at its place in
	// the log, and a read or an event in the state that it is taken from. A watch ends with its right.
	AccessDenied = "access-denied"
	// AccessGiven: no call is refused to a caller who has the right.
	AccessGiven = "access-given"
	// TokenHolds: a token stands for its user on every member and across restarts, until its login ends, and no longer.
	TokenHolds = "token-holds"
	// Unforged: under PBFT a node acts only for users who have come to it.
	Unforged = "identity-unforged"
	// Secrecy: no password or token enters the log.
	Secrecy = "secrecy"
)

// Rare paths of access control.
const (
	PathWriteByGrant    = "write-permitted-by-a-grant"
	PathWriteDenied     = "write-denied"
	PathReadDenied      = "read-denied"
	PathWatchExpelled   = "watch-ended-with-its-right"
	PathLoginExpired    = "login-expired"
	PathTokenTravelled  = "token-used-at-another-boot"
	PathEndedTokenShown = "ended-token-shown-to-a-lagging-member"
	PathForgeryRefused  = "forged-command-refused"
)

// AccessPaths lists those that an engine has.
func AccessPaths(engine string) []string {
	paths := []string{PathWriteByGrant, PathWriteDenied, PathReadDenied, PathWatchExpelled, PathLoginExpired, PathTokenTravelled, PathEndedTokenShown}
	if kind, _ := engines.Find(engine); kind.Byzantine {
		paths = append(paths, PathForgeryRefused)
	}
	return paths
}

// accessShare is how many seeds there are for each that has users.
const accessShare = 8

// An accessWorkload takes the place of the usual one. An administrator changes the policy while
// users make every kind of call. It shares none of the usual checkers that assume a call is permitted.
type accessWorkload struct {
	*client
	generator
	referee *referee
	life    auth.Life
	// adminShare is the percentage of operations that change the policy.
	adminShare int
	// rogue, under PBFT, is a node that makes up commands. Some users never call it.
	rogue *cluster.Member
	// credentials are the latest tokens of each user, and overheard the logins that the rogue has seen others propose.
	credentials map[string][]credential
	overheard   []auth.Login
	tasks       []*scope
	// acknowledged is the latest place in history whose command a client has had the result of.
	acknowledged int
}

// A guard is one boot's store, with no checker attached, and its part in tokens.
type guard struct {
	*store.Store
	server *server
	logins *calls.Logins // nil until the first call
	// routed is the place in history that the hub was last shown.
	routed int
}

func (g *guard) self() *server { return g.server }

func guardOf(m *cluster.Member) *guard { return m.Machine().(*guard) }

// Variant implements [search.Varied].
func (w *workload) Variant(random *rand.Rand) search.Workload {
	if random.IntN(accessShare) == 0 {
		return NewAccess()
	}
	return w
}

// NewAccess returns the workload with users, which takes the place of [New]'s in some runs.
func NewAccess() search.Workload {
	c := &client{requests: map[*cluster.Command]store.Request{}}
	return &accessWorkload{client: c, generator: generator{c, newLeaseSet(c)}, referee: newReferee(c), credentials: map[string][]credential{}}
}

func (w *accessWorkload) NewMachine() machine.StateMachine {
	s := newServer(w.client)
	return &guard{Store: s.Store, server: s}
}

func (w *accessWorkload) Begin(c *cluster.Cluster) {
	w.Cluster = c
	w.life, w.adminShare = auth.Life{TTL: 2 * time.Second << w.Rand.IntN(3), Slides: !w.oneIn(4)}, 4<<w.Rand.IntN(3)
	if c.Kind.Byzantine {
		w.rogue = sim.Pick(w.Rand, c.Members)
	}
	c.OnStatus = append(c.OnStatus, wakeUnready, func(m *cluster.Member) {
		serverOf(m).hub.follow()
		guardOf(m).routed = m.Place()
	})
}

func (w *accessWorkload) Step(m *cluster.Member) {
	now := w.referee.latest()
	if w.revision = now.revision; w.Rand.IntN(100) < w.adminShare || isBare(now) && w.oneIn(2) {
		w.administer(m, now)
		return
	}
	user := w.drawUser()
	if a, exists := now.account(user); exists && now.on && w.wantsLogin(user) {
		w.logIn(m, a)
		return
	}
	switch n, as := w.Rand.IntN(100), w.drawCredential(user); {
	case n < 8 && w.rogue != nil:
		w.forge()
	case n < 50:
		w.transactAs(as, m, w.drawWrite())
	case n < 65:
		w.call(as, m, (*visit).readRange)
	case n < 69:
		w.call(as, m, (*visit).streamRange)
	case n < 77:
		w.call(as, m, (*visit).watch)
	case n < 81:
		w.call(as, m, (*visit).lock)
	case n < 82:
		w.call(as, m, (*visit).observe)
	default:
		w.call(as, m, (*visit).useLease)
	}
}

// drawWrite often puts one operation alone in a transaction, so that it decides whether that is permitted.
func (w *accessWorkload) drawWrite() (op store.Op) {
	switch w.Rand.IntN(6) {
	case 0, 1:
		return w.drawTxn()
	case 2:
		op = &store.Delete{Span: w.drawSpan(allSpans), PrevKV: w.oneIn(2)}
	default:
		op = w.drawPut(sim.Pick(w.Rand, plainKeys))
	}
	for depth := 0; depth < 3 && w.oneIn(3); depth++ {
		op = &store.Txn{Then: []store.Op{op}}
	}
	return op
}

// Compact implements [search.Compacter].
func (w *accessWorkload) Compact() {
	req := &store.Compact{Revision: w.revision - w.Rand.Int64N(1<<w.Rand.IntN(7))}
	w.call(w.drawCredential(auth.Root), w.anyMember(), func(v *visit) { v.propose(req) })
}

// Sequel implements [search.Restorable].
func (*accessWorkload) Sequel() search.Sequel { return sequel{store.DefaultLimits()} }

// Finish tries every user's latest token on every member, and then lets the leases and logins end.
func (w *accessWorkload) Finish() {
	members := w.Listed()
	for _, m := range members {
		for _, user := range userNames {
			w.call(w.drawCredential(user), m, (*visit).readRange)
		}
	}
	w.finishing = true
	w.Run(lockTimeout)
	for _, ctx := range w.tasks {
		ctx.end(context.Canceled)
	}
	busy := func(m *cluster.Member) bool {
		v := serverOf(m).Peek()
		return v.Auth().Logins() > 0 || len(v.Leases()) > 0
	}
	if !w.Poll(settleLimit, settlePeriod, func() bool { return !slices.ContainsFunc(members, busy) }) {
		w.Violate(TokenHolds, "%v after the last call, a member still has a login or a lease", settleLimit)
	}
	w.referee.latest()
	w.checkReads(w.referee.truth)
}
