package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
)

// Options describe a cluster. Only NewMachine is required.
type Options struct {
	Seed uint64
	// Engine is the name of one of engines.All; by default, of the first.
	Engine string
	// Founders is the number of members to begin with: n1, n2 and so on.
	Founders int
	// NewMachine makes an empty state machine, for each boot of each member.
	NewMachine func() machine.StateMachine
	// OpenMachine, if set, makes those of the members instead. They are durable, and each goes on from
	// what the last one that was given the same name has committed.
	OpenMachine func(database string) machine.StateMachine
	// ComparedSlots is that of [replica.Config].
	ComparedSlots int
	// Limits defaults to SmallLimits.
	Limits replica.Limits
	// Writers is sorted, and is for an engine that expects lies.
	Writers         []string
	ElectionTimeout time.Duration
	// SecondClusters excuses wiped founders that bootstrap one.
	SecondClusters bool
	// ByAddress tells each member the others' addresses, and not their names. The founders'
	// addresses then differ from their names, and are in the opposite order.
	ByAddress bool
	// FirstState, unless empty, is the machine's snapshot with which the cluster is founded.
	FirstState []byte
	// OnEvent, if set, gets every event.
	OnEvent func(sim.Event)
	// OnLog, if set, gets each line of the members' logs, at far less cost.
	OnLog func(label, text string)
	// DigestEveryStep compares the machines' states after each command, and not
	// only at snapshots. It is slow, and says exactly where they diverge.
	DigestEveryStep bool
}

// SmallLimits makes segments roll over and snapshots travel within seconds.
func SmallLimits() replica.Limits {
	l := replica.DefaultLimits()
	l.Calls, l.ProposalBytes, l.BatchBytes, l.WindowBytes = 256, 1<<20, 4<<10, 16<<10
	l.CacheBytes, l.SegmentBytes, l.SnapshotBytes, l.ChunkBytes = 4<<10, 16<<10, 64<<10, 1<<10
	return l
}

// A Cluster is a world of members.
type Cluster struct {
	Options
	// Kind is the engine that Options names.
	Kind engines.Kind
	*sim.World
	// Members holds every member that there has ever been.
	Members []*Member
	// Acknowledged counts the proposals and reads that succeeded.
	Acknowledged int
	Hooks

	// InDoubt says that a member's state has been made to diverge, and that the members have
	// yet to agree again. Any of them may be put in quarantine meanwhile.
	InDoubt bool
	// Excuse, if set, takes that damage out of a snapshot before it is compared.
	Excuse func(snapshot []byte) []byte

	// TimeStolen is how far traitors have run log time ahead of every clock, in all.
	TimeStolen time.Duration

	id         uint64         // of the first to be bootstrapped
	version    version.Number // the greatest that any member has applied
	hadSecond  bool           // whose frames are rightly refused, however late they come
	founders   []replica.Peer
	first      datadir.FirstState
	strangers  int           // that have been started
	databases  int           // that have been opened
	betrayed   bool          // some member has been made a traitor
	left       *branch       // see Fork
	rolledBack bool          // some member has been, so the engine's own rules are not watched
	timeLead   time.Duration // see checkStamps
	decided    decidedLog
	protocol   protocol
	watch      protocolWatch
	history    history
	views      []*viewWatch // those that are open
}

// Hooks tell a cluster's users what its members do.
type Hooks struct {
	// OnStatus are called when a member's status changes, as it does after each
	// apply and restore; OnEnd, when its process ends; OnSend, when it sends a
	// packet of some kind. They may make calls and cut links, but inflict other
	// faults only through World.After.
	OnStatus, OnEnd []func(*Member)
	OnSend          []func(from *Member, kind string)
	// OnFrame is OnSend with the packet, and OnState is called as a member enters a
	// State. The same rules hold.
	OnFrame []func(p *sim.Packet, kind string)
	OnState []func(*Member, State)
}

