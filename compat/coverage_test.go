package compat

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	electionpb "go.etcd.io/etcd/server/v3/etcdserver/api/v3election/v3electionpb"
	lockpb "go.etcd.io/etcd/server/v3/etcdserver/api/v3lock/v3lockpb"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// coverage counts what the sequences reached. Two servers agree on any call
// that is never made, so the test fails if something here stays at zero.
type coverage map[string]int

const (
	streamedRange = "RangeStream with keys"
	pastWatch     = "watch from the past"
	futureWatch   = "watch from the future"

	withdrawnWatch = "watcher that lost its right"
	turnedAway     = "caller refused before its request was looked at"
)

// fields counts each field that is set in m, and each enum value, at any depth.
func (c coverage) fields(m protoreflect.Message) {
	m.Range(func(f protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		c[string(f.FullName())]++
		if !f.IsList() {
			c.value(f, v)
			return true
		}
		for i := range v.List().Len() {
			c.value(f, v.List().Get(i))
		}
		return true
	})
}

func (c coverage) value(f protoreflect.FieldDescriptor, v protoreflect.Value) {
	if f.Message() != nil {
		c.fields(v.Message())
	} else if f.Enum() != nil {
		c[enumName(f, v.Enum())]++
	}
}

func enumName(f protoreflect.FieldDescriptor, n protoreflect.EnumNumber) string {
	return fmt.Sprintf("%s=%d", f.FullName(), n)
}

func (c coverage) failure(request proto.Message, err error) { c[failureName(request, err)]++ }

func failureName(request proto.Message, err error) string {
	text, _, _ := strings.Cut(status.Convert(err).Message(), " (") // gRPC appends sizes
	return fmt.Sprintf("%s failed: %s", proto.MessageName(request).Name(), text)
}

// permittedName stands for a call that succeeds, with authentication on, for a user other than root.
func permittedName(request proto.Message) string {
	return fmt.Sprintf("%s permitted", proto.MessageName(request).Name())
}

func (c coverage) check(t *testing.T) {
	for _, name := range slices.Concat(wantedFields(), wantedFailures(), wantedDecisions(), []string{
		streamedRange, pastWatch, futureWatch, withdrawnWatch, turnedAway,
		"fragment from " + etcd.Name, "fragment from " + subject.Name,
		"watch refused: mvcc: watcher range is empty",
		"watch refused: mvcc: duplicate watch ID provided on the WatchStream",
		"watch refused: " + rpctypes.ErrCompacted.Error(),
	}) {
		if c[name] == 0 {
			t.Errorf("never reached: %s", name)
		}
	}
	if testing.Verbose() {
		for _, name := range slices.Sorted(maps.Keys(c)) {
			t.Logf("%7d %s", c[name], name)
		}
	}
}

// wantedFields lists every field and enum value of the calls under test. It is
// read from the API's descriptors, so a field that etcd adds is wanted at once.
func wantedFields() []string {
	var names []string
	for _, m := range []proto.Message{
		&pb.RangeRequest{}, &pb.RangeResponse{}, &pb.PutRequest{}, &pb.PutResponse{},
		&pb.DeleteRangeRequest{}, &pb.DeleteRangeResponse{}, &pb.CompactionRequest{},
		&pb.TxnRequest{}, &pb.TxnResponse{}, &pb.Compare{}, &pb.RequestOp{}, &pb.ResponseOp{},
		&pb.WatchRequest{}, &pb.WatchCreateRequest{}, &pb.WatchCancelRequest{}, &pb.WatchResponse{},
		&pb.LeaseGrantRequest{}, &pb.LeaseRevokeRequest{}, &pb.LeaseKeepAliveResponse{},
		&pb.LeaseTimeToLiveRequest{}, &pb.LeaseTimeToLiveResponse{}, &pb.LeaseLeasesResponse{},
		&pb.AlarmRequest{}, &pb.AlarmResponse{}, &mvccpb.KeyValue{}, &mvccpb.Event{},
		&pb.AuthStatusResponse{}, &pb.AuthenticateRequest{}, &pb.AuthenticateResponse{}, &authpb.UserAddOptions{}, &authpb.Permission{},
		&pb.AuthUserGetResponse{}, &pb.AuthUserListResponse{}, &pb.AuthUserDeleteRequest{}, &pb.AuthUserChangePasswordRequest{},
		&pb.AuthUserGrantRoleRequest{}, &pb.AuthUserRevokeRoleRequest{}, &pb.AuthDisableResponse{},
		&pb.AuthRoleGetResponse{}, &pb.AuthRoleListResponse{}, &pb.AuthRoleDeleteRequest{},
		&pb.AuthRoleGrantPermissionRequest{}, &pb.AuthRoleRevokePermissionRequest{},
	} {
		fields := m.ProtoReflect().Descriptor().Fields()
		for i := range fields.Len() {
			f := fields.Get(i)
			if f.Name() == "fragment" && m.ProtoReflect().Descriptor().Name() == "WatchResponse" {
				continue // counted for each side, before fragments are joined
			}
			names = append(names, string(f.FullName()))
			for j := 1; f.Enum() != nil && j < f.Enum().Values().Len(); j++ {
				names = append(names, enumName(f, f.Enum().Values().Get(j).Number()))
			}
		}
	}
	return names
}

