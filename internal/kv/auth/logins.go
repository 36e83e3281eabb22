package auth

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/synod/synod/internal/base/trees"
	"github.com/synod/synod/internal/consensus/machine"
)

// The limits on logins. Beyond either of the first two, a new login ends the one that would
// have expired first: of its user, or else of all. That one's client logs in again.
const (
	MaxUserLogins = 1 << 14
	MaxLogins     = 1 << 17
	// MaxProofs bounds one refresh.
	MaxProofs = 64
	// maxDelegates bounds the nodes of one login. The oldest gives way, and proves itself again when it needs to.
	maxDelegates = 64
	// expiryStep bounds the logins that one call of Expire ends.
	expiryStep = 1024
)

// A login is immutable.
type login struct {
	key       Key
	caller    Caller
	life      Life
	expires   time.Duration
	delegates []uint64 // the nodes that have proved that they hold its token, oldest first
}

// A tally counts the logins of one generation: all of them if node is zero, and otherwise those with that delegate.
type tally struct {
	generation, node uint64
	count            int
}

// logins has three indexes of the same logins.
type logins struct {
	byKey            *btree.Map[string, *login] // which each call searches, and that allocates nothing
	byExpiry, byUser *btree.BTreeG[*login]
	tallies          *btree.BTreeG[tally]
}

func compareKeys(a, b *login) int { return bytes.Compare(a.key[:], b.key[:]) }

func compareExpiries(a, b *login) int {
	return cmp.Or(cmp.Compare(a.expires, b.expires), compareKeys(a, b))
}

func compareUsers(a, b *login) int {
	return cmp.Or(cmp.Compare(a.caller.Generation, b.caller.Generation), compareExpiries(a, b))
}

func compareTallies(a, b tally) int {
	return cmp.Or(cmp.Compare(a.generation, b.generation), cmp.Compare(a.node, b.node))
}

func newLogins() logins {
	return logins{new(btree.Map[string, *login]), trees.By(compareExpiries), trees.By(compareUsers), trees.By(compareTallies)}
}

func (t logins) copy() logins {
	byKey := *t.byKey // as in copyTree
	return logins{byKey.Copy(), copyTree(*t.byExpiry), copyTree(*t.byUser), copyTree(*t.tallies)}
}

// copyTree takes the tree by value, since Copy writes to its receiver, and others may be reading the original.
func copyTree[T any](tree btree.BTreeG[T]) *btree.BTreeG[T] { return tree.Copy() }

func (t logins) find(key Key) *login {
	l, _ := t.byKey.Get(string(key[:]))
	return l
}

func (t logins) count(generation, node uint64) int {
	found, _ := t.tallies.Get(tally{generation: generation, node: node})
	return found.count
}

// firstOf returns the login of a generation that expires first, or nil.
func (t logins) firstOf(generation uint64) (first *login) {
	t.byUser.Ascend(&login{caller: Caller{Generation: generation}}, func(l *login) bool {
		if l.caller.Generation == generation {
			first = l
		}
		return false
	})
	return first
}

func (t logins) add(l *login) {
	t.byKey.Set(string(l.key[:]), l)
	t.byExpiry.Set(l)
	t.byUser.Set(l)
	t.recount(l, +1)
}

func (t logins) remove(l *login) {
	t.byKey.Delete(string(l.key[:]))
	t.byExpiry.Delete(l)
	t.byUser.Delete(l)
	t.recount(l, -1)
}

func (t logins) recount(l *login, delta int) {
	for _, node := range append([]uint64{0}, l.delegates...) {
		if next := (tally{l.caller.Generation, node, t.count(l.caller.Generation, node) + delta}); next.count > 0 {
			t.tallies.Set(next)
		} else {
			t.tallies.Delete(next)
		}
	}
}

func (t logins) removeAll(generation uint64) {
	for l := t.firstOf(generation); l != nil; l = t.firstOf(generation) {
		t.remove(l)
	}
}

