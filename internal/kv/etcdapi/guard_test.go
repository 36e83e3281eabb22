package etcdapi

import (
	"context"
	"crypto/tls"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/auth/password"
	"github.com/synod/synod/internal/testing/testkit"
)

var (
	denied    = rpctypes.ErrGRPCPermissionDenied
	anonymous = rpctypes.ErrGRPCUserEmpty
	invalid   = rpctypes.ErrGRPCInvalidAuthToken
)

// A caller is one user's view of one member. Its connection neither retries nor logs in again.
type caller struct {
	ctx   context.Context // has the token
	token string
	conn  *grpc.ClientConn
	pb.AuthClient
	pb.KVClient
	pb.LeaseClient
}

// connect returns an anonymous caller. The TLS may be nil.
func connect(ctx context.Context, t *testing.T, addr string, config *tls.Config) caller {
	transport := insecure.NewCredentials()
	if config != nil {
		transport = credentials.NewTLS(config)
	}
	conn := testkit.Value(grpc.NewClient(strings.TrimPrefix(addr, "http://"), grpc.WithTransportCredentials(transport)))
	t.Cleanup(func() { _ = conn.Close() })
	return caller{ctx: ctx, conn: conn, AuthClient: pb.NewAuthClient(conn), KVClient: pb.NewKVClient(conn), LeaseClient: pb.NewLeaseClient(conn)}
}

func (c caller) with(token string) caller {
	c.token, c.ctx = token, metadata.NewOutgoingContext(c.ctx, metadata.Pairs(rpctypes.TokenFieldNameGRPC, token))
	return c
}

// logIn takes the password that addUser gives.
func (c caller) logIn(user string) caller {
	return c.with(testkit.Value(c.Authenticate(c.ctx, &pb.AuthenticateRequest{Name: user, Password: user + "'s password"})).Token)
}

// addUser makes a user with a role of the same name.
func (c caller) addUser(name string) {
	testkit.Value(c.UserAdd(c.ctx, &pb.AuthUserAddRequest{Name: name, Password: name + "'s password"}))
	testkit.Value(c.RoleAdd(c.ctx, &pb.AuthRoleAddRequest{Name: name}))
	testkit.Value(c.UserGrantRole(c.ctx, &pb.AuthUserGrantRoleRequest{User: name, Role: name}))
}

// endOf takes a key that ends in a slash for a prefix.
func endOf(key string) []byte {
	if strings.HasSuffix(key, "/") {
		return []byte(clientv3.GetPrefixRangeEnd(key))
	}
	return nil
}

func (c caller) allow(role string, access authpb.Permission_Type, key string) {
	permission := &authpb.Permission{PermType: access, Key: []byte(key), RangeEnd: endOf(key)}
	testkit.Value(c.RoleGrantPermission(c.ctx, &pb.AuthRoleGrantPermissionRequest{Name: role, Perm: permission}))
}

func (c caller) forbid(role, key string) {
	testkit.Value(c.RoleRevokePermission(c.ctx, &pb.AuthRoleRevokePermissionRequest{Role: role, Key: []byte(key), RangeEnd: endOf(key)}))
}

func (c caller) put(key string, lease ...int64) error {
	return second(c.Put(c.ctx, &pb.PutRequest{Key: []byte(key), Value: []byte("v"), Lease: append(lease, 0)[0]}))
}

func (c caller) get(key string) (*pb.RangeResponse, error) {
	return c.Range(c.ctx, &pb.RangeRequest{Key: []byte(key), RangeEnd: endOf(key)})
}

func (c caller) lease() int64 {
	return testkit.Value(c.LeaseGrant(c.ctx, &pb.LeaseGrantRequest{TTL: 600})).ID
}

// open calls a method of any kind with one request.
func (c caller) open(method string, req proto.Message) grpc.ClientStream {
	stream := testkit.Value(c.conn.NewStream(c.ctx, &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, method))
	_, _ = stream.SendMsg(req), stream.CloseSend() // the reply tells of any failure
	return stream
}

