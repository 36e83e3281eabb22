package etcdapi

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/synod/synod/internal/kv/member"
)

// newestSnapshot returns the contents of a member's newest snapshot file.
func (f *flock) newestSnapshot(i int) []byte {
	names := must(filepath.Glob(filepath.Join(f.dirs[i], fmt.Sprintf("snapshot-*-%020d", f.members[i].node.Status().SnapshotSlot))))
	same(f.t, "snapshots", len(names), 1)
	return must(os.ReadFile(names[0]))
}

func TestDefragmentLeavesOutWhatWasJustCompacted(t *testing.T) {
	t.Parallel()
	f := startFlock(t, member.Maintenance{}, member.Maintenance{}, member.Maintenance{})
	follower := (f.leader() + 1) % 3
	m, writer := f.members[follower], f.members[(follower+1)%3]
	must(writer.Put(f.ctx, "gone", "unwanted"))
	must(writer.Compact(f.ctx, must(writer.Delete(f.ctx, "gone")).Header.Revision))
	must(m.Defragment(f.ctx, m.Endpoints()[0]))
	same(t, "what the compacted revision deleted is kept", bytes.Contains(f.newestSnapshot(follower), []byte("unwanted")), true)

	must(writer.Compact(f.ctx, must(writer.Put(f.ctx, "k", "precious")).Header.Revision))
	must(m.Defragment(f.ctx, m.Endpoints()[0]))
	kept := f.newestSnapshot(follower)
	same(t, "compacted history is kept", bytes.Contains(kept, []byte("unwanted")), false)
	same(t, "the present is kept", bytes.Contains(kept, []byte("precious")), true)
}

func TestDefragmentNeedsNoQuorum(t *testing.T) {
	t.Parallel()
	f := startFlock(t, member.Maintenance{}, member.Maintenance{}, member.Maintenance{})
	m := f.members[0]
	must(m.Compact(f.ctx, must(m.Put(f.ctx, "k", "precious")).Header.Revision))
	f.stop(1)
	f.stop(2)
	must(m.Defragment(f.ctx, m.Endpoints()[0]))
	same(t, "the present is kept", bytes.Contains(f.newestSnapshot(0), []byte("precious")), true)
}
