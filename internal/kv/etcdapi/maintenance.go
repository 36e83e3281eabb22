package etcdapi

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/admin"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/backup"
	"github.com/synod/synod/internal/kv/store"
)

type maintenanceService struct {
	pb.UnimplementedMaintenanceServer
	*backend
}

func (s maintenanceService) HashKV(ctx context.Context, r *pb.HashKVRequest) (*pb.HashKVResponse, error) {
	sum, view, err := s.Member.Hash(ctx, func(v *store.View) (uint32, error) { return v.HashKV(ctx.Err, r.Revision) })
	if err != nil {
		return nil, waitError(ctx, err)
	}
	reply := &pb.HashKVResponse{Header: s.header(view.Revision()), Hash: sum, CompactRevision: view.Compacted(), HashRevision: r.Revision}
	if r.Revision <= 0 {
		reply.HashRevision = view.Revision()
	}
	return reply, nil
}

func (s maintenanceService) Hash(ctx context.Context, _ *pb.HashRequest) (*pb.HashResponse, error) {
	sum, view, err := s.Member.Hash(ctx, func(v *store.View) (uint32, error) { return v.Hash(ctx.Err) })
	if err != nil {
		return nil, waitError(ctx, err)
	}
	return &pb.HashResponse{Header: s.header(view.Revision()), Hash: sum}, nil
}

func (s maintenanceService) Defragment(ctx context.Context, _ *pb.DefragmentRequest) (*pb.DefragmentResponse, error) {
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.Running, cancel)()
	if err := s.Member.Defragment(running); err != nil {
		return nil, waitError(ctx, err)
	}
	return &pb.DefragmentResponse{}, nil // etcd's has no header
}

// storageVersion is what etcd's own storage calls itself in release Version.
const storageVersion = "3.7.0"

func (s maintenanceService) Status(ctx context.Context, _ *pb.StatusRequest) (*pb.StatusResponse, error) {
	received := time.Now()
	usage, now := s.Member.Usage(), outlook(s.node)
	if err := admin.TellStatus(ctx, s.Member, received); err != nil {
		return nil, err
	}
	// Tools divide by the size, and etcd's is never zero.
	size := max(usage.Bytes, 1)
	reply := &pb.StatusResponse{
		Header: s.header(usage.Revision), Version: Version, StorageVersion: storageVersion,
		Leader: now.Leader.ID, RaftTerm: now.Term, RaftIndex: now.Decided, RaftAppliedIndex: now.Applied,
		DbSize: size, DbSizeInUse: size, DbSizeQuota: usage.Quota, IsLearner: !now.Self.Voter, DowngradeInfo: &pb.DowngradeInfo{},
	}
	if now.Leader.Name == "" {
		reply.Errors = append(reply.Errors, rpctypes.ErrNoLeader.Error())
	}
	if cause := context.Cause(s.node.Serving()); cause != nil {
		reply.Errors = append(reply.Errors, cause.Error())
	}
	for _, name := range now.Conflicts {
		reply.Errors = append(reply.Errors, fmt.Sprintf("the history of %q conflicts with this member's", name))
	}
	for _, suspect := range now.Suspects {
		if suspect.Equivocation != "" {
			reply.Errors = append(reply.Errors, fmt.Sprintf("voter %q has equivocated", suspect.Name))
		}
	}
	for _, a := range s.Member.Alarms() {
		reply.Errors = append(reply.Errors, alarmMember(a).String())
	}
	return reply, nil
}

// outlook is the node's status as etcd's clients are shown it. An observer poses
// as a cluster of one, or they would find the voters, and wander to a traitor.
func outlook(node *synod.Node) synod.Status {
	now := node.Status()
	if now.Observer {
		now.Self.Voter = true // clients pass over a learner
		now.Members = []synod.Member{now.Self}
		if now.Leader.Name != "" {
			now.Leader = now.Self
		}
	}
	return now
}

func alarmMember(a store.Alarm) *pb.AlarmMember {
	return &pb.AlarmMember{MemberID: a.Member, Alarm: pb.AlarmType(a.Kind)}
}