// wantedDecisions wants each call that a user may make to be both permitted and denied, and the rest to be denied.
func wantedDecisions() (names []string) {
	for _, r := range []proto.Message{
		&pb.RangeRequest{}, &pb.PutRequest{}, &pb.DeleteRangeRequest{}, &pb.TxnRequest{},
		&pb.LeaseRevokeRequest{}, &pb.LeaseKeepAliveRequest{}, &pb.LeaseTimeToLiveRequest{}, &pb.LeaseLeasesRequest{},
		&pb.AuthUserGetRequest{}, &pb.AuthRoleGetRequest{}, &pb.AlarmRequest{}, &lockpb.LockRequest{}, &electionpb.CampaignRequest{},
	} {
		names = append(names, permittedName(r), failureName(r, rpctypes.ErrGRPCPermissionDenied))
	}
	for _, r := range []proto.Message{
		&pb.CompactionRequest{}, &pb.HashRequest{}, &pb.HashKVRequest{}, &pb.SnapshotRequest{}, &pb.DefragmentRequest{}, &pb.MoveLeaderRequest{},
		&pb.MemberAddRequest{}, &pb.MemberRemoveRequest{}, &pb.MemberUpdateRequest{}, &pb.MemberPromoteRequest{}, &pb.DowngradeRequest{},
		&pb.AuthUserAddRequest{}, &pb.AuthUserListRequest{}, &pb.AuthUserChangePasswordRequest{}, &pb.AuthUserGrantRoleRequest{},
		&pb.AuthRoleAddRequest{}, &pb.AuthRoleListRequest{}, &pb.AuthRoleGrantPermissionRequest{},
	} {
		names = append(names, failureName(r, rpctypes.ErrGRPCPermissionDenied))
	}
	for _, err := range refusals {
		names = append(names, failureName(&pb.PutRequest{}, err), failureName(&pb.RangeRequest{}, err), "watch refused: "+err.Error())
	}
	return names
}

func wantedFailures() []string {
	var names []string
	want := func(request proto.Message, errs ...error) {
		for _, err := range errs {
			names = append(names, failureName(request, err))
		}
	}
	want(&pb.RangeRequest{}, rpctypes.ErrGRPCEmptyKey, rpctypes.ErrGRPCInvalidSortOption,
		rpctypes.ErrGRPCCompacted, rpctypes.ErrGRPCFutureRev)
	want(&pb.PutRequest{}, rpctypes.ErrGRPCEmptyKey, rpctypes.ErrGRPCKeyNotFound, rpctypes.ErrGRPCValueProvided,
		rpctypes.ErrGRPCLeaseProvided, rpctypes.ErrGRPCLeaseNotFound, rpctypes.ErrGRPCRequestTooLarge,
		rpctypes.ErrGRPCNoSpace, rpctypes.ErrGRPCCorrupt)
	want(&pb.DeleteRangeRequest{}, rpctypes.ErrGRPCEmptyKey, rpctypes.ErrGRPCRequestTooLarge)
	want(&pb.TxnRequest{}, rpctypes.ErrGRPCEmptyKey, rpctypes.ErrGRPCTooManyOps, rpctypes.ErrGRPCDuplicateKey,
		rpctypes.ErrGRPCKeyNotFound, rpctypes.ErrGRPCLeaseNotFound, rpctypes.ErrGRPCInvalidSortOption,
		rpctypes.ErrGRPCCompacted, rpctypes.ErrGRPCFutureRev, rpctypes.ErrGRPCRequestTooLarge,
		rpctypes.ErrGRPCNoSpace, rpctypes.ErrGRPCCorrupt)
	want(&pb.CompactionRequest{}, rpctypes.ErrGRPCCompacted, rpctypes.ErrGRPCFutureRev)
	want(&pb.LeaseGrantRequest{}, rpctypes.ErrGRPCLeaseExist, rpctypes.ErrGRPCLeaseTTLTooLarge, rpctypes.ErrGRPCNoSpace)
	want(&pb.LeaseRevokeRequest{}, rpctypes.ErrGRPCLeaseNotFound)
	want(&pb.AuthEnableRequest{}, rpctypes.ErrGRPCRootUserNotExist, rpctypes.ErrGRPCRootRoleNotExist)
	want(&pb.AuthenticateRequest{}, rpctypes.ErrGRPCAuthFailed, rpctypes.ErrGRPCAuthNotEnabled)
	want(&pb.AuthStatusRequest{}, rpctypes.ErrGRPCInvalidAuthToken)
	want(&pb.AuthUserAddRequest{}, rpctypes.ErrGRPCUserAlreadyExist)
	want(&pb.AuthUserGrantRoleRequest{}, rpctypes.ErrGRPCUserNotFound, rpctypes.ErrGRPCRoleNotFound)
	want(&pb.AuthUserRevokeRoleRequest{}, rpctypes.ErrGRPCRoleNotGranted)
	want(&pb.AuthRoleAddRequest{}, rpctypes.ErrGRPCRoleAlreadyExist, rpctypes.ErrGRPCRoleEmpty)
	want(&pb.AuthRoleGrantPermissionRequest{}, rpctypes.ErrGRPCInvalidAuthMgmt, rpctypes.ErrGRPCPermissionNotGiven)
	want(&pb.AuthRoleRevokePermissionRequest{}, rpctypes.ErrGRPCPermissionNotGranted)
	return append(names,
		"PutRequest failed: grpc: received message larger than max",
		"RangeRequest failed: RangeStream does not support custom sort orders",
		"RangeRequest failed: RangeStream does not support revision filters")
}
