package auth

import (
	"bytes"
	"slices"
	"sort"

	"github.com/synod/synod/internal/base/lists"
)

// A Change is something that an administrator does. Where one has several faults, it is
// refused for the one that etcd reports.
type Change interface {
	appendTo(b []byte) []byte
	// apply changes a draft, which is dropped if it fails. It keeps none of the change's memory.
	apply(draft *State) error
}

// Apply returns the state after the changes, or the error of the first that is refused.
// From [Initial] it can build any state, such as one that is imported.
func (s *State) Apply(changes ...Change) (*State, error) {
	d := s.draft()
	for _, c := range changes {
		if err := c.apply(d); err != nil {
			return nil, err
		}
		if d.bytes > MaxBytes {
			return nil, ErrTooLarge
		}
	}
	return d, nil
}

// RootAlone returns a state in which authentication is on, and root is the only user.
func RootAlone(password Secret) *State {
	s, err := initial.WithRoot(password)
	if err != nil {
		panic(err) // only a hash of many megabytes is refused
	}
	return s
}

// WithRoot returns s with authentication on, and with a password for root, whatever root had before.
func (s *State) WithRoot(password Secret) (*State, error) {
	changes, roles := []Change{Disable{}}, []string{Root}
	if old := s.User(Root); old != nil { // it is made anew, as it may be Passwordless
		changes, roles = append(changes, DeleteUser{Root}), append(roles, old.Roles...)
	}
	if changes = append(changes, AddUser{Name: Root, Secret: password}); s.Role(Root) == nil {
		changes = append(changes, AddRole{Root})
	}
	for _, role := range roles {
		changes = append(changes, GrantRole{Root, role})
	}
	return s.Apply(append(changes, Enable{})...)
}

// maxRevision leaves room for [State.Epoch].
const maxRevision = 1 << 62

// AtRevision returns s with a revision that is no lower than the given one. An import
// keeps etcd's that way, which the JWTs of other signers name.
func (s *State) AtRevision(revision uint64) *State {
	d := s.draft()
	d.revision = max(s.revision, min(revision, maxRevision/2))
	return d
}

// Enable turns authentication on.
type Enable struct{}

func (Enable) apply(s *State) error {
	switch root := s.User(Root); {
	case root == nil:
		return ErrNoRootUser
	case !root.Has(Root):
		return ErrNoRootRole
	}
	s.enabled = true
	return nil
}

// Disable turns authentication off, and ends every login.
type Disable struct{}

func (Disable) apply(s *State) error {
	if s.enabled {
		s.revision++
		s.enabled, s.logins = false, newLogins()
	}
	return nil
}

// AddUser makes a user with no roles. One that is Passwordless keeps no Secret.
type AddUser struct {
	Name         string
	Secret       Secret
	Passwordless bool
}

func (c AddUser) apply(s *State) error {
	switch {
	case c.Name == "":
		return ErrEmptyUserName
	case len(c.Name) > MaxNameBytes:
		return ErrLongName
	case s.User(c.Name) != nil:
		return ErrUserExists
	}
	s.setPassword(User{Name: c.Name, Passwordless: c.Passwordless}, c.Secret)
	return nil
}

// SetPassword replaces a user's password, and ends its logins.
type SetPassword struct {
	User   string
	Secret Secret
}

func (c SetPassword) apply(s *State) error {
	u := s.User(c.User)
	if u == nil {
		return ErrNoUser
	}
	s.logins.removeAll(u.Generation)
	s.setPassword(*u, c.Secret)
	return nil
}

func (s *State) setPassword(u User, secret Secret) {
	s.revision++
	if u.Generation = s.revision; !u.Passwordless {
		u.Secret = Secret{Hash: bytes.Clone(secret.Hash), Verifier: secret.Verifier}
	}
	s.putUser(&u)
}

// DeleteUser removes a user, and ends its logins.
type DeleteUser struct{ Name string }

