package etcdapi

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

// A slowLink carries what all its connections send at one rate, by the clock of a synctest bubble.
type slowLink struct {
	*bufconn.Listener
	perSecond int64
	busy      chan struct{}
	accepted  int
}

type linkConn struct {
	net.Conn
	link *slowLink
	from net.Addr
}

func (l *slowLink) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	l.accepted++
	return linkConn{conn, l, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: l.accepted}}, err
}

func (c linkConn) RemoteAddr() net.Addr { return c.from }

func (c linkConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p[:min(len(p), 16<<10)])
	if takes := time.Duration(n) * time.Second / time.Duration(c.link.perSecond); takes > 0 {
		c.link.busy <- struct{}{}
		<-time.After(takes)
		<-c.link.busy
	}
	return n, err
}

// serveBehind starts a member in a bubble, and returns how to dial it.
func serveBehind(t *testing.T, perSecond int64) func(context.Context) (net.Conn, error) {
	link, st := &slowLink{Listener: bufconn.Listen(smallBytes), perSecond: perSecond, busy: make(chan struct{}, 1)}, store.New()
	node := testkit.Value(synod.Start(synod.Config{
		Name: "n1", Dir: t.TempDir(), Peers: []synod.Peer{{Name: "n1", Addr: "127.0.0.1:1"}}, Listeners: []net.Listener{nobodyCalls{bufconn.Listen(1)}},
	}, st))
	server, served := New(member.New(node, st, member.Maintenance{}, nil), Config{}), make(chan error, 1)
	go func() { served <- server.Serve(link) }()
	t.Cleanup(func() {
		ctx := context.Background()
		testkit.Same(t, "stopping", []error{server.Shutdown(ctx), <-served, server.Member.Shutdown(ctx)}, []error{nil, nil, nil})
	})
	testkit.Must(t, node.Ready(t.Context()))
	return link.DialContext
}

type nobodyCalls struct{ net.Listener }

func (nobodyCalls) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }

func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// Each request gets far less than the link has, and more of them are sent than there is room for.
func TestRequestsThatShareASlowLinkAllArrive(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		json        bool
		conns, each int
		perSecond   int64
	}{
		"one connection":   {conns: 1, each: 20, perSecond: 1 << 20},
		"many connections": {conns: 40, each: 1, perSecond: 2 << 20},
		"JSON":             {json: true, conns: 30, each: 1, perSecond: 2 << 20},
	} {
		inBubble(t, name, func(t *testing.T) {
			dial, value, text := serveBehind(t, c.perSecond), make([]byte, 1<<20), jsonPutOf(1<<20)
			web := &http.Client{Transport: &http.Transport{
				DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
			}}
			var senders sync.WaitGroup
			failures := make([]string, c.conns*c.each)
			for i := range c.conns {
				conn := testkit.Value(grpc.NewClient("passthrough:///link", grpc.WithTransportCredentials(insecure.NewCredentials()),
					grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx) })))
				defer func() { testkit.Must(t, conn.Close()) }()
				for j := range c.each {
					senders.Go(func() {
						if !c.json {
							if err := second(pb.NewKVClient(conn).Put(t.Context(), putOf(value))); err != nil {
								failures[i*c.each+j] = err.Error()
							}
						} else if reply, err := fetch(t.Context(), web, "http://localhost/v3/kv/put", text); reply != "200 {H}" {
							failures[i*c.each+j] = fmt.Sprint(reply, err)
						}
					})
				}
			}
			senders.Wait()
			if failures = slices.DeleteFunc(failures, func(f string) bool { return f == "" }); len(failures) > 0 {
				t.Errorf("%d of %d puts failed, such as with %s", len(failures), c.conns*c.each, failures[0])
			}
		})
	}
}

func TestStalledSendersGiveWayBeforeTheirMinuteIsUp(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		dial, began := serveBehind(t, math.MaxInt64), time.Now() // no delay, as this client writes under a mutex, which would stop the clock
		open := func(beginning []byte) func() string {
			transport := &http.Transport{
				Protocols: new(http.Protocols), DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
			}
			transport.Protocols.SetUnencryptedHTTP2(true)
			return stall(t.Context(), t, &http.Client{Transport: transport}, "http://localhost"+pb.KV_Put_FullMethodName, "application/grpc", -1, beginning)
		}
		header := binary.BigEndian.AppendUint32([]byte{0}, mediumBytes)
		var stalled []func() string
		for range mediumRoom / mediumBytes {
			stalled = append(stalled, open(header))
		}
		<-time.After(time.Second) // by the bubble's clock, which moves once they all have room
		contains(t, open(append(header, make([]byte, mediumBytes)...))(), "unmarshalling")
		testkit.Same(t, "a whole message has waited for one piece", time.Since(began) < 2*pieceTimeout, true)
		for _, reply := range stalled {
			contains(t, reply(), "too slowly")
		}
	})
}
