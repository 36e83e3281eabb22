package replica

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/replica/health"
	"github.com/synod/synod/internal/consensus/replica/upgrade"
)

// A Peer is a member as an operator names it.
type Peer = datadir.Peer

// Config describes one member. Its maker has checked it.
type Config struct {
	Self Peer
	// Dir is what messages call the data directory.
	Dir string
	// Peers are the initial members, or with Join, whom to ask for admission.
	// The names of the others may be empty: see founderNames.
	Peers []Peer
	Join  bool
	Token string
	// ClientAddrs are published to the other members.
	ClientAddrs []string

	Machine machine.StateMachine
	Doubter Doubter       // the same machine, if it is one
	Urgent  apply.Urgency // the machine's, if it has urgent commands
	// ComparedSlots, unless zero, has the members compare their machines' results, so many slots at a time.
	// Members that may lie compare their snapshots instead.
	ComparedSlots int
	EngineName    string
	NewEngine     func(engine.Config) engine.Engine
	// Keyring is set for an engine that expects members to lie. Peers then lists
	// every voter, and the frames of each peer must come with its name and key.
	Keyring byzantine.Keyring
	// Observer makes the member follow without a vote. It implies Join.
	Observer bool
	// Writers is sorted, and names the only nodes that may propose, if any. See AllWriters.
	Writers []string
	// WritersUnsaid says that the operator has made no choice of them, so that the member
	// must not bootstrap a cluster.
	WritersUnsaid bool
	// Speaks is the greatest version that the member understands. It is version.Latest,
	// unless the simulator has it stand in for an older release.
	Speaks version.Number
	// Build names its release, for operators.
	Build string
	// HoldVersion keeps the cluster version from rising.
	HoldVersion bool

	// Rand must be seeded differently at each boot, and not be predictable from its outputs.
	Rand *rand.Rand
	// FirstState, unless empty, is what a cluster begins with if this member founds it and was not restored.
	FirstState datadir.FirstState
	// WallClock, if set, is compared with the peers' for Health, and dates the bootstrap of a restored cluster.
	WallClock func() time.Time

	ElectionTimeout   time.Duration
	HeartbeatInterval time.Duration
	Limits            Limits
}

// Limits bounds every queue and file. Members need agree only on OpenSlots and Tables.
type Limits struct {
	// Calls bounds the unanswered proposals, and separately the urgent ones and the reads.
	Calls int
	// ProposalBytes bounds the unanswered proposals, and separately the bundles
	// that wait at the leader. Those that go in pieces have four times as much.
	ProposalBytes int64
	// BatchBytes bounds a bundle and a batch, unless it holds one command. Urgent
	// items may add a quarter to a batch.
	BatchBytes int64
	// WholeBytes bounds a command that is not sent in pieces. It is at most [apply.MaxCommandSize].
	WholeBytes int64
	// WindowBytes bounds the log in flight to one peer, and separately the bundles
	// in flight to the leader.
	WindowBytes int64
	// CarryBytes is how much of a request earns a Byzantine-tolerant leader four more election
	// timeouts to decide it. It is a batch at least.
	CarryBytes int64
	// CacheBytes bounds the durable batches that are kept in memory.
	CacheBytes int64
	// SegmentBytes is the size of a journal file.
	SegmentBytes int64
	// SealLagBytes is how far a journal's seal may lag before the next write takes a new one along.
	SealLagBytes int64
	// SnapshotBytes is the least log between snapshots. Half as much is kept
	// behind one.
	SnapshotBytes int64
	// ChunkBytes is the piece in which a snapshot is sent.
	ChunkBytes int64
	// ChunkSyncBytes is how much of a fetched snapshot is written between syncs. A backlog of
	// dirty pages would keep the journal's syncs waiting.
	ChunkSyncBytes int64
	// PacketBytes bounds the batches in one packet, unless its only one is larger.
	PacketBytes int64

	// AdminCalls bounds the unanswered requests of each kind that an operator makes.
	AdminCalls int
	// BundleCommands bounds the commands of a bundle, and BundleSpan how far its number is above
	// the oldest that is unanswered. Neither may exceed its maximum in package apply.
	BundleCommands, BundleSpan int
	// SmallBundles is how many bundles a member may have unanswered before it waits for a
	// full one. They leave maxGathering apart, so this many must hide a long round trip.
	SmallBundles int
	// WaitingItems bounds the bundles at the leader by number, as ProposalBytes does by size.
	WaitingItems int
	// BatchItems bounds the bundles of a batch. It is from 2 to [byzantine.MaxBatchItems].
	BatchItems int
	// HeldPackets bounds the packets that wait for a write, and LinedUpPackets those to one peer
	// that wait for a read, unless a window takes more. The rest are dropped, as the network might have done.
	HeldPackets, LinedUpPackets int

	// OpenSlots is that of [engine.Config].
	OpenSlots engine.Slot
	// Tables decides replicated results, so only a simulator may change it.
	Tables apply.Limits
}