func (t logins) makeRoomFor(generation uint64) {
	if t.count(generation, 0) >= MaxUserLogins {
		t.remove(t.firstOf(generation))
	} else if first, _ := t.byExpiry.Min(); t.byKey.Len() >= MaxLogins {
		t.remove(first)
	}
}

func (l Life) endFrom(now time.Duration) time.Duration { return now + min(l.TTL, math.MaxInt64-now) }

func (l *login) hasDelegate(by machine.Origin) bool {
	return !by.Proven() || slices.Contains(l.delegates, by.Node)
}

// delegatedTo returns a copy of l that an origin may act under.
func (l login) delegatedTo(by machine.Origin) *login {
	if !l.hasDelegate(by) {
		l.delegates = slices.Concat(l.delegates[max(len(l.delegates)+1-maxDelegates, 0):], []uint64{by.Node})
	}
	return &l
}

// LogIn returns the state after a login by an origin, at a log time. It fails with ErrInvalidToken if
// the password has changed since the origin checked it.
func (s *State) LogIn(l *Login, by machine.Origin, now time.Duration) (*State, error) {
	u := s.User(l.Caller.User)
	switch {
	case !s.enabled:
		return nil, ErrNotEnabled
	case u == nil || u.Caller() != l.Caller:
		return nil, ErrInvalidToken
	case u.Passwordless:
		return nil, ErrNoPassword
	case by.Proven() && u.Secret.Verifier == nil:
		return nil, ErrNoVerifier
	case by.Proven() && !u.Secret.Verifier.Key.verifies(l.message(by), l.Signature):
		return nil, ErrWrongPassword
	case !l.Token.holds(by) || s.logins.find(l.Token.Key) != nil:
		return nil, ErrDenied
	}
	d := s.draft()
	d.logins.makeRoomFor(u.Generation)
	d.logins.add(login{key: l.Token.Key, caller: u.Caller(), life: l.Life, expires: l.Life.endFrom(now)}.delegatedTo(by))
	return d, nil
}

// Refresh returns the state in which an origin is a delegate of each login that it has proved,
// and those that slide have their whole TTL again. It passes over any other proof.
func (s *State) Refresh(proofs []Proof, by machine.Origin, now time.Duration) *State {
	d := s.draft()
	for _, p := range proofs {
		old := d.logins.find(p.Key)
		if old == nil || !old.hasDelegate(by) && !p.holds(by) {
			continue
		}
		l := old.delegatedTo(by)
		if l.life.Slides {
			l.expires = l.life.endFrom(now)
		}
		d.logins.remove(old)
		d.logins.add(l)
	}
	return d
}

// NextExpiry returns the log time at which the first login ends, if there is one.
func (s *State) NextExpiry() (at time.Duration, ok bool) {
	if first, found := s.logins.byExpiry.Min(); found {
		return first.expires, true
	}
	return 0, false
}

// Expire ends a bounded number of the logins that are due. If none is, it returns s.
func (s *State) Expire(now time.Duration) *State {
	d := s
	for range expiryStep {
		first, found := d.logins.byExpiry.Min()
		if !found || first.expires > now {
			break
		}
		if d == s {
			d = s.draft()
		}
		d.logins.remove(first)
	}
	return d
}

// WithoutLogins returns the state that a new cluster may begin with, where no token of the old one holds.
func (s *State) WithoutLogins() *State {
	d := s.draft()
	d.logins = newLogins()
	return d
}

// Logins returns how many there are.
func (s *State) Logins() int { return s.logins.byKey.Len() }

// Bearer returns whom the token with this key stands for, if anybody.
func (s *State) Bearer(key Key) (Caller, bool) {
	if l := s.logins.find(key); l != nil {
		return l.caller, true
	}
	return Caller{}, false
}

// HasDelegate reports whether there is a login with this key, under which an origin may act.
func (s *State) HasDelegate(key Key, by machine.Origin) bool {
	l := s.logins.find(key)
	return l != nil && l.hasDelegate(by)
}

// Believes reports whether an origin may say that a command is from a caller.
func (s *State) Believes(by machine.Origin, c Caller) bool {
	return !by.Proven() || s.logins.count(c.Generation, by.Node) > 0
}
