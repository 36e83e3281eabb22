package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/simdisk"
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
	// Damaged says that the disk has been harmed since the member last found it
	// sound. Only then may the member report damage.
	Damaged bool
	// Incarnation is that of the directory, as far as is known; zero if wiped.
	Incarnation engine.NodeID

	cluster *Cluster
	replica *replica.Replica
	willing bool // some boot has let the cluster version rise
	wiped   bool // ever
	machine *machineWatch
	engine  *engineWatch
	calls   []*call
	lies    []*lie
	twin    bool
	branch  *branch // set if the cluster has left this directory's history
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

// Removed reports whether the member stopped because it is one no longer.
func (m *Member) Removed() bool { return errors.Is(m.Err, replica.ErrRemoved) }

// Start boots the member, unless it is running.
func (m *Member) Start() {
	if m.Running() {
		return
	}
	c := m.cluster
	peers := c.founders
	if m.Observer {
		peers = append(slices.Clone(peers), m.Peer())
	} else if m.Join && !c.Kind.Byzantine {
		peers = nil
		for _, other := range c.Members {
			peers = append(peers, other.Peer())
		}
	}
	watched := m.newMachine()
	m.Err, m.engine, m.StartedAt = nil, nil, c.World.Now()
	cfg := replica.Config{
		Self: m.Peer(), Dir: m.Name, Peers: peers, Join: m.Join, ClientAddrs: []string{m.Name + ":client"},
		Machine: watched, Doubter: m, EngineName: c.Engine, NewEngine: m.newEngine, Rand: sim.NewRand(c.World.Rand.Uint64(), 1),
		ElectionTimeout: c.ElectionTimeout, HeartbeatInterval: c.ElectionTimeout / 5, Limits: c.Limits,
		Speaks: m.Speaks, HoldVersion: m.Holds,
		WallClock: func() time.Time { return time.Unix(1<<30, 0).Add(c.World.Now() + m.Skew) },
	}
	if !m.Old() {
		cfg.Urgent = m.machine.urgency()
	}
	if c.Kind.Byzantine {
		cfg.Keyring, cfg.Observer, cfg.Writers = keyring(m.Name), m.Observer, c.Writers
		cfg.WritersUnsaid = m.WritersUnsaid
	}
	m.replica, m.willing = replica.New(cfg), m.willing || !m.Old() && !m.Holds
	m.Node.Start(m.replica, embedder{m})
}

// DoubtsMember implements [replica.Doubter].
func (m *Member) DoubtsMember(uint64) error { return m.Doubt }

// Spoil makes the snapshots of this boot differ from every other member's.
func (m *Member) Spoil() { m.machine.spoilt = spoiltBit }

// NextAddr returns where Relocate would put the member.
func (m *Member) NextAddr() process.Address { return m.Addr + "'" }

// Relocate puts a member that is down at another address. From its next Start it is
// given the others' present addresses, and not those that they were founded with.
func (m *Member) Relocate() {
	m.Move(m.NextAddr())
	m.Join = true
}

// Copy starts a second process at the member's next address, on a copy of its disk as
// after a kill. The copy is not among the cluster's Members, and takes no calls.
func (m *Member) Copy() *Member {
	c := m.cluster
	double := &Member{
		Name: m.Name, Node: c.World.Add(m.NextAddr()), Join: true, Incarnation: m.Incarnation,
		cluster: c, journalled: maps.Clone(m.journalled), twin: true,
	}
	m.Damaged = true // it may be taken for an old copy of the other
	double.Node.Name, double.Disk = m.Name, m.Disk.Clone(c.World.Rand)
	double.Disk.Crash()
	double.Start()
	return double
}

// BeginOld kills a member that has yet to do anything, and has it run the last release instead.
func (m *Member) BeginOld() {
	m.Speaks, m.willing = version.V1, false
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
			c.World.After(c.World.Network.Latency.Draw(c.World.Rand), func() { other.Submit(process.Gone{Addr: m.Addr}) })
		}
	}
}

// Wipe kills the member and empties its disk.
func (m *Member) Wipe() {
	m.Kill()
	m.Disk.Wipe()
	m.Incarnation, m.Damaged, m.wiped, m.branch = 0, false, true, nil
}

// Rot flips a bit somewhere in one of the member's files. It spares an archive,
// which no boot reads, so that nothing claims to repair it.
func (m *Member) Rot(file string) {
	if strings.HasPrefix(file, "archive-") {
		return
	}
	if _, err := m.Disk.RotAnywhere(file); err == nil {
		m.Damaged = true
	}
}

// JournalFiles returns the names of the present journal's files, oldest first.
func (m *Member) JournalFiles() []string {
	return slices.DeleteFunc(m.Disk.Names(), func(name string) bool {
		owner, ok := journal.Owner(name)
		return !ok || engine.NodeID(owner) != m.Incarnation
	})
}

// LastRecord finds the last good record of a stopped member's journal, and its file.
func (m *Member) LastRecord() (file string, last journal.Location, ok bool) {
	owner := uint64(m.Incarnation)
	log, err := journal.Inspect(m.Disk.Clone(m.cluster.World.Rand), owner, func(_ journal.Record, at journal.Location) error {
		last = at
		return nil
	})
	return journal.SegmentName(owner, last.Segment), last, err == nil && log.Close() == nil && last.Size > 0
}

// embedder is a member as its node sees it.
type embedder struct{ *Member }

