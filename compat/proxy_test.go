package compat

import (
	"os/exec"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/synod/synod/internal/testing/testcluster"
)

// startProxy runs etcd's gRPC proxy in front of a member.
func startProxy(t *testing.T, m *testcluster.Member) *grpc.ClientConn {
	t.Helper()
	port := testcluster.Ports(t, 1)
	addr := testcluster.Loopback(port)
	cmd := exec.Command(etcd.Binary, "grpc-proxy", "start", "--endpoints", m.Endpoint, "--listen-addr", addr, "--advertise-client-url", addr)
	cmd.Dir = t.TempDir()
	proxy, err := testcluster.Spawn(cmd)
	must(t, err)
	t.Cleanup(proxy.Kill)
	conn, err := testcluster.Dial(addr)
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close()) })
	return conn
}

// TestProxyMergesNoWatcherThatHasABacklog: once a watcher's header is level with
// another's, the proxy drops its watch and serves both from the other.
func TestProxyMergesNoWatcherThatHasABacklog(t *testing.T) {
	m := start(t, testcluster.Config{System: subject, Size: 1}).Members[0]
	proxy, key := startProxy(t, m), []byte("k")
	put := func() int64 {
		r, err := putRPC(bounded(t), m.Conn, &pb.PutRequest{Key: key, Value: make([]byte, 64<<10)})
		must(t, err)
		return r.Header.Revision
	}
	watchFrom := func(revision int64) pb.Watch_WatchClient {
		stream, err := pb.NewWatchClient(proxy).Watch(bounded(t), grpc.WaitForReady(true))
		must(t, err)
		must(t, stream.Send(createRequest(&pb.WatchCreateRequest{Key: key, StartRevision: revision})))
		_, err = stream.Recv()
		must(t, err)
		return stream
	}
	for range 200 {
		put()
	}
	watchFrom(0)
	behind := watchFrom(firstWrite)
	for next, last := int64(firstWrite), put(); next <= last; {
		r, err := behind.Recv()
		if err != nil {
			t.Fatalf("revision %d of %d never came: %v", next, last, err)
		}
		for _, event := range r.Events {
			if event.Kv.ModRevision != next {
				t.Fatalf("got revision %d, want %d", event.Kv.ModRevision, next)
			}
			next++
		}
	}
}