// DefaultLimits returns the limits for real use.
func DefaultLimits() Limits {
	return Limits{
		Calls:          1 << 16,
		ProposalBytes:  64 << 20,
		BatchBytes:     1 << 20,
		WholeBytes:     apply.MaxCommandSize,
		WindowBytes:    4 << 20,
		CarryBytes:     1 << 20,
		CacheBytes:     4 << 20,
		SegmentBytes:   8 << 20,
		SealLagBytes:   journal.DefaultSealLag,
		SnapshotBytes:  64 << 20,
		ChunkBytes:     256 << 10,
		ChunkSyncBytes: 4 << 20,
		PacketBytes:    1 << 20,
		AdminCalls:     16,
		BundleCommands: apply.MaxBundleCommands,
		BundleSpan:     apply.MaxBundleSpan,
		SmallBundles:   32,
		WaitingItems:   1024,
		BatchItems:     byzantine.MaxBatchItems,
		HeldPackets:    4096,
		LinedUpPackets: 256,
		OpenSlots:      engine.MaxOpenSlots,
		Tables:         apply.DefaultLimits(),
	}
}

// Release returns what the member tells the others that it runs.
func (c *Config) Release() upgrade.Release {
	return upgrade.Release{Build: c.Build, Speaks: c.Speaks, Holds: c.HoldVersion}
}

// pulse is how often a member pings the others.
func (c *Config) pulse() time.Duration { return 2 * c.ElectionTimeout }

// lapse is how long what a peer has said holds. It outlasts as many pulses as a peer may miss.
func (c *Config) lapse() time.Duration { return health.MissedPulses * c.pulse() }

// stallTimeout is how long a leader's disk may hang before it transfers leadership: long
// enough that a busy disk causes no election.
func (c *Config) stallTimeout() time.Duration { return max(8*c.ElectionTimeout, time.Second) }

func (c *Config) journalOptions(owner engine.NodeID) journal.Options {
	return journal.Options{Owner: uint64(owner), SegmentSize: c.Limits.SegmentBytes, SealLag: c.Limits.SealLagBytes}
}

// listeningTime is how long a running cluster may take to reach a member that is
// back. If that member led, the others are silent until their election timers
// run out, and then they have to connect.
func (c *Config) listeningTime() time.Duration { return 2*c.ElectionTimeout + 500*time.Millisecond }

func (c *Config) tokenHash() uint64 { return datadir.Hash([]byte(c.Token)) }

// AllWriters lets every node propose, if it is the only one of Config.Writers.
const AllWriters = "all"

// ErrNoWriters stops a founder that has WritersUnsaid.
var ErrNoWriters = errors.New("a new cluster of the engine pbft must name its writers, or one compromised voter could write anything; " +
	`give every founder the same --writers (Config.Writers), which may be "all"`)

// recordedWriters returns the writers as a new bootstrap record has them, in which none means all.
func (c *Config) recordedWriters() []string {
	if slices.Equal(c.Writers, []string{AllWriters}) {
		return nil
	}
	return c.Writers
}

// agreesOnWriters allows for a cluster that was bootstrapped with a node called "all" as its writer.
func (c *Config) agreesOnWriters(record datadir.Bootstrap) bool {
	return len(c.Writers) == 0 || slices.Equal(c.Writers, record.Writers) || slices.Equal(c.recordedWriters(), record.Writers)
}
