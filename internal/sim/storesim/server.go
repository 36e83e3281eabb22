package storesim

import (
	"io"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/keytree"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

// A server is one boot of one member: the real store and its hub. It
// tells its checker of each lease at the moment that it ends.
type server struct {
	*store.Store
	checker  *leaseSet
	hub      hub
	leases   []int64       // as of the last step
	logTime  time.Duration // of the last batch; zero if there has been none since a restore
	version  version.Number
	hold     *store.Hold // the latest
	restores int
	pager    calls.Pager
	meter    keytree.Meter
	boot     *boot // nil until blocking code needs it

	recovered, synced, full bool
	// floor is the least revision at which it may answer a serializable call.
	floor int64

	// checked is the store as the latest corruption check began.
	checked *store.View
	check   store.Moment

	maintenance *maintenanceSet
	maintainer  *maintainer // nil unless this boot runs maintenance
	suspicion   *suspicion  // nil until a store has diverged, and after a restore
}

func newServer(c *client) *server {
	s := &server{Store: store.New(), floor: c.revision}
	s.hub = hub{client: c, store: s.Store, router: store.NewRouter()}
	s.PublishHolds(func(h *store.Hold) { s.hold = h })
	s.PublishFull(func(full bool) { s.full = full })
	return s
}

func (s *server) self() *server { return s }

// serverOf also finds a server that is embedded in another machine.
func serverOf(m *cluster.Member) *server { return m.Machine().(interface{ self() *server }).self() }

func (s *server) Apply(cmd machine.Command) []byte {
	defer s.noteEndings(s.Peek().Revision())
	keys := s.Peek().Keys()
	s.meter.Visits = 0
	s.UseMeter(&s.meter)
	result := s.Store.Apply(cmd)
	s.checkWork(cmd.Data, keys)
	s.maintenance.noteStep(s)
	s.maintenance.noteCommand(s, cmd)
	s.checkCost(cmd.Data, result)
	s.checker.noteResult(cmd.Time, result)
	return result
}

func (s *server) UseVersion(v version.Number) {
	s.version = v
	s.Store.UseVersion(v)
}

func (s *server) Advance(now time.Duration) {
	defer s.noteEndings(s.Peek().Revision())
	if s.logTime != 0 {
		s.checker.checkStep(now-s.logTime, s.Peek())
	}
	s.logTime = now
	s.checker.noteBatch(now)
	s.Store.Advance(now)
	s.maintenance.noteStep(s)
}

func (s *server) noteEndings(revisionBefore int64) {
	before := s.leases
	s.leases = s.Peek().Leases()
	for _, id := range before {
		if !slices.Contains(s.leases, id) {
			s.checker.leaseEnded(id, s.Peek(), revisionBefore)
		}
	}
}

func (s *server) Restore(r io.Reader) error {
	err := s.Store.Restore(r)
	s.maintenance.noteRestore(s)
	s.maintenance.noteStep(s)
	s.restores, s.logTime, s.suspicion = s.restores+1, 0, nil
	s.leases = s.Peek().Leases()
	if s.hub.router.Watchers() > 0 {
		s.checker.Count(PathWatchRestore)
	}
	return err
}

// checkCost holds a result to 1 KiB of keys, and a few bytes for each operation.
func (s *server) checkCost(cmd, result []byte) {
	if most := 1<<10 + 4*len(cmd) + 32; s.version >= version.V2 && len(result) > most {
		s.checker.Violate(Cost, "a command of %d bytes made a member build a result of %d", len(cmd), len(result))
	}
}
