package synod

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/build"
	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/consensus/replica/apply"
)

// Limits of requests.
const (
	// MaxCommandSize bounds one command, in bytes.
	MaxCommandSize = apply.MaxCommandSize
	// MaxRequestIDSize bounds the id given to [Node.ProposeOnce], in bytes.
	MaxRequestIDSize = apply.MaxRequestIDSize
	// RequestIDLifetime is how long, at least, such an id is remembered.
	RequestIDLifetime = apply.RequestIDLifetime
)

const (
	defaultElectionTimeout = 250 * time.Millisecond
	minElectionTimeout     = 20 * time.Millisecond
	maxElectionTimeout     = time.Minute
	minSegmentBytes        = 64 << 10
	comparedSlots          = 8 << 10
)

// AllWriters lets every node propose, if it is the only one of [Config.Writers]. One
// compromised voter can then write anything.
const AllWriters = replica.AllWriters

// A Peer is a member's name, and the host:port at which the others reach it.
// Members on one machine may all have Unix sockets instead, as "unix://PATH".
type Peer struct {
	Name string
	Addr string
}

// Config describes one member. Name, Dir and Peers are required.
type Config struct {
	// Name is this member's, as it stands in Peers.
	Name string
	// Dir is the data directory. It is made if missing, and locked while in use.
	Dir string
	// Peers lists the initial members, this one included, and must be the same
	// on each. The cluster forms once all have started. From then on the
	// directory holds the membership, and Peers only says where to look for it.
	// Except under "pbft", founders that do not know each other's names may all
	// give the others' addresses as their names.
	Peers []Peer
	// Join makes a member with an empty directory wait to be added to an
	// existing cluster (see [Node.ChangeMembers]). Peers then lists this member
	// and at least one of that cluster.
	Join bool
	// Token tells apart clusters that are founded with equal Peers.
	Token string

	// Listeners accept the other members. By default the node listens on its
	// address in Peers. It closes them when it stops, or fails to start.
	Listeners []net.Listener
	// Dial, if set, opens every connection to another member, given its address. The node adds
	// TLS itself, and without TLS still needs Insecure for addresses beyond loopback. Dial is called
	// from several goroutines, and again after it fails. It must return when ctx ends, which must
	// not affect a connection that it has returned. That needs no deadlines, but its Close must
	// end a Read or Write that waits.
	Dial func(ctx context.Context, addr string) (net.Conn, error)
	// TLS makes members encrypt their connections and prove their names to each
	// other. All have it or none does. The node adds it to Listeners itself.
	TLS *TLS
	// Insecure lets a node without TLS listen and talk beyond loopback, where anyone
	// who can reach it can pose as a member. Otherwise that fails with [ErrExposed].
	Insecure bool
	// ClientAddrs say where this member serves its own clients. They mean nothing
	// to Synod, which shows them in every member's [Status]. At most 16.
	ClientAddrs []string

	// Engine is the consensus protocol: "raft", which is the default, "paxos" or
	// "pbft". With "pbft" fewer than a third of the voters may lie. It takes TLS
	// with Ed25519 keys and 4 to 16 voters, which are fixed at bootstrap.
	Engine string
	// Observer makes this node follow a "pbft" cluster without being a member.
	// It applies only what a quorum has signed, so its callers trust no one voter.
	// Peers then lists every voter, and this node.
	Observer bool
	// Writers names the only nodes of a "pbft" cluster that may propose, voters
	// or observers, or is [AllWriters] alone. A new cluster needs it, the same on each
	// founder. It is fixed from then on, and may be left out.
	Writers []string
	// ElectionTimeout is the least time that a member waits for a silent leader;
	// each wait is drawn from between it and its double. The default is 250 ms,
	// and the least is 20 ms. It should be several round trips.
	ElectionTimeout time.Duration
	// HeartbeatInterval is the longest time for which a leader is silent. The
	// default is a fifth of ElectionTimeout, and the most is half.
	HeartbeatInterval time.Duration
	// SnapshotAfter is how many bytes of log prompt a snapshot, or the size of
	// the last snapshot if that is more. The default is 64 MiB. Half as much log
	// is kept behind a snapshot, for members that are a little late. Up to twice
	// as much more may wait on the disk to be written over.
	SnapshotAfter int64

	// HoldVersion keeps the cluster version as it is, so that the release before this
	// one can still be put back. Without it, the version rises once every member runs
	// a release that speaks the next, and none holds it.
	HoldVersion bool

	// Logger gets a few lines about leaders, snapshots and refused peers. By
	// default they are discarded.
	Logger *slog.Logger
}

