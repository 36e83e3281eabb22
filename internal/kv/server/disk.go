package server

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/maintenance"
)

// marginOf returns the [maintenance.Space.Margin] on a volume of some size.
func marginOf(volumeSize int64) int64 { return min(128<<20, volumeSize/4) }

func reserveOf(volumeSize int64) int64 { return marginOf(volumeSize) / 2 }

// A disk is a [maintenance.Disk].
type disk struct {
	node *synod.Node
	dir  string
}

// hasKnownSize reports false for a volume that will never tell its free space. Other failures are logged later.
func hasKnownSize(dir string) bool {
	v, err := host.KeepReserve(dir, reserveOf)
	return !errors.Is(err, errors.ErrUnsupported) && (err != nil || v.Size > 0)
}

func (d disk) Space() (maintenance.Space, error) {
	names, err := host.Contents(os.DirFS(d.dir))
	if err != nil {
		return maintenance.Space{}, err
	}
	usage := datadir.UsageOf(names, func(name string) int64 {
		info, err := os.Lstat(filepath.Join(d.dir, name))
		if err != nil {
			return 0 // it has just been removed
		}
		return info.Size()
	})
	v, err := host.KeepReserve(d.dir, reserveOf)
	_, unmarked := os.Lstat(filepath.Join(d.dir, host.NoSpaceName))
	return maintenance.Space{Usage: usage, Free: v.Free, Margin: marginOf(v.Size), Marked: unmarked == nil}, err
}

// Mark may fail, or be undone by a power cut. The operator must then disarm the alarm.
func (d disk) Mark(marked bool) {
	if path := filepath.Join(d.dir, host.NoSpaceName); marked {
		_ = os.WriteFile(path, nil, 0o600)
	} else {
		_ = os.Remove(path)
	}
}

func (d disk) Snapshot(ctx calls.Context) error { return d.node.Snapshot(ctx.(context.Context)) }
