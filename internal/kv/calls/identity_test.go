package calls

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

// A laggard knows one state, and learns the latest at a barrier. With no latest it is cut off.
type laggard struct {
	Member
	known, latest *auth.State
}

func (l *laggard) Auth() *auth.State { return l.known }

func (l *laggard) Status() Status { return Status{HasLeader: l.latest != nil} }

func (*laggard) WithTimeout(ctx Context, _ time.Duration) (Context, func()) { return ctx, func() {} }

func (l *laggard) Read(Context, func(*store.Store)) error {
	if l.latest == nil {
		return context.DeadlineExceeded
	}
	l.known = l.latest
	return nil
}

func TestOnlyAMemberThatHasCaughtUpRefusesACaller(t *testing.T) {
	m := &laggard{known: auth.RootAlone(auth.Secret{})}
	admit := func(name string, need auth.Need) error {
		return Call{Member: m, Context: t.Context(), Identity: Named(name)}.Admit(need)
	}
	testkit.Same(t, "cut off", []error{admit("ann", auth.NeedUser), admit("", auth.NeedName)}, []error{context.DeadlineExceeded, FromStore(auth.ErrAnonymous)})
	m.latest = testkit.Value(m.known.Apply(auth.AddUser{Name: "ann"}))
	testkit.Same(t, "in touch", []error{admit("ann", auth.NeedUser), admit("bob", auth.NeedUser)}, []error{nil, FromStore(auth.ErrDenied)})
}

func TestOnlyAMemberThatHasCaughtUpRefusesAWatcher(t *testing.T) {
	m := &laggard{known: testkit.Value(auth.RootAlone(auth.Secret{}).Apply(auth.AddUser{Name: "ann"}, auth.AddUser{Name: "bob"}))}
	watch := func(name string) error {
		span := store.Span{Key: []byte("k")}
		caller, err := Call{Member: m, Context: t.Context(), Identity: Named(name)}.Watcher(span)
		return cmp.Or(err, m.Auth().Permit(caller, span.For(auth.Read)))
	}
	testkit.Same(t, "cut off", []error{watch(auth.Root), watch("ann")}, []error{nil, context.DeadlineExceeded})
	m.latest = testkit.Value(m.known.Apply(auth.GrantRole{User: "ann", Role: auth.Root}))
	testkit.Same(t, "in touch", []error{watch("ann"), watch("bob")}, []error{nil, auth.ErrDenied})
}

// A stalled member has applied nothing, and is told its results by a leader that has authentication on.
type stalled struct{ laggard }

func (*stalled) Full() bool { return false }

func (*stalled) Origin() machine.Origin { return machine.Origin{} }

func (*stalled) Propose(_ Context, _ string, req store.Request) ([]byte, error) {
	if as, named := req.(*store.As); named && as.Caller.User == "ann" {
		return store.New().Apply(machine.Command{Data: store.Encode(as.Request)}), nil
	}
	return []byte{0x80 + byte(auth.ErrAnonymous)}, nil
}

func TestARelayedRefusalHasTheCallerNamed(t *testing.T) {
	put := func(name string) error {
		m := &stalled{laggard{known: auth.Initial()}}
		_, err := Call{Member: m, Identity: Named(name)}.Propose(&store.Put{Key: []byte("k")})
		return err
	}
	testkit.Same(t, "the puts", []error{put("ann"), put("bob"), put("")}, []error{nil, FromStore(auth.ErrAnonymous), FromStore(auth.ErrAnonymous)})
}

type noMutex struct{}

func (noMutex) Lock()   {}
func (noMutex) Unlock() {}

func TestAJWTFromElsewhereIsOfAPasswordThatTheMemberHasYetToHearOf(t *testing.T) {
	m := &laggard{known: auth.RootAlone(auth.Secret{})}
	m.latest = testkit.Value(m.known.Apply(auth.SetPassword{User: auth.Root}))
	read := func(string) (auth.Claims, bool) {
		return auth.Claims{User: auth.Root, Revision: m.latest.Revision()}, true
	}
	id := testkit.Value((&Logins{Member: m, Read: read, Mutex: noMutex{}}).Identify(t.Context(), "jwt"))
	testkit.Same(t, "the caller", id.Caller, m.latest.User(auth.Root).Caller())
}
