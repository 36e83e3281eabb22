package etcdapi

import (
	"context"
	"net"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestAMemberWithoutItsDataDoesNotPassForAnEmptyStore(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	key, saved := []byte("k"), store.New()
	saved.Apply(machine.Command{Data: store.Encode(&store.Put{Key: key})})
	listeners := []net.Listener{listen(), listen()}
	peers := []synod.Peer{{Name: "n1", Addr: listeners[0].Addr().String()}, {Name: "n2", Addr: listeners[1].Addr().String()}}
	startRestored := func(i int) testMember {
		cfg := synod.Config{Name: peers[i].Name, Dir: t.TempDir(), Peers: peers, Listeners: listeners[i : i+1]}
		testkit.Same(t, "restoring", synod.Restore(cfg.Dir, synod.Seed{State: saved.View()}), nil)
		return startMember(ctx, t, cfg, Config{Limits: member.Limits{RequestTimeout: 100 * time.Millisecond}})
	}

	m := startRestored(0)
	watch := testkit.Value(m.rawWatch(ctx))
	testkit.Same(t, "asking to watch", watch.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: key}}}), nil)
	get := &pb.RangeRequest{Key: key, Serializable: true}
	_, one := m.rawKV().Range(ctx, get)
	_, many := m.rawKV().Range(ctx, &pb.RangeRequest{Key: key, RangeEnd: []byte{0}, Serializable: true})
	_, txn := m.rawKV().Txn(ctx, &pb.TxnRequest{Success: []*pb.RequestOp{{Request: &pb.RequestOp_RequestRange{RequestRange: get}}}})
	testkit.Same(t, "reads", []error{one, many, txn}, []error{rpctypes.ErrGRPCTimeout, rpctypes.ErrGRPCTimeout, rpctypes.ErrGRPCTimeout})
	testkit.Same(t, "liveness", probes{Session: m.server.Session}.tryRead(ctx, true), nil)

	startRestored(1)
	testkit.Same(t, "the revision that the watch begins at", testkit.Value(watch.Recv()).Header.Revision, 2)
	testkit.Same(t, "keys", testkit.Value(m.rawKV().Range(ctx, get)).Count, 1)
}
