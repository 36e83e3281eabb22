package etcdapi

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/testing/testkit"
)

var largeRequests = Config{MaxRequestBytes: MostRequestBytes, Limits: member.Limits{RequestTimeout: time.Minute}}

func noise(size int) []byte {
	b := make([]byte, size)
	testkit.Value(rand.NewChaCha8([32]byte{}).Read(b))
	return b
}

func TestARequestMayBeLargerThanACommand(t *testing.T) {
	t.Parallel()
	ctx, members := start(t, 2, largeRequests)
	value := noise(synod.MaxCommandSize + 1)
	testkit.Value(members[0].rawKV().Put(ctx, &pb.PutRequest{Key: []byte("a"), Value: value}))
	testkit.Same(t, "as JSON", members[1].fetch(ctx, "/v3/kv/put", fmt.Sprintf(`{"key":"Yg==","value":%q}`, b64(string(value)))), "200 {H}")
	for i, key := range []string{"b", "a"} {
		got := testkit.Value(members[i].rawKV().Range(ctx, &pb.RangeRequest{Key: []byte(key)}, grpc.MaxCallRecvMsgSize(2*len(value))))
		testkit.Same(t, "the other member has it", bytes.Equal(got.Kvs[0].Value, value), true)
	}
}

func TestClusterVersionOneTakesOnlyWholeCommands(t *testing.T) {
	t.Parallel()
	l := listen()
	m := startMember(bounded(t), t, synod.Config{
		Name: "n", Dir: t.TempDir(), Peers: []synod.Peer{{Name: "n", Addr: l.Addr().String()}}, Listeners: []net.Listener{l},
		HoldVersion: true, ElectionTimeout: 20 * time.Millisecond,
	}, largeRequests)
	for size, want := range map[int]error{synod.MaxCommandSize - 100: nil, synod.MaxCommandSize: rpctypes.ErrGRPCRequestTooLarge} {
		testkit.Same(t, fmt.Sprint(size), second(m.rawKV().Put(bounded(t), &pb.PutRequest{Key: []byte("k"), Value: noise(size)})), want)
	}
}
