package backup

import (
	"bytes"
	"errors"
	"testing"

	"go.etcd.io/etcd/api/v3/authpb"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/auth/password"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestEtcdsOddGrantsKeepTheirMeaning(t *testing.T) {
	grant := func(kind authpb.Permission_Type, key, end string) *authpb.Permission {
		return &authpb.Permission{PermType: kind, Key: []byte(key), RangeEnd: []byte(end)}
	}
	from := etcdAuth{enabled: true, revision: 77, users: []*authpb.User{
		{Name: []byte("root"), Roles: []string{"root"}, Options: &authpb.UserAddOptions{NoPassword: true}},
		{Name: []byte("app"), Roles: []string{"app", "gone"}, Password: []byte("no hash")},
	}, roles: []*authpb.Role{{Name: []byte("app"), KeyPermission: []*authpb.Permission{
		grant(authpb.Permission_READ, "m", "n"), grant(authpb.Permission_WRITE, "m", "n"), grant(authpb.Permission_READ, "", "b"),
		grant(authpb.Permission_READWRITE, "z", "x"), grant(authpb.Permission_READWRITE, "", ""), grant(9, "q", ""),
	}}}}
	state := testkit.Value(from.build())
	testkit.Same(t, "the state", []any{state.Enabled(), state.Revision(), state.User("root").Passwordless}, []any{true, 77, true})
	testkit.Same(t, "the permissions", state.Role("app").Permissions, []auth.Permission{
		{Access: auth.Read, Key: []byte{0}, End: []byte("b")}, {Access: auth.Read | auth.Write, Key: []byte("m"), End: []byte("n")},
	})
	testkit.Same(t, "a password that is stored bare", password.Matches(state.User("app").Secret, "no hash", password.MinCost), false)

	from.users[1].Name = bytes.Repeat([]byte("n"), auth.MaxNameBytes+1)
	if _, err := from.build(); !errors.Is(err, auth.ErrLongName) {
		t.Errorf("a name that is too long gave %v", err)
	}
	if err := from.readSetting([]byte("authEnabled"), []byte{3}); !errors.Is(err, ErrDamaged) {
		t.Errorf("a setting that is neither on nor off gave %v", err)
	}
}

func TestABackupKeepsItsUsersUnlessToldOtherwise(t *testing.T) {
	load, s := loader(t), storeWith("v")
	s.UseAuth(testkit.Value(auth.Initial().Apply(
		auth.AddUser{Name: auth.Root, Passwordless: true}, auth.GrantRole{User: auth.Root, Role: auth.Root}, auth.AddUser{Name: "app"}, auth.Enable{},
	)))
	file := backupOf(t, s, Origin{})
	kept, dropped := testkit.Value(load(file, Options{})), testkit.Value(load(file, Options{DropAuth: true}))
	testkit.Same(t, "what is kept", kept.Store.Peek().Auth().Encode(), s.Peek().Auth().Encode())
	testkit.Same(t, "what is dropped", []any{dropped.Dropped, dropped.Store.Peek().Auth().IsInitial()}, []any{Access{true, 2, 0}, true})

	again := testkit.Value(load(file, Options{}))
	testkit.Must(t, kept.SetRoot("new"), again.SetRoot("new"))
	state := kept.Store.Peek().Auth()
	testkit.Same(t, "another founder's state", again.Store.Peek().Auth().Encode(), state.Encode())
	testkit.Same(t, "with a new password", AccessOf(state), Access{true, 2, 1})
	matches := func(text string) bool { return password.Matches(state.User(auth.Root).Secret, text, password.MinCost) }
	testkit.Same(t, "the right and a wrong one", []bool{matches("new"), matches("")}, []bool{true, false})
}
