package store

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	cluster "github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/testing/golden"
	"github.com/synod/synod/internal/testing/testkit"
)

// The generations are those that guarded gives.
var root, alice = auth.Caller{User: auth.Root, Generation: 2}, auth.Caller{User: "alice", Generation: 5}

func secretOf(password byte) auth.Secret {
	return auth.Secret{Hash: []byte{password}, Verifier: &auth.Verifier{Key: auth.Seed{password}.Key()}}
}

func granting(access auth.Access, s Span) auth.Change {
	return auth.GrantPermission{Role: "app", Permission: s.For(access)}
}

// guarded returns a store with authentication on, in which alice has the role app.
func guarded(more ...auth.Change) *Store {
	s := New()
	s.UseVersion(cluster.V2)
	changes := []auth.Change{auth.AddUser{Name: "alice", Secret: secretOf('a')}, auth.AddRole{Name: "app"}, auth.GrantRole{User: "alice", Role: "app"}}
	s.UseAuth(testkit.Value(auth.RootAlone(secretOf('r')).Apply(append(changes, more...)...)))
	return s
}

func refusalFrom(s *Store, by machine.Origin, req Request) error {
	_, err := DecodeResult(s.Apply(machine.From(by, machine.Command{Data: Encode(req), Time: s.state.now})))
	return err
}

func refusal(s *Store, req Request) error { return refusalFrom(s, machine.Origin{}, req) }

func loginOf(c auth.Caller, token byte, by machine.Origin) *LogIn {
	l := &LogIn{auth.Login{Caller: c, Life: auth.Life{TTL: time.Minute, Slides: true}, Token: auth.Prove(auth.Seed{token}, by)}}
	l.Sign(auth.Seed{c.User[0]}, by)
	return l
}

func withdrawalOf(name string) *Txn {
	return &Txn{If: []Compare{{Span: key(name), Field: FieldModRevision, Relation: Equal, Number: 2}}, Then: []Op{&Delete{Span: key(name)}}}
}

func TestWhatEachActionNeeds(t *testing.T) {
	s := guarded(granting(auth.Read, span("r", "s")), granting(auth.Write, span("w", "x")), granting(auth.Read|auth.Write, span("b", "c")))
	const onBoth, onRead, onWrite, empty = 1, 2, 3, 4
	for id, name := range []string{"b", "r", "w", ""} {
		must(t, s, &As{root, &Grant{ID: int64(id + 1), TTL: 60}})
		if name != "" {
			must(t, s, &As{root, &Put{Key: []byte(name), Lease: int64(id + 1)}})
		}
	}
	nested := func(op Op) Op { return &Txn{Else: []Op{&Txn{Then: []Op{op}}}} }
	allowed := []Action{
		&Range{Span: span("r", "s")}, put("w", ""), &Put{Key: []byte("b"), PrevKV: true}, &Put{Key: []byte("w"), IgnoreValue: true, IgnoreLease: true},
		&Delete{Span: span("w", "x")}, &Txn{If: []Compare{{Span: key("r")}}}, &Put{Key: []byte("b"), Lease: onWrite}, &Put{Key: []byte("b"), Lease: empty},
		&Grant{}, &Revoke{onWrite}, &Renew{[]int64{onBoth, onWrite, empty, 99}}, ReadLeaseKeys(onRead), ReadUser("alice"), ReadRole("app"), auth.NeedUser,
	}
	denied := []Action{
		&Range{Span: key("w"), CountOnly: true}, &Range{Span: span("r", "s\x00")}, &Range{Span: span("r", "\x00")}, put("r", ""), &Put{Key: []byte("w"), PrevKV: true},
		&Delete{Span: key("r")}, &Delete{Span: key("w"), PrevKV: true}, &Txn{If: []Compare{{Span: key("w")}}}, &Put{Key: []byte("b"), Lease: onRead},
		&Revoke{onRead}, &Renew{[]int64{onBoth, onRead}}, ReadLeaseKeys(onWrite), ListLeases{}, ReadUser(auth.Root), ReadRole(auth.Root), auth.NeedRoot,
		&Compact{1}, &SetAlarm{}, &SetQuota{}, &StartCheck{}, &Report{}, &Administer{auth.Disable{}}, "an action that nobody has classified",
	}
	for want, actions := range map[error][]Action{nil: allowed, auth.ErrDenied: denied} {
		for _, action := range actions {
			what := fmt.Sprintf("%T %+v", action, action)
			same(t, what, []error{s.state.Permit(alice, action), s.state.Permit(root, action), s.state.Permit(auth.Caller{}, action)}, []error{want, nil, auth.ErrAnonymous})
			if op, ok := action.(Op); ok {
				same(t, "nested in a branch that does not run: "+what, refusal(s, &As{alice, nested(op)}), want)
			}
			if req, ok := action.(Request); ok && want != nil {
				before := snapshotOf(t, s.Peek())
				same(t, "applying "+what, []any{refusal(s, &As{alice, req}), refusal(s, req), snapshotOf(t, s.Peek())}, []any{want, auth.ErrAnonymous, before})
			}
		}
	}
}

