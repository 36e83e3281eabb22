package etcdapi

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"

	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/testing/testkit"
)

// metric returns the value of one series, or -100 if there is none.
func (m testMember) metric(ctx context.Context, series string) float64 {
	for line := range strings.Lines(m.fetch(ctx, "/metrics", "")) {
		if value, ok := strings.CutPrefix(line, series+" "); ok {
			return testkit.Value(strconv.ParseFloat(strings.TrimSpace(value), 64))
		}
	}
	return -100
}

// expect waits for each series to have its value.
func (m testMember) expect(ctx context.Context, t *testing.T, want map[string]float64) {
	t.Helper()
	for series, value := range want {
		testkit.Eventually(t, fmt.Sprint(series, " at ", value), func() bool { return m.metric(ctx, series) == value })
	}
}

func TestMetricsFollowTheCluster(t *testing.T) {
	t.Parallel()
	ctx, members := start(t, 2, Config{Limits: member.Limits{RequestTimeout: time.Minute}}, member.Maintenance{Quota: 1 << 30})
	m, other := members[0], members[1]
	expect := func(want map[string]float64) { t.Helper(); m.expect(ctx, t, want) }
	const put = `grpc_method="Put",grpc_service="etcdserverpb.KV",grpc_type="unary"}`
	testkit.Value(m.Put(ctx, "a", strings.Repeat("x", 5000)))
	testkit.Same(t, "a put as JSON", m.fetch(ctx, "/v3/kv/put", `{"key":"aw=="}`), "200 {H}")
	testkit.Same(t, "a bad put", second(m.Put(ctx, "", "")), rpctypes.ErrEmptyKey)
	create(t, testkit.Value(m.rawWatch(ctx)), &pb.WatchCreateRequest{Key: []byte("k")})
	size := float64(testkit.Value(m.Status(ctx, m.Endpoints()[0])).DbSize)
	expect(map[string]float64{
		`grpc_server_started_total{` + put:                             3,
		`grpc_server_handled_total{grpc_code="OK",` + put:              2,
		`grpc_server_handled_total{grpc_code="InvalidArgument",` + put: 1,
		`grpc_server_handling_seconds_count{` + put:                    3,

		`grpc_server_started_total{grpc_method="Watch",grpc_service="etcdserverpb.Watch",grpc_type="bidi_stream"}`: 1,

		"etcd_server_has_leader": 1, "etcd_server_is_learner": 0, "synod_failures_tolerated": 0, `synod_peer_answers{peer="n2"}`: 1,
		"etcd_server_proposals_failed_total": 0, "etcd_server_proposals_pending": 0,
		"etcd_server_quota_backend_bytes": 1 << 30, "etcd_mvcc_db_total_size_in_bytes": size, `synod_alarm_raised{alarm="NOSPACE"}`: 0,
		"etcd_debugging_mvcc_keys_total": 2, "etcd_debugging_mvcc_current_revision": 3,
	})
	for _, series := range []string{
		"etcd_server_leader_changes_seen_total", "etcd_server_proposals_committed_total", "etcd_server_proposals_applied_total", "go_goroutines",
		`etcd_disk_wal_fsync_duration_seconds_bucket{le="16.384"}`,
		fmt.Sprintf(`etcd_network_peer_round_trip_time_seconds_count{To="%x"}`, other.node.Status().Self.ID),
	} {
		testkit.Eventually(t, series+" above zero", func() bool { return m.metric(ctx, series) > 0 })
	}
	testkit.Eventually(t, "one leader", func() bool {
		return m.metric(ctx, "etcd_server_is_leader")+other.metric(ctx, "etcd_server_is_leader") == 1
	})
	testkit.Same(t, "the other member's puts", other.metric(ctx, `grpc_server_started_total{`+put), 0)

	manual := string(testkit.Value(os.ReadFile("../../../docs/monitoring.md")))
	for _, name := range regexp.MustCompile(`# TYPE ((?:etcd|grpc|synod)_\w+)`).FindAllStringSubmatch(m.fetch(ctx, "/metrics", ""), -1) {
		testkit.Same(t, name[1]+" is in the manual", strings.Contains(manual, "`"+name[1]+"`"), true)
	}

	testkit.Same(t, "stopping the other member", other.node.Shutdown(ctx), nil)
	expect(map[string]float64{"etcd_server_has_leader": 0, "synod_failures_tolerated": -1, `synod_peer_answers{peer="n2"}`: 0})
	waitingCtx, giveUp := context.WithTimeout(ctx, 59*time.Second)
	waiting := make(chan error, 1)
	go func() { waiting <- second(m.Put(waitingCtx, "k", "")) }()
	expect(map[string]float64{"etcd_server_proposals_pending": 1})
	contains(t, m.fetch(ctx, "/v3/kv/put", `{"key":"aw=="}`, "Grpc-Metadata-Hasleader", "true"), "no leader")
	expect(map[string]float64{"etcd_server_proposals_failed_total": 1})
	giveUp()
	testkit.Same(t, "the put", <-waiting, context.Canceled)
	expect(map[string]float64{"etcd_server_proposals_pending": 0})
}

func TestWhichWritesCountAsFailed(t *testing.T) {
	for err, want := range map[error]bool{
		rpctypes.ErrGRPCTimeout: true, unrepeatable(rpctypes.ErrGRPCTimeout): true, rpctypes.ErrGRPCRequestTooManyRequests: true,
		rpctypes.ErrGRPCNoSpace: false, rpctypes.ErrGRPCLeaseNotFound: false,
	} {
		testkit.Same(t, err.Error(), clusterFailed(err), want)
	}
}

func meteredPut() func() {
	m := newMeters(prometheus.NewRegistry())
	m.cover(map[string]grpc.ServiceInfo{"etcdserverpb.KV": {Methods: []grpc.MethodInfo{{Name: "Put"}}}})
	call := m.calls(func(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error) { return nil, nil })
	info := &grpc.UnaryServerInfo{FullMethod: pb.KV_Put_FullMethodName}
	return func() { testkit.Value(call(context.Background(), nil, info, nil)) }
}

func TestMeteringAllocatesNothing(t *testing.T) {
	testkit.Same(t, "allocations", testing.AllocsPerRun(1000, meteredPut()), 0)
}

func BenchmarkMetering(b *testing.B) {
	for put := meteredPut(); b.Loop(); {
		put()
	}
}
