package compat

import (
	"context"
	"encoding/base64"
	"maps"
	"slices"

	"go.etcd.io/etcd/api/v3/authpb"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/crypto/bcrypt"
	"google.golang.org/grpc/metadata"
)

const (
	authSteps = 1500
	root      = "root" // the user and the role
)

var (
	authFlags = []string{"--bcrypt-cost=4", "--auth-token-ttl=86400"}

	userNames = []string{"ann", "bob", "é /:"}
	roleNames = []string{"r", "r1", "é /:"}
	passwords = []string{"one", "two", "é \x01"}

	enableRPC       = unary(pb.NewAuthClient, pb.AuthClient.AuthEnable)
	disableRPC      = unary(pb.NewAuthClient, pb.AuthClient.AuthDisable)
	authStatusRPC   = unary(pb.NewAuthClient, pb.AuthClient.AuthStatus)
	authenticateRPC = unary(pb.NewAuthClient, pb.AuthClient.Authenticate)
	userAddRPC      = unary(pb.NewAuthClient, pb.AuthClient.UserAdd)
	userGetRPC      = unary(pb.NewAuthClient, pb.AuthClient.UserGet)
	userListRPC     = unary(pb.NewAuthClient, pb.AuthClient.UserList)
	userDeleteRPC   = unary(pb.NewAuthClient, pb.AuthClient.UserDelete)
	passwordRPC     = unary(pb.NewAuthClient, pb.AuthClient.UserChangePassword)
	grantRoleRPC    = unary(pb.NewAuthClient, pb.AuthClient.UserGrantRole)
	revokeRoleRPC   = unary(pb.NewAuthClient, pb.AuthClient.UserRevokeRole)
	roleAddRPC      = unary(pb.NewAuthClient, pb.AuthClient.RoleAdd)
	roleGetRPC      = unary(pb.NewAuthClient, pb.AuthClient.RoleGet)
	roleListRPC     = unary(pb.NewAuthClient, pb.AuthClient.RoleList)
	roleDeleteRPC   = unary(pb.NewAuthClient, pb.AuthClient.RoleDelete)
	permitRPC       = unary(pb.NewAuthClient, pb.AuthClient.RoleGrantPermission)
	forbidRPC       = unary(pb.NewAuthClient, pb.AuthClient.RoleRevokePermission)
)

// A token is what one side has given out. The empty one is not sent.
type token string

func (t token) on(ctx context.Context) context.Context {
	if t == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, string(t))
}

// A caller is one login on both sides, which may have ended. The zero one is anonymous.
type caller struct {
	user      string
	want, got token
}

// access is what a sequence knows of users, which is just enough to log in.
type access struct {
	as        caller // makes the calls
	enabled   bool
	logins    map[string]caller // the latest of each user; that of root holds while authentication is on
	passwords map[string]string
}

// actAs returns a function that goes back to the caller before.
func (a *access) actAs(c caller) (restore func()) {
	before := a.as
	a.as = c
	return func() { a.as = before }
}

// runWithUsers makes calls as anybody, while users and their rights change.
func (s *sequence) runWithUsers() {
	for _, name := range roleNames {
		exchange(s, s.anyMember(), roleAddRPC, &pb.AuthRoleAddRequest{Name: name})
		s.permit(name)
	}
	for i, name := range userNames {
		s.addUser(name)
		exchange(s, s.anyMember(), grantRoleRPC, &pb.AuthUserGrantRoleRequest{User: name, Role: roleNames[i]})
	}
	for end := s.step + authSteps; s.step < end; s.step++ {
		if s.step == end-authSteps/3 {
			s.crashWithUsers()
		}
		s.as = s.anyCaller()
		s.authStep()
	}
	s.as = s.logins[root]
}

// crashWithUsers must lose no user, right or token.
func (s *sequence) crashWithUsers() {
	s.turnOn()
	s.cluster.KillAll()
	must(s.t, s.cluster.Restart(bounded(s.t)))
	if subject.Name == etcd.Name { // it may forget tokens
		clear(s.logins)
		s.logIn(root, s.passwords[root])
	}
	s.as = s.logins[root]
	s.renewLeases()
}

func (s *sequence) anyCaller() caller {
	switch n := s.IntN(30); {
	case n < 2:
		return caller{}
	case n < 3:
		r := s.logins[root]
		return caller{user: "each side with the other's token", want: r.got, got: r.want}
	case n < 6:
		return s.logins[root]
	}
	return s.logins[pick(s.generator, userNames...)]
}

