package backup

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/kv/store"
)

// Recover merges the logs of a cluster's stopped survivors into a store, as [synod.RecoverAll]
// does. With [synod.ErrQuarantined] it returns the store all the same.
func Recover(ctx context.Context, dirs []string, progress Progress) (synod.Recovery, *store.Store, error) {
	st := store.New()
	found, err := synod.RecoverAll(ctx, dirs, meteredStore{st, progress.Meter("loading", 0), progress.Meter("replaying", 0)})
	return found, st, err
}

// SaveRecovered saves a recovered store as a backup, for which no leader vouches.
func SaveRecovered(path string, from synod.Recovery, st *store.Store, progress Progress) error {
	b := Of(st.View(), Origin{Cluster: from.ClusterID, Taken: time.Now(), Unconfirmed: true})
	_, err := Save(path, SaveOptions{AllowStale: true, Progress: progress}, func(w io.Writer) error {
		return b.Write(io.MultiWriter(w, progress.Meter("saving", b.Size())))
	})
	return err
}

// SuccessorOf fills in what a seed leaves out. Unless its engine needs more voters,
// one survivor goes on alone, whatever list of founders it is started with.
func SuccessorOf(old synod.Recovery, seed synod.Seed) synod.Seed {
	seed.Engine = cmp.Or(seed.Engine, old.Engine)
	kind, _ := engines.Find(seed.Engine) // Restore refuses an unknown one
	self := slices.IndexFunc(old.Members, func(p synod.Peer) bool { return p.Name == old.Name })
	if len(seed.Peers) == 0 && self >= 0 && kind.MinVoters == 1 {
		seed.Name = cmp.Or(seed.Name, old.Name)
		seed.Peers = []synod.Peer{{Name: seed.Name, Addr: old.Members[self].Addr}}
	}
	return seed
}

// meteredStore shows the progress of a recovery.
type meteredStore struct {
	*store.Store
	loading, replaying io.Writer
}

func (m meteredStore) Restore(r io.Reader) error { return m.Store.Restore(io.TeeReader(r, m.loading)) }

func (m meteredStore) Apply(cmd synod.Command) []byte {
	_, _ = m.replaying.Write(cmd.Data) // Recover notices an interruption for itself
	return m.Store.Apply(cmd)
}

// LiesWithin reports whether path, which need not exist, is dir or is below it.
func LiesWithin(path, dir string) bool {
	target, err := os.Stat(dir)
	if err != nil {
		return false
	}
	for path, _ = filepath.Abs(path); ; path = filepath.Dir(path) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		if here, err := os.Stat(path); err == nil && os.SameFile(here, target) {
			return true
		}
		if filepath.Dir(path) == path {
			return false
		}
	}
}
