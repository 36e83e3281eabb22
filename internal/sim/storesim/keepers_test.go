package storesim

import (
	"fmt"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// Sizes, limits and bandwidth are all this much below the real ones, which keeps the times.
const (
	scale     = 64
	bulkValue = 1 << 20 / scale
	slowLink  = 12_000_000 / scale
	bulkCalls = 40
)

func scaledLimits() replica.Limits {
	l := replica.DefaultLimits()
	for _, bytes := range []*int64{&l.ProposalBytes, &l.BatchBytes, &l.WindowBytes, &l.CarryBytes, &l.CacheBytes, &l.SegmentBytes, &l.SnapshotBytes, &l.ChunkBytes} {
		*bytes /= scale
	}
	return l
}

// onEachEngine runs a test for each engine and each of the named cases.
func onEachEngine[T any](t *testing.T, cases map[string]T, test func(*stage, T)) {
	for _, engine := range engines.Names() {
		for name, c := range cases {
			t.Run(engine+"/"+name, func(t *testing.T) {
				test(newStageOf(t, cluster.Options{Engine: engine, Limits: scaledLimits()}, nil), c)
			})
		}
	}
}

// keepEverywhere has a lease kept through each member.
func (s *stage) keepEverywhere(ttl time.Duration) {
	for _, m := range s.Members {
		k := s.keep(ttl, m)
		s.until("a renewal", func() bool { return k.held })
	}
}

// flood has callers put large values, one after another, and counts those that succeed.
func (s *stage) flood(callers int, through ...*cluster.Member) (done *int) {
	done = new(int)
	var put func(*cluster.Member)
	put = func(m *cluster.Member) {
		req := &store.Put{Key: []byte("bulk"), Value: make([]byte, bulkValue)}
		m.Propose(s.NewCommand(store.Encode(req)), 7*time.Second, func(_ []byte, err error) {
			pause := time.Second
			if err == nil {
				*done, pause = *done+1, time.Millisecond
			}
			s.After(pause, func() { put(m) })
		})
	}
	for i := range callers {
		put(through[i%len(through)])
	}
	return done
}

// expectAnswers requires that no holder had to wait so long that it would have given up.
func (s *stage) expectAnswers() {
	s.t.Helper()
	s.expect("")
	for _, k := range s.keepers {
		if !k.held || k.unheard > k.ttl/2 {
			s.t.Errorf("the holder on %s went unanswered for %v", k.through.Name, k.unheard)
		}
	}
}

func TestRenewalsOvertakeBulkWrites(t *testing.T) {
	onEachEngine(t, map[string]func(*stage) *int{
		"at the leader":  func(s *stage) *int { return s.flood(bulkCalls, s.Leader()) },
		"at a follower":  func(s *stage) *int { return s.flood(bulkCalls, s.others(s.Leader())[0]) },
		"at all":         func(s *stage) *int { return s.flood(bulkCalls, s.Members...) },
		"beyond a limit": func(s *stage) *int { return s.flood(2*bulkCalls, s.others(s.Leader())[0]) },
	}, func(s *stage, flood func(*stage) *int) {
		const length = 12 * time.Second
		s.Network.Bandwidth = slowLink
		for len(s.keepers) < 20 {
			s.keepEverywhere(5 * time.Second)
			s.Run(230 * time.Millisecond)
		}
		epoch, done := s.epoch, flood(s)
		s.Run(length / 2)
		s.keepEverywhere(5 * time.Second)
		s.Run(length / 2)
		if s.expectAnswers(); s.epoch != epoch {
			s.t.Errorf("the load has cost %d leaders their office", s.epoch-epoch)
		}
		if least := int(length.Seconds()) * slowLink / bulkValue * 3 / 4; *done < least {
			s.t.Errorf("%d puts succeeded, want %d at least", *done, least)
		}
	})
}

func TestSessionsAndChangesOvertakeBulkWrites(t *testing.T) {
	onEachEngine(t, map[string]int{"at the leader": bulkCalls}, func(s *stage, callers int) {
		s.Network.Bandwidth = slowLink
		s.flood(callers, s.Leader())
		s.Run(2 * time.Second)
		soon := func(what string, holds func() bool) {
			if !s.RunUntil(2*time.Second, holds) {
				s.t.Fatalf("%s waits behind the writes (violation: %v)", what, s.Violation)
			}
		}
		m := s.others(s.Leader())[0]
		m.Kill()
		m.Start()
		soon("a session", func() bool { return m.Status.Ready })
		if s.Kind.Byzantine {
			return // its members are fixed
		}
		changed := false
		m.ChangeMembers(replica.Change{Learners: []replica.Peer{s.NewMember().Peer()}}, 0, func(err error) { changed = err == nil })
		soon("a change of members", func() bool { return changed })
	})
}

func slowState(d time.Duration, members ...*cluster.Member) {
	for _, m := range members {
		m.JobTime[process.LaneState] = sim.Span{Least: d, Most: d}
	}
}

// oneSlowJob makes the next job of each member's state machine take so long.
func (s *stage) oneSlowJob(d time.Duration, members ...*cluster.Member) {
	slowState(d, members...)
	s.write(s.Leader(), &store.Put{Key: []byte("long")}, nil)
	s.Run(d)
	slowState(time.Millisecond, members...)
}

func TestAMemberThatLagsAnswersRenewals(t *testing.T) {
	onEachEngine(t, map[string]func(*stage) *cluster.Member{
		"the leader": func(s *stage) *cluster.Member { return s.Leader() },
		"a follower": func(s *stage) *cluster.Member { return s.others(s.Leader())[0] },
	}, func(s *stage, choose func(*stage) *cluster.Member) {
		s.keepEverywhere(3 * time.Second)
		abandoned := s.lease()
		s.oneSlowJob(8*time.Second, choose(s))
		if s.expectAnswers(); !s.hasEnded(abandoned) {
			s.t.Error("one slow machine keeps an abandoned lease alive")
		}
		s.finishClean()
	})
}

const outage = 6 * time.Second

func (s *stage) during(length time.Duration, members []*cluster.Member, fault func(*cluster.Member) (heal func())) {
	for _, m := range members {
		defer fault(m)()
	}
	s.Run(length)
}

// restartAll has each member take load(its place) over its first job, which is a restore or a replay.
func (s *stage) restartAll(load func(i int) time.Duration) {
	for _, m := range s.Members {
		m.Kill()
	}
	for i, m := range s.Members {
		slowState(load(i), m)
		m.Start()
	}
	s.Run(200 * time.Millisecond)
	slowState(time.Millisecond, s.Members...)
	for _, m := range s.Members {
		s.until("a recovery", func() bool { return m.Status.Recovered })
	}
}

func TestAnOutageDoesNotCount(t *testing.T) {
	stall := func(m *cluster.Member) func() { return m.StallDisk() }
	onEachEngine(t, map[string]func(*stage){
		"a replay": func(s *stage) { s.restartAll(func(int) time.Duration { return outage }) },
		"uneven replays": func(s *stage) {
			s.restartAll(func(i int) time.Duration { return outage + time.Duration(i)*1500*time.Millisecond })
		},
		"a snapshot's load": func(s *stage) {
			for s.Leader().Status.SnapshotSlot == 0 {
				s.do(&store.Put{Key: []byte("bulk"), Value: make([]byte, 8*bulkValue)})
			}
			s.Run(time.Second)
			s.restartAll(func(int) time.Duration { return outage })
		},
		"a long command": func(s *stage) { s.oneSlowJob(outage, s.Members...) },
		"hung disks":     func(s *stage) { s.during(outage, s.Members, stall) },
		"hung followers": func(s *stage) { s.during(outage, s.others(s.Leader()), stall) },
		"all are frozen": func(s *stage) { s.during(outage, s.Members, func(m *cluster.Member) func() { return m.Pause() }) },
		"no quorum":      func(s *stage) { s.during(outage, s.Members, s.isolate) },
		"a clogged link": func(s *stage) {
			s.Network.Bandwidth = bulkValue / int(outage.Seconds())
			s.write(s.Leader(), &store.Put{Key: []byte("bulk"), Value: make([]byte, bulkValue)}, nil)
			s.Run(outage)
			s.Network.Bandwidth = 0
		},
	}, func(s *stage, fail func(*stage)) {
		s.keepEverywhere(2 * time.Second)
		for _, m := range s.Members {
			s.keep(2*time.Second, m).waits = true
		}
		s.Run(time.Second)
		abandoned := s.lease()
		fail(s)
		s.until("the end of an abandoned lease", func() bool { return s.hasEnded(abandoned) })
		s.Run(3 * time.Second)
		s.finishClean()
	})
}

func TestAbandonedLeaseEndsDespiteRestarts(t *testing.T) {
	onEachEngine(t, map[string]time.Duration{"each within the grace": 3 * time.Second}, func(s *stage, load time.Duration) {
		h := s.lease()
		for restarts := 0; !s.hasEnded(h); restarts++ {
			if restarts > 5 {
				s.t.Fatalf("the lease has outlived %d restarts (violation: %v)", restarts, s.Violation)
			}
			s.restartAll(func(int) time.Duration { return load })
			s.Run(load / 2)
		}
		s.finishClean()
	})
}

func TestLeasesAreKeptBesideTheLastRelease(t *testing.T) {
	for _, engine := range engines.Names() {
		t.Run(engine, func(t *testing.T) {
			s := beginStage(t, cluster.Options{Engine: engine, Limits: scaledLimits()}, nil)
			old := s.Members[len(s.Members)-1]
			old.Kill()
			old.Speaks = version.V1
			old.Start()
			s.awaitLeader()
			if s.Leader() == old {
				old.TransferLeadership("", 0, func(error) {})
				s.until("another leader", func() bool { return s.Leader() != nil && s.Leader() != old })
			}
			s.Network.Bandwidth = slowLink
			for _, m := range s.others(old) {
				s.keep(5*time.Second, m)
			}
			s.flood(bulkCalls, s.Members...)
			s.Run(10 * time.Second)
			if s.expectAnswers(); old.Status.Version != version.V1 {
				t.Errorf("the cluster has version %d", old.Status.Version)
			}
		})
	}
}

// forgetful is a store that acknowledges renewals for only so long.
type forgetful struct {
	*server
	until time.Duration
}

func (f forgetful) Apply(cmd machine.Command) []byte {
	if cmd.Time > f.until {
		cmd.Data = store.Encode(&store.Tick{})
	}
	return f.server.Apply(cmd)
}

func TestLeaseCheckerCatchesALostRenewal(t *testing.T) {
	for until, want := range map[time.Duration]string{time.Hour: "", 3 * time.Second: LeaseHeld} {
		t.Run(fmt.Sprint(until), func(t *testing.T) {
			s := newStage(t, func(s *server) machine.StateMachine { return forgetful{s, until} })
			s.keep(2*time.Second, s.Leader())
			s.Run(6 * time.Second)
			s.expect(want)
		})
	}
}

// A member times its recovery, and so its grace, by its own clock.
func TestAClockJumpDuringRecoveryIsNoLateLease(t *testing.T) {
	s := newStageOf(t, cluster.Options{Founders: 1}, nil)
	h, m := s.lease(), s.Leader()
	m.Kill()
	slowState(100*time.Millisecond, m)
	m.Start()
	s.Run(50 * time.Millisecond)
	if m.Status.Recovered {
		t.Fatal("the recovery is over before the jump")
	}
	m.JumpClock(1500 * time.Millisecond)
	slowState(time.Millisecond, m)
	for range 100 {
		s.write(m, &store.Put{Key: []byte("c")}, nil)
		s.Run(50 * time.Millisecond)
	}
	if s.expect(""); !s.hasEnded(h) {
		t.Error("the lease has outlived its TTL and the longest grace")
	}
}

// unhurried is a store whose renewals overtake nothing.
type unhurried struct{ *server }

func (unhurried) Urgent([]byte) bool { return false }

func TestLeaseCheckerBlamesALeaderThatPutsWritesFirst(t *testing.T) {
	for want, wrap := range map[string]func(*server) machine.StateMachine{
		"": nil, LeaseHeld: func(s *server) machine.StateMachine { return unhurried{s} },
	} {
		s := newStageOf(t, cluster.Options{Limits: scaledLimits()}, wrap)
		k := s.keep(2*time.Second, nil)
		s.until("a renewal", func() bool { return k.held })
		s.Network.Bandwidth = slowLink
		s.flood(bulkCalls, s.Members...)
		s.flood(bulkCalls, s.Leader())
		s.Run(4 * time.Second)
		s.expect(want)
	}
}

// Each outage may count for 750 ms, so a few in a row end any lease.
func TestOutagesInARowMayEndALeaseThatIsRenewed(t *testing.T) {
	s := newStageOf(t, cluster.Options{Founders: 1}, nil)
	k := s.keep(2*time.Second, nil)
	s.until("a renewal", func() bool { return k.held })
	for range 3 {
		s.Leader().JumpClock(time.Second)
		s.Run(50 * time.Millisecond)
	}
	if s.expect(""); !k.lost {
		t.Error("the lease has not ended")
	}
	s.finishClean()
}
