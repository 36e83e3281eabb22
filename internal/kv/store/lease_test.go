package store

import (
	"testing"
	"time"

	cluster "github.com/synod/synod/internal/base/version"
)

func TestAnExpiryIsCountedWithItsKeys(t *testing.T) {
	s := New()
	must(t, s, &Grant{ID: 1, TTL: 5})
	must(t, s, &Put{Key: []byte("k"), Lease: 1})
	settle(s, time.Minute)
	must(t, s, &Renew{IDs: []int64{1}})
	same(t, "counts", s.Counts(), Counts{Puts: 1, PutBytes: 1, Deletes: 1, Granted: 1, Expired: 1})
}

func TestLeasesBeginAfreshWhenCorruptionIsCleared(t *testing.T) {
	// At version 1 every member must do as the first release does.
	for v, want := range map[cluster.Number]time.Duration{cluster.V1: 0, cluster.V2: 5 * time.Second} {
		s := New()
		s.UseVersion(v)
		id := must(t, s, &Grant{TTL: 5}).Lease
		set := func(kind AlarmKind, member uint64, raised bool) time.Duration {
			must(t, s, &SetAlarm{Alarm{kind, member}, raised})
			_, left, _ := s.Peek().TimeToLive(id)
			return left
		}
		s.Advance(time.Second)
		set(NoSpace, 1, true)
		same(t, "after another alarm", set(NoSpace, 1, false), 4*time.Second)
		set(Corrupt, 1, true)
		set(Corrupt, 2, true)
		s.Advance(time.Hour)
		same(t, "while one alarm is left", set(Corrupt, 1, false), time.Duration(0))
		same(t, "after the last", set(Corrupt, 2, false), want)
		settle(s, time.Hour+5*time.Second)
		same(t, "after a silent TTL", s.Peek().Leases(), []int64{})
	}
}
