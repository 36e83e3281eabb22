package library

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	wal "github.com/hashicorp/raft-wal"
	"go.etcd.io/bbolt"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/internal/base/lists"
)

const (
	// maxAppendEntries is the most that hashicorp/raft allows. Its default is 64.
	maxAppendEntries = 1024
	// cachedEntries is enough that replication never reads the log store.
	cachedEntries = 1 << 15
	// hashicorpTimeout is long, so that a busy machine costs it no election.
	hashicorpTimeout = 10 * time.Second
)

// A hashicorpStore syncs every write.
type hashicorpStore interface {
	raft.LogStore
	raft.StableStore
	io.Closer
}

// openBolt saves the freelist's writes, and the remapping of a file that grows.
func openBolt(dir string) (hashicorpStore, error) {
	return raftboltdb.New(raftboltdb.Options{
		Path:                    filepath.Join(dir, "raft.db"),
		BoltOptions:             &bbolt.Options{NoFreelistSync: true, FreelistType: bbolt.FreelistMapType, InitialMmapSize: 1 << 30},
		MsgpackUseNewTimeFormat: true,
	})
}

func openWAL(dir string) (hashicorpStore, error) {
	return wal.Open(dir, wal.WithLogger(hclog.NewNullLogger()))
}

// hashicorpConfig leaves snapshots at their default interval of two minutes, so
// that unlike Synod it neither takes one nor trims its log while it is measured.
func hashicorpConfig(id raft.ServerID) *raft.Config {
	cfg := raft.DefaultConfig()
	cfg.LocalID, cfg.Logger, cfg.NoLegacyTelemetry = id, hclog.NewNullLogger(), true
	cfg.BatchApplyCh, cfg.MaxAppendEntries = true, maxAppendEntries
	cfg.HeartbeatTimeout, cfg.ElectionTimeout, cfg.LeaderLeaseTimeout = hashicorpTimeout, hashicorpTimeout, hashicorpTimeout/2
	return cfg
}

type hashicorpCluster struct {
	open   func(dir string) (hashicorpStore, error)
	nodes  []*raft.Raft
	opened []io.Closer
}

func (c *hashicorpCluster) start(_ context.Context, nodes []node) error {
	var members raft.Configuration
	for _, n := range nodes {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(n.name), Address: raft.ServerAddress(n.addr)})
	}
	for _, n := range nodes {
		if err := c.bootstrap(n, members); err != nil {
			return err
		}
	}
	// This saves the wait for a timeout: a node whose timeout is shortened looks at
	// once whether it has heard from a leader.
	shorter := c.nodes[0].ReloadableConfig()
	shorter.HeartbeatTimeout--
	return c.nodes[0].ReloadConfig(shorter)
}

func (c *hashicorpCluster) bootstrap(n node, members raft.Configuration) error {
	cfg := hashicorpConfig(raft.ServerID(n.name))
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(n.dir, 1, cfg.Logger) // which makes the directory
	if err != nil {
		return err
	}
	// Pipelining stays at its default of two appends in flight, as its authors advise.
	transport, err := raft.NewTCPTransportWithConfig(n.addr, nil, &raft.NetworkTransportConfig{
		Logger: cfg.Logger, MaxPool: 3, Timeout: load.Timeout, MsgpackUseNewTimeFormat: true,
	})
	if err != nil {
		return err
	}
	c.opened = append(c.opened, transport)
	store, err := c.open(n.dir)
	if err != nil {
		return err
	}
	c.opened = append(c.opened, store)
	cache, _ := raft.NewLogCache(cachedEntries, store) // fails only for a size below 1
	if err := raft.BootstrapCluster(cfg, cache, store, snapshots, transport, members); err != nil {
		return err
	}
	started, err := raft.NewRaft(cfg, hashicorpMachine{n.machine}, cache, store, snapshots, transport)
	if err == nil {
		c.nodes = append(c.nodes, started)
	}
	return err
}

func (c *hashicorpCluster) leads(node int) bool { return c.nodes[node].State() == raft.Leader }

// commit sets no timeout, which would cost a timer for each command.
func (c *hashicorpCluster) commit(ctx context.Context, leader int, cmd []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return c.nodes[leader].Apply(cmd, 0).Error()
}

func (c *hashicorpCluster) close() error {
	errs := lists.Map(c.nodes, func(node *raft.Raft) error { return node.Shutdown().Error() })
	for _, each := range c.opened {
		errs = append(errs, each.Close())
	}
	return errors.Join(errs...)
}

type hashicorpMachine struct{ *tally }

var _ raft.BatchingFSM = hashicorpMachine{}

func (m hashicorpMachine) Apply(entry *raft.Log) any { return m.apply(entry.Data) }

func (m hashicorpMachine) ApplyBatch(entries []*raft.Log) []any {
	results := make([]any, len(entries))
	for i, entry := range entries {
		if entry.Type == raft.LogCommand {
			results[i] = m.Apply(entry)
		}
	}
	return results
}

func (m hashicorpMachine) Snapshot() (raft.FSMSnapshot, error) { return frozenTally(m.freeze()), nil }
func (m hashicorpMachine) Restore(r io.ReadCloser) error       { return m.restore(r) }

type frozenTally []byte

func (f frozenTally) Persist(sink raft.SnapshotSink) error {
	if _, err := sink.Write(f); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (frozenTally) Release() {}