// call returns the error in place of a method's first reply.
func (c caller) call(method string, req proto.Message) error {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	c.ctx = ctx
	return c.open(method, req).RecvMsg(new(emptypb.Empty))
}

// watch returns a function that gives each response.
func (c caller) watch(key string, end []byte) func() *pb.WatchResponse {
	create := &pb.WatchCreateRequest{Key: []byte(key), RangeEnd: end}
	stream := c.open(pb.Watch_Watch_FullMethodName, &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: create}})
	return func() *pb.WatchResponse {
		r := new(pb.WatchResponse)
		return testkit.Value(r, stream.RecvMsg(r))
	}
}

// A guard is a member with authentication on. Its alice may read and write under a/, read under r/ and write under w/.
type guard struct {
	testMember
	dir                 string
	nobody, root, alice caller
}

func cheap(cfg Config) Config {
	cfg.Auth.Cost = password.MinCost
	return cfg
}

// lonePort is the peer address of every lone member, since one that has moved is slow to start. Nobody calls there.
var lonePort = sync.OnceValue(listen)

func aloneIn(dir string) synod.Config {
	peers := []synod.Peer{{Name: "a", Addr: lonePort().Addr().String()}}
	return synod.Config{Name: "a", Dir: dir, Peers: peers, Listeners: []net.Listener{listen()}, ElectionTimeout: 100 * time.Millisecond}
}

// guarded is what is left of a guard that has stopped. To start from that is far quicker than to found a cluster.
var guarded struct {
	sync.Once
	files fstest.MapFS
	// tokens has one of alice's that is in the snapshot, and one that is in the log after it.
	tokens []string
}

func startGuard(t *testing.T, cfg Config) guard {
	ctx, nodeCfg := context.WithoutCancel(testkit.Bounded(t)), aloneIn(t.TempDir())
	guarded.Do(func() {
		dir := t.TempDir()
		t.Run("founding", func(t *testing.T) {
			g := guardOf(ctx, t, startMember(ctx, t, aloneIn(dir), cheap(Config{})))
			testkit.Must(t, g.node.Snapshot(ctx))
			guarded.tokens = []string{g.alice.token, g.nobody.logIn("alice").token}
		})
		guarded.files = filesIn(dir)
	})
	testkit.Must(t, os.CopyFS(nodeCfg.Dir, guarded.files))
	nodeCfg.Logger = cfg.Logger
	m := startMember(ctx, t, nodeCfg, cheap(cfg))
	c := connect(ctx, t, m.Endpoints()[0], nil)
	return guard{m, nodeCfg.Dir, c, c.logIn("root"), c.logIn("alice")}
}

func filesIn(dir string) fstest.MapFS {
	files := fstest.MapFS{}
	for _, entry := range testkit.Value(os.ReadDir(dir)) {
		if data, err := os.ReadFile(dir + "/" + entry.Name()); err == nil { // a running member may have removed it
			files[entry.Name()] = &fstest.MapFile{Data: data}
		}
	}
	return files
}

// guardOf makes a guard of a new member.
func guardOf(ctx context.Context, t *testing.T, m testMember) guard {
	testkit.Eventually(t, "version 2", func() bool { return m.node.Status().ClusterVersion >= 2 })
	c := connect(ctx, t, m.Endpoints()[0], nil)
	c.addUser("root")
	c.addUser("alice")
	c.allow("alice", authpb.Permission_READWRITE, "a/")
	c.allow("alice", authpb.Permission_READ, "r/")
	c.allow("alice", authpb.Permission_WRITE, "w/")
	testkit.Value(c.AuthEnable(ctx, &pb.AuthEnableRequest{}))
	return guard{testMember: m, nobody: c, root: c.logIn("root"), alice: c.logIn("alice")}
}
