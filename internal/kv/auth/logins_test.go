package auth

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/testing/testkit"
)

var (
	trusted = machine.Origin{}
	honest  = machine.Origin{Cluster: 1, Node: 11}
	traitor = machine.Origin{Cluster: 1, Node: 13}

	minute = Life{TTL: time.Minute, Slides: true}
)

// loginOf is what an origin proposes that has been given a user's password.
func loginOf(s *State, user string, token byte, by machine.Origin) *Login {
	l := &Login{Caller: s.User(user).Caller(), Life: minute, Token: Prove(Seed{token}, by)}
	l.Sign(Seed{user[0]}, by)
	return l
}

func logIn(s *State, user string, token byte, by machine.Origin) *State {
	return testkit.Value(s.LogIn(loginOf(s, user, token, by), by, 0))
}

func bearer(s *State, token byte) string {
	c, _ := s.Bearer(Seed{token}.Key())
	return c.User
}

func TestALoginEndsByLogTimeUnlessItSlides(t *testing.T) {
	s := logIn(logIn(sample(), "alice", 1, trusted), "alice", 2, trusted)
	fixed := loginOf(s, "alice", 3, trusted)
	fixed.Life.Slides = false
	s = testkit.Value(s.LogIn(fixed, trusted, 0))
	s = s.Refresh([]Proof{Prove(Seed{2}, trusted), Prove(Seed{3}, trusted), Prove(Seed{4}, trusted)}, trusted, time.Second)

	testkit.Same(t, "nothing is due", s.Expire(time.Minute-1) == s, true)
	later := s.Expire(time.Minute)
	next, _ := later.NextExpiry()
	testkit.Same(t, "who is left", []any{bearer(later, 1), bearer(later, 2), bearer(later, 3), next}, []any{"", "alice", "", time.Minute + time.Second})
	testkit.Same(t, "the earlier state", s.Logins(), 3)
}

func TestLoginsEndWithThePassword(t *testing.T) {
	s := logIn(logIn(sample(), "alice", 1, honest), Root, 2, honest)
	for change, rootsToken := range map[Change]string{DeleteUser{"alice"}: Root, Disable{}: ""} {
		next := testkit.Value(s.Apply(change))
		testkit.Same(t, "the tokens", []any{bearer(next, 1), bearer(next, 2), next.Believes(honest, s.User("alice").Caller())}, []any{"", rootsToken, false})
	}
	checked, next := loginOf(s, "alice", 3, honest), testkit.Value(s.Apply(SetPassword{"alice", secretOf('a')}))
	testkit.Same(t, "after the password is set again", []any{bearer(next, 1), second(next.LogIn(checked, honest, 0))}, []any{"", ErrInvalidToken})
	testkit.Same(t, "after a new role", bearer(testkit.Value(s.Apply(AddRole{"new"})), 1), "alice")
	testkit.Same(t, "in a new cluster", s.WithoutLogins().Logins(), 0)
}

func TestAUsersLoginsPushOutOnlyItsOwn(t *testing.T) {
	s := logIn(logIn(sample(), Root, 1, trusted), "alice", 2, trusted).draft()
	for i := range MaxUserLogins - 1 {
		l := &login{caller: s.User("alice").Caller(), expires: time.Hour}
		binary.BigEndian.PutUint32(l.key[:], uint32(i))
		s.logins.add(l)
	}
	s = logIn(s, "alice", 3, trusted)
	testkit.Same(t, "the logins", []any{s.Logins(), bearer(s, 1), bearer(s, 2), bearer(s, 3)}, []any{1 + MaxUserLogins, Root, "", "alice"})
	testkit.Same(t, "one step of expiry", s.Logins()-s.Expire(time.Hour).Logins(), expiryStep)
}

func TestAnOriginLogsInOnlyWithThePassword(t *testing.T) {
	s := testkit.Value(sample().Apply(AddUser{Name: "imported", Secret: Secret{Hash: []byte("hash")}}, AddUser{Name: "certified", Passwordless: true}))
	seen, own := loginOf(s, Root, 1, honest), loginOf(s, "alice", 2, traitor)
	altered := func(l *Login, alter func(*Login)) *Login {
		copied := *l
		alter(&copied)
		return &copied
	}
	for what, c := range map[string]struct {
		login *Login
		by    machine.Origin
		want  error
	}{
		"as it was made":           {seen, honest, nil},
		"unsigned":                 {altered(own, func(l *Login) { l.Caller, l.Signature = seen.Caller, nil }), traitor, ErrWrongPassword},
		"another user's signature": {altered(own, func(l *Login) { l.Caller = seen.Caller }), traitor, ErrWrongPassword},
		"another node's":           {seen, traitor, ErrWrongPassword},
		"another cluster's":        {seen, machine.Origin{Cluster: 2, Node: honest.Node}, ErrWrongPassword},
		"for another token":        {altered(seen, func(l *Login) { l.Token = Prove(Seed{9}, honest) }), honest, ErrWrongPassword},
		"for longer":               {altered(seen, func(l *Login) { l.Life.TTL++ }), honest, ErrWrongPassword},
		"taking another's token":   {altered(own, func(l *Login) { l.Token = seen.Token; l.Sign(Seed{'a'}, traitor) }), traitor, ErrDenied},
		"with no verifier":         {loginOf(s, "imported", 3, traitor), traitor, ErrNoVerifier},
		"the same, where trusted":  {loginOf(s, "imported", 3, trusted), trusted, nil},
		"with no password":         {loginOf(s, "certified", 3, trusted), trusted, ErrNoPassword},
	} {
		testkit.Same(t, what, second(s.LogIn(c.login, c.by, 0)), c.want)
	}
}

func TestAnOriginIsBelievedOnlyForTokensThatItHolds(t *testing.T) {
	s := logIn(logIn(sample(), Root, 1, honest), "alice", 2, traitor)
	root := s.User(Root).Caller()
	believed := func(s *State) []bool {
		return []bool{s.Believes(honest, root), s.Believes(traitor, root), s.Believes(traitor, Caller{User: Root})}
	}
	seen, key := Prove(Seed{1}, honest), Seed{1}.Key()
	forged := s.Refresh([]Proof{seen, {Key: key}, {key, Prove(Seed{2}, traitor).Signature}}, traitor, time.Second)
	testkit.Same(t, "after forgeries", []any{believed(forged), forged.Encode()}, []any{"[true false false]", s.Encode()})

	given := s.Refresh([]Proof{Prove(Seed{1}, traitor)}, traitor, 0)
	testkit.Same(t, "once it has been sent the token", believed(testkit.Value(Decode(given.Encode()))), "[true true false]")
	testkit.Same(t, "once that has expired", believed(given.Expire(time.Minute)), "[false false false]")

	for node := range uint64(maxDelegates) {
		by := machine.Origin{Cluster: 1, Node: 100 + node}
		s = s.Refresh([]Proof{Prove(Seed{1}, by)}, by, 0)
	}
	testkit.Same(t, "the oldest delegate has given way", []bool{s.HasDelegate(key, honest), s.Believes(honest, root)}, "[false false]")
}
