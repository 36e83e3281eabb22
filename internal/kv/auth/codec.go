package auth

import (
	"bytes"
	"crypto/ed25519"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/wire"
)

// A change begins with its kind. Journals keep changes for good, so a kind keeps its layout and meaning.
const (
	kindEnable byte = iota + 1
	kindDisable
	kindAddUser
	kindSetPassword
	kindDeleteUser
	kindGrantRole
	kindRevokeRole
	kindAddRole
	kindDeleteRole
	kindGrantPermission
	kindRevokePermission
)

// AppendChange appends c.
func AppendChange(b []byte, c Change) []byte { return c.appendTo(b) }

func appendNames(b []byte, kind byte, names ...string) []byte {
	b = append(b, kind)
	for _, name := range names {
		b = wire.AppendBytes(b, name)
	}
	return b
}

func (Enable) appendTo(b []byte) []byte       { return append(b, kindEnable) }
func (Disable) appendTo(b []byte) []byte      { return append(b, kindDisable) }
func (c DeleteUser) appendTo(b []byte) []byte { return appendNames(b, kindDeleteUser, c.Name) }
func (c GrantRole) appendTo(b []byte) []byte  { return appendNames(b, kindGrantRole, c.User, c.Role) }
func (c RevokeRole) appendTo(b []byte) []byte { return appendNames(b, kindRevokeRole, c.User, c.Role) }
func (c AddRole) appendTo(b []byte) []byte    { return appendNames(b, kindAddRole, c.Name) }
func (c DeleteRole) appendTo(b []byte) []byte { return appendNames(b, kindDeleteRole, c.Name) }

func (c AddUser) appendTo(b []byte) []byte {
	return wire.AppendBool(appendSecret(appendNames(b, kindAddUser, c.Name), c.Secret), c.Passwordless)
}

func (c SetPassword) appendTo(b []byte) []byte {
	return appendSecret(appendNames(b, kindSetPassword, c.User), c.Secret)
}

func (c GrantPermission) appendTo(b []byte) []byte {
	return appendPermission(appendNames(b, kindGrantPermission, c.Role), c.Permission)
}

func (c RevokePermission) appendTo(b []byte) []byte {
	return wire.AppendBytes(wire.AppendBytes(appendNames(b, kindRevokePermission, c.Role), c.Key), c.End)
}

// ReadChange decodes what AppendChange wrote. The change points into the input.
func ReadChange(r *wire.Reader) Change {
	switch r.Byte() {
	case kindEnable:
		return Enable{}
	case kindDisable:
		return Disable{}
	case kindAddUser:
		return AddUser{r.Text(), readSecret(r), r.Bool()}
	case kindSetPassword:
		return SetPassword{r.Text(), readSecret(r)}
	case kindDeleteUser:
		return DeleteUser{r.Text()}
	case kindGrantRole:
		return GrantRole{r.Text(), r.Text()}
	case kindRevokeRole:
		return RevokeRole{r.Text(), r.Text()}
	case kindAddRole:
		return AddRole{r.Text()}
	case kindDeleteRole:
		return DeleteRole{r.Text()}
	case kindGrantPermission:
		return GrantPermission{r.Text(), readPermission(r)}
	case kindRevokePermission:
		return RevokePermission{r.Text(), r.Bytes(), r.Bytes()}
	}
	r.Fail()
	return nil
}

func appendPermission(b []byte, p Permission) []byte {
	return wire.AppendBytes(wire.AppendBytes(append(b, byte(p.Access)), p.Key), p.End)
}

func readPermission(r *wire.Reader) Permission {
	return Permission{Access(r.Byte()), r.Bytes(), r.Bytes()}
}

func appendSecret(b []byte, s Secret) []byte {
	if b = wire.AppendBool(wire.AppendBytes(b, s.Hash), s.Verifier != nil); s.Verifier != nil {
		b = append(append(append(b, s.Verifier.Salt[:]...), s.Verifier.Cost), s.Verifier.Key[:]...)
	}
	return b
}

func readSecret(r *wire.Reader) Secret {
	s := Secret{Hash: r.Bytes()}
	if r.Bool() {
		s.Verifier = new(Verifier)
		copy(s.Verifier.Salt[:], r.Take(len(s.Verifier.Salt)))
		s.Verifier.Cost, s.Verifier.Key = r.Byte(), readKey(r)
	}
	return s
}

func readKey(r *wire.Reader) (k Key) {
	copy(k[:], r.Take(len(k)))
	return k
}

// AppendCaller appends c.
func AppendCaller(b []byte, c Caller) []byte {
	if b = wire.AppendBool(wire.AppendUint(wire.AppendBytes(b, c.User), c.Generation), !c.IsConfirmed()); !c.IsConfirmed() {
		b = append(b, c.Login[:]...)
	}
	return b
}

// ReadCaller decodes what AppendCaller wrote. If the name is the likely one, it makes no copy of that.
func ReadCaller(r *wire.Reader, likely string) Caller {
	name := r.Bytes()
	c := readUnnamed(r)
	if c.User = likely; string(name) != likely {
		c.User = string(name)
	}
	return c
}

// SkipCaller passes over what AppendCaller wrote.
func SkipCaller(r *wire.Reader) {
	r.Bytes()
	readUnnamed(r)
}

func readUnnamed(r *wire.Reader) Caller {
	c := Caller{Generation: r.Uint()}
	if r.Bool() {
		if c.Login = readKey(r); c.IsConfirmed() {
			r.Fail()
		}
	}
	return c
}

// AppendProof appends p.
func AppendProof(b []byte, p Proof) []byte {
	return wire.AppendBytes(append(b, p.Key[:]...), p.Signature)
}

