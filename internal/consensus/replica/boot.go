package replica

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/consensus/replica/loop"
	"github.com/synod/synod/internal/consensus/snapshot"
)

// boot finds out whose directory this is.
func (r *Replica) boot() {
	r.phase, r.horizon.bootedAt = booting, r.Now
	r.proposals.nonce, r.reads.id = r.cfg.Rand.Uint64(), r.cfg.Rand.Uint64()
	r.Run(process.LaneChores, func(disk process.Disk) (loop.Completion, error) {
		// A name that the last boot made but did not sync must not be relied on
		// now and then lost in a power cut.
		if err := disk.SyncDir(); err != nil {
			return nil, err
		}
		saved, err := datadir.LoadIdentity(disk)
		switch {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, snapshot.ErrDamaged):
			names, err := disk.List()
			if err != nil || datadir.HoldsData(names) {
				return func() { r.claim(names) }, err
			}
			return r.bootstrap.lookForSeed(disk, func() { r.claim(names) })
		case err == nil && len(saved.Bootstrap.Founders) == 0 && !saved.MustJoin:
			return r.bootstrap.lookForSeed(disk, func() { r.resume(saved) })
		}
		var former process.Address
		if err == nil {
			former, err = datadir.LoadFormerAddr(disk, saved.ID)
		}
		return func() {
			r.placement.former = former
			r.resume(saved)
		}, err
	})
}

// claim gives an identity to a directory that has none.
func (r *Replica) claim(names []string) {
	fresh := datadir.Identity{Name: r.cfg.Self.Name, Engine: r.cfg.EngineName, ID: r.newIncarnation(), MustJoin: datadir.HoldsData(names)}
	switch {
	case datadir.HoldsConflict(names):
		r.halt(fmt.Errorf("%w: %s has no readable %q file; %s", ErrDamaged, r.cfg.Dir, datadir.IdentityName, keptAsEvidence))
		return
	case !fresh.MustJoin && slices.Contains(names, datadir.IdentityName):
		r.halt(fmt.Errorf("data directory %s holds a file called %q that Synod cannot read; use an empty directory", r.cfg.Dir, datadir.IdentityName))
		return
	case fresh.MustJoin && len(r.cfg.Peers) == 1:
		r.halt(fmt.Errorf("%w: %s holds data but no readable %q file, and there is no peer to resync from; restore a backup",
			ErrDamaged, r.cfg.Dir, datadir.IdentityName))
		return
	case fresh.MustJoin:
		r.Out.Log(slog.LevelWarn, "the data directory has lost its identity; resyncing from peers", "dir", r.cfg.Dir)
	}
	r.become(fresh)
}

func (r *Replica) newIncarnation() engine.NodeID {
	id := engine.NodeID(r.cfg.Rand.Uint64() | 1)
	if r.trust.signs {
		return id<<32 | engine.NodeID(engine.HashName(r.cfg.Self.Name))
	}
	return id
}

// become saves an identity, and goes on under it.
func (r *Replica) become(next datadir.Identity) {
	r.phase = booting
	r.Do(process.LaneChores, r.establishing(next), func() { r.resume(next) })
}

func (r *Replica) resume(saved datadir.Identity) {
	switch {
	case saved.Version > r.cfg.Speaks:
		r.halt(version.TooNew("data directory "+r.cfg.Dir, saved.Version, r.cfg.Speaks))
	case saved.Name != r.cfg.Self.Name:
		r.halt(fmt.Errorf("data directory %s belongs to member %q; start it under that name, or use an empty directory", r.cfg.Dir, saved.Name))
	case saved.Engine != r.cfg.EngineName:
		r.halt(fmt.Errorf("data directory %s was written by engine %q; start it with that engine, or use an empty directory", r.cfg.Dir, saved.Engine))
	default:
		r.assume(saved)
	}
}

// assume takes on an identity. The member belongs to its cluster once it is known to be in the right place.
func (r *Replica) assume(saved datadir.Identity) {
	r.identity = saved
	switch r.identity.Cluster = 0; {
	case len(saved.Bootstrap.Founders) == 0:
		r.phase = blank
		r.bootstrap.start()
	case r.placement.check(saved):
		r.identity.Cluster = saved.Cluster
		if r.trust.signs {
			r.signer = byzantine.NewSigner(r.cfg.Keyring, saved.Bootstrap, saved.Cluster)
			if err := r.checkPlace(saved.Bootstrap); err != nil {
				r.halt(err)
				return
			}
		}
		r.recover()
	}
}

// repair answers damage. The member may have forgotten a vote or an
// acknowledgement, so it starts again as a stranger, which its peers readmit.
// The old files stay until they have.
func (r *Replica) repair(found *recovery, damage error) {
	if found.Conflicting {
		r.haltDamaged(damage, "; "+keptAsEvidence)
		return
	}
	if r.identity.Alone() {
		r.haltDamaged(damage, ", and there is no other member to resync from; restore a backup")
		return
	}
	r.Out.Log(slog.LevelWarn, "the data directory is damaged; resyncing from peers", "dir", r.cfg.Dir, "damage", damage.Error())
	next := r.identity
	next.ID = r.newIncarnation()
	r.become(next)
}

// rolledBack answers the news that the directory is an old copy. The machine
// already holds that copy's state, so the resync needs a restart.
func (r *Replica) rolledBack(cause error) {
	r.phase = stopping
	next := r.identity
	next.ID = r.newIncarnation()
	r.Do(process.LaneChores, r.establishing(next), func() { r.fail(fmt.Errorf("%w: %w", journal.ErrDamaged, cause)) })
}

// yield makes the directory that of a member of a rival cluster which has lost its data.
// The machine holds this cluster's state, so the resync needs a restart.
func (r *Replica) yield(to *rival) {
	r.phase = stopping
	old := r.identity
	establish := r.establishing(datadir.Identity{
		Name: old.Name, Engine: old.Engine, ID: r.newIncarnation(),
		Bootstrap: to.claim.bootstrap, Known: to.claim.decided, Cluster: to.cluster,
	})
	reason := fmt.Errorf("%w, as it started on an empty directory while cluster %x was out of reach; started again, it rejoins that cluster, "+
		"and keeps what it has taken meanwhile in the folder %s of %s, which `synod snapshot recover --from` reads",
		ErrSecondCluster, to.cluster, datadir.AsideFolder(old.ID), r.cfg.Dir)
	r.Run(process.LaneChores, func(disk process.Disk) (loop.Completion, error) {
		if err := old.SaveYielded(disk); err != nil {
			return nil, err
		}
		return func() { r.halt(reason) }, establish(disk)
	})
}

// establishing returns the work that saves a new identity. Its journal is made first,
// so that a member of a cluster which has no journal is known to have lost it.
func (r *Replica) establishing(i datadir.Identity) func(process.Disk) error {
	options, salt := r.cfg.journalOptions(i.ID), r.cfg.Rand.Uint64()
	return func(disk process.Disk) error {
		if len(i.Bootstrap.Founders) > 0 {
			if err := journal.Create(disk, options, salt); err != nil {
				return err
			}
		}
		return i.Save(disk)
	}
}
