package replica

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/durable"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/journal"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica/loop"
	"github.com/synod/synod/internal/consensus/replica/wal"
	"github.com/synod/synod/internal/consensus/snapshot"
	"github.com/synod/synod/internal/consensus/transfer"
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
			if err := datadir.DropFirstSnapshot(disk, saved.ID); err != nil {
				return nil, err
			}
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

// ErrNoPeerListed halts a member that has lost its identity, and lists only itself. Its cluster may have grown since.
var ErrNoPeerListed = errors.New("no peer is listed to resync from; start it with a list of its cluster's members, or if it is the only one, restore a backup")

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
		r.halt(fmt.Errorf("%w: %s holds data but no readable %q file, and %w", ErrDamaged, r.cfg.Dir, datadir.IdentityName, ErrNoPeerListed))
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
		r.askMachine()
	}
}

// askMachine finds out what a durable machine holds, and goes on to recover.
func (r *Replica) askMachine() {
	m, ok := r.cfg.Machine.(machine.DurableMachine)
	if !ok {
		r.recover(nil)
		return
	}
	r.phase = booting
	r.Run(process.LaneState, func(process.Disk) (loop.Completion, error) {
		bookmark, err := durable.Ask(m)
		return func() { r.recover(bookmark) }, err
	})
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
		advice := ", and there is no other member to resync from; restore a backup"
		if errors.Is(damage, durable.ErrDamaged) {
			advice += ", or if the directory is no old copy, start with an empty database"
		}
		r.haltDamaged(damage, advice)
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

// recovery is what a boot reads from the snapshot and the journal.
type recovery struct {
	datadir.Contents
	wal.Replay
	archive process.File
	keeper  *durable.Keeper
	journal *journal.Journal
}

// recover reads all that the directory holds, and changes nothing. So a directory that
// is refused, or set aside as damaged, stays as it was found.
func (r *Replica) recover(bookmark machine.Bookmark) {
	limits := r.cfg.Limits
	found := &recovery{Replay: wal.Replay{Out: new(engine.Output)}}
	cfg := engine.Config{
		Self: r.identity.ID, Out: found.Out, Rand: r.cfg.Rand,
		ElectionTimeout: r.cfg.ElectionTimeout, HeartbeatInterval: r.cfg.HeartbeatInterval, StallTimeout: r.cfg.stallTimeout(),
		WindowBytes: limits.WindowBytes, RetainBytes: limits.SnapshotBytes / 2, BatchBytes: limits.BatchBytes,
		PacketBytes: min(limits.PacketBytes, limits.WindowBytes), OpenSlots: limits.OpenSlots,
	}
	if r.trust.signs {
		cfg.Signer = r.signer
	}
	found.Engine = r.cfg.NewEngine(cfg)
	self, speaks, options := r.identity, r.cfg.Speaks, r.cfg.journalOptions(r.identity.ID)
	_, archives := r.cfg.Machine.(machine.ArchivingMachine)
	kept, _ := r.cfg.Machine.(machine.DurableMachine)
	r.Run(process.LaneJournal, func(disk process.Disk) (loop.Completion, error) {
		var err error
		found.Contents, err = datadir.Read(disk, self)
		if err == nil && found.Meta.Version > speaks { // a fetched snapshot is on disk before the identity is marked
			err = version.TooNew("the snapshot", found.Meta.Version, speaks)
		}
		if err == nil && archives {
			err = archive.Check(disk, datadir.ArchiveName(self.ID), found.Meta.Archive)
		}
		if err == nil && kept != nil {
			found.keeper, err = durable.Open(disk, kept, bookmark, durable.Owner{Cluster: self.Cluster, Node: self.ID}, found.Meta.Position)
		}
		var log *journal.Recovery
		if err == nil {
			log, err = journal.Recover(disk, options, found.Visit)
		}
		if datadir.IsDamage(err) {
			return func() { r.repair(found, err) }, nil
		}
		return func() { r.reopen(found, log, archives) }, err
	})
}

// reopen makes the first change to the directory, unless the engine finds that the
// snapshot and the journal do not fit together.
func (r *Replica) reopen(found *recovery, log *journal.Recovery, archives bool) {
	if err := found.Engine.Start(r.Now, found.Meta); err != nil {
		r.repair(found, err)
		return
	}
	self := r.identity.ID
	r.Run(process.LaneJournal, func(disk process.Disk) (loop.Completion, error) {
		err := found.Tidy(disk, self) // first, as the disk may be full
		if err == nil {
			err = datadir.SetAside(disk, self)
		}
		if err == nil && archives {
			found.archive, err = archive.Open(disk, datadir.ArchiveName(self))
		}
		var repairs journal.Repairs
		if err == nil {
			found.journal, repairs, err = log.Resume()
		}
		return func() {
			r.reportRepairs(repairs)
			r.start(found)
		}, err
	})
}

func (r *Replica) reportRepairs(done journal.Repairs) {
	if done.Mended > 0 {
		r.Out.Log(slog.LevelWarn, "mended wrong bits at the end of the journal; check this machine's disk and memory",
			"dir", r.cfg.Dir, "file", done.Segment, "records", done.Mended)
	}
	if done.Dropped == 0 {
		return
	}
	attrs := []any{"dir", r.cfg.Dir, "file", done.Segment, "offset", done.Offset, "bytes", done.Dropped}
	if done.CopyErr != nil {
		attrs = append(attrs, "not_copied", done.CopyErr.Error())
	} else {
		attrs = append(attrs, "copy", done.Copy)
	}
	r.Out.Log(slog.LevelWarn, "dropped an unfinished write from the end of the journal", attrs...)
}

// start completes the parts with what was found, and lets the member run.
func (r *Replica) start(found *recovery) {
	r.phase, r.engine, r.engineOut = running, found.Engine, found.Out
	r.lookAtEngine()
	r.startLog(found)
	r.startTransfers(found)
	r.applier.start(r.log, found)
	r.upgrading.heardAllAt = r.Now.Add(r.cfg.lapse())
	r.upgrading.require(found.Meta.Version)
	r.histories.start(r.log, found.Meta, r.proposals.nonce)
	if !r.identity.Bootstrap.MayWrite(r.cfg.Self.Name) {
		r.proposals.cancelAll(ErrNotPermitted) // they came before the bootstrap record was known
	}
	if found.Conflicting {
		r.histories.condemnConflicting()
	}
	if found.Diverged {
		r.quarantine.condemnDiverged()
	}
	if len(found.Grounds) > 0 {
		r.quarantine.takeDoubt(errDoubtedEarlier)
	}
}

// startLog connects the engine's records to the journal, and its packets to the network.
func (r *Replica) startLog(found *recovery) {
	r.log = wal.New(&r.Loop, wal.Config{
		Journal: r.cfg.journalOptions(r.identity.ID), CacheBytes: r.cfg.Limits.CacheBytes, SpareBytes: 2 * r.cfg.Limits.SnapshotBytes,
		SealAfter: 2 * r.cfg.HeartbeatInterval,
		Synced: func(durable engine.WriteSeq, took time.Duration) {
			r.health.Syncs.Observe(took)
			r.engine.Durable(r.Now, durable)
		},
	}, found.journal, found.Records)
	r.outbox = outbox{log: r.log, limits: &r.cfg.Limits, send: r.net.send, lines: map[engine.NodeID][]*linedUp{}}
}

// startTransfers hands package transfer the files, and its own three frames.
func (r *Replica) startTransfers(found *recovery) {
	r.snapshots.files = transfer.NewFiles(r.identity.ID, found.Meta, found.archive)
	r.sender = transfer.Sender{Loop: &r.Loop, Files: &r.snapshots.files, Send: func(to engine.NodeID, m transfer.Chunk) { r.net.send(to, chunk(m)) }}
	r.fetcher = transfer.Fetcher{
		Loop: &r.Loop, Files: &r.snapshots.files, ChunkBytes: r.cfg.Limits.ChunkBytes, SyncBytes: r.cfg.Limits.ChunkSyncBytes, Halt: r.halt,
		Ask:    func(peer engine.NodeID, m transfer.Request) { r.net.send(peer, chunkRequest(m)) },
		Reject: func(peer engine.NodeID, slot engine.Slot) { r.net.send(peer, badSnapshot{slot: slot}) },
		Installed: func(meta engine.SnapshotMeta) {
			r.upgrading.require(meta.Version)
			r.snapshots.stored(meta)
		},
	}
}
