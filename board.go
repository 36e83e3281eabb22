package synod

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/consensus/replica/health"
)

// A board shows the replica's latest status to other goroutines.
type board struct {
	latest                 atomic.Pointer[posted]
	changed, leaderChanged broadcast
	source                 *replica.Status         // of latest; only post uses it
	endServing             context.CancelCauseFunc // likewise
}

type posted struct {
	Status
	recovered, ready bool
	health           *health.Report
	leaderChanges    uint64
	serving          context.Context
}

func newBoard(cfg replica.Config) *board {
	b := &board{source: new(replica.Status)}
	self := Member{Name: cfg.Self.Name, Addr: string(cfg.Self.Addr), ClientAddrs: cfg.ClientAddrs, Started: true}
	status := Status{Self: self, Engine: cfg.EngineName, Release: releaseOf(cfg.Release()), Observer: cfg.Observer, Tolerates: -1}
	b.latest.Store(&posted{serving: b.renewServing(nil), Status: status})
	return b
}

func (b *board) post(s *replica.Status) {
	old := b.latest.Load()
	next := *old
	next.recovered, next.ready, next.ClusterVersion = s.Recovered, s.Ready, int(s.Version)
	next.ClusterID, next.Term, next.WaitingFor = s.ClusterID, s.Epoch, s.WaitingFor
	next.Decided, next.Applied, next.SnapshotSlot = uint64(s.Decided), uint64(s.Applied), uint64(s.SnapshotSlot)
	if s.Listing != b.source.Listing || s.Leader != b.source.Leader {
		next.list(s)
	}
	if s.Faults != b.source.Faults {
		next.Suspects = nil
		for _, suspect := range s.Suspects {
			next.Suspects = append(next.Suspects, Suspect(suspect))
		}
	}
	if s.Health != b.source.Health {
		next.health, next.Tolerates, next.Peers = s.Health, s.Health.Tolerates, peerStatuses(s.Health)
		next.Conflicts = s.Health.Conflicts
	}
	next.leaderChanges, next.Diverged = s.LeaderChanges, s.Diverged
	if !errors.Is(s.Quarantine, b.source.Quarantine) {
		b.endServing(s.Quarantine)
		next.serving = b.renewServing(s.Quarantine)
	}
	b.source = s
	b.latest.Store(&next)
	b.changed.fire()
	if !sameLeadership(next.Status, old.Status) {
		b.leaderChanged.fire()
	}
}

// renewServing returns a context that has ended if there is a quarantine.
func (b *board) renewServing(quarantine error) (serving context.Context) {
	serving, b.endServing = context.WithCancelCause(context.Background())
	if quarantine != nil {
		b.endServing(quarantine)
	}
	return serving
}

// retire posts the last status. A member that has stopped knows no leader, and
// above all must not go on saying that it leads.
func (b *board) retire() {
	last := *b.latest.Load()
	last.Leader, last.ready = Member{}, false
	b.latest.Store(&last)
	b.changed.fire()
	b.leaderChanged.fire()
}

// list fills in the members, this one and the leader.
func (p *posted) list(s *replica.Status) {
	p.Members, p.Leader = nil, Member{}
	p.Self.ID, p.Self.Voter = datadir.MemberID(s.ClusterID, p.Self.Name), false
	if l := s.Leader; l.Name != "" { // it may be too new to be among the members
		p.Leader = Member{ID: s.LeaderID, Name: l.Name, Addr: string(l.Addr), Voter: true, Started: true}
	}
	for _, m := range s.Members {
		member := Member{
			ID: m.ID, Name: m.Name, Addr: string(m.Addr), ClientAddrs: m.ClientAddrs,
			Voter: m.Voter, Candidate: m.Candidate, Started: m.Started,
		}
		p.Members = append(p.Members, member)
		if m.Name == p.Self.Name {
			p.Self.ID, p.Self.Voter, p.Self.Candidate = m.ID, m.Voter, m.Candidate
		}
		if m.Name == p.Leader.Name {
			p.Leader = member
		}
	}
}

// A broadcast wakes everyone who waits, and costs little when nobody does.
type broadcast struct {
	mu      sync.Mutex
	waiting chan struct{}
}

// next returns a channel that the next fire closes.
func (b *broadcast) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = make(chan struct{})
	}
	return b.waiting
}

func (b *broadcast) fire() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting != nil {
		close(b.waiting)
		b.waiting = nil
	}
}
