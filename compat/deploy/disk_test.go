package deploy

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

// The member runs on a small file system that only it has mounted.
func TestAMemberOnAFullDiskIsFreedFromInside(t *testing.T) {
	t.Parallel()
	ctx, dir, port := bounded(t), t.TempDir(), freePorts(t, 2)
	s := seat{"n1", "http://" + testcluster.Loopback(port), "http://" + testcluster.Loopback(port+1)}
	member := shell{dir: dir}.start(t, s.name, slices.Concat([]string{
		"unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=320m small "$PWD" && cd "$PWD" && exec "$@"`, "sh",
	}, s.command(synod, s.name+"="+s.peer))...)
	clientOf(synod.Binary, "", s.client).put(t, "kept", "yes", member)
	c := testkit.Value(clientv3.New(clientv3.Config{Endpoints: []string{s.client}, Logger: zap.NewNop()}))
	defer func() { _ = c.Close() }() // it reports its own cancellation

	value := strings.Repeat("x", 256<<10)
	put := func(i int) error {
		_, err := c.Put(ctx, fmt.Sprint("fill/", i), value)
		return err
	}
	// fill returns how many MiB it has put, once many puts in a row have been refused.
	fill := func(most int) int {
		keys := 0
		for refusals := 0; keys < 4*most && refusals < 500; {
			if err := put(keys); errors.Is(err, rpctypes.ErrNoSpace) {
				refusals++
			} else {
				must(t, err)
				keys, refusals = keys+1, 0
			}
		}
		return keys / 4
	}
	free := func() {
		testkit.Value(c.Delete(ctx, "fill/1", clientv3.WithRange("fill0")))
		testkit.Value(c.Compact(ctx, testkit.Value(c.Delete(ctx, "fill/0")).Header.Revision))
		eventually(t, func() error { return put(0) }, member)
	}

	if held := fill(320); held < 40 || held > 160 {
		t.Fatalf("the member took %d MiB", held)
	}
	free()

	eventually(t, func() error {
		_, err := c.Defragment(ctx, s.client)
		return errors.Join(err, put(0))
	}, member)
	fill(60)
	neighbour := filepath.Join("/proc", fmt.Sprint(member.Pid()), "cwd", "neighbour")
	if err := os.WriteFile(neighbour, make([]byte, 320<<20), 0o600); err == nil {
		t.Fatal("the disk is not full")
	}
	fill(320)
	testkit.Value(c.Delete(ctx, "fill/1", clientv3.WithRange("fill0")))
	must(t, os.Remove(neighbour))
	free()
	clientOf(synod.Binary, "", s.client).finds(t, "kept", "yes")
}
