package member

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/auth/password"
	"github.com/synod/synod/internal/kv/auth/tokens"
	"github.com/synod/synod/internal/kv/calls"
)

// maxHashing bounds the calls that hash a password, or wait to. It leaves most places for calls to those who have a token.
const maxHashing = 1024

// AuthSettings say how a member treats passwords and tokens. The zero value is ready to use.
type AuthSettings struct {
	// Tokens is their form. The default is [tokens.Simple], for [tokens.DefaultTTL].
	Tokens tokens.Form
	// Cost is that of new passwords. The default is [password.DefaultCost].
	Cost int
}

type identityKey struct{}

// An identified context takes one allocation, where [context.WithValue] takes two.
type identified struct {
	context.Context
	id calls.Identity
}

func (c *identified) Value(key any) any {
	if key == (identityKey{}) {
		return &c.id
	}
	return c.Context.Value(key)
}

// WithIdentity returns the context of a call that is from id. Every method of a [Session] that
// takes a context acts for its identity, and without one for an anonymous caller.
func WithIdentity(ctx context.Context, id calls.Identity) context.Context {
	return &identified{ctx, id}
}

// IdentityOf returns what WithIdentity was given.
func IdentityOf(ctx context.Context) calls.Identity {
	if id, ok := ctx.Value(identityKey{}).(*calls.Identity); ok {
		return *id
	}
	return calls.Identity{}
}

// An Authenticator checks passwords and gives out tokens. Its Logins tell whom those stand for.
type Authenticator struct {
	*calls.Logins
	session  *Session
	settings AuthSettings
	noIssue  error // why it gives out none
	guesses  *admission.Guesses
	// Passwords have half of the processors at most.
	queue, processors *semaphore.Weighted
}

// NewAuthenticator returns one that keeps its tokens alive for as long as the session runs.
func (s *Session) NewAuthenticator(settings AuthSettings) *Authenticator {
	if settings.Tokens == nil {
		settings.Tokens = tokens.Simple{TTL: tokens.DefaultTTL}
	}
	settings.Cost = cmp.Or(settings.Cost, password.DefaultCost)
	life, noIssue := settings.Tokens.Life()
	a := &Authenticator{
		Logins:  &calls.Logins{Member: s.Member.Port(), Read: settings.Tokens.Read, Life: life, Timeout: s.RequestTimeout, Mutex: new(sync.Mutex)},
		session: s, settings: settings, noIssue: noIssue, guesses: admission.NewGuesses(new(sync.Mutex)),
		queue: semaphore.NewWeighted(maxHashing), processors: semaphore.NewWeighted(int64(max(runtime.GOMAXPROCS(0)/2, 1))),
	}
	s.Member.background.Go(func() { a.KeepAlive(s.Running) })
	return a
}

// hashing runs slow work on a password, when it is its turn.
func (a *Authenticator) hashing(ctx context.Context, work func() error) error {
	if !a.queue.TryAcquire(1) {
		return admission.ErrTooMany
	}
	defer a.queue.Release(1)
	ctx, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	if err := a.processors.Acquire(ctx, 1); err != nil {
		return err
	}
	defer a.processors.Release(1)
	return work()
}

// Hash returns what is to be kept of a new password.
func (a *Authenticator) Hash(ctx context.Context, text string) (secret auth.Secret, err error) {
	err = a.hashing(ctx, func() (err error) {
		secret, err = password.Hash(text, a.settings.Cost)
		return err
	})
	return secret, err
}

// An Attempt is a password for a user, from a source such as an IP address.
type Attempt struct{ Source, User, Password string }

// Authenticate returns a new token, if the password is right. It is served in quarantine.
func (a *Authenticator) Authenticate(ctx context.Context, attempt Attempt) (token string, err error) {
	for {
		if err := calls.Barrier(a.session.Bound(ctx), a.Member); err != nil {
			return "", err
		}
		// That error says that the password was set again while it was being checked.
		if token, err = a.logIn(ctx, a.Member.Auth(), attempt); !errors.Is(err, auth.ErrInvalidToken) {
			return token, err
		}
	}
}

func (a *Authenticator) logIn(ctx context.Context, state *auth.State, attempt Attempt) (token string, err error) {
	if !state.Enabled() {
		return "", calls.FromStore(auth.ErrNotEnabled)
	}
	if err := cmp.Or(a.noIssue, a.guesses.Allow(attempt.Source, attempt.User, time.Now())); err != nil {
		return "", err
	}
	user := cmp.Or(state.User(attempt.User), &auth.User{})
	var seed, proof auth.Seed
	if err := a.hashing(ctx, func() (err error) { proof, err = a.check(user, attempt); return err }); err != nil {
		return "", err
	}
	_, _ = rand.Read(seed[:]) // it never fails
	if _, err := a.LogIn(ctx, user.Caller(), seed, proof); err != nil {
		return "", err
	}
	return a.settings.Tokens.Spell(auth.Claims{Token: &seed, User: user.Name, Revision: state.Revision()})
}

// check returns the seed of a right password, if the other nodes will ask for that.
func (a *Authenticator) check(user *auth.User, attempt Attempt) (seed auth.Seed, err error) {
	// Guesses that were sent together have all been allowed into the queue.
	if err := a.guesses.Allow(attempt.Source, attempt.User, time.Now()); err != nil {
		return seed, err
	}
	if !password.Matches(user.Secret, attempt.Password, a.settings.Cost) {
		a.guesses.Wrong(attempt.Source, attempt.User, time.Now())
		// A name that is no user's is left out, as it may be a password in the wrong field.
		a.session.Member.logger.Warn("refused a password", "from", attempt.Source, "user", user.Name)
		if user.Passwordless {
			return seed, calls.FromStore(auth.ErrNoPassword)
		}
		return seed, calls.FromStore(auth.ErrWrongPassword)
	}
	if verifier := user.Secret.Verifier; verifier != nil && a.Member.Origin().Proven() {
		seed = password.Seed(attempt.Password, verifier)
	}
	return seed, nil
}
