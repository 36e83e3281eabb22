package etcdapi

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/testing/testkit"
)

// newestSnapshot returns the contents of a member's newest snapshot file.
func (f *flock) newestSnapshot(i int) []byte {
	names := testkit.Value(filepath.Glob(filepath.Join(f.dirs[i], fmt.Sprintf("snapshot-*-%020d", f.members[i].node.Status().SnapshotSlot))))
	testkit.Same(f.t, "snapshots", len(names), 1)
	return testkit.Value(os.ReadFile(names[0]))
}

func TestDefragmentLeavesOutWhatWasJustCompacted(t *testing.T) {
	t.Parallel()
	f := startFlock(t, member.Maintenance{}, member.Maintenance{}, member.Maintenance{})
	follower := (f.leader() + 1) % 3
	m, writer := f.members[follower], f.members[(follower+1)%3]
	testkit.Value(writer.Put(f.ctx, "gone", "unwanted"))
	testkit.Value(writer.Compact(f.ctx, testkit.Value(writer.Delete(f.ctx, "gone")).Header.Revision))
	testkit.Value(m.Defragment(f.ctx, m.Endpoints()[0]))
	testkit.Same(t, "what the compacted revision deleted is kept", bytes.Contains(f.newestSnapshot(follower), []byte("unwanted")), true)

	testkit.Value(writer.Compact(f.ctx, testkit.Value(writer.Put(f.ctx, "k", "precious")).Header.Revision))
	testkit.Value(m.Defragment(f.ctx, m.Endpoints()[0]))
	kept := f.newestSnapshot(follower)
	testkit.Same(t, "compacted history is kept", bytes.Contains(kept, []byte("unwanted")), false)
	testkit.Same(t, "the present is kept", bytes.Contains(kept, []byte("precious")), true)
}

func TestDefragmentNeedsNoQuorum(t *testing.T) {
	t.Parallel()
	f := startFlock(t, member.Maintenance{}, member.Maintenance{}, member.Maintenance{})
	m := f.members[0]
	testkit.Value(m.Compact(f.ctx, testkit.Value(m.Put(f.ctx, "k", "precious")).Header.Revision))
	f.stop(1)
	f.stop(2)
	testkit.Value(m.Defragment(f.ctx, m.Endpoints()[0]))
	testkit.Same(t, "the present is kept", bytes.Contains(f.newestSnapshot(0), []byte("precious")), true)
}
