package auth

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/base/wire/testdata/allocs"
	_ "github.com/synod/synod/internal/testing/seeded"
	"github.com/synod/synod/internal/testing/testkit"
)

func second[T any](_ T, err error) error { return err }

func grant(role string, access Access, key, end string) GrantPermission {
	return GrantPermission{role, Permission{access, []byte(key), []byte(end)}}
}

// secretOf stands in for the slow work: a user's password is one byte, and is its own seed.
func secretOf(password byte) Secret {
	return Secret{Hash: []byte{password}, Verifier: &Verifier{Key: Seed{password}.Key()}}
}

// sample is on, with root, and with alice, who may read from a up to c.
func sample() *State {
	return testkit.Value(RootAlone(secretOf('r')).Apply(
		AddUser{Name: "alice", Secret: secretOf('a')}, AddRole{"app"}, GrantRole{"alice", "app"}, grant("app", Read, "a", "c")))
}

// A model knows each user's roles and each role's permissions, and tries key after key.
type model struct {
	roles       map[string]map[string]bool
	permissions map[string]map[[2]string]Access
}

// bounds are the keys that permissions and requests begin and end at.
var bounds = []string{"\x00", "a", "a\x00", "a\x00\x00", "ab", "b", "b\x00", "c", "\xff"}

func holds(key, from, end string) bool {
	return key == from || end != "" && key > from && (end == "\x00" || key < end)
}

// allows tries each bound and the key after it. No permission tells other keys from those.
func (m model) allows(user string, access Access, from, end string) bool {
	for _, bound := range bounds {
		for _, key := range []string{bound, bound + "\x00"} {
			var has Access
			for role := range m.roles[user] {
				for keys, given := range m.permissions[role] {
					if holds(key, keys[0], keys[1]) {
						has |= given
					}
				}
			}
			if holds(key, from, end) && has&access != access {
				return false
			}
		}
	}
	return true
}

// follow makes a change that has not been refused.
func (m model) follow(change Change) {
	switch c := change.(type) {
	case AddUser:
		m.roles[c.Name] = map[string]bool{}
	case DeleteUser:
		delete(m.roles, c.Name)
	case GrantRole:
		m.roles[c.User][c.Role] = true
	case RevokeRole:
		delete(m.roles[c.User], c.Role)
	case AddRole:
		m.permissions[c.Name] = map[[2]string]Access{}
	case DeleteRole:
		delete(m.permissions, c.Name)
		for _, roles := range m.roles {
			delete(roles, c.Name)
		}
	case GrantPermission:
		m.permissions[c.Role][[2]string{string(c.Key), string(c.End)}] = c.Access
	case RevokePermission:
		delete(m.permissions[c.Role], [2]string{string(c.Key), string(c.End)})
	}
}

func drawPermission(t *rapid.T) Permission {
	key, end := rapid.SampledFrom(bounds).Draw(t, "key"), rapid.SampledFrom(append([]string{"", ""}, bounds...)).Draw(t, "end")
	return Permission{Access(rapid.IntRange(1, 3).Draw(t, "access")), []byte(key), []byte(end)}
}

func drawChange(t *rapid.T) Change {
	user, role := rapid.SampledFrom([]string{"u", "v"}).Draw(t, "user"), rapid.SampledFrom([]string{"p", "q", "r"}).Draw(t, "role")
	p := drawPermission(t)
	others := []Change{
		RevokePermission{role, p.Key, p.End}, GrantRole{user, role}, AddRole{role}, AddUser{Name: user},
		RevokeRole{user, role}, SetPassword{User: user}, DeleteRole{role}, DeleteUser{user},
	}
	return rapid.SampledFrom(append(slices.Repeat([]Change{GrantPermission{role, p}}, 8), others...)).Draw(t, "change")
}

