package auth

import (
	"slices"

	"github.com/tidwall/btree"
)

// Root names the user who must exist, and the role that may do anything.
const Root = "root"

// The limits on users and roles. They decide what is refused, so they never change within a cluster version.
const (
	MaxNameBytes       = 1 << 10
	MaxUserRoles       = 1 << 10
	MaxRolePermissions = 1 << 14
	// MaxBytes bounds all names, secrets and keys. Each user, role, granted role and permission counts for entryBytes more.
	MaxBytes   = 32 << 20
	entryBytes = 64
)

// A State is all of access control at one place in the log. It never changes, so any number of goroutines may use it.
type State struct {
	enabled  bool
	revision uint64
	users    btree.Map[string, *User]
	roles    btree.Map[string, *Role]
	bytes    int // of the users and roles, for MaxBytes
	logins   logins
}

// A User must not be changed.
type User struct {
	Name string
	// Generation is the revision at which the password was set.
	Generation uint64
	// Passwordless says that the user can never have a password, and is known by a certificate or a JWT.
	Passwordless bool
	Secret       Secret
	Roles        []string // sorted
}

// A Secret is what is kept of a password. The zero one matches none.
type Secret struct {
	// Hash is bcrypt's. It is empty if several founders each had to derive the secret.
	Hash []byte
	// Verifier is nil if only the hash was ever given, as by an import.
	Verifier *Verifier
}

// String keeps a secret out of whatever prints its user.
func (Secret) String() string { return "(secret)" }

// A Verifier is the public key of a password, with what else it takes to derive the private one.
type Verifier struct {
	Salt [16]byte
	Cost byte
	Key  Key
}

// A Role must not be changed.
type Role struct {
	Name string
	// Permissions are in the order of their first keys, and then in that in which they were granted.
	Permissions        []Permission
	readable, writable keySet
}

func newRole(name string, permissions []Permission) *Role {
	return &Role{Name: name, Permissions: permissions, readable: keysOf(permissions, Read), writable: keysOf(permissions, Write)}
}

var initial = &State{revision: 1, logins: newLogins()}

// Initial returns the state of a new store: off, with no users or roles, and as in etcd at revision 1.
func Initial() *State { return initial }

// IsInitial reports whether there has never been a user or a role.
func (s *State) IsInitial() bool { return s.revision == initial.revision }

// Enabled reports whether authentication is on.
func (s *State) Enabled() bool { return s.enabled }

// Revision counts the changes. As in etcd, turning authentication on is not among them, nor is a login.
func (s *State) Revision() uint64 { return s.revision }

// Epoch rises whenever anybody's rights may have changed.
func (s *State) Epoch() uint64 {
	if s.enabled {
		return 2*s.revision + 1
	}
	return 2 * s.revision
}

// User returns the user of that name, or nil.
func (s *State) User(name string) *User {
	u, _ := s.users.Get(name)
	return u
}

// Role returns the role of that name, or nil.
func (s *State) Role(name string) *Role {
	r, _ := s.roles.Get(name)
	return r
}

// UserNames returns them in order.
func (s *State) UserNames() []string { return s.users.Keys() }

// RoleNames returns them in order.
func (s *State) RoleNames() []string { return s.roles.Keys() }

// Caller returns the user as one who has just shown its password.
func (u *User) Caller() Caller { return Caller{User: u.Name, Generation: u.Generation} }

// Has reports whether the user has been granted a role.
func (u *User) Has(role string) bool {
	_, found := slices.BinarySearch(u.Roles, role)
	return found
}

// draft returns a copy of s that may be changed until it is given out. The trees share
// their nodes with those of s, and copy each before they write to it.
func (s *State) draft() *State {
	d := *s
	d.users, d.roles, d.logins = *d.users.Copy(), *d.roles.Copy(), d.logins.copy()
	return &d
}

func (s *State) putUser(u *User) {
	old, _ := s.users.Set(u.Name, u)
	s.bytes += u.size() - old.size()
}

func (s *State) putRole(r *Role) {
	old, _ := s.roles.Set(r.Name, r)
	s.bytes += r.size() - old.size()
}

func (u *User) size() (bytes int) {
	if u == nil {
		return 0
	}
	for _, role := range u.Roles {
		bytes += entryBytes + len(role)
	}
	return bytes + entryBytes + len(u.Name) + len(u.Secret.Hash)
}

func (r *Role) size() (bytes int) {
	if r == nil {
		return 0
	}
	for _, p := range r.Permissions {
		bytes += entryBytes + len(p.Key) + len(p.End)
	}
	return bytes + entryBytes + len(r.Name)
}