// New returns a cluster whose founders have just been started.
func New(o Options) *Cluster {
	kind, err := engines.Find(o.Engine)
	if err != nil {
		panic(err) // whoever takes the name from a user checks it
	}
	o.Engine, o.Founders = kind.Name, cmp.Or(o.Founders, max(3, kind.MinVoters))
	o.Limits = cmp.Or(o.Limits, SmallLimits())
	o.ElectionTimeout = cmp.Or(o.ElectionTimeout, 250*time.Millisecond)
	c := &Cluster{Options: o, Kind: kind, protocol: protocols[kind.Name], World: sim.New(o.Seed)}
	c.Tracer, c.OnPacket = o.OnEvent, c.sent
	c.Describe = func(p *sim.Packet) (string, uint64) { return c.describe(replica.Peek(p.Frame)) }
	c.watch = c.protocol.newWatch(c)
	if len(o.FirstState) > 0 {
		c.preset()
	}
	for i := range o.Founders {
		m := c.NewMember()
		if o.ByAddress {
			m.Move(process.Address(fmt.Sprint("host", o.Founders-i)))
		}
		c.founders = append(c.founders, m.Peer())
	}
	for _, m := range c.Members {
		m.Join = false
		m.Start()
	}
	return c
}

// NewMember returns a machine with an empty disk, which is not started. When it
// is, it asks to join.
func (c *Cluster) NewMember() *Member {
	name := fmt.Sprint("n", len(c.Members)+1)
	m := &Member{Name: name, Join: true, Node: c.Add(process.Address(name)), cluster: c, journalled: map[string]uint32{}}
	m.Node.Name, m.Key = name, keyring(name).Key()
	m.OnSurvival = m.checkMayGoOn
	c.Members = append(c.Members, m)
	return m
}

// NewObserver returns a machine, not yet started, that follows without a vote.
func (c *Cluster) NewObserver() *Member {
	m := c.NewMember()
	m.Observer = true
	return m
}

// Member returns the member of that name, or nil.
func (c *Cluster) Member(name string) *Member {
	found, _ := lists.Find(c.Members, func(m *Member) bool { return m.Name == name })
	return found
}

// Leader returns the running member that leads in the latest epoch, or nil.
func (c *Cluster) Leader() *Member {
	var leader *Member
	for _, m := range c.Members {
		if m.Leads() && (leader == nil || m.Status.Epoch > leader.Status.Epoch) {
			leader = m
		}
	}
	return leader
}

// Decided returns the highest slot that any member has decided.
func (c *Cluster) Decided() engine.Slot { return engine.Slot(len(c.decided.slots)) }

// LogTime returns that of the highest slot.
func (c *Cluster) LogTime() time.Duration {
	if c.Decided() == 0 {
		return 0
	}
	return c.decided.slots[c.Decided()-1].Time
}

// Memberships returns the latest decided membership, and then every undecided
// one that might yet take its place. It is empty until the cluster has formed.
func (c *Cluster) Memberships() []engine.Membership {
	if len(c.decided.membership.Voters) == 0 {
		return nil
	}
	return append([]engine.Membership{c.decided.membership}, c.watch.undecidedMemberships()...)
}

// Present returns the members that have not been told of their removal.
func (c *Cluster) Present() []*Member {
	return slices.DeleteFunc(slices.Clone(c.Members), (*Member).Removed)
}

// Listed returns the members of the latest decided membership.
func (c *Cluster) Listed() (members []*Member) {
	for entry := range c.decided.membership.All() {
		members = append(members, c.Member(entry.Name))
	}
	return members
}

// Intact reports whether a membership's entry is for a directory that still
// exists, undamaged.
func (c *Cluster) Intact(entry engine.Member) bool {
	m := c.Member(entry.Name) // nil for an entry that has no name yet
	return entry.ID != 0 && m.Incarnation == entry.ID && !m.Damaged
}

// Dependable reports whether a membership's entry is Intact, its member has told no lie, and no state is in doubt.
//
// Where voters may lie, one that is readmitted must also have learnt so. Until then a single honest
// voter may hold the state that it lacks, and nobody can take a snapshot on one voter's word.
func (c *Cluster) Dependable(entry engine.Member) bool {
	m := c.Member(entry.Name)
	return c.Intact(entry) && !m.Traitor && !c.InDoubt && (!c.Kind.Byzantine || m.seated == entry.ID)
}

// HasQuorum reports whether counts holds for a quorum of the voters of every
// membership in Memberships.
func (c *Cluster) HasQuorum(counts func(engine.Member) bool) bool {
	return !slices.ContainsFunc(c.Memberships(), func(m engine.Membership) bool { return !c.protocol.isQuorum(m, counts) })
}
