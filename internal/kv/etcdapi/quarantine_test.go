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
	must(good.Put(f.ctx, "k", "precious"))
	must(bad.Get(f.ctx, "k")) // or the watcher could be told of that put
	conn := bad.ActiveConnection()
	watch := must(pb.NewWatchClient(conn).Watch(f.ctx))
	must(0, watch.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: []byte("k")}}}))
	must(watch.Recv())

	f.spoil(bad, "precious")
	same(t, "an open watch ends", inQuarantine(second(watch.Recv())), true)
	for what, err := range map[string]error{
		"local read": f.localRead(bad),
		"read":       second(pb.NewKVClient(conn).Range(f.ctx, &pb.RangeRequest{Key: []byte("k")})),
		"lease":      second(pb.NewLeaseClient(conn).LeaseTimeToLive(f.ctx, &pb.LeaseTimeToLiveRequest{ID: 1})),
		"watch":      second(must(pb.NewWatchClient(conn).Watch(f.ctx)).Recv()),
		"backup":     second(must(pb.NewMaintenanceClient(conn).Snapshot(f.ctx, &pb.SnapshotRequest{})).Recv()),
	} {
		same(t, what+" is refused", inQuarantine(err), true)
	}
	same(t, "the dashboard is refused", errors.Is(second(bad.server.Member.Browse()), synod.ErrQuarantined), true)
	for path, want := range map[string]string{"/health?exclude=CORRUPT&serializable=true": "503", "/readyz?exclude=data_corruption": "503", "/livez": "200"} {
		same(t, path, bad.fetch(f.ctx, path, "")[:3], want)
	}
	same(t, "gRPC's health", must(healthpb.NewHealthClient(conn).Check(f.ctx, &healthpb.HealthCheckRequest{})).Status, "NOT_SERVING")
	same(t, "the way out", strings.Contains(must(bad.Status(f.ctx, bad.Endpoints()[0])).Errors[0], "move its data directory away"), true)
	same(t, "members", len(must(bad.MemberList(f.ctx)).Members), 3)
	same(t, "alarms", len(must(bad.AlarmList(f.ctx)).Alarms), 1)
	same(t, "the others serve", string(must(good.Get(f.ctx, "k")).Kvs[0].Value), "precious")
}

func TestDisarmingDoesNotClearAMemberThatStillDiffers(t *testing.T) {
	t.Parallel()
	never := member.Maintenance{CheckInterval: -1}
	f := startFlock(t, never, never, never)
	good, bad := f.members[0], f.members[1]
	must(good.Put(f.ctx, "k", "precious"))
	f.spoil(bad, "precious")
	f.stop(2)
	f.start(2, member.Maintenance{CheckInterval: -1, CheckAtStart: true})
	accused := store.Alarm{Kind: store.Corrupt, Member: bad.node.Status().Self.ID}
	f.awaitAlarm(bad, accused)

	must(bad.AlarmDisarm(f.ctx, &clientv3.AlarmMember{}))
	same(t, "refused", inQuarantine(f.localRead(bad)), true)
	f.awaitAlarm(bad, accused) // it has asked for another corruption check

	f.stop(1)
	f.dirs[1] = t.TempDir()
	f.start(1, never)
	must(good.AlarmDisarm(f.ctx, &clientv3.AlarmMember{}))
	f.awaitAgreement(good)
	eventually(f.ctx, t, "a read", func() bool { return f.localRead(f.members[1]) == nil })
}

func TestAnAlarmInNoNameStopsOnlyTheMembersThatDiffer(t *testing.T) {
	t.Parallel()
	f := startFlock(t, often, often)
	m := f.members[0]
	must(m.Put(f.ctx, "k", "precious"))
	must(pb.NewMaintenanceClient(m.ActiveConnection()).Alarm(f.ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, Alarm: pb.AlarmType_CORRUPT}))
	same(t, "a read under a client's alarm", f.localRead(m), nil)

	f.spoil(f.members[1], "precious")
	for _, m := range f.members {
		eventually(f.ctx, t, "a refusal", func() bool { return inQuarantine(f.localRead(m)) })
	}
}
