package replica

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/consensus/snapshot"
)

// boot finds out whose directory this is.
func (r *Replica) boot() {
	r.phase, r.horizon.bootedAt = booting, r.now
	r.proposals.nonce, r.reads.id = r.cfg.Rand.Uint64(), r.cfg.Rand.Uint64()
	r.run(process.LaneChores, func(disk process.Disk) (completion, error) {
		// A name that the last boot made but did not sync must not be relied on
		// now and then lost in a power cut.
		if err := disk.SyncDir(); err != nil {
			return nil, err
		}
		saved, err := loadIdentity(disk)
		switch {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, snapshot.ErrDamaged):
			names, err := disk.List()
			if err != nil || holdsData(names) {
				return func() { r.claim(names) }, err
			}
			return r.lookForSeed(disk, func() { r.claim(names) })
		case err == nil && len(saved.charter.founders) == 0 && !saved.mustJoin:
			return r.lookForSeed(disk, func() { r.resume(saved) })
		}
		var former process.Address
		if err == nil {
			former, err = loadFormer(disk, saved.id)
		}
		return func() {
			r.admission.probe.addr = former
			r.resume(saved)
		}, err
	})
}

func holdsData(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, data := ownerOf(name)
		return data
	})
}

// claim gives an identity to a directory that has none.
func (r *Replica) claim(names []string) {
	fresh := identity{name: r.cfg.Self.Name, engine: r.cfg.EngineName, id: r.newIncarnation(), mustJoin: holdsData(names)}
	switch {
	case slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, conflictPrefix) }):
		r.halt(fmt.Errorf("%w: %s has no readable %q file; %w", ErrDamaged, r.cfg.Dir, identityName, errEvidence))
		return
	case !fresh.mustJoin && slices.Contains(names, identityName):
		r.halt(fmt.Errorf("data directory %s holds a file called %q that Synod cannot read; use an empty directory", r.cfg.Dir, identityName))
		return
	case fresh.mustJoin && len(r.cfg.Peers) == 1:
		r.halt(fmt.Errorf("%w: %s holds data but no readable %q file, and there is no peer to refill from; restore a backup",
			ErrDamaged, r.cfg.Dir, identityName))
		return
	case fresh.mustJoin:
		r.out.Log(slog.LevelWarn, "the data directory has lost its identity; refilling from peers", "dir", r.cfg.Dir)
	}
	r.become(fresh)
}

func (r *Replica) newIncarnation() engine.NodeID {
	id := engine.NodeID(r.cfg.Rand.Uint64() | 1)
	if r.wary() {
		return id<<32 | engine.NodeID(engine.TagOf(r.cfg.Self.Name))
	}
	return id
}

// become saves an identity, and goes on under it.
func (r *Replica) become(next identity) {
	r.phase = booting
	establish := r.establishing(next)
	r.run(process.LaneChores, func(disk process.Disk) (completion, error) {
		return func() { r.resume(next) }, establish(disk)
	})
}

func (r *Replica) resume(saved identity) {
	switch {
	case saved.version > r.cfg.Speaks:
		r.halt(version.TooNew("data directory "+r.cfg.Dir, saved.version, r.cfg.Speaks))
	case saved.name != r.cfg.Self.Name:
		r.halt(fmt.Errorf("data directory %s belongs to member %q; start it under that name, or use an empty directory", r.cfg.Dir, saved.name))
	case saved.engine != r.cfg.EngineName:
		r.halt(fmt.Errorf("data directory %s was written by engine %q; start it with that engine, or use an empty directory", r.cfg.Dir, saved.engine))
	case len(saved.charter.founders) == 0:
		r.identity, r.phase = saved, blank
		r.startFounding()
	default:
		if r.identity = saved; !r.checkAddress() {
			return
		}
		r.admission.cluster = saved.cluster
		if r.wary() {
			r.notary = &notary{keyring: r.cfg.Keyring, charter: saved.charter, cluster: r.admission.cluster}
			if err := r.checkPlace(saved.charter); err != nil {
				r.halt(err)
				return
			}
		}
		r.recover()
	}
}

func (r *Replica) start(found *recovery) {
	last := engine.WriteSeq(len(found.records))
	r.phase, r.engine, r.engineOut = running, found.engine, found.out
	r.lookAtEngine()
	r.writes = writes{journal: found.journal, first: 1, records: found.records, durable: last, cacheFrom: last + 1, sealAt: process.Never}
	r.snapshots.newest = snapshotFile{slot: found.checkpoint.Slot, size: found.checkpoint.Size}
	founding := r.identity.charter.membership()
	r.applying = applying{version: version.V1, state: apply.New(r.origin(), r.cfg.Machine, founding), membership: founding, listing: 1, recovered: r.view.Decided}
	r.applying.state.RelayUrgent(r.cfg.Urgent)
	if r.archive = (archiving{file: found.archive, durable: found.checkpoint.Archive}); found.archive != nil {
		r.applying.state.UseArchive(archive.New(found.archive))
	}
	r.admission.knockAt = r.now
	r.upgrading.heardAllAt = r.now.Add(r.cfg.announcementLife())
	r.markVersion(found.checkpoint.Version)
	r.startHistories(found.checkpoint)
	r.refuseUnpermitted()
	if found.conflicting {
		r.condemnConflicting()
	}
	if found.diverged {
		r.condemnDiverged()
	}
}

// repair answers damage. The member may have forgotten a vote or an
// acknowledgement, so it starts again as a stranger, which its peers readmit.
// The old files stay until they have.
func (r *Replica) repair(found *recovery, damage error) {
	if found.conflicting {
		r.halt(fmt.Errorf("%w (%s: %w); %w", ErrDamaged, r.cfg.Dir, damage, errEvidence))
		return
	}
	if r.identity.alone() {
		r.halt(fmt.Errorf("%w (%s: %w), and there is no other member to refill from; restore a backup", ErrDamaged, r.cfg.Dir, damage))
		return
	}
	r.out.Log(slog.LevelWarn, "the data directory is damaged; refilling from peers", "dir", r.cfg.Dir, "damage", damage.Error())
	next := r.identity
	next.id = r.newIncarnation()
	r.become(next)
}

// rolledBack answers the news that the directory is an old copy. The machine
// already holds that copy's state, so the refill needs a restart.
func (r *Replica) rolledBack(cause error) {
	r.phase = stopping
	next := r.identity
	next.id = r.newIncarnation()
	establish := r.establishing(next)
	r.run(process.LaneChores, func(disk process.Disk) (completion, error) {
		if err := establish(disk); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("%w: %w", journal.ErrDamaged, cause)
	})
}
