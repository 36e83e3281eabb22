package compat

import (
	"fmt"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod/internal/testing/testcluster"
)

// A heldLease is a lease with one key attached.
type heldLease struct {
	id  int64
	key []byte
	ttl time.Duration
	// safeUntil is the TTL after the last acknowledged renewal was sent.
	safeUntil time.Time
}

func holdLease(t *testing.T, m *testcluster.Member, id int64, ttl time.Duration) *heldLease {
	t.Helper()
	l := &heldLease{id: id, key: fmt.Append(nil, "leased/", id), ttl: ttl, safeUntil: time.Now().Add(ttl)}
	_, err := grantRPC(bounded(t), m.Conn, &pb.LeaseGrantRequest{ID: id, TTL: int64(ttl.Seconds())})
	must(t, err)
	_, err = putRPC(bounded(t), m.Conn, &pb.PutRequest{Key: l.key, Lease: id})
	must(t, err)
	return l
}

func (l *heldLease) renew(t *testing.T, m *testcluster.Member) {
	sent := time.Now()
	r, err := keepAliveRPC(bounded(t), m.Conn, &pb.LeaseKeepAliveRequest{ID: l.id})
	if err == nil && r.TTL > 0 {
		l.safeUntil = sent.Add(l.ttl)
	}
}

// ended reports whether m says that the key is gone, and fails the test if
// that is too soon.
func (l *heldLease) ended(t *testing.T, m *testcluster.Member) bool {
	r, err := rangeRPC(bounded(t), m.Conn, &pb.RangeRequest{Key: l.key})
	if err != nil || r.Count > 0 {
		return false
	}
	if early := time.Until(l.safeUntil); early > 0 {
		t.Errorf("lease %d ended %v early", l.id, early)
	}
	return true
}

func TestLeaseNeverEndsEarly(t *testing.T) {
	for _, fault := range []string{"no fault", "leader killed", "leader frozen", "all killed"} {
		t.Run(fault, func(t *testing.T) {
			c := startThree(t)
			leader := leaderOf(t, c)
			survivors := c.Others(leader)
			var holders sync.WaitGroup
			defer holders.Wait()
			for i := range 6 {
				m := survivors[i%2]
				l := holdLease(t, m, int64(i+1), 2*time.Second)
				// The holders give up at different times, some long after the first TTL.
				holders.Go(func() { renewThenAbandon(t, l, m, time.Duration(i)*600*time.Millisecond) })
			}
			<-time.After(time.Second) // into the middle of the TTL
			switch fault {
			case "leader killed":
				leader.Kill()
			case "leader frozen":
				// When it wakes, the TTLs that it knew of have all run out.
				must(t, leader.Pause())
				<-time.After(2500 * time.Millisecond)
				must(t, leader.Resume())
			case "all killed":
				c.KillAll()
				must(t, c.Restart(bounded(t)))
			}
		})
	}
}

func renewThenAbandon(t *testing.T, l *heldLease, m *testcluster.Member, renewFor time.Duration) {
	began := time.Now()
	for !l.ended(t, m) {
		switch elapsed := time.Since(began); {
		case elapsed < renewFor:
			l.renew(t, m)
		case elapsed > waitTimeout:
			t.Errorf("lease %d never ended", l.id)
			return
		}
		<-time.After(5 * time.Millisecond)
	}
}

// No leader stays for as long as the TTL. If each started the TTL afresh, the
// lease would live for ever.
func TestAbandonedLeaseEndsDespiteElections(t *testing.T) {
	const ttl, reign = 5 * time.Second, time.Second
	c := startThree(t)
	l := holdLease(t, c.Members[0], 1, ttl)
	kills := 0
	for deadline := time.Now().Add(waitTimeout); !l.ended(t, leaderOf(t, c)); kills++ {
		if time.Now().After(deadline) {
			t.Fatalf("the lease has outlived %d leaders", kills)
		}
		leaderOf(t, c).Kill()
		must(t, c.Restart(bounded(t)))
		<-time.After(reign)
	}
	t.Logf("the lease ended %v late, after %d leaders were killed", time.Since(l.safeUntil), kills)
}
