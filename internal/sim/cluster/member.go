package cluster

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
)

// A Member is one machine of a cluster, through all its boots.
type Member struct {
	Name string
	// Node gives the faults that need no bookkeeping here: Kill, PowerCut,
	// Pause, StallDisk, Cut, the clock's and most of the disk's.
	*sim.Node
	// Join is the setting for the next Start.
	Join bool
	// Holds is that of --hold-version. With Node.Speaks, it is read at the next Start.
	Holds bool
	// Observer says that it is no member, and follows an engine that expects lies.
	Observer bool
	// WritersUnsaid is a setting for the next Start too.
	WritersUnsaid bool
	// Skew is how far its wall clock is ahead of the world's.
	Skew time.Duration
	// Traitor says that it has been made to lie, now or earlier.
	Traitor bool
	// Doubt is what its machine says against it, as a [replica.Doubter].
	Doubt error
	// Status is the latest of this boot; zero while the member is down.
	Status replica.Status
	// StartedAt is when this boot began.
	StartedAt time.Duration
	// Err is why the last process ended.
	Err error
	// Damaged says that the disk has been damaged since the member last found it
	// sound. Only then may the member report damage.
	Damaged bool
	// Incarnation is that of the directory, as far as is known; zero if wiped.
	Incarnation engine.NodeID

	cluster  *Cluster
	replica  *replica.Replica
	willing  bool // some boot has let the cluster version rise
	wiped    bool // ever
	garbled  bool // likewise
	machine  *machineWatch
	engine   *engineWatch
	database database
	calls    pendingCalls
	liar     liar
	twin     bool
	owed     diskWatch
	second   secondLife
	traced   tracedState
	branch   *branch // set if the cluster has left this directory's history
	// seated is the last incarnation that has learnt that it is a voter.
	seated engine.NodeID
	// retired and rolledBack are set for good, by Retire and RollBack.
	retired, rolledBack bool
	// journalled has the checksum of each batch that any boot has written, by
	// its record's head, since a replay does not show the batch.
	journalled map[string]uint32
}

// Peer returns the member's name and address.
func (m *Member) Peer() replica.Peer { return replica.Peer{Name: m.Name, Addr: m.Addr} }

// Machine returns the state machine of the present or last boot.
func (m *Member) Machine() machine.StateMachine { return m.machine.inner }

// Leads reports whether the member believes that it leads.
func (m *Member) Leads() bool { return m.Status.Leader.Name == m.Name }

// Old reports whether the member stands in for the release before this one.
func (m *Member) Old() bool { return m.Speaks != 0 && m.Speaks < version.Latest }

// Removed reports whether the member stopped because it is one no longer, or has been retired.
func (m *Member) Removed() bool { return m.retired || errors.Is(m.Err, replica.ErrRemoved) }

// NamesOf returns the voters, or else the learners, of the membership that the member has applied.
func (m *Member) NamesOf(voters bool) (names []string) {
	for _, entry := range m.Status.Members {
		if entry.Voter == voters {
			names = append(names, entry.Name)
		}
	}
	return names
}

// Conflicts returns the nodes whose history the member reports to conflict with its own.
func (m *Member) Conflicts() []string {
	if m.Status.Health == nil {
		return nil
	}
	return m.Status.Health.Conflicts
}

// Differing returns the members whose results this one reports to differ from its own.
func (m *Member) Differing() (names []string) {
	if m.Status.Health == nil {
		return nil
	}
	for _, p := range m.Status.Health.Peers {
		if p.Differs {
			names = append(names, p.Name)
		}
	}
	return names
}