func TestALeaseIsPermittedOnlyIfEachOfItsKeysIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, s := drawer{T: t}, guarded()
		for range d.upTo(4) {
			_ = refusal(s, &As{root, &Administer{granting(auth.Write, d.span())}}) // some spans are empty
		}
		for id := range int64(3) {
			must(t, s, &As{root, &Grant{ID: id + 1, TTL: 60}})
		}
		for range d.upTo(8) {
			must(t, s, &As{root, &Put{Key: d.key(), Lease: d.upTo(3)}})
		}
		forbidden := slices.ContainsFunc(s.state.LeaseKeys(2), func(k []byte) bool { return s.state.Permit(alice, &Put{Key: k}) != nil })
		same(t, "the refusal", s.state.Permit(alice, &Renew{[]int64{2, 2}}) != nil, forbidden)
	})
}

func TestCheckingALeaseDoesNotGoThroughItsKeys(t *testing.T) {
	s := guarded(granting(auth.Write, span("a", "b")), granting(auth.Write, span("c", "d")))
	must(t, s, &As{root, &Grant{ID: 1, TTL: 60}})
	for i := range 500 {
		must(t, s, &As{root, &Put{Key: fmt.Appendf(nil, "%c%d", "ac"[i%2], i), Lease: 1}})
	}
	probes, err := s.state.inspect(alice, &Renew{slices.Repeat([]int64{1}, 100)})
	same(t, "probes", []any{probes, err}, []any{3, nil})
}

func TestAMembersOwnCommandsTouchNoData(t *testing.T) {
	s := guarded()
	must(t, s, &As{root, put("q/1", "")})
	wide, telling := withdrawalOf("q/1"), withdrawalOf("q/1")
	wide.Then, telling.Else = []Op{&Delete{Span: everything}}, []Op{&Range{Span: everything}}
	for _, req := range []Request{put("k", ""), &Range{Span: everything}, wide, telling, &Revoke{1}, &SetAlarm{}, &Administer{auth.Disable{}}} {
		same(t, fmt.Sprintf("%T", req), refusal(s, &Own{req}), auth.ErrDenied)
	}
	for _, req := range []Request{&Compact{2}, &SetQuota{1 << 20}, &StartCheck{}, &Report{}, withdrawalOf("q/1")} {
		must(t, s, &Own{req})
	}
	same(t, "the effects", []any{s.state.Compacted(), s.state.Quota(), s.state.Keys()}, []any{2, 1 << 20, 0})
}

func voter(n uint64) machine.Origin { return machine.Origin{Cluster: 1, Node: n, Quorum: 2} }

func TestAByzantineOriginForgesNoIdentity(t *testing.T) {
	s, honest, traitor := guarded(granting(auth.Write, key("mine"))), voter(1), voter(3)
	seen := loginOf(root, 1, honest)
	testkit.Must(t, refusalFrom(s, honest, seen), refusalFrom(s, honest, &As{root, put("q/1", "")}), refusalFrom(s, traitor, loginOf(alice, 2, traitor)))
	before := snapshotOf(t, s.Peek())
	testkit.Must(t, refusalFrom(s, traitor, &Refresh{[]auth.Proof{seen.Token}}))
	for _, c := range []struct {
		req  Request
		want error
	}{
		{seen, auth.ErrWrongPassword},
		{put("k", ""), auth.ErrAnonymous},
		{&As{root, put("k", "")}, auth.ErrInvalidToken},
		{&As{auth.Caller{User: auth.Root}, put("k", "")}, auth.ErrInvalidToken},
		{&As{auth.Caller{User: auth.Root, Generation: alice.Generation}, put("k", "")}, auth.ErrInvalidToken},
		{&As{root, &Administer{auth.Disable{}}}, auth.ErrInvalidToken},
		{&As{alice, &Administer{auth.GrantRole{User: "alice", Role: auth.Root}}}, auth.ErrDenied},
		{&Own{withdrawalOf("q/1")}, auth.ErrDenied},
		{&Own{&StartCheck{Members: []Participant{{1, true}}}}, auth.ErrDenied},
		{&Own{&Report{}}, auth.ErrDenied},
	} {
		same(t, fmt.Sprintf("%T %+v", c.req, Unwrap(c.req)), refusalFrom(s, traitor, c.req), c.want)
	}
	same(t, "the state", snapshotOf(t, s.Peek()), before)
	same(t, "as the user whose password it was sent", refusalFrom(s, traitor, &As{alice, put("mine", "")}), nil)
}