func TestRightsAreThoseOfANaiveModel(t *testing.T) {
	allowed, denied := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		s, m := RootAlone(Secret{}), model{map[string]map[string]bool{}, map[string]map[[2]string]Access{}}
		changes := []Change{AddUser{Name: "u"}, AddRole{"p"}, AddRole{"q"}, GrantRole{"u", "p"}, GrantRole{"u", "q"}}
		for _, c := range append(changes, rapid.SliceOfN(rapid.Custom(drawChange), 10, 30).Draw(t, "changes")...) {
			testkit.Same(t, "the change, decoded", ReadChange(wire.NewReader(AppendChange(nil, c))), c)
			before := s.Encode()
			next, err := s.Apply(c)
			testkit.Same(t, "the earlier state", s.Encode(), before)
			if err != nil {
				continue
			}
			m.follow(c)
			s = next
			decoded := testkit.Value(Decode(s.Encode()))
			testkit.Same(t, "the state, decoded", []any{decoded.Encode(), decoded.bytes}, []any{s.Encode(), s.bytes})
			for _, user := range slices.Sorted(maps.Keys(m.roles)) {
				p := drawPermission(t)
				want := m.allows(user, p.Access, string(p.Key), string(p.End))
				for _, state := range []*State{s, decoded} {
					testkit.Same(t, fmt.Sprintf("whether %s has %q", user, p), state.Permit(Caller{User: user}, p) == nil, want)
				}
				if want {
					allowed++
				} else {
					denied++
				}
			}
		}
	})
	testkit.Same(t, "both answers are common", min(allowed, denied) > (allowed+denied)/10, true)
}

func TestChangesAreRefusedAndCountedAsInEtcd(t *testing.T) {
	s, long := Initial(), strings.Repeat("n", MaxNameBytes+1)
	for _, step := range []struct {
		change   Change
		refusal  error
		revision uint64
	}{
		{Disable{}, nil, 1},
		{Enable{}, ErrNoRootUser, 1},
		{AddUser{}, ErrEmptyUserName, 1},
		{AddUser{Name: long}, ErrLongName, 1},
		{AddUser{Name: Root}, nil, 2},
		{AddUser{Name: Root}, ErrUserExists, 2},
		{Enable{}, ErrNoRootRole, 2},
		{GrantRole{"nobody", "none"}, ErrNoUser, 2},
		{GrantRole{Root, "none"}, ErrNoRole, 2},
		{GrantRole{Root, Root}, nil, 3},
		{GrantRole{Root, Root}, nil, 3},
		{Enable{}, nil, 3},
		{DeleteUser{Root}, ErrRootNeeded, 3},
		{RevokeRole{Root, Root}, ErrRootNeeded, 3},
		{DeleteRole{Root}, ErrRootNeeded, 3},
		{RevokeRole{Root, "none"}, ErrRoleNotGranted, 3},
		{SetPassword{User: "nobody"}, ErrNoUser, 3},
		{AddRole{}, ErrEmptyRoleName, 3},
		{AddRole{long}, ErrLongName, 3},
		{grant("none", Read, "b", "a"), ErrBadPermission, 3},
		{grant("none", Read, "", "\x00"), ErrBadPermission, 3},
		{grant("none", 0, "a", ""), ErrBadPermission, 3},
		{grant("none", Read, "a", ""), ErrNoRole, 3},
		{AddRole{"app"}, nil, 4},
		{AddRole{"app"}, ErrRoleExists, 4},
		{grant("app", Read, "a", "b"), nil, 5},
		{grant("app", Read, strings.Repeat("k", MaxBytes), ""), ErrTooLarge, 5},
		{RevokePermission{"app", []byte("a"), nil}, ErrPermissionNotGranted, 5},
		{Disable{}, nil, 6},
		{DeleteUser{Root}, nil, 7},
	} {
		next, err := s.Apply(step.change)
		if err == nil {
			testkit.Same(t, "the epoch rises with any change", next.Epoch() > s.Epoch(), !bytes.Equal(next.Encode(), s.Encode()))
			s = next
		}
		testkit.Same(t, fmt.Sprintf("%T at revision %d", step.change, step.revision), []any{err, s.Revision()}, []any{step.refusal, step.revision})
	}
	testkit.Same(t, "an imported revision", []uint64{s.AtRevision(3).Revision(), s.AtRevision(70).Revision()}, "[7 70]")
}

