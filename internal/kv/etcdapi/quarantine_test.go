package etcdapi

import (
	"errors"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

func inQuarantine(err error) bool {
	return status.Code(err) == codes.Unavailable && strings.Contains(err.Error(), "in quarantine")
}

// localRead goes round the client's retries.
func (f *flock) localRead(m testMember) error {
	return second(pb.NewKVClient(m.ActiveConnection()).Range(f.ctx, &pb.RangeRequest{Key: []byte("k"), Serializable: true}))
}

func TestAnOutvotedMemberServesNothing(t *testing.T) {
	t.Parallel()
	f := startFlock(t, often, often, often)
	good, bad := f.members[0], f.members[1]
	testkit.Value(good.Put(f.ctx, "k", "precious"))
	testkit.Value(bad.Get(f.ctx, "k")) // or the watcher could be told of that put
	conn := bad.ActiveConnection()
	watch := testkit.Value(pb.NewWatchClient(conn).Watch(f.ctx))
	testkit.Value(0, watch.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: []byte("k")}}}))
	testkit.Value(watch.Recv())

	f.spoil(bad, "precious")
	testkit.Same(t, "an open watch ends", inQuarantine(second(watch.Recv())), true)
	for what, err := range map[string]error{
		"local read": f.localRead(bad),
		"read":       second(pb.NewKVClient(conn).Range(f.ctx, &pb.RangeRequest{Key: []byte("k")})),
		"lease":      second(pb.NewLeaseClient(conn).LeaseTimeToLive(f.ctx, &pb.LeaseTimeToLiveRequest{ID: 1})),
		"watch":      second(testkit.Value(pb.NewWatchClient(conn).Watch(f.ctx)).Recv()),
		"backup":     second(testkit.Value(pb.NewMaintenanceClient(conn).Snapshot(f.ctx, &pb.SnapshotRequest{})).Recv()),
	} {
		testkit.Same(t, what+" is refused", inQuarantine(err), true)
	}
	testkit.Same(t, "the dashboard is refused", errors.Is(second(bad.server.Member.Browse()), synod.ErrQuarantined), true)
	for path, want := range map[string]string{"/health?exclude=CORRUPT&serializable=true": "503", "/readyz?exclude=data_corruption": "503", "/livez": "200"} {
		testkit.Same(t, path, bad.fetch(f.ctx, path, "")[:3], want)
	}
	testkit.Same(t, "gRPC's health", testkit.Value(healthpb.NewHealthClient(conn).Check(f.ctx, &healthpb.HealthCheckRequest{})).Status, "NOT_SERVING")
	testkit.Same(t, "the way out", strings.Contains(testkit.Value(bad.Status(f.ctx, bad.Endpoints()[0])).Errors[0], "move its data directory away"), true)
	testkit.Same(t, "members", len(testkit.Value(bad.MemberList(f.ctx)).Members), 3)
	testkit.Same(t, "alarms", len(testkit.Value(bad.AlarmList(f.ctx)).Alarms), 1)
	testkit.Same(t, "the others serve", string(testkit.Value(good.Get(f.ctx, "k")).Kvs[0].Value), "precious")
}

func TestDisarmingDoesNotClearAMemberThatStillDiffers(t *testing.T) {
	t.Parallel()
	never := member.Maintenance{CheckInterval: -1}
	f := startFlock(t, never, never, never)
	good, bad := f.members[0], f.members[1]
	testkit.Value(good.Put(f.ctx, "k", "precious"))
	f.spoil(bad, "precious")
	f.stop(2)
	f.start(2, member.Maintenance{CheckInterval: -1, CheckAtStart: true})
	accused := store.Alarm{Kind: store.Corrupt, Member: bad.node.Status().Self.ID}
	f.awaitAlarm(bad, accused)

	testkit.Value(bad.AlarmDisarm(f.ctx, &clientv3.AlarmMember{}))
	testkit.Same(t, "refused", inQuarantine(f.localRead(bad)), true)
	f.awaitAlarm(bad, accused) // it has asked for another corruption check

	f.stop(1)
	f.dirs[1] = t.TempDir()
	f.start(1, never)
	testkit.Value(good.AlarmDisarm(f.ctx, &clientv3.AlarmMember{}))
	f.awaitAgreement(good)
	testkit.Eventually(t, "a read", func() bool { return f.localRead(f.members[1]) == nil })
}

func TestAnAlarmInNoNameStopsOnlyTheMembersThatDiffer(t *testing.T) {
	t.Parallel()
	f := startFlock(t, often, often)
	m := f.members[0]
	testkit.Value(m.Put(f.ctx, "k", "precious"))
	testkit.Value(pb.NewMaintenanceClient(m.ActiveConnection()).Alarm(f.ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_CORRUPT}))
	testkit.Same(t, "a read under a client's alarm", f.localRead(m), nil)

	f.spoil(f.members[1], "precious")
	for _, m := range f.members {
		testkit.Eventually(t, "a refusal", func() bool { return inQuarantine(f.localRead(m)) })
	}
}
