package storesim

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/simdisk"
)

// A founder is a store that keeps the first state that it makes, and may fail half-way through the saved one.
type founder struct {
	*store.Store
	failsAfter int64 // bytes; negative for never
	first      bytes.Buffer
}

var errFounding = errors.New("the machine failed as it made its first state")

func (f *founder) Found(at time.Time, saved io.Reader, first io.Writer) error {
	if f.failsAfter < 0 {
		return f.Store.Found(at, saved, io.MultiWriter(first, &f.first))
	}
	return errors.Join(errFounding, f.Store.Found(at, io.LimitReader(saved, f.failsAfter), first))
}

// rehearseFounding restores a legacy on a spare disk, and has it made into a cluster's first snapshot under
// a wall clock that may be wrong by any amount, or by a machine that fails. Either that is refused and
// leaves no snapshot, or the store begins beyond the revision that was saved.
func rehearseFounding(c *cluster.Cluster, l *cluster.Legacy, saved int64) error {
	disk, self := simdisk.New(c.Rand), engine.Member{ID: 1, Name: "spare"}
	if err := datadir.WriteSeed(disk, l.Seed, bytes.NewReader(l.State)); err != nil {
		return err
	}
	seed, err := datadir.LoadSeed(disk)
	if err != nil {
		return err
	}
	at, f := l.Seed.Restored, &founder{Store: store.New(), failsAfter: -1}
	switch c.Rand.IntN(3) {
	case 0:
		f.failsAfter = c.Rand.Int64N(int64(len(l.State)))
	case 1: // it has never been set, and counts from the boot
		at = time.Unix(0, 0).Add(sim.Span{Most: time.Microsecond << c.Rand.IntN(40)}.Draw(c.Rand))
	default:
		at = at.AddDate(c.Rand.IntN(120)-60, 0, 0)
	}
	record := datadir.Bootstrap{Seed: seed.DatedDigest(func() time.Time { return at }), Founders: []engine.Member{self}}
	refusal := seed.WriteSnapshot(disk, self.ID, record, f)
	switch founded := slices.Contains(disk.Names(), datadir.SnapshotName(self.ID, engine.SeedSlot)); {
	case founded != (refusal == nil):
		c.Violate(Restored, "a founder has a first snapshot: %t, though writing it gave the error %v", founded, refusal)
	case !founded:
	case f.failsAfter >= 0:
		c.Violate(Restored, "a founder has a first snapshot, though its machine failed after %d bytes", f.failsAfter)
	case f.Restore(&f.first) != nil || f.Peek().Revision() <= saved:
		c.Violate(Restored, "a founder whose clock says %s has a first state that cannot be loaded, or is not beyond revision %d", at.UTC().Format(time.RFC3339), saved)
	}
	return nil
}
