package store

import (
	"math"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	cluster "github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/machine"
)

var _ machine.UrgentMachine = (*Store)(nil)

const (
	// The bounds of a TTL, in seconds, are etcd's. A shorter one is raised.
	minTTL = 2
	maxTTL = 9_000_000_000
	// expiryStep is the default of [Limits.ExpiryStep].
	expiryStep = 2048
	// firstLeaseID is where the ids that the store chooses begin.
	firstLeaseID = 1 << 60
)

// A lease ends at a log time. Its last renewal was sent before the batch that
// holds it was stamped, and log time runs no faster than real time, so the holder
// can count on the whole TTL from when it sent that renewal.
type lease struct {
	id, ttl  int64
	deadline time.Duration
}

func byID(a, b lease) bool { return a.id < b.id }

func byDeadline(a, b lease) bool {
	return a.deadline < b.deadline || a.deadline == b.deadline && a.id < b.id
}

// An attachment ties the live version of a key to its lease.
type attachment struct {
	lease   int64
	version version
}

func byLeaseThenKey(a, b attachment) bool {
	return a.lease < b.lease || a.lease == b.lease && byKey(a.version, b.version)
}

func (v *View) hasLease(id int64) bool {
	_, ok := v.leases.Get(lease{id: id})
	return ok
}

func (s *Store) grant(g *Grant) (Result, Error) {
	if g.TTL > maxTTL {
		return Result{}, ErrTTLTooLarge
	}
	if s.state.hasLease(g.ID) {
		return Result{}, ErrLeaseExists
	}
	if refusal := s.state.claim(leaseBytes); refusal != 0 {
		return Result{}, refusal
	}
	l := lease{id: g.ID, ttl: max(g.TTL, minTTL)}
	if l.id == 0 {
		l.id = s.chooseLeaseID()
	}
	s.start(l)
	s.counts.Granted++
	return Result{Lease: l.id, TTL: l.ttl}, 0
}

// chooseLeaseID never chooses an id twice. Going by log time makes it unlikely
// that a client of an earlier cluster at the same address holds the same id.
func (s *Store) chooseLeaseID() int64 {
	v := &s.state
	v.lastLease = max(v.lastLease+1, firstLeaseID+int64(v.now))
	for v.hasLease(v.lastLease) {
		v.lastLease++
	}
	return v.lastLease
}

// start gives l its whole TTL from now.
func (s *Store) start(l lease) {
	v := &s.state
	l.deadline = v.now + min(time.Duration(l.ttl)*time.Second, math.MaxInt64-v.now)
	v.leases.Set(l)
	v.deadlines.Set(l)
}

// Urgent makes the store a [machine.UrgentMachine], whose renewals overtake its writes.
// So do grants, since a TTL runs while the answer is on its way, and the logins that both need.
func (*Store) Urgent(cmd []byte) bool {
	return slices.Contains([]byte{kindRenew, kindGrant, kindLogIn, kindRefresh}, kindOf(cmd))
}

func (s *Store) renew(ids []int64) Result {
	return Result{Results: lists.Map(ids, func(id int64) Result { return Result{Lease: id, TTL: s.restart(id)} })}
}

// restart returns the lease's TTL, or zero if there is no such lease.
func (s *Store) restart(id int64) int64 {
	l, ok := s.state.leases.Get(lease{id: id})
	if ok {
		s.counts.Renewed++
		s.state.deadlines.Delete(l)
		s.start(l)
	}
	return l.ttl
}

func (s *Store) revoke(id int64) Error {
	l, ok := s.state.leases.Get(lease{id: id})
	if !ok {
		return ErrLeaseNotFound
	}
	s.end(l)
	s.counts.Revoked++
	return 0
}

// end removes l, deletes its keys in one revision, and returns their number.
func (s *Store) end(l lease) int {
	s.state.leases.Delete(l)
	s.state.deadlines.Delete(l)
	w, held := s.begin(), s.state.heldBy(l.id)
	for _, v := range held {
		w.remove(v)
	}
	s.state.freed()
	s.counts.Deletes += uint64(len(held))
	return len(held)
}

func (v *View) heldBy(id int64) (held []version) {
	v.attached.Ascend(attachment{id, newHead(nil, 0, 0)}, func(a attachment) bool {
		if a.lease == id {
			held = append(held, a.version)
		}
		return a.lease == id
	})
	return held
}

// firstHeld returns the least key of a lease that is not below from.
func (v *View) firstHeld(id int64, from []byte) (key []byte, found bool) {
	v.attached.Ascend(attachment{id, newHead(from, 0, 0)}, func(a attachment) bool {
		key, found = a.version.key(), a.lease == id
		return false
	})
	return key, found
}

// nextToExpire returns the lease with the first deadline. While the data is
// thought corrupt nothing is deleted, by expiry either.
func (v *View) nextToExpire() (lease, bool) {
	if v.Raised(Corrupt) {
		return lease{}, false
	}
	return v.deadlines.Min()
}

// changeAlarm gives each lease its whole TTL when expiry resumes, because a member in
// quarantine has refused renewals meanwhile.
func (s *Store) changeAlarm(req *SetAlarm) (Result, Error) {
	v := &s.state
	held := v.Raised(Corrupt)
	res, refusal := v.setAlarm(req.Alarm, req.Raised)
	if held && !v.Raised(Corrupt) && v.clusterVersion >= cluster.V2 {
		for _, id := range v.Leases() {
			s.restart(id)
		}
	}
	return res, refusal
}

func (s *Store) expireLeases() {
	for work := 0; work < s.state.limits.ExpiryStep; {
		l, ok := s.state.nextToExpire()
		if !ok || l.deadline > s.state.now {
			return
		}
		work += 1 + s.end(l)
		s.counts.Expired++
	}
}

// TimeToLive returns the seconds that a lease was granted, and the log time that
// it has left as of the last batch.
func (v *View) TimeToLive(id int64) (granted int64, left time.Duration, ok bool) {
	l, ok := v.leases.Get(lease{id: id})
	return l.ttl, max(0, l.deadline-v.now), ok
}

// LeaseKeys returns the keys of a lease, in order. They must not be changed.
func (v *View) LeaseKeys(id int64) (keys [][]byte) {
	for _, held := range v.heldBy(id) {
		keys = append(keys, held.key())
	}
	return keys
}

// Leases returns the ids of all leases, the first to end first.
func (v *View) Leases() []int64 {
	ids := make([]int64, 0, v.deadlines.Len())
	for l := range v.deadlines.Scan {
		ids = append(ids, l.id)
	}
	return ids
}
