package auth

// A Caller is who a call is from. The zero one is anonymous.
type Caller struct {
	User string
	// Generation ties the caller to one password of the user's. It is zero for a caller who
	// is known by name, as from a certificate, and who is whichever user has that name.
	Generation uint64
	// Login, unless zero, is the key of a token that must still hold. The member that was shown
	// the token may lag, so whichever state judges the call has the last word on that.
	Login Key
}

// Confirmed returns c as one whose token is known to have held during its call. That call may outlast the token.
func (c Caller) Confirmed() Caller { return Caller{User: c.User, Generation: c.Generation} }

// IsConfirmed reports whether c depends on no login.
func (c Caller) IsConfirmed() bool { return c.Login == Key{} }

// Impostor returns the caller who has shown a token that does not hold. It is no user.
func Impostor() Caller { return Caller{Generation: 1} }

// A Need is the least that a caller must be for some call, while authentication is on.
type Need byte

// The needs. The zero one is the strictest.
const (
	// NeedRoot is met by a user who has the role [Root].
	NeedRoot Need = iota
	NeedUser
	// NeedName is also met by a certificate whose name is no user's, such as that of a health probe.
	NeedName
)

// Rights are what one caller may do in one state.
type Rights struct {
	all   bool
	state *State
	user  *User // nil if there is no such user
}

// Admit returns a caller's rights, unless it does not meet the need.
func (s *State) Admit(c Caller, need Need) (Rights, error) {
	if !s.enabled {
		return Rights{all: true}, nil
	}
	u := s.User(c.User)
	root := u != nil && u.Has(Root)
	switch {
	case c == Caller{}:
		return Rights{}, ErrAnonymous
	case c.Generation != 0 && (u == nil || u.Generation != c.Generation):
		return Rights{}, ErrInvalidToken
	case !c.IsConfirmed() && s.logins.find(c.Login) == nil:
		return Rights{}, ErrInvalidToken
	case need == NeedRoot && u == nil:
		return Rights{}, ErrNoUser
	case need == NeedRoot && !root, need == NeedUser && u == nil:
		return Rights{}, ErrDenied
	}
	return Rights{all: root, state: s, user: u}, nil
}

// Permit returns an error unless a caller has each of the permissions.
func (s *State) Permit(c Caller, permissions ...Permission) error {
	rights, err := s.Admit(c, NeedUser)
	for _, p := range permissions {
		if err == nil && !rights.Include(p) {
			err = ErrDenied
		}
	}
	return err
}

// All reports whether the caller may do anything: it is root, or authentication is off.
func (r Rights) All() bool { return r.all }

// Is reports whether the caller is the user of that name.
func (r Rights) Is(user string) bool { return r.user != nil && r.user.Name == user }

// Has reports whether the caller has been granted a role.
func (r Rights) Has(role string) bool { return r.user != nil && r.user.Has(role) }

// Include reports whether the caller has p's access to all of p's keys, from however many
// roles. As in etcd, a range that ends before it begins takes access to its first key.
func (r Rights) Include(p Permission) bool {
	return (p.Access&Read == 0 || r.cover(Read, p)) && (p.Access&Write == 0 || r.cover(Write, p))
}

func (r Rights) cover(access Access, p Permission) bool {
	for key := p.Key; ; {
		limit, ok := r.Reach(access, key)
		if !ok || p.Single() || limit.reaches(p.limit()) {
			return ok
		}
		key = limit
	}
}

// Reach reports whether the caller has one kind of access to key. If so, it also has that
// to all keys from there up to the limit.
func (r Rights) Reach(access Access, key []byte) (limit Limit, ok bool) {
	if r.user == nil || r.all {
		return nil, r.all
	}
	for _, name := range r.user.Roles {
		role := r.state.Role(name)
		keys := role.readable
		if access == Write {
			keys = role.writable
		}
		if found, holds := keys.find(key); holds && (!ok || found.reaches(limit)) {
			limit, ok = found, true
		}
	}
	return limit, ok
}