func TestNoOneVoterCompactsOrSetsTheQuota(t *testing.T) {
	s := guarded()
	for range 8 {
		must(t, s, &As{root, put("k", "")})
	}
	for i, step := range []struct {
		by               machine.Origin
		req              Request
		want             error
		compacted, quota int64
	}{
		{voter(3), &Compact{9}, ErrNotCarried, -1, DefaultQuota},
		{voter(3), &Compact{99}, ErrNotCarried, -1, DefaultQuota},
		{machine.Origin{Cluster: 1, Node: 9}, &Compact{9}, auth.ErrDenied, -1, DefaultQuota},
		{voter(1), &Compact{4}, nil, 4, DefaultQuota},
		{voter(3), &SetQuota{1}, ErrNotCarried, 4, DefaultQuota},
		{voter(3), &SetQuota{1}, ErrNotCarried, 4, DefaultQuota},
		{voter(1), &SetQuota{5000}, ErrNotCarried, 4, DefaultQuota},
		{voter(2), &SetQuota{5000}, nil, 4, 5000},
		{machine.Origin{Cluster: 1, Node: 9, Quorum: 1}, &Compact{6}, nil, 6, 5000},
	} {
		same(t, fmt.Sprint("step ", i), []any{refusalFrom(s, step.by, &Own{step.req}), s.state.Compacted(), s.state.Quota()}, []any{step.want, step.compacted, step.quota})
		restore(t, s, snapshotOf(t, s.View()))
		s.UseVersion(cluster.V2)
	}
}

func TestVersion1KnowsAccessControlOnlyIfItWasFoundedWithIt(t *testing.T) {
	s := New()
	for _, req := range []Request{&As{root, put("k", "")}, &Own{&Tick{}}, &Administer{auth.AddRole{Name: "r"}}, loginOf(root, 1, voter(1)), &Refresh{}} {
		same(t, fmt.Sprintf("%T", req), []any{refusal(s, req), snapshotOf(t, s.Peek())}, []any{ErrMalformed, snapshotOf(t, New().Peek())})
	}
	old := guarded()
	must(t, old, loginOf(root, 1, machine.Origin{}))
	var seed, first bytes.Buffer
	testkit.Value(testkit.Value(old.Successor(0, true)).WriteTo(&seed))
	testkit.Must(t, s.Found(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), &seed, &first))
	var published *auth.State
	s.PublishAuth(func(state *auth.State) { published = state })
	restore(t, s, first.Bytes())
	same(t, "users and logins", []any{published.UserNames(), published.Logins()}, "[[alice root] 0]")
	same(t, "puts", []error{refusal(s, put("k", "")), refusal(s, &As{root, put("k", "")})}, []error{auth.ErrAnonymous, nil})
}

func TestLoginsExpireInAnIdleStore(t *testing.T) {
	s := guarded()
	must(t, s, &As{root, &SetAlarm{Alarm{Kind: Corrupt}, true}})
	must(t, s, loginOf(root, 1, machine.Origin{})) // or nobody could disarm it
	frozen, digest := s.View(), digestOf(t, s.Peek())
	settle(s, time.Hour)
	same(t, "log time and logins", []any{s.state.now, s.state.auth.Logins(), frozen.Auth().Logins()}, []any{time.Minute, 0, 1})
	s.state.now = 0
	same(t, "the digest covers them", digestOf(t, s.Peek()) != digest, true)
}

