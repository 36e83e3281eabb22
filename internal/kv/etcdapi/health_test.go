package etcdapi

import (
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/synod/synod/internal/testing/testkit"
)

const healthy = `200 {"health":"true","reason":""}`

func unhealthy(reason string) string { return `503 {"health":"false","reason":"` + reason + `"}` }

func TestHealthRoutes(t *testing.T) {
	t.Parallel()
	ctx, members := start(t, 2, Config{})
	m := members[0]
	expect := func(replies map[string]string) {
		t.Helper()
		for path, want := range replies {
			testkit.Same(t, path, m.fetch(ctx, path, ""), want)
		}
	}
	alarm := func(action pb.AlarmRequest_AlarmAction) {
		testkit.Value(pb.NewMaintenanceClient(m.ActiveConnection()).Alarm(ctx, &pb.AlarmRequest{Action: action, Alarm: pb.AlarmType_CORRUPT, MemberID: 1}))
	}
	expect(map[string]string{
		"/health":                     healthy,
		"/readyz":                     "200 ok\n",
		"/livez?verbose":              "200 [+]serializable_read ok\nok\n",
		"/readyz/non_learner?verbose": "200 [+]non_learner ok\nok\n",
		"/readyz/nothing":             "404 404 page not found\n",
	})

	alarm(pb.AlarmRequest_ACTIVATE)
	expect(map[string]string{
		"/health":                         unhealthy("ALARM CORRUPT"),
		"/health?exclude=NOSPACE":         unhealthy("ALARM CORRUPT"),
		"/health?exclude=CORRUPT":         healthy,
		"/livez":                          "200 ok\n",
		"/readyz/data_corruption":         "503 [-]data_corruption failed: alarm activated: CORRUPT\n\n",
		"/readyz?exclude=data_corruption": "200 ok\n",
	})
	alarm(pb.AlarmRequest_DEACTIVATE)

	testkit.Same(t, "stopping the other member", members[1].node.Shutdown(ctx), nil)
	testkit.Eventually(t, "no leader", func() bool { return !m.server.Member.HasLeader() })
	expect(map[string]string{
		"/health":                           unhealthy("RAFT NO LEADER"),
		"/health?serializable=true":         healthy,
		"/livez":                            "200 ok\n",
		"/readyz?exclude=linearizable_read": "200 ok\n",
		"/readyz": "503 [+]serializable_read ok\n[-]linearizable_read failed: etcdserver: no leader\n" +
			"[+]data_corruption ok\n[+]non_learner ok\n\n",
	})

	testkit.Same(t, "stopping the node", m.node.Shutdown(ctx), nil)
	<-m.server.Running.Done()
	expect(map[string]string{"/livez": "503 [-]serializable_read failed: etcdserver: server stopped\n\n"})
}

func TestGRPCHealthTellsOfShutdown(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{})
	client := healthpb.NewHealthClient(m.ActiveConnection())
	testkit.Same(t, "check", testkit.Value(client.Check(ctx, &healthpb.HealthCheckRequest{})).Status, "SERVING")
	watch := testkit.Value(client.Watch(ctx, &healthpb.HealthCheckRequest{}))
	testkit.Same(t, "first", testkit.Value(watch.Recv()).Status, "SERVING")
	testkit.Same(t, "shutdown", m.server.Shutdown(ctx), nil)
	testkit.Same(t, "last", testkit.Value(watch.Recv()).Status, "NOT_SERVING")
	testkit.Same(t, "end", second(watch.Recv()), rpctypes.ErrGRPCStopped)
}