// Start boots the member, unless it is running.
func (m *Member) Start() {
	if m.Running() {
		return
	}
	m.second.booting()
	c := m.cluster
	peers := c.founders
	if m.Observer {
		peers = append(slices.Clone(peers), m.Peer())
	} else if m.Join && !c.Kind.Byzantine {
		peers = lists.Map(c.Members, (*Member).Peer)
	}
	if c.ByAddress {
		peers = lists.Map(peers, func(p replica.Peer) replica.Peer {
			if p.Name != m.Name {
				p.Name = ""
			}
			return p
		})
	}
	m.machine = &machineWatch{member: m, inner: m.openMachine(), archive: archive.New(nil), unwatched: m.retired}
	m.Err, m.engine, m.StartedAt = nil, nil, c.Now()
	cfg := replica.Config{
		Self: m.Peer(), Dir: m.Name, Peers: peers, Join: m.Join, ClientAddrs: []string{m.Name + ":client"},
		Machine: Like(m.machine.inner, m.machine), Doubter: m, EngineName: c.Engine, NewEngine: m.newEngine, Rand: sim.NewRand(c.Rand.Uint64(), 1),
		ElectionTimeout: c.ElectionTimeout, HeartbeatInterval: c.ElectionTimeout / 5, Limits: c.Limits,
		Speaks: m.Speaks, HoldVersion: m.Holds,
		WallClock: m.WallClock, FirstState: c.first, ComparedSlots: c.ComparedSlots,
	}
	if !m.Old() {
		cfg.Urgent = m.machine.urgency()
	}
	if c.Kind.Byzantine {
		cfg.Keyring, cfg.Observer, cfg.Writers = keyring(m.Name), m.Observer, c.Writers
		cfg.WritersUnsaid = m.WritersUnsaid
	}
	m.replica, m.willing = replica.New(cfg), m.willing || !m.Old() && !m.Holds
	m.Node.Start(m.replica, memberWatch{m})
	m.enter(Recovering)
}

// WallClock reads the time of day.
func (m *Member) WallClock() time.Time { return time.Unix(1<<31, 0).Add(m.cluster.Now() + m.Skew) }

// DoubtsMember implements [replica.Doubter].
func (m *Member) DoubtsMember(id uint64) error {
	if doubter, ok := m.machine.inner.(replica.Doubter); ok && m.Doubt == nil {
		return doubter.DoubtsMember(id)
	}
	return m.Doubt
}

// GroundsAgainst implements [replica.Recaller].
func (m *Member) GroundsAgainst(id uint64) string {
	if recaller, ok := m.machine.inner.(replica.Recaller); ok {
		return recaller.GroundsAgainst(id)
	}
	return ""
}

// RecallGrounds implements [replica.Recaller].
func (m *Member) RecallGrounds(id uint64, grounds string) {
	if recaller, ok := m.machine.inner.(replica.Recaller); ok {
		recaller.RecallGrounds(id, grounds)
	}
}

// Spoil makes the snapshots of this boot differ from every other member's.
func (m *Member) Spoil() { m.machine.spoilt = spoiltBit }

// Garble changes a byte in the next result of this boot that has one. The checkers are not shown that.
func (m *Member) Garble() { m.machine.garbles, m.garbled = true, true }

// NextAddr returns where Relocate would put the member.
func (m *Member) NextAddr() process.Address { return m.Addr + "'" }

// Relocate puts a member that is down at another address. From its next Start it is
// given the others' present addresses, and not those that they were bootstrapped with.
func (m *Member) Relocate() {
	m.Move(m.NextAddr())
	m.Join = true
}

// Copy starts a second process at the member's next address, on a copy of its disk as
// after a kill. The copy is not among the cluster's Members, and takes no calls.
func (m *Member) Copy() *Member {
	c := m.cluster
	double := &Member{
		Name: m.Name, Node: c.Add(m.NextAddr()), Join: true, Incarnation: m.Incarnation,
		cluster: c, journalled: maps.Clone(m.journalled), twin: true,
	}
	m.Damaged = true // it may be taken for an old copy of the other
	double.Node.Name, double.Disk = m.Name, m.Disk.Clone(c.Rand)
	double.Disk.Crash()
	double.Start()
	return double
}

// Unstart kills a member that has yet to do anything, so that its next start counts as its first.
func (m *Member) Unstart() {
	m.willing = false
	m.Kill()
}

// Stop asks the member to seal its journal and halt.
func (m *Member) Stop() { m.Submit(replica.Stop{}) }

// SeemGone tells the other members, each a little later, that this one's process
// has ended. It need not be true.
func (m *Member) SeemGone() {
	c := m.cluster
	for _, other := range c.Members {
		if other != m {
			c.After(c.Network.Latency.Draw(c.Rand), func() { other.Submit(process.Gone{Addr: m.Addr}) })
		}
	}
}

// Wipe kills the member and empties its disk.
func (m *Member) Wipe() {
	m.Kill()
	m.Disk.Wipe()
	m.mayDropDatabase()
	m.Incarnation, m.Damaged, m.wiped, m.branch = 0, false, true, nil
	m.second = secondLife{}
	m.trace(0, sim.State{Role: "blank"})
}