// replicaConfig checks c and fills in its defaults.
func (c Config) replicaConfig(sm StateMachine) (replica.Config, error) {
	kind, err := engines.Find(c.Engine)
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, defaultElectionTimeout)
	c.HeartbeatInterval = cmp.Or(c.HeartbeatInterval, c.ElectionTimeout/5)
	if err := cmp.Or(err, c.checkSettings(sm), c.checkPeers(), c.checkTrust(kind)); err != nil {
		return replica.Config{}, err
	}
	if err := c.checkExposure(); err != nil {
		return replica.Config{}, err
	}
	keyring, err := c.bindTLS(kind)
	if err != nil {
		return replica.Config{}, err
	}

	limits := replica.DefaultLimits()
	limits.SnapshotBytes = cmp.Or(c.SnapshotAfter, limits.SnapshotBytes)
	limits.SegmentBytes = min(limits.SegmentBytes, max(limits.SnapshotBytes/2, minSegmentBytes))

	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // documented never to fail
	peers := replicaPeers(c.Peers)
	for i, p := range c.Peers {
		if p.Name == p.Addr && p.Name != c.Name && !kind.Byzantine {
			peers[i].Name = "" // to be learnt
		}
	}
	doubter, _ := sm.(replica.Doubter)
	compared := comparedSlots
	if _, frugal := sm.(machine.Frugal); frugal {
		compared = 0
	}
	var first datadir.FirstState
	if preset, ok := sm.(interface{ FirstState() datadir.FirstState }); ok {
		first = preset.FirstState()
	}
	return replica.Config{
		Self: peers[c.ownIndex()], Dir: c.Dir, Peers: peers, Join: c.Join || c.Observer, Token: c.Token,
		Keyring: keyring, Observer: c.Observer, Writers: slices.Compact(slices.Sorted(slices.Values(c.Writers))),
		Speaks: version.Latest, Build: build.Version(), HoldVersion: c.HoldVersion,
		WritersUnsaid: kind.Byzantine && len(c.Writers) == 0, ClientAddrs: slices.Clone(c.ClientAddrs),
		Machine: sm, Doubter: doubter, FirstState: first, Urgent: apply.UrgencyOf(sm), ComparedSlots: compared,
		EngineName: kind.Name, NewEngine: kind.New, Rand: rand.New(rand.NewChaCha8(seed)),
		ElectionTimeout: c.ElectionTimeout, HeartbeatInterval: c.HeartbeatInterval, Limits: limits, WallClock: time.Now,
	}, nil
}

func (c Config) ownIndex() int {
	return slices.IndexFunc(c.Peers, func(p Peer) bool { return p.Name == c.Name })
}

func (c Config) checkSettings(sm StateMachine) error {
	tooLong := func(addr string) bool { return len(addr) > engine.MaxNameLength }
	_, durable := sm.(DurableMachine)
	_, archives := sm.(ArchivingMachine)
	switch {
	case sm == nil:
		return errors.New("a state machine is required")
	case durable && archives:
		return errors.New("a state machine cannot be both durable and archiving; keep the archive's bytes in its database")
	case slices.Contains(c.Listeners, nil):
		return errors.New("a listener is nil")
	case c.Dir == "":
		return errors.New("a data directory is required")
	case c.ElectionTimeout < minElectionTimeout || c.ElectionTimeout > maxElectionTimeout:
		return fmt.Errorf("the election timeout is %v; it must be from %v to %v", c.ElectionTimeout, minElectionTimeout, maxElectionTimeout)
	case c.HeartbeatInterval < time.Millisecond || c.HeartbeatInterval > c.ElectionTimeout/2:
		return fmt.Errorf("the heartbeat interval is %v; it must be from 1ms to half the election timeout of %v", c.HeartbeatInterval, c.ElectionTimeout)
	case c.SnapshotAfter < 0:
		return errors.New("the log size that prompts a snapshot must not be negative")
	case len(c.ClientAddrs) > apply.MaxClientAddrs || slices.ContainsFunc(c.ClientAddrs, tooLong):
		return fmt.Errorf("a member may publish %d client addresses of up to %d bytes", apply.MaxClientAddrs, engine.MaxNameLength)
	}
	return nil
}

