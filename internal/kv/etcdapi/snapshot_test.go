package etcdapi

import (
	"context"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/metadata"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/admin"
	"github.com/synod/synod/internal/kv/backup"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/testing/testkit"
)

// backUp saves what the member sends. It calls meanwhile once that has begun.
func backUp(ctx context.Context, t *testing.T, m testMember, meanwhile func()) backup.Contents {
	stream, path := testkit.Value(m.SnapshotWithVersion(ctx)), filepath.Join(t.TempDir(), "backup")
	meanwhile()
	testkit.Value(backup.Save(path, backup.SaveOptions{AllowStale: true}, func(w io.Writer) error {
		_, err := io.Copy(w, stream.Snapshot)
		return err
	}))
	c := testkit.Value(backup.Load(path, backup.Options{}))
	testkit.Same(t, "the revision in the reply", stream.Header.Revision, c.Store.Peek().Revision())
	return c
}

func allowingStale(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, admin.AllowStaleKey, "1")
}

func TestABackupIsOfOneMomentAndStaleOnlyIfAskedFor(t *testing.T) {
	ctx, members := start(t, 3, Config{Limits: member.Limits{RequestTimeout: 20 * time.Second, NoLeaderTimeout: 50 * time.Millisecond}})
	const keys = 12 // of more bytes than any window, so that the member must wait for its reader
	for i := range keys {
		testkit.Value(members[0].Put(ctx, string(rune('a'+i)), strings.Repeat("v", 1<<19)))
	}
	m := members[2]
	c := backUp(ctx, t, m, func() { testkit.Value(members[0].Delete(ctx, "a")) })
	testkit.Same(t, "keys and origin", []any{c.Store.Peek().Keys(), c.Origin.Cluster, c.Origin.Unconfirmed}, []any{keys, m.node.Status().ClusterID, false})

	testkit.Value(m.Get(ctx, "a"))
	testkit.Same(t, "stopping", []error{members[0].node.Shutdown(ctx), members[1].node.Shutdown(ctx)}, []error{nil, nil})
	testkit.Eventually(t, "the loss of the leader", func() bool { return !m.server.Member.HasLeader() })
	_, err := testkit.Value(pb.NewMaintenanceClient(m.ActiveConnection()).Snapshot(ctx, &pb.SnapshotRequest{})).Recv()
	testkit.Same(t, "unasked", rpctypes.Error(err), rpctypes.ErrNoLeader)
	_, err = m.SnapshotWithVersion(ctx)
	testkit.Same(t, "to a client that retries", rpctypes.Error(err), rpctypes.ErrNoLeader)
	c = backUp(allowingStale(ctx), t, m, func() {})
	testkit.Same(t, "keys and doubt", []any{c.Store.Peek().Keys(), c.Origin.Unconfirmed}, []any{keys - 1, true})
}

func TestAMemberThatHoldsNothingGivesNoBackup(t *testing.T) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	own, absent := listen(), listen()
	t.Cleanup(func() { testkit.Same(t, "closing", absent.Close(), nil) })
	m := startMember(ctx, t, synod.Config{
		Name: "a", Dir: t.TempDir(), Listeners: []net.Listener{own},
		Peers: []synod.Peer{{Name: "a", Addr: own.Addr().String()}, {Name: "b", Addr: absent.Addr().String()}},
	}, Config{Limits: member.Limits{NoLeaderTimeout: time.Millisecond}})
	_, err := testkit.Value(pb.NewMaintenanceClient(m.ActiveConnection()).Snapshot(allowingStale(ctx), &pb.SnapshotRequest{})).Recv()
	testkit.Same(t, "error", rpctypes.Error(err), rpctypes.ErrNoLeader)
}
