package backup

import (
	"encoding/binary"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/authpb"
	"google.golang.org/protobuf/proto"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/auth/password"
)

// ErrAuth reports users or roles of etcd's that a store cannot hold.
var ErrAuth = errors.New("its users and roles cannot be kept")

// etcdAuth is the access control that etcd's database holds.
type etcdAuth struct {
	enabled  bool
	revision uint64
	users    []*authpb.User
	roles    []*authpb.Role
}

// readSetting takes no damaged value for "off".
func (e *etcdAuth) readSetting(key, value []byte) error {
	switch name := string(key); {
	case name == "authEnabled" && len(value) == 1 && value[0] <= 1:
		e.enabled = value[0] == 1
	case name == "authRevision" && len(value) == 8:
		e.revision = binary.BigEndian.Uint64(value)
	case name == "authEnabled" || name == "authRevision":
		return fmt.Errorf("%w: its %s is malformed", ErrDamaged, name)
	}
	return nil
}

func (e *etcdAuth) readUser(_, value []byte) error {
	user := new(authpb.User)
	e.users = append(e.users, user)
	return damage(proto.Unmarshal(value, user))
}

func (e *etcdAuth) readRole(_, value []byte) error {
	role := new(authpb.Role)
	e.roles = append(e.roles, role)
	return damage(proto.Unmarshal(value, role))
}

// build returns a state that gives everyone just the rights that etcd gave.
func (e *etcdAuth) build() (state *auth.State, err error) {
	state = auth.Initial()
	for _, role := range e.roles {
		if state, err = withRole(state, role); err != nil {
			return nil, fmt.Errorf("role %.64q: %w", role.Name, err)
		}
	}
	for _, user := range e.users {
		if state, err = withUser(state, user); err != nil {
			return nil, fmt.Errorf("user %.64q: %w", user.Name, err)
		}
	}
	if state = state.AtRevision(e.revision); e.enabled {
		return state.Apply(auth.Enable{})
	}
	return state, nil
}

var etcdAccess = map[authpb.Permission_Type]auth.Access{
	authpb.Permission_READ: auth.Read, authpb.Permission_WRITE: auth.Write, authpb.Permission_READWRITE: auth.Read | auth.Write,
}

// PermissionOf translates one of etcd's. An unknown type gives no access, so the result is then not valid.
func PermissionOf(p *authpb.Permission) auth.Permission {
	return auth.Permission{Access: etcdAccess[p.PermType], Key: p.Key, End: p.RangeEnd}
}

// withRole adds up the grants of one range, of which etcd can hold several. Its older releases
// also took ranges that begin at the empty key, and ones that hold no key.
func withRole(state *auth.State, role *authpb.Role) (*auth.State, error) {
	name := string(role.Name)
	changes, granted := []auth.Change{auth.AddRole{Name: name}}, map[[2]string]auth.Access{}
	for _, given := range role.KeyPermission {
		p := PermissionOf(given)
		if len(p.Key) == 0 && len(p.End) > 0 {
			p.Key = []byte{0} // the least key
		}
		if keys := [2]string{string(p.Key), string(p.End)}; p.Valid() {
			granted[keys] |= p.Access
			p.Access = granted[keys]
			changes = append(changes, auth.GrantPermission{Role: name, Permission: p})
		}
	}
	return state.Apply(changes...)
}

func withUser(state *auth.State, user *authpb.User) (*auth.State, error) {
	name := string(user.Name)
	secret, _ := password.FromHash(user.Password) // what is no hash matches no password, as in etcd
	changes := []auth.Change{auth.AddUser{Name: name, Secret: secret, Passwordless: user.GetOptions().GetNoPassword()}}
	for _, role := range user.Roles {
		if role == auth.Root || state.Role(role) != nil {
			changes = append(changes, auth.GrantRole{User: name, Role: role})
		}
	}
	return state.Apply(changes...)
}
