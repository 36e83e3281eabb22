package replica

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica/loop"
)

// lookForSeed is the end of a blank member's first job. Its completion calls next,
// unless the directory has a seed that is of no use to this member.
func (b *bootstrap) lookForSeed(disk process.Disk, next loop.Completion) (loop.Completion, error) {
	s, err := datadir.LoadSeed(disk)
	switch {
	case errors.Is(err, datadir.ErrUnfinishedRestore):
		return func() { b.halt(fmt.Errorf("data directory %s holds %w; run the restore again", b.cfg.Dir, err)) }, nil
	case datadir.IsDamage(err):
		return func() { b.haltDamaged(err, "; remove it and restore again") }, nil
	case err != nil || s == nil:
		return next, err
	}
	return func() {
		if err := b.takeSeed(s); err != nil {
			b.halt(fmt.Errorf("data directory %s was restored %w", b.cfg.Dir, err))
		} else {
			next()
		}
	}, nil
}

// takeSeed makes this member a founder of the cluster that the seed describes.
func (b *bootstrap) takeSeed(s *datadir.StoredSeed) error {
	cfg, peers := &b.cfg, s.Peers
	if len(peers) == 0 {
		peers = cfg.Peers
	}
	own := slices.IndexFunc(peers, func(p Peer) bool { return p.Name == cfg.Self.Name })
	unlisted := func(p Peer) bool { return !slices.Contains(cfg.Peers, p) }
	_, archives := cfg.Machine.(machine.ArchivingMachine)
	switch {
	case archives:
		return errors.New("without the archive that this machine keeps, and so would lack its history; " +
			"start it on a directory that a member has run in, or on an empty one")
	case cfg.Observer:
		return errors.New("to bootstrap a cluster, which an observer cannot; start it with an empty directory")
	case s.Name != "" && s.Name != cfg.Self.Name:
		return fmt.Errorf("for member %q; start it under that name", s.Name)
	case s.Engine != "" && s.Engine != cfg.EngineName:
		return fmt.Errorf("for engine %q; start it with that engine", s.Engine)
	case own < 0:
		return fmt.Errorf("for a cluster that has no member %q", cfg.Self.Name)
	case len(peers) == 1 && !b.trust.fixedMembers:
		peers = []Peer{cfg.Self} // nobody has yet to find it
	case peers[own] != cfg.Self:
		return fmt.Errorf("with %q at the peer address %s, so the others would not find it at %s", cfg.Self.Name, peers[own].Addr, cfg.Self.Addr)
	case b.trust.fixedMembers && (len(peers) != len(cfg.Peers) || slices.ContainsFunc(peers, unlisted)):
		return errors.New("with other voters than this member was started with")
	}
	if err := s.CheckDating(cfg.Machine, cfg.WallClock); err != nil {
		return err
	}
	cfg.Peers, cfg.Token, cfg.Join = peers, cmp.Or(s.Token, cfg.Token), false
	b.seed = s
	b.Out.Log(slog.LevelInfo, "bootstrapping a new cluster from a restored state", "state", s.Fingerprint, "founders", len(peers))
	return nil
}