func (c Config) checkPeers() error {
	switch {
	case c.ownIndex() < 0:
		return fmt.Errorf("this member's name, %q, is not in the list of members", c.Name)
	case len(c.Peers) > engine.MaxMembers:
		return fmt.Errorf("a cluster has at most %d members", engine.MaxMembers)
	case c.Join && len(c.Peers) == 1:
		return errors.New("to join a cluster, list at least one of its members beside this one")
	}
	for i, p := range c.Peers {
		if err := p.check(); err != nil {
			return err
		}
		for _, other := range c.Peers[:i] {
			if other.Name == p.Name || other.Addr == p.Addr {
				return fmt.Errorf("members %q at %q and %q at %q must differ in both name and address", other.Name, other.Addr, p.Name, p.Addr)
			}
		}
	}
	return nil
}

func (p Peer) check() error {
	if p.Name == "" || len(p.Name) > engine.MaxNameLength {
		return fmt.Errorf("a member's name takes 1 to %d bytes", engine.MaxNameLength)
	}
	if endpoint.Port(p.Addr) < 0 && !endpoint.IsSocket(p.Addr) || len(p.Addr) > engine.MaxNameLength {
		return fmt.Errorf("the address of member %q is %q; it must be host:port", p.Name, p.Addr)
	}
	return nil
}

func replicaPeers(peers []Peer) []replica.Peer {
	return lists.Map(peers, func(p Peer) replica.Peer { return replica.Peer{Name: p.Name, Addr: process.Address(p.Addr)} })
}

// checkTrust checks the settings that are for an engine that expects lies.
func (c Config) checkTrust(kind engines.Kind) error {
	if !kind.Byzantine {
		if c.Observer || len(c.Writers) > 0 {
			return fmt.Errorf("observers and writers are for the engine pbft, as the members of %s believe each other", kind.Name)
		}
		return nil
	}
	voters := len(c.Peers)
	if c.Observer {
		voters--
	}
	badName := func(name string) bool { return name == "" || len(name) > engine.MaxNameLength }
	switch {
	case voters < kind.MinVoters:
		return fmt.Errorf("engine %s needs %d voters to outvote one that lies, and the list has %d", kind.Name, kind.MinVoters, voters)
	case voters > kind.MaxVoters:
		return fmt.Errorf("engine %s takes %d voters at most, and the list has %d", kind.Name, kind.MaxVoters, voters)
	case c.TLS == nil:
		return fmt.Errorf("engine %s needs TLS between members, as each signs its votes with its certificate's key; synod certs makes them", kind.Name)
	case len(c.Writers) > datadir.MaxWriters || slices.ContainsFunc(c.Writers, badName):
		return fmt.Errorf("there may be %d writers, with names of 1 to %d bytes", datadir.MaxWriters, engine.MaxNameLength)
	case slices.Equal(c.Writers, []string{AllWriters}) && slices.ContainsFunc(c.Peers, func(p Peer) bool { return p.Name == AllWriters }):
		return fmt.Errorf("the writer %q could be the node of that name, or every node; rename it, or leave out the writers if the cluster exists", AllWriters)
	}
	return checkTags(slices.Concat(c.Writers, c.names()))
}

// checkTags refuses the rare names that nodes could not tell apart.
func checkTags(names []string) error {
	for i, name := range names {
		for _, other := range names[:i] {
			if name != other && engine.HashName(name) == engine.HashName(other) {
				return fmt.Errorf("the names %q and %q have the same short hash; change one", other, name)
			}
		}
	}
	return nil
}

func (c Config) names() []string { return lists.Map(c.Peers, func(p Peer) string { return p.Name }) }
