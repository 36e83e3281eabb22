package calls

import (
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/recent"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
)

const (
	maxCachedTokens = 1 << 15
	// MaxTokenBytes bounds the text of a token.
	MaxTokenBytes = 8 << 10
	// refreshesPerTTL is how often a member refreshes a token that is in use.
	refreshesPerTTL = 12
)

// Logins is one member's part in tokens. It makes them, tells whom they stand for, and keeps
// those that are in use from expiring. Set its exported fields, and run KeepAlive.
type Logins struct {
	Member Member
	// Read returns what the text of a token claims, unless that is no token's.
	Read func(text string) (auth.Claims, bool)
	// Life is that of a new token. One that slides lasts for the TTL after its last use, and for up to a quarter more.
	Life auth.Life
	// Timeout bounds each wait for the cluster.
	Timeout time.Duration
	// Mutex guards what follows, and the flags of tokens.
	Mutex Locker

	cache recent.Map[string, *token]
	inUse []*token // since the last refresh
}

// A token is what a member remembers of one text, whose key or signature takes long to work out.
type token struct {
	auth.Claims
	key auth.Key

	lapsed  bool // the member has caught up, and has not found it to hold
	inUse   bool
	streams int // that are open
}

// LogIn makes a seed stand for a user whose password the member has checked. It needs the
// password's own seed only if the member's origin is proven. It fails with
// [auth.ErrInvalidToken] if the password has changed since.
func (l *Logins) LogIn(ctx Context, user auth.Caller, token, password auth.Seed) (store.Result, error) {
	origin := l.Member.Origin()
	login := auth.Login{Caller: user, Life: l.Life, Token: auth.Prove(token, origin)}
	if l.Life.Slides {
		login.Life.TTL += 2 * l.period() // a use waits for one period to be noted, and then for the log
	}
	if origin.Proven() {
		login.Sign(password, origin)
	}
	return Call{Member: l.Member, Context: ctx}.ProposeWithin(l.Timeout, &store.LogIn{Login: login})
}

func (l *Logins) period() time.Duration { return l.Life.TTL / refreshesPerTTL }

// Identify returns whom a token stands for. If that is nobody, it returns an [auth.Impostor],
// who is refused wherever authentication is on. It fails only if the member cannot catch up.
func (l *Logins) Identify(ctx Context, text string) (Identity, error) {
	t, lapsed, inUse := l.lookUp(text)
	if t == nil || !t.Expires.IsZero() && !l.Member.Now().Before(t.Expires) {
		return Identity{Caller: auth.Impostor()}, nil
	}
	if t.Token == nil && t.Revision > l.Member.Auth().Revision() { // it may be of a password that is new to this member
		CatchUpBriefly(ctx, l.Member)
	}
	id, holds := t.identityIn(l.Member.Auth())
	if holds && !lapsed && inUse {
		return id, nil // there is nothing new to note
	}
	if !holds && !lapsed { // it may have just been made at another member
		brief, cancel := l.Member.WithTimeout(ctx, l.Timeout)
		defer cancel()
		if err := Barrier(brief, l.Member); err != nil {
			return Identity{}, err
		}
		id, holds = t.identityIn(l.Member.Auth())
	}
	l.Mutex.Lock()
	defer l.Mutex.Unlock()
	if t.lapsed = !holds; id.token != nil {
		l.use(t)
	}
	return id, nil
}

// lookUp returns nil for a text that is no token's.
func (l *Logins) lookUp(text string) (t *token, lapsed, inUse bool) {
	if len(text) > MaxTokenBytes {
		return nil, false, false
	}
	l.Mutex.Lock()
	t, cached := l.cache.Get(text)
	lapsed, inUse = cached && t.lapsed, cached && t.inUse
	l.Mutex.Unlock()
	if cached {
		return t, lapsed, inUse
	}
	claims, ok := l.Read(text)
	if !ok {
		return nil, false, false
	}
	if t = (&token{Claims: claims}); t.Token != nil {
		t.key = t.Token.Key()
	}
	l.Mutex.Lock()
	defer l.Mutex.Unlock()
	l.cache.Set(text, t, maxCachedTokens)
	return t, false, false
}

func (t *token) identityIn(state *auth.State) (_ Identity, holds bool) {
	if t.Token == nil {
		if u := state.User(t.User); u != nil && u.Generation <= t.Revision {
			return Identity{Caller: u.Caller()}, true
		}
	} else if caller, ok := state.Bearer(t.key); ok {
		caller.Login = t.key
		return Identity{Caller: caller, token: t}, true
	}
	return Identity{Caller: auth.Impostor()}, false
}

// use has a token refreshed soon. The mutex must be held.
func (l *Logins) use(t *token) {
	if l.Life.Slides && !t.inUse {
		t.inUse, l.inUse = true, append(l.inUse, t)
	}
}

// Hold counts the token of an identity, if it has one, as in use until release is called. It is for a stream.
func (l *Logins) Hold(id Identity) (release func()) {
	count := func(delta int) {
		if t := id.token; t != nil {
			l.Mutex.Lock()
			defer l.Mutex.Unlock()
			t.streams += delta
			l.use(t)
		}
	}
	count(+1)
	return func() { count(-1) }
}

// KeepAlive refreshes the tokens that are in use, off the path of any call, until its context ends.
func (l *Logins) KeepAlive(running Context) {
	for l.Life.Slides && l.Member.Sleep(running, l.period()) == nil {
		origin := l.Member.Origin()
		for batch := range slices.Chunk(l.takeInUse(), auth.MaxProofs) {
			proofs := lists.Map(batch, func(t *token) auth.Proof { return auth.Prove(*t.Token, origin) })
			_, err := Call{Member: l.Member, Context: running}.ProposeWithin(l.Timeout, &store.Refresh{Proofs: proofs})
			l.carryOver(batch, err != nil)
		}
	}
}

// takeInUse leaves out the tokens that no longer hold.
func (l *Logins) takeInUse() []*token {
	l.Mutex.Lock()
	taken := l.inUse
	for _, t := range taken {
		t.inUse = false
	}
	l.inUse = nil
	l.Mutex.Unlock()
	state := l.Member.Auth()
	return slices.DeleteFunc(taken, func(t *token) bool {
		_, holds := state.Bearer(t.key)
		return !holds
	})
}

// carryOver keeps for the next refresh the tokens of open streams, and all if this one has failed.
func (l *Logins) carryOver(batch []*token, failed bool) {
	l.Mutex.Lock()
	defer l.Mutex.Unlock()
	for _, t := range batch {
		if failed || t.streams > 0 {
			l.use(t)
		}
	}
}