func (s maintenanceService) Alarm(ctx context.Context, r *pb.AlarmRequest) (*pb.AlarmResponse, error) {
	var req store.Request = &store.Tick{}
	alarm := store.Alarm{Kind: store.AlarmKind(r.Alarm), Member: r.MemberID}
	switch r.Action {
	case pb.AlarmRequest_GET:
		return s.listAlarms(ctx, r.Alarm)
	case pb.AlarmRequest_ACTIVATE, pb.AlarmRequest_DEACTIVATE:
		if r.Alarm != pb.AlarmType_NONE {
			req = &store.SetAlarm{Alarm: alarm, Raised: r.Action == pb.AlarmRequest_ACTIVATE}
		}
	default:
		return nil, status.Errorf(codes.InvalidArgument, "synod: unknown alarm action %d", r.Action)
	}
	res, err := s.Propose(ctx, req)
	if err != nil {
		return nil, memberError(err)
	}
	reply := &pb.AlarmResponse{Header: s.header(res.Revision)}
	if res.Count > 0 {
		reply.Alarms = []*pb.AlarmMember{alarmMember(alarm)}
		s.cfg.Logger.Warn("a client changed an alarm", "action", r.Action, "alarm", r.Alarm, "member", r.MemberID)
	}
	return reply, nil
}

func (s maintenanceService) listAlarms(ctx context.Context, kind pb.AlarmType) (*pb.AlarmResponse, error) {
	if err := s.Barrier(ctx, auth.NeedName); err != nil {
		return nil, memberError(err)
	}
	alarms := lists.Filter(s.Member.Alarms(), func(a store.Alarm) bool { return kind == pb.AlarmType_NONE || a.Kind == store.AlarmKind(kind) })
	return &pb.AlarmResponse{Header: s.localHeader(), Alarms: lists.Map(alarms, alarmMember)}, nil
}

// snapshotChunk is the most that one message of a backup holds.
const snapshotChunk = 256 << 10

// Snapshot streams a backup from a frozen view, so it holds up no write, and needs
// memory only for a few chunks and for the versions that change meanwhile.
func (s maintenanceService) Snapshot(_ *pb.SnapshotRequest, stream pb.Maintenance_SnapshotServer) error {
	view, confirmed, err := s.ViewToBackUp(stream.Context(), metadata.ValueFromIncomingContext(stream.Context(), admin.AllowStaleKey) != nil)
	if err = memberError(err); status.Code(err) == codes.Unavailable {
		// On that code etcd's client asks again without end, and etcdctl would never exit.
		// The client still knows the error by its text.
		return status.Error(codes.FailedPrecondition, rpctypes.ErrorDesc(err))
	} else if err != nil {
		return err
	}
	b := backup.Of(view, backup.Origin{Cluster: s.node.Status().ClusterID, Taken: time.Now(), Unconfirmed: !confirmed})
	out := bufio.NewWriterSize(&snapshotSender{stream: stream, header: s.header(view.Revision()), left: b.Size()}, snapshotChunk)
	if err := b.Write(out); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	s.cfg.Logger.Info("sent a backup", "revision", view.Revision(), "bytes", b.Size(), "confirmed", confirmed)
	return nil
}

// A snapshotSender ends as etcd does, with a message that has only the checksum. The header is in the first.
type snapshotSender struct {
	stream pb.Maintenance_SnapshotServer
	header *pb.ResponseHeader
	left   int64
}

func (w *snapshotSender) Write(b []byte) (sent int, err error) {
	for sent < len(b) {
		chunk := b[sent:min(sent+snapshotChunk, len(b))]
		if beforeSum := w.left - sha256.Size; beforeSum > 0 {
			chunk = chunk[:min(int64(len(chunk)), beforeSum)]
		}
		if ctx := w.stream.Context(); ctx.Err() != nil {
			return sent, ended(ctx)
		}
		w.left -= int64(len(chunk))
		// gRPC may look at a message after Send has returned, and b will be reused.
		reply := &pb.SnapshotResponse{Header: w.header, RemainingBytes: uint64(w.left), Blob: bytes.Clone(chunk), Version: storageVersion}
		if err := w.stream.Send(reply); err != nil {
			return sent, err
		}
		sent, w.header = sent+len(chunk), nil
	}
	return sent, nil
}
