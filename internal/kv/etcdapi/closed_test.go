package etcdapi

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestAServerThatKeepsAuthenticationOnServesNobodyWhileItIsOff(t *testing.T) {
	t.Parallel()
	const closed = "serves no client while authentication is off: the port is open to all"
	g := startGuard(t, Config{Auth: Auth{KeepOn: "the port is open to all"}})
	create := &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: []byte("a/1")}}}
	stranger := testkit.Value(pb.NewWatchClient(g.nobody.conn).Watch(g.nobody.ctx))
	testkit.Must(t, stranger.Send(create))
	testkit.Same(t, "a stranger's watcher is canceled", testkit.Value(stranger.Recv()).Canceled, true)
	watch := g.alice.open(pb.Watch_Watch_FullMethodName, create)
	testkit.Must(t, watch.RecvMsg(new(pb.WatchResponse)))
	page := func() int {
		w := httptest.NewRecorder()
		g.server.whileOpen(http.NotFoundHandler()).ServeHTTP(w, httptest.NewRequestWithContext(g.nobody.ctx, http.MethodGet, "/", nil))
		return w.Code
	}

	// This is how another member would do it.
	elsewhere := g.server.Member.Call(member.WithIdentity(g.nobody.ctx, calls.Named(auth.Root)))
	testkit.Value(elsewhere.Administer(auth.Disable{}))
	testkit.WantError(t, g.nobody.put("k"), closed)
	testkit.WantError(t, second(g.root.get("k")), closed)
	testkit.Must(t, stranger.Send(create))
	testkit.WantError(t, second(stranger.Recv()), closed)
	testkit.Value(elsewhere.Propose(&store.Put{Key: []byte("a/1")}))
	testkit.WantError(t, watch.RecvMsg(new(pb.WatchResponse)), closed)
	testkit.Same(t, "a page", page(), http.StatusServiceUnavailable)

	testkit.Value(elsewhere.Administer(auth.Enable{}))
	testkit.Must(t, g.nobody.logIn("alice").put("a/1"))
	testkit.Same(t, "a page, once it is on", page(), http.StatusNotFound)
}

func TestAReplyThatAClosedServerWithholdsGivesBackItsRoom(t *testing.T) {
	t.Parallel()
	g := startGuard(t, Config{Auth: Auth{KeepOn: "the port is open to all"}, Limits: member.Limits{RequestTimeout: time.Minute}})
	elsewhere := g.server.Member.Call(member.WithIdentity(g.nobody.ctx, calls.Named(auth.Root)))
	var puts store.Txn
	for i := range 100 {
		puts.Then = append(puts.Then, &store.Put{Key: fmt.Append(nil, "k", i), Value: make([]byte, store.SharedBytes-1)})
	}
	testkit.Value(elsewhere.Propose(&puts))
	replies := g.server.Replies
	leave := crowd(g.nobody.ctx, replies)
	list := g.root.open(pb.KV_RangeStream_FullMethodName, &pb.RangeRequest{Key: []byte("k"), RangeEnd: []byte("l"), SortTarget: pb.RangeRequest_MOD})
	testkit.Eventually(t, "the list to wait", func() bool { return replies.Conns() == 4+1 })
	testkit.Value(elsewhere.Administer(auth.Disable{}))
	leave()
	testkit.WantError(t, list.RecvMsg(new(pb.RangeStreamResponse)), "serves no client")
	testkit.Same(t, "connections with a share", replies.Conns(), 0)
}