func (s *sequence) authStep() {
	switch n := s.IntN(200); {
	case !s.enabled && n < 10:
		s.turnOn()
	case n < 30:
		if !s.oneIn(4) {
			s.as = s.logins[root]
		}
		s.anyChange(s.anyName(userNames))
	case n < 42:
		s.anyLogin()
	case n < 56:
		s.readAccess()
	case n < 64:
		s.watchThroughChange()
	case n < 70:
		s.operate()
	case n < 74:
		s.lockAndElect()
	case n < 76:
		s.compact()
	default:
		s.plainStep()
	}
}

// anyName draws one of the names, or now and then root or none.
func (g *generator) anyName(names []string) string {
	if g.oneIn(6) {
		return pick(g, root, root, "")
	}
	return pick(g, names...)
}

func (s *sequence) anyLogin() {
	user := s.anyName(userNames)
	if s.oneIn(6) {
		s.logIn(user, pick(s.generator, "", passwords[0]))
	} else {
		s.logIn(user, s.passwords[user])
	}
}

func (s *sequence) logIn(user, password string) {
	r := &pb.AuthenticateRequest{Name: user, Password: password}
	if want, got, ok := send(s, s.anyMember(), authenticateRPC, r); ok {
		s.logins[user] = caller{user, token(want.Token), token(got.Token)}
		s.equal(r, want, got)
	}
}

// turnOn gives root whatever the refusals say that it lacks.
func (s *sequence) turnOn() {
	s.as = s.logins[root]
	if s.enable(); !s.enabled {
		s.addUser(root)
		s.enable()
		exchange(s, s.anyMember(), grantRoleRPC, &pb.AuthUserGrantRoleRequest{User: root, Role: root})
		s.enable()
	}
}

func (s *sequence) enable() {
	if exchange(s, s.anyMember(), enableRPC, &pb.AuthEnableRequest{}) == nil || s.enabled {
		return
	}
	s.switched(true)
	s.logIn(root, s.passwords[root])
	s.as = s.logins[root]
	for _, user := range userNames {
		if !s.oneIn(4) {
			s.logIn(user, s.passwords[user])
		}
	}
}

// switched waits for every member, since each judges a token by what it has applied.
func (s *sequence) switched(on bool) {
	s.enabled = on
	must(s.t, s.cluster.Restart(bounded(s.t))) // all run, so this only waits
}

// anyChange tries to change access, if it can in a way that bears on a user. More is given than is taken.
func (s *sequence) anyChange(user string) {
	role := s.anyName(roleNames)
	switch n := s.IntN(100); {
	case n < 24:
		s.permit(role)
	case n < 34:
		s.forbid(role)
	case n < 50:
		exchange(s, s.anyMember(), grantRoleRPC, &pb.AuthUserGrantRoleRequest{User: user, Role: role})
	case n < 58:
		exchange(s, s.anyMember(), revokeRoleRPC, &pb.AuthUserRevokeRoleRequest{Name: user, Role: role})
	case n < 70:
		s.addUser(user)
	case n < 73:
		exchange(s, s.anyMember(), userDeleteRPC, &pb.AuthUserDeleteRequest{Name: user})
	case n < 81:
		s.changePassword(user)
	case n < 93:
		exchange(s, s.anyMember(), roleAddRPC, &pb.AuthRoleAddRequest{Name: role})
	case n < 96:
		exchange(s, s.anyMember(), roleDeleteRPC, &pb.AuthRoleDeleteRequest{Role: role})
	case n < 98:
		s.enable()
	case exchange(s, s.anyMember(), disableRPC, &pb.AuthDisableRequest{}) != nil:
		s.switched(false)
	}
}

func (s *sequence) addUser(name string) {
	r := &pb.AuthUserAddRequest{Name: name, Password: pick(s.generator, passwords...)}
	if s.oneIn(6) {
		r.Password = ""
	}
	if s.oneIn(2) {
		r.Options = &authpb.UserAddOptions{NoPassword: name != root && s.oneIn(3)}
	}
	if exchange(s, s.anyMember(), userAddRPC, r) != nil {
		s.passwords[name] = r.Password
	}
}

