package member

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
)

// A Member is a node, its store, and the work that they do in the background.
type Member struct {
	// Node is for the cluster's status and membership, and for proposals.
	Node   *synod.Node
	store  *store.Store // only to be touched inside the node's Read and ReadLocal
	logger *slog.Logger
	// byzantine says that the engine expects lies.
	byzantine bool
	nameHash  engine.NameHash

	hold    atomic.Pointer[store.Hold] // the latest
	auth    atomic.Pointer[auth.State] // likewise
	full    atomic.Bool                // the store has a NOSPACE alarm
	hub     *hub
	synced  context.Context // ends once the store is a state that the cluster has had
	hashing chan struct{}   // full while a client's hash is being worked out

	running    context.Context // ends when Shutdown begins or the node stops
	stop       context.CancelFunc
	background sync.WaitGroup
}

// New takes over a node that was started with st as its state machine. The logger
// may be nil. The caller must call Shutdown.
func New(node *synod.Node, st *store.Store, settings Maintenance, logger *slog.Logger) *Member {
	m := &Member{Node: node, store: st, byzantine: byzantine(node), logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), hashing: make(chan struct{}, 1)}
	m.running, m.stop = context.WithCancel(context.Background())
	m.nameHash = engine.HashName(node.Status().Self.Name)
	node.ReadLocal(func() {
		st.PublishHolds(m.hold.Store)
		st.PublishAuth(m.auth.Store)
		st.PublishFull(m.full.Store)
	})
	m.hub = &hub{node: node, store: st, running: m.running, spawn: m.background.Go, router: store.NewRouter()}
	m.background.Go(func() {
		select {
		case <-node.Done():
			m.stop()
		case <-m.running.Done():
		}
	})
	m.startResync()
	m.startMaintenance(settings)
	return m
}

// Shutdown ends the background work, and then the node, as [synod.Node.Shutdown]
// does. The front ends should have been shut down.
func (m *Member) Shutdown(ctx context.Context) error {
	m.stop()
	m.background.Wait()
	return m.Node.Shutdown(ctx)
}

// Auth returns the users, roles and logins, as far as this member has applied the log. It takes no lock.
func (m *Member) Auth() *auth.State { return m.auth.Load() }

// HasLeader reports whether the member knows of a leader.
func (m *Member) HasLeader() bool { return m.Node.Status().Leader.Name != "" }

func byzantine(node *synod.Node) bool {
	kind, _ := engines.Find(node.Status().Engine) // the node has started on it
	return kind.Byzantine
}