func (m embedder) Output(value any) {
	switch v := value.(type) {
	case *replica.Status:
		if !m.Second() {
			m.statusChanged(v)
		}
	case replica.Request:
		m.answered(v)
	}
}

func (m *Member) statusChanged(s *replica.Status) {
	c, old := m.cluster, m.Status
	m.Status = *s
	if s.Recovered && !old.Recovered {
		if m.Incarnation != 0 && s.Incarnation != m.Incarnation && !m.Damaged {
			c.Violate(NoFalseAlarm, "%s gave up a data directory that nothing had harmed", m.Name)
		}
		m.Incarnation, m.Damaged = s.Incarnation, false
	}
	if m.Old() && s.Version > m.Speaks {
		c.Violate(VersionHeld, "%s applied cluster version %d, which its release does not speak", m.Name, s.Version)
	}
	if s.Version > c.version {
		c.checkRise(m)
	}
	if s.Health != old.Health {
		c.checkConflicts(m)
	}
	if s.Faults != old.Faults {
		c.checkSuspects(m)
	}
	if c.Tracer != nil {
		c.traceState(m)
	}
	if m.twin {
		return
	}
	for _, hook := range c.OnStatus {
		hook(m)
	}
}

// checkRise holds the first member that applies a version to every member's consent.
func (c *Cluster) checkRise(first *Member) {
	c.version = first.Status.Version
	for _, seat := range first.Status.Members {
		if c.version > version.V1 && seat.Voter && !c.Member(seat.Name).willing {
			c.Violate(VersionHeld, "the cluster version rose to %d, though %s has always held it or run the last release", c.version, seat.Name)
		}
	}
}

// countedLogs maps the start of a log line to the path that it reports.
var countedLogs = [][2]string{
	{"took a snapshot", PathSnapshot},
	{"installed a snapshot", PathInstall},
	{"a fetched snapshot is damaged", PathBadSnapshot},
	{"the data directory", PathRepair},
	{"readmitting", PathReadmission},
	{"the cluster version has risen", PathVersionRaised},
	{"a voter has equivocated", PathEquivocation},
	{"a peer sent what no honest one does", PathForgery},
}

func (m embedder) Log(line process.Log) {
	c := m.cluster
	for _, counted := range countedLogs {
		if strings.HasPrefix(line.Message, counted[0]) {
			c.Count(counted[1])
		}
	}
	if c.Tracer != nil {
		c.Trace(sim.Event{Type: "log", Node: m.Label, Text: strings.TrimSpace(fmt.Sprintln(append([]any{line.Message}, line.Attrs...)...))})
	}
}

func (m embedder) Hangup(reason string) {
	if !m.cluster.hadSecond || reason != "it belongs to another cluster" {
		m.cluster.Violate(NoFalseAlarm, "%s refused an honest peer: %s", m.Name, reason)
	}
}

func (m embedder) Ended(err error) {
	c := m.cluster
	m.Err, m.Status = err, replica.Status{}
	switch {
	case errors.Is(err, simdisk.ErrCrashed), errors.Is(err, replica.ErrStopped):
	case errors.Is(err, simdisk.ErrIO), errors.Is(err, simdisk.ErrFull):
		c.Count(PathDiskHalt)
	case errors.Is(err, replica.ErrDamaged) && m.Damaged:
	case errors.Is(err, replica.ErrSecondCluster) && m.Second():
	case errors.Is(err, version.ErrTooNew) && m.Old() && m.engine == nil: // the real one would notice nothing later
	case errors.Is(err, journal.ErrVersion) && m.Damaged:
	case errors.Is(err, replica.ErrDataLost) && !c.quorumIsIntact():
	case errors.Is(err, replica.ErrNoWriters) && m.WritersUnsaid && m.Status.ClusterID == 0:
	case errors.Is(err, replica.ErrMisplaced) && (c.isMisplaced(m.Member) || m.twin && !m.Traitor):
	case errors.Is(err, replica.ErrRemoved) && c.decided.wasRemoved(m.Incarnation):
		c.Count(PathMemberRemoved)
	case m.machine.restoreErr != nil:
		c.Violate(SnapshotFidelity, "the state machine of %s could not restore a snapshot: %v", m.Name, m.machine.restoreErr)
	default:
		c.Violate(NoFalseAlarm, "%s halted: %v", m.Name, err)
	}
	m.checkViewsAreClosed()
	if m.abandonCalls(); m.twin {
		return
	}
	for _, hook := range c.OnEnd {
		hook(m.Member)
	}
}

// Intact reports whether a membership's entry is for a directory that still
// exists, unharmed.
func (c *Cluster) Intact(seat engine.Member) bool {
	m := c.Member(seat.Name) // nil for a seat that has no name yet
	return seat.ID != 0 && m.Incarnation == seat.ID && !m.Damaged
}

func (c *Cluster) isMisplaced(m *Member) bool {
	seat, _ := c.decided.membership.Named(m.Name)
	return seat.Addr != m.Addr
}

// HasQuorum reports whether counts holds for a quorum of the voters of every
// membership in Memberships.
func (c *Cluster) HasQuorum(counts func(engine.Member) bool) bool {
	return !slices.ContainsFunc(c.Memberships(), func(m engine.Membership) bool { return !c.protocol.isQuorum(m, counts) })
}

func (c *Cluster) quorumIsIntact() bool { return c.HasQuorum(c.Intact) }

// Dependable reports whether a membership's entry is Intact, and its member has told no lie.
func (c *Cluster) Dependable(entry engine.Member) bool {
	return c.Intact(entry) && !c.Member(entry.Name).Traitor
}