func (c DeleteUser) apply(s *State) error {
	u := s.User(c.Name)
	switch {
	case s.enabled && c.Name == Root:
		return ErrRootNeeded
	case u == nil:
		return ErrNoUser
	}
	s.revision++
	s.logins.removeAll(u.Generation)
	s.users.Delete(u.Name)
	s.bytes -= u.size()
	return nil
}

// GrantRole gives a user a role. It is no change if the user has that.
type GrantRole struct{ User, Role string }

func (c GrantRole) apply(s *State) error {
	u := s.User(c.User)
	switch {
	case u == nil:
		return ErrNoUser
	case c.Role != Root && s.Role(c.Role) == nil:
		return ErrNoRole
	case u.Has(c.Role):
		return nil
	case len(u.Roles) >= MaxUserRoles:
		return ErrTooManyRoles
	}
	s.revision++
	i, _ := slices.BinarySearch(u.Roles, c.Role)
	granted := *u
	granted.Roles = slices.Insert(slices.Clone(u.Roles), i, c.Role)
	s.putUser(&granted)
	return nil
}

// RevokeRole takes a role from a user.
type RevokeRole struct{ User, Role string }

func (c RevokeRole) apply(s *State) error {
	switch u := s.User(c.User); {
	case s.enabled && c.User == Root && c.Role == Root:
		return ErrRootNeeded
	case u == nil:
		return ErrNoUser
	case !u.Has(c.Role):
		return ErrRoleNotGranted
	default:
		s.revision++
		s.revoke(*u, c.Role)
		return nil
	}
}

func (s *State) revoke(u User, role string) {
	u.Roles = lists.Filter(u.Roles, func(name string) bool { return name != role })
	s.putUser(&u)
}

// AddRole makes a role with no permissions.
type AddRole struct{ Name string }

func (c AddRole) apply(s *State) error {
	switch {
	case c.Name == "":
		return ErrEmptyRoleName
	case len(c.Name) > MaxNameBytes:
		return ErrLongName
	case s.Role(c.Name) != nil:
		return ErrRoleExists
	}
	s.revision++
	s.putRole(newRole(c.Name, nil))
	return nil
}

// DeleteRole removes a role, and takes it from the users who have it.
type DeleteRole struct{ Name string }

func (c DeleteRole) apply(s *State) error {
	r := s.Role(c.Name)
	switch {
	case s.enabled && c.Name == Root:
		return ErrRootNeeded
	case r == nil:
		return ErrNoRole
	}
	s.revision++
	for _, u := range s.users.Values() {
		if u.Has(r.Name) {
			s.revoke(*u, r.Name)
		}
	}
	s.roles.Delete(r.Name)
	s.bytes -= r.size()
	return nil
}

// GrantPermission gives a role a permission, in place of any that it has to just those keys.
type GrantPermission struct {
	Role string
	Permission
}

func (c GrantPermission) apply(s *State) error {
	r := s.Role(c.Role)
	switch {
	case !c.Valid():
		return ErrBadPermission
	case r == nil:
		return ErrNoRole
	}
	all := slices.Clone(r.Permissions)
	if i := slices.IndexFunc(all, c.sameKeys); i >= 0 {
		all[i].Access = c.Access
	} else if len(all) < MaxRolePermissions {
		i = sort.Search(len(all), func(i int) bool { return bytes.Compare(all[i].Key, c.Key) > 0 })
		all = slices.Insert(all, i, Permission{c.Access, bytes.Clone(c.Key), bytes.Clone(c.End)})
	} else {
		return ErrTooManyPermissions
	}
	s.revision++
	s.putRole(newRole(r.Name, all))
	return nil
}

// RevokePermission takes from a role the permission that was granted to just these keys.
type RevokePermission struct {
	Role     string
	Key, End []byte
}

func (c RevokePermission) apply(s *State) error {
	r := s.Role(c.Role)
	if r == nil {
		return ErrNoRole
	}
	i := slices.IndexFunc(r.Permissions, Permission{Key: c.Key, End: c.End}.sameKeys)
	if i < 0 {
		return ErrPermissionNotGranted
	}
	s.revision++
	s.putRole(newRole(r.Name, slices.Concat(r.Permissions[:i], r.Permissions[i+1:])))
	return nil
}
