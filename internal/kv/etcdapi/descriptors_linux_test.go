package etcdapi

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/host/httpserve"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestClientsAreRefusedBeforeDescriptorsRunOut(t *testing.T) {
	ctx, m := startOne(t, Config{})
	dir := t.TempDir()
	testkit.Value(pki.Make(dir, []pki.Holder{{Name: "n", Hosts: []string{"127.0.0.1"}}}, time.Now()))
	source := testkit.Value(pki.ForClients(pki.Files{Cert: dir + "/n.crt", Key: dir + "/n.key"}, pki.Policy{}, m.server.cfg.Logger))
	secure := m.alsoServe(ctx, t, m.server.Serve, source.Listen(listen()))
	probes := m.alsoServe(ctx, t, m.server.ServeMetrics, listen())
	guest, guestPort := httpserve.New(http.NotFoundHandler(), httpserve.Config{}), listen()
	go func() { _ = guest.Serve(guestPort) }()
	defer guest.Shutdown(ctx)
	testkit.Value(m.Put(ctx, "k", "before"))

	crowd := testkit.LimitDescriptors(t, 768)
	crowd.TakeBelow(512)
	for _, addr := range []string{m.Endpoints()[0][len("http://"):], secure, guestPort.Addr().String()} {
		conn := dialUntilDone(ctx, t, addr)
		testkit.Same(t, "deadline", conn.SetDeadline(time.Now().Add(httpserve.HandshakeTimeout/2)), nil)
		testkit.Same(t, "a new client", second(conn.Read(make([]byte, 1))), io.EOF)
	}
	testkit.Same(t, "an earlier client", second(m.Put(ctx, "k", "meanwhile")), nil)
	testkit.Same(t, "a probe", testkit.Value(fetch(ctx, oneShot, "http://"+probes+"/health", "")), healthy)
	crowd.Release()
	testkit.Same(t, "a client afterwards", m.fetch(ctx, "/health", ""), healthy)
}
