package etcdapi

import (
	"encoding/json"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/testing/testkit"
)

// The series are those that the dashboard and alerts of etcd's monitoring mixin read, but
// for etcd_disk_backend_commit_duration_seconds, as there is no backend to commit to.
func TestEtcdsDashboardAndAlertsHaveTheirSeries(t *testing.T) {
	t.Parallel()
	ctx, members := start(t, 2, Config{}, member.Maintenance{Quota: -1})
	m, peer := members[0], hexID(members[1].node.Status().Self.ID)
	const (
		put       = `grpc_method="Put",grpc_service="etcdserverpb.KV",grpc_type="unary"`
		watch     = `grpc_method="Watch",grpc_service="etcdserverpb.Watch",grpc_type="bidi_stream"`
		keepAlive = `grpc_method="LeaseKeepAlive",grpc_service="etcdserverpb.Lease",grpc_type="bidi_stream"`
	)
	to, from := fmt.Sprintf("{To=%q}", peer), fmt.Sprintf("{From=%q}", peer)
	link := fmt.Sprintf("{Local=%q,Remote=%q}", hexID(m.node.Status().Self.ID), peer)
	m.expect(ctx, t, map[string]float64{ // before any call, or a panel that subtracts them is empty
		"grpc_server_started_total{" + watch + "}": 0, `grpc_server_handled_total{grpc_code="OK",` + watch + "}": 0,
		"grpc_server_started_total{" + keepAlive + "}": 0, `grpc_server_handled_total{grpc_code="OK",` + keepAlive + "}": 0,
		`grpc_server_handled_total{grpc_code="Unavailable",` + put + "}": 0,

		"etcd_server_has_leader": 1, "etcd_server_proposals_failed_total": 0, "etcd_server_quota_backend_bytes": math.Inf(1),
		"etcd_network_active_peers" + link: 1, "etcd_network_known_peers" + link: 1,
	})

	const size = 1 << 20 // more than a test's heartbeats come to
	request := &pb.PutRequest{Key: []byte("k"), Value: make([]byte, size)}
	reply := testkit.Value(m.rawKV().Put(ctx, request))
	m.expect(ctx, t, map[string]float64{
		"etcd_network_client_grpc_received_bytes_total": float64(proto.Size(request)),
		"etcd_network_client_grpc_sent_bytes_total":     float64(proto.Size(reply)),
		"grpc_server_started_total{" + put + "}":        1, "grpc_server_handling_seconds_bucket{" + put + `,le="+Inf"}`: 1,
	})
	least := map[string]float64{
		"etcd_network_peer_sent_bytes_total" + to: size, "etcd_network_peer_received_bytes_total" + from: 1,
		"etcd_mvcc_db_total_size_in_bytes": size, "etcd_mvcc_db_total_size_in_use_in_bytes": size,
		"etcd_server_leader_changes_seen_total": 1, `etcd_disk_wal_fsync_duration_seconds_bucket{le="+Inf"}`: 1,
		fmt.Sprintf(`etcd_network_peer_round_trip_time_seconds_bucket{To=%q,le="+Inf"}`, peer): 1,
	}
	if runtime.GOOS == "linux" {
		least["process_resident_memory_bytes"] = size
	}
	for series, value := range least {
		testkit.Eventually(t, fmt.Sprint(series, " reaching ", value), func() bool { return m.metric(ctx, series) >= value })
	}

	failures := m.metric(ctx, "etcd_network_peer_sent_failures_total"+to)
	testkit.Same(t, "stopping the other member", members[1].node.Shutdown(ctx), nil)
	testkit.Eventually(t, "sends going on failing", func() bool { return m.metric(ctx, "etcd_network_peer_sent_failures_total"+to) > max(failures, 0)+2 })
	m.expect(ctx, t, map[string]float64{"etcd_network_active_peers" + link: 0})
}

func TestKeysLeasesAndWatchersAreCounted(t *testing.T) {
	t.Parallel()
	ctx, m := startOne(t, Config{})
	stream := testkit.Value(m.rawWatch(ctx))
	create(t, stream, &pb.WatchCreateRequest{Key: []byte("a")})
	create(t, stream, &pb.WatchCreateRequest{Key: []byte("unused")})
	revoked, kept := testkit.Value(m.Grant(ctx, 600)).ID, testkit.Value(m.Grant(ctx, 600)).ID
	testkit.Value(m.Txn(ctx).Then(clientv3.OpPut("a", "123", clientv3.WithLease(revoked)), clientv3.OpPut("b", ""), clientv3.OpDelete("c")).Commit())
	testkit.Value(m.KeepAliveOnce(ctx, kept))
	testkit.Value(m.Revoke(ctx, revoked))
	testkit.Value(m.Get(ctx, "a"))
	testkit.Same(t, "health", m.fetch(ctx, "/health", ""), healthy)
	m.expect(ctx, t, map[string]float64{
		"etcd_mvcc_put_total": 2, "etcd_debugging_mvcc_total_put_size_in_bytes": 5, "etcd_mvcc_delete_total": 2,
		"etcd_mvcc_range_total": 1, "etcd_mvcc_txn_total": 1,
		"etcd_debugging_lease_granted_total": 2, "etcd_debugging_lease_renewed_total": 1, "etcd_debugging_lease_revoked_total": 1,
		"etcd_debugging_server_lease_expired_total": 0, "synod_leases": 1,
		"etcd_debugging_mvcc_watch_stream_total": 1, "etcd_debugging_mvcc_watcher_total": 2, "etcd_debugging_mvcc_events_total": 2,
		"etcd_server_health_success": 1, "etcd_server_health_failures": 0, `etcd_cluster_version{cluster_version="3.7"}`: 1,
	})

	var vars map[string]map[string]any
	testkit.Same(t, "the variables", json.Unmarshal([]byte(strings.TrimPrefix(m.fetch(ctx, "/debug/vars", ""), "200 ")), &vars), nil)
	testkit.Same(t, "the leader", vars["raft.status"]["lead"], hexID(m.node.Status().Self.ID))
	testkit.Same(t, "a heap", vars["memstats"]["HeapAlloc"].(float64) > 0, true)

	testkit.Same(t, "shutdown", m.server.Shutdown(ctx), nil)
	testkit.Same(t, "open streams", m.server.meters.watchStreams.Load(), 0)
}