// changePassword leaves root a way in.
func (s *sequence) changePassword(user string) {
	password := pick(s.generator, passwords...)
	r := &pb.AuthUserChangePasswordRequest{Name: user, Password: password}
	switch n := s.IntN(8); {
	case n == 0 && user != root:
		r.Password = ""
	case n < 4 && s.engine.Name != "pbft":
		hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
		must(s.t, err)
		r.Password, r.HashedPassword = "", base64.StdEncoding.EncodeToString(hash)
	}
	if exchange(s, s.anyMember(), passwordRPC, r) == nil {
		return
	}
	if s.passwords[user] = password; user == root {
		s.logIn(root, password)
	}
}

// permissionsOf asks etcd.
func (s *sequence) permissionsOf(role string) []*authpb.Permission {
	reply, _ := roleGetRPC(s.logins[root].want.on(bounded(s.t)), s.reference.Conn, &pb.AuthRoleGetRequest{Role: role}) // a missing role has none
	sortPermissions(reply.GetPerm())
	return reply.GetPerm()
}

func (s *sequence) permit(role string) {
	p := &authpb.Permission{PermType: pick(s.generator, authpb.Permission_READ, authpb.Permission_WRITE, authpb.Permission_READWRITE)}
	p.Key, p.RangeEnd = s.span()
	held := s.permissionsOf(role)
	if len(held) > 0 && role != root && s.oneIn(5) {
		again := pick(s.generator, held...)
		p.Key, p.RangeEnd = again.Key, again.RangeEnd
	}
	if s.oneIn(12) || mayDuplicate(held, p) {
		p = nil
	}
	exchange(s, s.anyMember(), permitRPC, &pb.AuthRoleGrantPermissionRequest{Name: role, Perm: p})
}

func (s *sequence) forbid(role string) {
	r := &pb.AuthRoleRevokePermissionRequest{Role: role}
	r.Key, r.RangeEnd = s.span()
	if held := s.permissionsOf(role); len(held) > 0 && !s.oneIn(4) {
		p := pick(s.generator, held...)
		r.Key, r.RangeEnd = p.Key, p.RangeEnd
	}
	exchange(s, s.anyMember(), forbidRPC, r)
}

func (s *sequence) readAccess() {
	switch s.IntN(7) {
	case 0:
		exchange(s, s.anyMember(), authStatusRPC, &pb.AuthStatusRequest{})
	case 1:
		exchange(s, s.anyMember(), userListRPC, &pb.AuthUserListRequest{})
	case 2:
		exchange(s, s.anyMember(), roleListRPC, &pb.AuthRoleListRequest{})
	case 3, 4:
		exchange(s, s.anyMember(), userGetRPC, &pb.AuthUserGetRequest{Name: s.anyName(userNames)})
	default:
		exchange(s, s.anyMember(), roleGetRPC, &pb.AuthRoleGetRequest{Role: s.anyName(roleNames)})
	}
}

// watchThroughChange has the caller watch while root changes access, and applies rule 13.
func (s *sequence) watchThroughChange() {
	p, user := s.openStream(s.currentMember()), s.as.user
	defer s.dropStreams()
	r := &pb.WatchCreateRequest{PrevKv: s.oneIn(2), StartRevision: pick(s.generator, 0, max(s.compacted+1, s.revision-20))}
	r.Key, r.RangeEnd = s.span()
	if s.watch(p, r); len(p.watchers) == 0 {
		return
	}
	s.settle()
	s.as, p.got.replies = s.logins[root], nil
	s.anyChange(user)
	r = &pb.WatchCreateRequest{Key: r.Key, RangeEnd: r.RangeEnd}
	again := p.want.control(createRequest(r))[0]
	if again.Canceled {
		s.awaitWithdrawal(p, again.CancelReason)
		return
	}
	must(s.t, p.member.Ready(bounded(s.t)))
	s.equal(r, again, p.got.control(createRequest(r))[0])
	p.watchers[again.WatchId] = r
	s.settle()
}

func (s *sequence) awaitWithdrawal(p *streamPair, reason string) {
	s.reached[withdrawnWatch]++
	if subject.Name == etcd.Name {
		return
	}
	p.got.await("the end of a watcher that has lost its right", nil, func() bool { return len(p.got.replies) > 0 })
	id := slices.Collect(maps.Keys(p.watchers))[0]
	if end := p.got.replies[0]; !end.Canceled || end.WatchId != id || end.CancelReason != reason {
		s.fatalf("watcher %d should end with %q, and got %s", id, reason, describe(end))
	}
}
