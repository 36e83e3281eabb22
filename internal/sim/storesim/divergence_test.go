package storesim

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

func storeID(m *cluster.Member) uint64 { return datadir.MemberID(m.Status.ClusterID, m.Name) }

// compare begins a corruption check, in which the first members report the digests that are spelt.
func (s *stage) compare(members []*cluster.Member, digests string) {
	s.t.Helper()
	req := new(store.StartCheck)
	for _, m := range members {
		req.Members = append(req.Members, store.Participant{ID: storeID(m), Voter: true})
	}
	s.do(req)
	slot := serverOf(s.Leader()).Peek().CorruptionCheck().Began.Slot
	for i := range digests {
		s.do(&store.Report{Slot: slot, Member: storeID(members[i]), Digest: store.Digest{digests[i]}})
	}
	s.Run(time.Second)
}

func (s *stage) expectRead(m *cluster.Member, want error) {
	s.t.Helper()
	got, answered := error(nil), false
	m.Read(5*time.Second, func(err error) { got, answered = err, true })
	if s.until("a read", func() bool { return answered }); !errors.Is(got, want) {
		s.t.Fatalf("a read on %s ended with %v, want %v", m.Name, got, want)
	}
}

func TestARestartFromASnapshotIsNoAcquittal(t *testing.T) {
	for name, digests := range map[string]string{"outvoted": "baa", "no majority": "abc"} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t, nil)
			m := s.others(s.Leader())[0]
			members := append([]*cluster.Member{m}, s.others(m)...)
			restart := func() {
				m.Snapshot(0, func(error) {})
				s.until("a snapshot", func() bool { return m.Status.SnapshotSlot >= m.Status.Applied })
				m.PowerCut()
				m.Start()
				s.Run(time.Second)
			}
			s.compare(members, digests)
			s.do(&store.SetAlarm{Alarm: store.Alarm{Kind: store.Corrupt, Member: storeID(m)}})
			s.compare(members, "")
			for range 2 {
				restart()
				s.expectRead(m, replica.ErrQuarantined)
			}

			s.compare(members, "aaa")
			s.expectRead(m, nil)
			s.compare(members, "")
			restart()
			s.expectRead(m, nil)
			if names := m.Disk.Names(); slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "doubt-") }) {
				t.Errorf("after its acquittal %s holds %v", m.Name, names)
			}
			s.expect("")
		})
	}
}