func TestRolesAndPermissionsAreBounded(t *testing.T) {
	full := sample().draft()
	var permissions []Permission
	for i := range MaxRolePermissions {
		permissions = append(permissions, Permission{Read, fmt.Appendf(nil, "%05d", i), nil})
	}
	full.putRole(newRole("app", permissions))
	testkit.Same(t, "one more permission", second(full.Apply(grant("app", Read, "z", ""))), ErrTooManyPermissions)
	testkit.Same(t, "a change of one", second(full.Apply(grant("app", Write, "00007", ""))), nil)

	var changes []Change
	for i := range MaxUserRoles {
		changes = append(changes, AddRole{fmt.Sprint(i)}, GrantRole{"alice", fmt.Sprint(i)})
	}
	testkit.Same(t, "as many roles as may be", second(sample().Apply(changes[2:]...)), nil)
	testkit.Same(t, "one more", second(sample().Apply(changes...)), ErrTooManyRoles)
}

func TestWhoMeetsEachNeed(t *testing.T) {
	s := sample()
	alice := s.User("alice").Caller()
	admit := func(s *State, c Caller) (refusals []error) {
		for _, need := range []Need{NeedName, NeedUser, NeedRoot} {
			refusals = append(refusals, second(s.Admit(c, need)))
		}
		return refusals
	}
	invalid := []error{ErrInvalidToken, ErrInvalidToken, ErrInvalidToken}
	testkit.Same(t, "anonymous", admit(s, Caller{}), []error{ErrAnonymous, ErrAnonymous, ErrAnonymous})
	testkit.Same(t, "an impostor", admit(s, Impostor()), invalid)
	testkit.Same(t, "a name alone", admit(s, Caller{User: "probe"}), []error{nil, ErrDenied, ErrNoUser})
	testkit.Same(t, "a user", admit(s, alice), []error{nil, nil, ErrDenied})
	testkit.Same(t, "root", admit(s, Caller{User: Root}), []error{nil, nil, nil})
	testkit.Same(t, "root's name with another's generation", admit(s, Caller{User: Root, Generation: alice.Generation}), invalid)
	testkit.Same(t, "after a new password", admit(testkit.Value(s.Apply(SetPassword{User: "alice"})), alice), invalid)
	testkit.Same(t, "a new user of the name", admit(testkit.Value(s.Apply(DeleteUser{"alice"}, AddUser{Name: "alice"})), alice), invalid)
	testkit.Same(t, "while it is off", admit(testkit.Value(s.Apply(Disable{})), Impostor()), []error{nil, nil, nil})
}

func TestPrintingShowsNoSecret(t *testing.T) {
	printed := fmt.Sprintf("%v %+v", AddUser{Secret: Secret{Hash: []byte{201}}}, Claims{Token: &Seed{201}})
	testkit.Same(t, printed, strings.Contains(printed, "201"), false)
}

func FuzzState(f *testing.F) {
	f.Add(Initial().Encode())
	f.Add(logIn(sample(), "alice", 1, honest).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		var s *State
		var err error
		allocs.AtMost(t, 200, len(data), func() { s, err = Decode(data) })
		if err != nil {
			return
		}
		testkit.Same(t, "the state's only encoding", s.Encode(), data)
		// Whatever is accepted must be safe to go on from.
		for _, name := range s.UserNames() {
			_ = s.Permit(Caller{User: name}, Permission{Read | Write, []byte{0}, []byte{0}})
			if next, err := s.Apply(SetPassword{User: name}); err == nil && next.Revision() <= maxRevision {
				testkit.Value(Decode(next.Expire(minute.TTL).Encode()))
			}
		}
	})
}

func TestNoChangeOfOneByteMakesAnUnsoundState(t *testing.T) {
	encoded, refused := logIn(sample(), "alice", 1, honest).Encode(), 0
	for i := range encoded {
		for _, b := range []byte{0, 1, 2, encoded[i] + 1, 0xff} {
			damaged := slices.Concat(encoded[:i], []byte{b}, encoded[i+1:])
			if s, err := Decode(damaged); err != nil {
				refused++
			} else {
				testkit.Same(t, "the state's only encoding", s.Encode(), damaged)
				_ = s.Permit(Caller{User: "alice"}, Permission{Read, []byte("a"), []byte{0}})
			}
		}
	}
	testkit.Same(t, "some are refused", refused > 0, true)
}
