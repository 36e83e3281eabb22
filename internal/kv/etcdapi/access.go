package etcdapi

import (
	"cmp"
	"context"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/kv/admin"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/member"
)

// Auth adjusts access control.
type Auth struct {
	member.AuthSettings
	// CertificateNames makes the common name of a verified certificate the user of a gRPC call that has no token.
	CertificateNames bool
	// NamedMembers says that members' certificates must bear their names, whoever has issued them.
	NamedMembers bool
	// KeepOn, unless empty, says why this server refuses to turn authentication off, and serves no client while it is off.
	KeepOn string
	// NeedUsers, unless empty, says why it serves no client of a store that has never had a user.
	NeedUsers string
}

// openMethods ask nothing of their callers.
var openMethods = []string{
	pb.Auth_Authenticate_FullMethodName, pb.Auth_AuthStatus_FullMethodName,
	healthpb.Health_Check_FullMethodName, healthpb.Health_List_FullMethodName, healthpb.Health_Watch_FullMethodName,
}

// needs has the least that the caller of each other method must be, while authentication is on. What
// the call then reads or writes is for the store to permit. A tagged write goes by etcd's method.
var needs = map[string]auth.Need{
	pb.KV_Range_FullMethodName:       auth.NeedUser,
	pb.KV_RangeStream_FullMethodName: auth.NeedUser,
	pb.KV_Put_FullMethodName:         auth.NeedUser,
	pb.KV_DeleteRange_FullMethodName: auth.NeedUser,
	pb.KV_Txn_FullMethodName:         auth.NeedUser,
	pb.KV_Compact_FullMethodName:     auth.NeedRoot,
	pb.Watch_Watch_FullMethodName:    auth.NeedUser,
	ticketMethod:                     auth.NeedUser,

	pb.Lease_LeaseGrant_FullMethodName:      auth.NeedUser,
	pb.Lease_LeaseRevoke_FullMethodName:     auth.NeedUser,
	pb.Lease_LeaseKeepAlive_FullMethodName:  auth.NeedUser,
	pb.Lease_LeaseTimeToLive_FullMethodName: auth.NeedName,
	pb.Lease_LeaseLeases_FullMethodName:     auth.NeedName,

	"/" + lockService + "/Lock":         auth.NeedUser,
	"/" + lockService + "/Unlock":       auth.NeedUser,
	"/" + electionService + "/Campaign": auth.NeedUser,
	"/" + electionService + "/Proclaim": auth.NeedUser,
	"/" + electionService + "/Leader":   auth.NeedUser,
	"/" + electionService + "/Observe":  auth.NeedUser,
	"/" + electionService + "/Resign":   auth.NeedUser,

	pb.Cluster_MemberList_FullMethodName:           auth.NeedName,
	pb.Cluster_MemberAdd_FullMethodName:            auth.NeedRoot,
	pb.Cluster_MemberRemove_FullMethodName:         auth.NeedRoot,
	pb.Cluster_MemberUpdate_FullMethodName:         auth.NeedRoot,
	pb.Cluster_MemberPromote_FullMethodName:        auth.NeedRoot,
	"/" + admin.Service + "/" + admin.ChangeMethod: auth.NeedRoot,

	pb.Maintenance_Status_FullMethodName:     auth.NeedName,
	pb.Maintenance_Alarm_FullMethodName:      auth.NeedName,
	pb.Maintenance_Defragment_FullMethodName: auth.NeedRoot,
	pb.Maintenance_Hash_FullMethodName:       auth.NeedRoot,
	pb.Maintenance_HashKV_FullMethodName:     auth.NeedRoot,
	pb.Maintenance_Snapshot_FullMethodName:   auth.NeedRoot,
	pb.Maintenance_MoveLeader_FullMethodName: auth.NeedRoot,
	pb.Maintenance_Downgrade_FullMethodName:  auth.NeedRoot,

	pb.Auth_UserGet_FullMethodName:              auth.NeedName,
	pb.Auth_RoleGet_FullMethodName:              auth.NeedName,
	pb.Auth_AuthEnable_FullMethodName:           auth.NeedRoot,
	pb.Auth_AuthDisable_FullMethodName:          auth.NeedRoot,
	pb.Auth_UserAdd_FullMethodName:              auth.NeedRoot,
	pb.Auth_UserList_FullMethodName:             auth.NeedRoot,
	pb.Auth_UserDelete_FullMethodName:           auth.NeedRoot,
	pb.Auth_UserChangePassword_FullMethodName:   auth.NeedRoot,
	pb.Auth_UserGrantRole_FullMethodName:        auth.NeedRoot,
	pb.Auth_UserRevokeRole_FullMethodName:       auth.NeedRoot,
	pb.Auth_RoleAdd_FullMethodName:              auth.NeedRoot,
	pb.Auth_RoleList_FullMethodName:             auth.NeedRoot,
	pb.Auth_RoleDelete_FullMethodName:           auth.NeedRoot,
	pb.Auth_RoleGrantPermission_FullMethodName:  auth.NeedRoot,
	pb.Auth_RoleRevokePermission_FullMethodName: auth.NeedRoot,
}

var errUnclassified = status.Error(codes.Internal, "synod: it is not known who may call this method")

// admitCaller returns the context of a call with its identity, unless the caller falls short of what the method needs.
func (s *backend) admitCaller(ctx context.Context, method string, streams bool) (context.Context, error) {
	need, guarded := needs[method]
	if !guarded && slices.Contains(openMethods, method) {
		return ctx, nil
	} else if !guarded {
		return ctx, errUnclassified
	}
	if err := s.awaitOpen(ctx); err != nil {
		return ctx, err
	}
	id, err := s.identify(ctx)
	if err == nil {
		if streams {
			id = calls.Call{Member: s.Member.Port(), Context: ctx, Identity: id}.Lasting()
		}
		// A write bears its caller's name only where users are known, and a blank member knows none.
		if mayWrite := need == auth.NeedUser || method == pb.KV_Compact_FullMethodName; mayWrite && id.User != "" && !s.Member.Synced() {
			err = s.CatchUp(ctx)
		}
		if err == nil {
			err = calls.Call{Member: s.Member.Port(), Context: ctx, Identity: id}.Admit(need)
		}
		if method == pb.Watch_Watch_FullMethodName {
			err = nil // as in etcd the stream stays open, and each of its watchers is refused
		}
	}
	if id != (calls.Identity{}) {
		ctx = member.WithIdentity(ctx, id)
	}
	// The caller may have passed only because authentication has just been turned off.
	return ctx, cmp.Or(s.Closed(), memberError(err))
}

// identify names a certificate's holder even if this member knows no user, as it may lag.
func (s *backend) identify(ctx context.Context) (calls.Identity, error) {
	if token := tokenOf(ctx); token != "" {
		return s.Authenticator.Identify(ctx, token)
	}
	if s.cfg.Auth.CertificateNames {
		return calls.Named(s.certificateUser(ctx)), nil
	}
	return calls.Identity{}, nil
}
