package store

import (
	"io"
	"math"
	"time"

	"github.com/tidwall/btree"

	"github.com/synod/synod/internal/base/trees"
	cluster "github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/keytree"
)

// A View is the store's whole state, for reading.
type View struct {
	history    History
	live, dead *keytree.Tree[version]
	space      space

	now       time.Duration
	leases    *btree.BTreeG[lease] // by id
	deadlines *btree.BTreeG[lease] // by deadline
	attached  *btree.BTreeG[attachment]
	lastLease int64 // the last id that the store chose

	sweep  sweep
	alarms []Alarm // sorted; replaced, never changed
	limits *Limits // never changed
	check  CorruptionCheck

	auth   *auth.State
	agenda agenda

	// clusterVersion is the replica's to keep, so no snapshot of the store holds it.
	clusterVersion cluster.Number
}

// A Store is a [machine.TimedMachine]. Its methods must not run at the same time
// as each other, so readers call them inside the node's Read or ReadLocal.
type Store struct {
	state  View
	frozen *View // a copy of state, if one was asked for since the last change
	// checked is the state as the latest check began, until it is taken.
	checked *View
	// rulings are those of earlier checks, as far as this copy has seen or recalled them. There
	// is one for each member of the check before the latest, and for any other that was left in doubt.
	rulings map[uint64]ruling
	holds   holds
	counts  Counts
	excess  int64 // since it was last taken
	wrapper As    // scratch

	publishAuth func(*auth.State) // may be nil
	fullness    fullness
}

var (
	_ machine.TimedMachine = (*Store)(nil)
	_ machine.Frugal       = (*Store)(nil)
)

// New returns an empty store, at revision 1.
func New() *Store { return &Store{state: emptyView()} }

func emptyView() View {
	return View{
		clusterVersion: cluster.V1,
		limits:         new(DefaultLimits()),
		auth:           auth.Initial(),
		// As in etcd, revision 0 can be compacted once.
		history:   History{rev: 1, compacted: -1, floor: -1},
		sweep:     sweep{target: -1},
		space:     space{quota: DefaultQuota},
		live:      keytree.New(version.key),
		dead:      keytree.New(version.key),
		leases:    trees.New(byID),
		deadlines: trees.New(byDeadline),
		attached:  trees.New(byLeaseThenKey),
	}
}

// View returns the present state, frozen: any number of goroutines may read it
// while the store goes on. Later writes pay by copying the tree nodes they touch.
func (s *Store) View() *View {
	if s.frozen == nil {
		v := s.state
		v.live, v.dead = v.live.Copy(), v.dead.Copy()
		v.leases, v.deadlines, v.attached = v.leases.Copy(), v.deadlines.Copy(), v.attached.Copy()
		s.frozen = &v
	}
	return s.frozen
}

// UseVersion implements [machine.Versioned].
func (s *Store) UseVersion(v cluster.Number) { s.frozen, s.state.clusterVersion = nil, v }

// Peek returns the present state without freezing it, for short reads. It is
// valid only until the store next changes; what is read from it stays valid.
func (s *Store) Peek() *View { return &s.state }

// History returns the changes so far.
func (v *View) History() History {
	h := v.history
	h.auth = v.auth
	return h
}

// Revision returns the present revision.
func (v *View) Revision() int64 { return v.history.rev }

// Compacted returns the revision of the last compaction, or -1.
func (v *View) Compacted() int64 { return v.history.compacted }

// Apply runs a command made by [Encode], and returns bytes for [DecodeResult].
func (s *Store) Apply(cmd machine.Command) []byte {
	result, _ := s.ApplyWithin(cmd, math.MaxInt)
	return result
}

// ApplyWithin implements [machine.Frugal].
func (s *Store) ApplyWithin(cmd machine.Command, room int) (result []byte, built bool) {
	req, err := decodeInto(&s.wrapper, cmd.Data)
	if err != nil || cmd.Data[0] >= kindAs && !s.state.KnowsAuth() {
		return encodeResult(nil, ErrMalformed), true
	}
	if refusal := s.state.checkAlarms(Unwrap(req)); refusal != 0 {
		return encodeResult(nil, refusal), true
	}
	by := machine.OriginOf(cmd)
	if err := s.authorize(req, by); err != nil {
		return encodeResult(nil, refusalOf(err)), true
	}
	s.frozen = nil
	s.state.now = max(s.state.now, cmd.Time)
	res, refusal := s.run(s.state.move(req, by), cmd, room)
	if s.noteAlarms(); refusal == errUnwanted {
		return nil, false
	}
	res.Revision = s.state.Revision()
	return encodeResult(&res, refusal), true
}

func (s *Store) run(req Request, cmd machine.Command, room int) (Result, Error) {
	switch req := req.(type) {
	case nil:
		return Result{}, ErrNotCarried
	case Op:
		return s.transact(req, room)
	case *Compact:
		return Result{}, s.compact(req.Revision)
	case *Grant:
		return s.grant(req)
	case *Revoke:
		return Result{}, s.revoke(req.ID)
	case *Renew:
		if len(req.IDs) > maxRenewed && s.state.clusterVersion >= cluster.V2 {
			return Result{}, ErrMalformed
		}
		return s.renew(req.IDs), 0
	case *SetAlarm:
		return s.changeAlarm(req)
	case *SetQuota:
		s.state.setQuota(req.Bytes)
	case *StartCheck:
		s.startCheck(req, cmd.Slot)
	case *Report:
		s.state.report(req)
	case *Administer, *LogIn, *Refresh:
		return Result{}, s.runAuth(req, machine.OriginOf(cmd))
	}
	return Result{}, 0
}

// Advance ends the leases and logins that are due and frees compacted versions. It does a
// bounded amount of each, and leaves the rest for the next batches.
func (s *Store) Advance(now time.Duration) {
	s.frozen = nil
	s.state.now = max(s.state.now, now)
	s.expireLeases()
	s.setAuth(s.state.auth.Expire(s.state.now))
	s.sweepSome()
	s.noteAlarms()
}

// NextWake returns the log time at which Advance next has work. Work that the last
// batch left over is due a moment after it, since it takes a new batch.
func (s *Store) NextWake() (at time.Duration, ok bool) {
	at, ok = s.state.nextSweep()
	if l, due := s.state.nextToExpire(); due && (!ok || l.deadline < at) {
		at, ok = l.deadline, true
	}
	if expiry, due := s.state.auth.NextExpiry(); due && (!ok || expiry < at) {
		at, ok = expiry, true
	}
	return max(at, s.state.now+time.Millisecond), ok
}

// Freeze returns the present state, to be written as a snapshot.
func (s *Store) Freeze() io.WriterTo { return s.View() }

// Keys returns the number of keys that exist now.
func (v *View) Keys() int { return v.live.Len() }

// LogTime returns the log time of the last batch.
func (v *View) LogTime() time.Duration { return v.now }
