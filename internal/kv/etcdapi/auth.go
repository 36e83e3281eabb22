package etcdapi

import (
	"context"
	"encoding/base64"
	"path"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/auth/password"
	"github.com/synod/synod/internal/kv/backup"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
)

// authService serves users and roles, which package auth explains.
type authService struct {
	pb.UnimplementedAuthServer
	*backend
}

// administer makes a change, and returns the header of its reply.
func (s authService) administer(ctx context.Context, change auth.Change) (*pb.ResponseHeader, error) {
	res, err := s.Call(ctx).Administer(change)
	if err != nil {
		return nil, memberError(err)
	}
	method, _ := grpc.Method(ctx)
	s.cfg.Logger.Info("a client changed access control", "call", path.Base(method), "by", member.IdentityOf(ctx).User)
	return s.header(res.Revision), nil
}

// read returns the latest users and roles, if the caller may take an action on them, and the header of its reply.
func (s authService) read(ctx context.Context, action store.Action) (*auth.State, *pb.ResponseHeader, error) {
	view, err := s.View(ctx, false, action)
	if err != nil {
		return nil, nil, memberError(err)
	}
	return view.Auth(), s.header(view.Revision()), nil
}

// AuthStatus answers anybody, except, as in etcd, one who shows a token that does not hold.
func (s authService) AuthStatus(ctx context.Context, _ *pb.AuthStatusRequest) (*pb.AuthStatusResponse, error) {
	if err := s.CatchUp(ctx); err != nil {
		return nil, memberError(err)
	}
	id, err := s.identify(ctx)
	if err != nil {
		return nil, memberError(err)
	}
	state := s.Member.Auth()
	if state.Enabled() && id.Caller == auth.Impostor() {
		return nil, rpctypes.ErrGRPCInvalidAuthToken
	}
	return &pb.AuthStatusResponse{Header: s.localHeader(), Enabled: state.Enabled(), AuthRevision: state.Revision()}, nil
}

func (s authService) AuthEnable(ctx context.Context, _ *pb.AuthEnableRequest) (*pb.AuthEnableResponse, error) {
	header, err := s.administer(ctx, auth.Enable{})
	return &pb.AuthEnableResponse{Header: header}, err
}

// AuthDisable proposes nothing if authentication is off, so it works at any cluster version.
func (s authService) AuthDisable(ctx context.Context, _ *pb.AuthDisableRequest) (*pb.AuthDisableResponse, error) {
	state, header, err := s.read(ctx, auth.NeedRoot)
	switch {
	case err != nil || !state.Enabled():
	case s.cfg.Auth.KeepOn != "":
		err = status.Error(codes.FailedPrecondition, "synod: authentication must stay on: "+s.cfg.Auth.KeepOn)
	default:
		header, err = s.administer(ctx, auth.Disable{})
	}
	return &pb.AuthDisableResponse{Header: header}, err
}

func (s authService) Authenticate(ctx context.Context, r *pb.AuthenticateRequest) (*pb.AuthenticateResponse, error) {
	token, err := s.Authenticator.Authenticate(ctx, member.Attempt{Source: sourceOf(ctx), User: r.Name, Password: r.Password})
	if err != nil {
		return nil, memberError(err)
	}
	return &pb.AuthenticateResponse{Header: s.localHeader(), Token: token}, nil
}

// secret returns what is to be kept of a password that comes as text, or else as a hash in base64.
func (s authService) secret(ctx context.Context, text, hashed string) (secret auth.Secret, err error) {
	if text != "" || hashed == "" {
		secret, err = s.Authenticator.Hash(ctx, text)
	} else if hash, malformed := base64.StdEncoding.DecodeString(hashed); malformed != nil {
		err = password.ErrNotHash
	} else {
		secret, err = password.FromHash(hash)
	}
	return secret, memberError(err)
}

// UserAdd takes a password that comes as a hash. etcd drops that, and gives the user the empty password.
func (s authService) UserAdd(ctx context.Context, r *pb.AuthUserAddRequest) (_ *pb.AuthUserAddResponse, err error) {
	add := auth.AddUser{Name: r.Name, Passwordless: r.GetOptions().GetNoPassword()}
	if !add.Passwordless {
		if add.Secret, err = s.secret(ctx, r.Password, r.HashedPassword); err != nil {
			return nil, err
		}
	}
	header, err := s.administer(ctx, add)
	return &pb.AuthUserAddResponse{Header: header}, err
}

// UserChangePassword, if it is given none, leaves the user with one that nothing matches, as in etcd.
func (s authService) UserChangePassword(ctx context.Context, r *pb.AuthUserChangePasswordRequest) (_ *pb.AuthUserChangePasswordResponse, err error) {
	set := auth.SetPassword{User: r.Name}
	if r.Password != "" || r.HashedPassword != "" {
		if set.Secret, err = s.secret(ctx, r.Password, r.HashedPassword); err != nil {
			return nil, err
		}
	}
	header, err := s.administer(ctx, set)
	return &pb.AuthUserChangePasswordResponse{Header: header}, err
}