func TestLivenessCommandsStayUrgent(t *testing.T) {
	for req, want := range map[Request]bool{
		&As{alice, &Renew{}}: true, &As{alice, &Grant{}}: true, loginOf(alice, 1, voter(1)): true, &Refresh{}: true, &As{alice, put("k", "")}: false,
	} {
		same(t, fmt.Sprintf("%T", Unwrap(req)), New().Urgent(Encode(req)), want)
	}
}

func TestAWatcherEndsWithItsRightAndIsShownNothingAfter(t *testing.T) {
	for _, c := range []struct {
		changes []auth.Change
		want    error
	}{
		{[]auth.Change{auth.RevokePermission{Role: "app", Key: []byte("k")}}, auth.ErrDenied},
		{[]auth.Change{auth.DeleteRole{Name: "app"}}, auth.ErrDenied},
		{[]auth.Change{auth.SetPassword{User: "alice"}}, auth.ErrInvalidToken},
		{[]auth.Change{auth.DeleteUser{Name: "alice"}, auth.AddUser{Name: "alice"}, auth.GrantRole{User: "alice", Role: "app"}}, auth.ErrInvalidToken},
	} {
		for _, written := range []bool{false, true} {
			s, router, woken := guarded(granting(auth.Read, key("k"))), NewRouter(), false
			stream := router.NewStream(func() { woken = true })
			next := func() []WatchResponse {
				router.Advance(s.Peek().History())
				stream.Sync()
				return next(stream, s.View(), 1<<20)
			}
			next()
			stream.Create(Watch{Span: key("k"), ID: 1, Caller: alice})
			stream.Create(Watch{Span: span("k", "\x00"), Caller: alice})
			stream.Create(Watch{Span: key("k")})
			created := next()
			same(t, "refusals", []error{created[0].Refusal, created[1].Refusal, created[2].Refusal}, []error{nil, auth.ErrDenied, auth.ErrAnonymous})

			for _, change := range c.changes {
				must(t, s, &As{root, &Administer{change}})
			}
			if woken = false; written {
				must(t, s, &As{root, put("k", "secret")})
			}
			same(t, "the end", []any{next(), woken}, []any{[]WatchResponse{{ID: 1, Revision: 1, Canceled: true, Refusal: c.want}}, true})
			stream.Close()
			same(t, "watchers left", router.Watchers(), 0)
		}
	}
}

func accessCommands() []Request {
	by := machine.Origin{}
	commands := []Request{}
	for _, change := range []auth.Change{
		auth.AddUser{Name: auth.Root, Secret: secretOf('r')}, auth.AddRole{Name: "old"}, auth.GrantRole{User: auth.Root, Role: auth.Root},
		auth.AddUser{Name: "alice", Secret: auth.Secret{Hash: []byte("h")}}, auth.AddUser{Name: "gone", Passwordless: true}, auth.AddRole{Name: "app"},
		auth.GrantRole{User: "alice", Role: "app"}, auth.RevokeRole{User: "alice", Role: "old"}, granting(auth.Read, span("a", "c")), granting(auth.Write, key("b")),
		auth.RevokePermission{Role: "app", Key: []byte("a"), End: []byte("c")}, auth.SetPassword{User: "gone"}, auth.DeleteUser{Name: "gone"},
		auth.DeleteRole{Name: "old"}, auth.Disable{}, auth.Enable{},
	} {
		commands = append(commands, &Administer{change})
	}
	return append(commands, loginOf(alice, 1, by), loginOf(root, 2, voter(1)), &Refresh{[]auth.Proof{auth.Prove(auth.Seed{1}, voter(1))}},
		&As{alice, put("b", "1")}, &As{alice, put("c", "")}, put("b", ""), &Own{&Compact{2}},
		&As{holding(alice, 1), put("b", "2")}, &As{holding(alice, 9), put("b", "3")})
}

// holding returns a caller who depends on the login that loginOf makes for a seed.
func holding(c auth.Caller, seed byte) auth.Caller {
	c.Login = auth.Seed{seed}.Key()
	return c
}

func TestAccessControlMatchesItsSamples(t *testing.T) {
	s := New()
	s.UseVersion(cluster.V2)
	set := historyOf(t, s, accessCommands())
	testkit.Must(t, refusalFrom(s, voter(1), loginOf(root, 3, voter(1))))
	same(t, "a motion", refusalFrom(s, voter(1), &Own{&SetQuota{7}}), ErrNotCarried)
	set["snapshot with a delegate and a motion"] = snapshotOf(t, s.Peek())
	golden.Check(t, "access", 1, set)
}