// ReadProof decodes what AppendProof wrote.
func ReadProof(r *wire.Reader) Proof { return Proof{readKey(r), readSignature(r)} }

func readSignature(r *wire.Reader) []byte { return r.Take(r.CountUpTo(ed25519.SignatureSize)) }

func appendLife(b []byte, l Life) []byte { return wire.AppendBool(wire.AppendInt(b, l.TTL), l.Slides) }

func readLife(r *wire.Reader) Life { return Life{readDuration(r), r.Bool()} }

func readDuration(r *wire.Reader) time.Duration {
	d := time.Duration(r.Int())
	if d < 0 {
		r.Fail()
	}
	return d
}

// AppendLogin appends l.
func AppendLogin(b []byte, l *Login) []byte {
	return wire.AppendBytes(AppendProof(appendLife(AppendCaller(b, l.Caller), l.Life), l.Token), l.Signature)
}

// ReadLogin decodes what AppendLogin wrote.
func ReadLogin(r *wire.Reader) Login {
	return Login{ReadCaller(r, ""), readLife(r), ReadProof(r), readSignature(r)}
}

// Encode returns the state for a snapshot or a digest. Equal states give equal bytes.
//
//	state   enabled revision count role... count user... count login...
//	role    name count (access key end)...
//	user    name generation passwordless secret count role...
//	login   key(32) user ttl slides expires count node(8)...
//
// Roles and users are in the order of their names, and logins in that of their keys.
func (s *State) Encode() []byte {
	b := wire.AppendUint(wire.AppendBool(nil, s.enabled), s.revision)
	b = wire.AppendList(b, s.roles.Values(), func(b []byte, r *Role) []byte {
		return wire.AppendList(wire.AppendBytes(b, r.Name), r.Permissions, appendPermission)
	})
	b = wire.AppendList(b, s.users.Values(), func(b []byte, u *User) []byte {
		b = appendSecret(wire.AppendBool(wire.AppendUint(wire.AppendBytes(b, u.Name), u.Generation), u.Passwordless), u.Secret)
		return wire.AppendList(b, u.Roles, wire.AppendBytes)
	})
	return wire.AppendList(b, s.logins.byKey.Values(), func(b []byte, l *login) []byte {
		b = appendLife(wire.AppendBytes(append(b, l.key[:]...), l.caller.User), l.life)
		return wire.AppendList(wire.AppendInt(b, l.expires), l.delegates, wire.AppendWord)
	})
}

// Decode undoes Encode, and refuses a state that breaks an invariant. It keeps none of data's memory.
func Decode(data []byte) (*State, error) {
	d := decoder{in: wire.NewReader(data), state: initial.draft(), generations: map[uint64]bool{}}
	s := d.state
	s.enabled, s.revision = d.in.Bool(), d.in.Uint()
	for _, read := range []func(){d.role, d.user, d.login} {
		for n := d.in.Count(1); n > 0 && !d.in.Failed(); n-- {
			read()
		}
	}
	root := s.User(Root)
	d.require(!s.enabled || root != nil && root.Has(Root))
	d.require(s.revision > uint64(s.users.Len()+s.roles.Len()) && s.revision <= maxRevision && s.bytes <= MaxBytes && s.Logins() <= MaxLogins)
	if err := d.in.Finish(); err != nil {
		return nil, err
	}
	return s, nil
}

// A decoder adds what it reads to a draft.
type decoder struct {
	in          *wire.Reader
	state       *State
	generations map[uint64]bool // of the users so far
}

func (d decoder) require(holds bool) {
	if !holds {
		d.in.Fail()
	}
}

// nameAfter reads a name that must follow another, or be the first.
func (d decoder) nameAfter(last string) string {
	name := d.in.TextUpTo(MaxNameBytes)
	d.require(name > last)
	return name
}

func (d decoder) role() {
	last, _, _ := d.state.roles.Max()
	name, lastKey, ends := d.nameAfter(last), []byte(nil), map[string]bool{}
	permissions := wire.ReadList(d.in, MaxRolePermissions, func() Permission {
		p := readPermission(d.in)
		order := bytes.Compare(lastKey, p.Key)
		if order != 0 {
			clear(ends)
		}
		d.require(p.Valid() && order <= 0 && !ends[string(p.End)])
		lastKey, ends[string(p.End)] = p.Key, true
		return Permission{p.Access, bytes.Clone(p.Key), bytes.Clone(p.End)}
	})
	d.state.putRole(newRole(name, permissions))
}

func (d decoder) user() {
	s := d.state
	last, _, _ := s.users.Max()
	u, role := &User{Name: d.nameAfter(last), Generation: d.in.Uint(), Passwordless: d.in.Bool(), Secret: readSecret(d.in)}, ""
	u.Secret.Hash = bytes.Clone(u.Secret.Hash)
	u.Roles = wire.ReadList(d.in, MaxUserRoles, func() string {
		role = d.nameAfter(role)
		d.require(role == Root || s.Role(role) != nil)
		return role
	})
	d.require(u.Generation > initial.revision && u.Generation <= s.revision && !d.generations[u.Generation])
	d.generations[u.Generation] = true
	s.putUser(u)
}

func (d decoder) login() {
	s := d.state
	key, u := readKey(d.in), s.User(d.in.Text())
	l := &login{key: key, life: readLife(d.in), expires: readDuration(d.in), delegates: wire.ReadList(d.in, maxDelegates, d.in.Word)}
	_, last, follows := s.logins.byKey.Max()
	d.require(s.enabled && u != nil && (!follows || compareKeys(last, l) < 0) && !slices.Contains(l.delegates, 0))
	if !d.in.Failed() {
		l.caller = u.Caller()
		s.logins.add(l)
	}
}