func (s authService) UserDelete(ctx context.Context, r *pb.AuthUserDeleteRequest) (*pb.AuthUserDeleteResponse, error) {
	header, err := s.administer(ctx, auth.DeleteUser{Name: r.Name})
	return &pb.AuthUserDeleteResponse{Header: header}, err
}

func (s authService) UserGrantRole(ctx context.Context, r *pb.AuthUserGrantRoleRequest) (*pb.AuthUserGrantRoleResponse, error) {
	header, err := s.administer(ctx, auth.GrantRole{User: r.User, Role: r.Role})
	return &pb.AuthUserGrantRoleResponse{Header: header}, err
}

func (s authService) UserRevokeRole(ctx context.Context, r *pb.AuthUserRevokeRoleRequest) (*pb.AuthUserRevokeRoleResponse, error) {
	header, err := s.administer(ctx, auth.RevokeRole{User: r.Name, Role: r.Role})
	return &pb.AuthUserRevokeRoleResponse{Header: header}, err
}

func (s authService) UserGet(ctx context.Context, r *pb.AuthUserGetRequest) (*pb.AuthUserGetResponse, error) {
	state, header, err := s.read(ctx, store.ReadUser(r.Name))
	if err != nil {
		return nil, err
	}
	user := state.User(r.Name)
	if user == nil {
		return nil, rpctypes.ErrGRPCUserNotFound
	}
	return &pb.AuthUserGetResponse{Header: header, Roles: user.Roles}, nil
}

func (s authService) UserList(ctx context.Context, _ *pb.AuthUserListRequest) (*pb.AuthUserListResponse, error) {
	state, header, err := s.read(ctx, auth.NeedRoot)
	if err != nil {
		return nil, err
	}
	return &pb.AuthUserListResponse{Header: header, Users: state.UserNames()}, nil
}

func (s authService) RoleAdd(ctx context.Context, r *pb.AuthRoleAddRequest) (*pb.AuthRoleAddResponse, error) {
	header, err := s.administer(ctx, auth.AddRole{Name: r.Name})
	return &pb.AuthRoleAddResponse{Header: header}, err
}

func (s authService) RoleDelete(ctx context.Context, r *pb.AuthRoleDeleteRequest) (*pb.AuthRoleDeleteResponse, error) {
	header, err := s.administer(ctx, auth.DeleteRole{Name: r.Role})
	return &pb.AuthRoleDeleteResponse{Header: header}, err
}

var typeOf = map[auth.Access]authpb.Permission_Type{
	auth.Read: authpb.Permission_READ, auth.Write: authpb.Permission_WRITE, auth.Read | auth.Write: authpb.Permission_READWRITE,
}

func (s authService) RoleGrantPermission(ctx context.Context, r *pb.AuthRoleGrantPermissionRequest) (*pb.AuthRoleGrantPermissionResponse, error) {
	if r.Perm == nil {
		return nil, rpctypes.ErrGRPCPermissionNotGiven
	}
	header, err := s.administer(ctx, auth.GrantPermission{Role: r.Name, Permission: backup.PermissionOf(r.Perm)})
	return &pb.AuthRoleGrantPermissionResponse{Header: header}, err
}

func (s authService) RoleRevokePermission(ctx context.Context, r *pb.AuthRoleRevokePermissionRequest) (*pb.AuthRoleRevokePermissionResponse, error) {
	header, err := s.administer(ctx, auth.RevokePermission{Role: r.Role, Key: r.Key, End: r.RangeEnd})
	return &pb.AuthRoleRevokePermissionResponse{Header: header}, err
}

// RoleGet shows the role root as having every key, whatever it has been granted.
func (s authService) RoleGet(ctx context.Context, r *pb.AuthRoleGetRequest) (*pb.AuthRoleGetResponse, error) {
	state, header, err := s.read(ctx, store.ReadRole(r.Role))
	if err != nil {
		return nil, err
	}
	role := state.Role(r.Role)
	if role == nil {
		return nil, rpctypes.ErrGRPCRoleNotFound
	}
	permissions := role.Permissions
	if role.Name == auth.Root {
		permissions = []auth.Permission{{Access: auth.Read | auth.Write, End: []byte{0}}}
	}
	return &pb.AuthRoleGetResponse{Header: header, Perm: lists.Map(permissions, func(p auth.Permission) *authpb.Permission {
		return &authpb.Permission{PermType: typeOf[p.Access], Key: p.Key, RangeEnd: p.End}
	})}, nil
}

func (s authService) RoleList(ctx context.Context, _ *pb.AuthRoleListRequest) (*pb.AuthRoleListResponse, error) {
	state, header, err := s.read(ctx, auth.NeedRoot)
	if err != nil {
		return nil, err
	}
	return &pb.AuthRoleListResponse{Header: header, Roles: state.RoleNames()}, nil
}
