package backup

import (
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/simdisk"
)

// A sampleCluster runs real replicas and stores in the simulated world, where they
// can have the same addresses and keys as when a sample was made.
type sampleCluster struct {
	t       *testing.T
	kind    engines.Kind
	world   *sim.World
	peers   []replica.Peer
	members []*sampleMember
}

type sampleMember struct {
	*sim.Node
	t        *testing.T
	store    *store.Store
	status   replica.Status
	answered replica.Request
}

func newSampleCluster(t *testing.T, kind engines.Kind, seed uint64) *sampleCluster {
	c := &sampleCluster{t: t, kind: kind, world: sim.New(seed)}
	for i := range max(3, kind.MinVoters) {
		name := fmt.Sprint("n", i+1)
		m := &sampleMember{Node: c.world.Add(process.Address(name)), t: t}
		m.Name, m.Key = name, sampleKeyring(name).Key()
		c.members, c.peers = append(c.members, m), append(c.peers, replica.Peer{Name: name, Addr: m.Addr})
	}
	return c
}

// start starts the members that are down, and waits until all are ready.
func (c *sampleCluster) start() {
	for i, m := range c.members {
		if m.Running() {
			continue
		}
		m.store, m.status = store.New(), replica.Status{}
		cfg := replica.Config{
			Self: c.peers[i], Dir: m.Name, Peers: c.peers, ClientAddrs: []string{m.Name + ":2379"},
			Machine: m.store, EngineName: c.kind.Name, NewEngine: c.kind.New, Rand: sim.NewRand(c.world.Rand.Uint64(), 1),
			ElectionTimeout: 250 * time.Millisecond, HeartbeatInterval: 50 * time.Millisecond, Limits: replica.DefaultLimits(),
		}
		cfg.Limits.SegmentBytes, cfg.Limits.SnapshotBytes = 8<<10, 16<<10
		if c.kind.Byzantine {
			cfg.Keyring = sampleKeyring(m.Name)
		}
		m.Start(replica.New(cfg), m)
	}
	c.await("every member is ready", func() bool {
		return !slices.ContainsFunc(c.members, func(m *sampleMember) bool { return !m.status.Ready })
	})
}

func (c *sampleCluster) await(what string, holds func() bool) {
	c.t.Helper()
	if !c.world.RunUntil(time.Minute, holds) {
		c.t.Fatalf("waited in vain until %s", what)
	}
}

func (c *sampleCluster) call(m *sampleMember, request replica.Request) {
	c.t.Helper()
	m.Submit(request)
	c.await("the answer", func() bool { return m.answered == request })
	must(c.t, request.Common().Err)
}

// apply has a member run a request, under an id unless that is empty.
func (c *sampleCluster) apply(m *sampleMember, id string, req store.Request) store.Result {
	c.t.Helper()
	p := &replica.Proposal{ID: id, Command: store.Encode(req)}
	c.call(m, p)
	res, err := store.DecodeResult(p.Result)
	must(c.t, err)
	return res
}

func (m *sampleMember) Output(value any) {
	switch v := value.(type) {
	case *replica.Status:
		m.status = *v
	case replica.Request:
		m.answered = v
	}
}

func (*sampleMember) Log(process.Log)        {}
func (m *sampleMember) Hangup(reason string) { m.t.Errorf("%s refused a peer: %s", m.Name, reason) }

func (m *sampleMember) Ended(err error) {
	if !errors.Is(err, replica.ErrStopped) && !errors.Is(err, simdisk.ErrCrashed) {
		m.t.Errorf("%s halted: %v", m.Name, err)
	}
}

// install copies a directory to the member's disk.
func (m *sampleMember) install(files fs.FS, dir string) {
	entries, err := fs.ReadDir(files, dir)
	must(m.t, err)
	for _, entry := range entries {
		file, err := m.Disk.Create(entry.Name())
		must(m.t, err)
		_, err = file.WriteAt(readSample(m.t, files, path.Join(dir, entry.Name())), 0)
		must(m.t, errors.Join(err, file.Sync(), file.Close()))
	}
}

// A sampleKeyring signs with a key that follows from its name, so none is stored.
type sampleKeyring string

func (k sampleKeyring) private() ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(k))
	return ed25519.NewKeyFromSeed(seed[:])
}

func (k sampleKeyring) Key() []byte        { return k.private().Public().(ed25519.PublicKey) }
func (k sampleKeyring) Credential() []byte { return []byte(k) }

func (sampleKeyring) Identify(credential []byte) (name string, key []byte, ok bool) {
	return string(credential), sampleKeyring(credential).Key(), true
}

func (k sampleKeyring) Sign(message []byte) engine.Signature {
	return engine.Signature(ed25519.Sign(k.private(), message))
}

func (sampleKeyring) Verify(key, message []byte, signature engine.Signature) bool {
	return ed25519.Verify(key, message, signature[:])
}
