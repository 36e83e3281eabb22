package calls

import (
	"errors"
	"time"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
)

// An Identity is who a call is from. The zero one is anonymous. [Logins.Identify] gives that of a token.
type Identity struct {
	auth.Caller
	token *token // nil unless it has a login
	own   bool
	// wanted says that the log has asked for the name.
	wanted bool
}

// Named returns the identity of a caller whose name has been checked, as that of a certificate is.
func Named(name string) Identity { return Identity{Caller: auth.Caller{User: name}} }

// Itself returns the identity of a member that acts for no client. It allows what a [store.Own] does.
func Itself() Identity { return Identity{own: true} }

// attribute returns the request that says whose req is. In a store that has never had a user that is req itself.
func (c Call) attribute(req store.Request) (store.Request, error) {
	if err := c.settleForm(); err != nil {
		return nil, err
	}
	switch state := c.Member.Auth(); {
	case c.Identity.own && state.Enabled():
		return &store.Own{Request: req}, nil
	case c.Identity.User == "" || state.IsInitial() && !c.Identity.wanted:
		return req, nil
	default:
		return &store.As{Caller: c.Identity.Caller, Request: req}, c.becomeDelegate(state)
	}
}

// settleForm prepares a tagged write. Its command must be the same for every token, and it cannot be
// proposed again in another form. So the member first catches up, unless that can change nothing.
func (c *Call) settleForm() (err error) {
	if c.Tag == nil || c.Identity.User == "" || c.Identity.IsConfirmed() && !c.Member.Auth().IsInitial() {
		return nil
	}
	if c.Identity, err = c.confirm(c.Proposing); err != nil {
		return err
	}
	_, err = c.Member.Auth().Admit(c.Identity.Caller, auth.NeedName)
	return FromStore(err)
}

// wasUnnamed reports whether a request was refused only because the member, when it left out
// the caller's name, had yet to hear of any user. The request can then be made again.
func (c Call) wasUnnamed(sent store.Request, err error) bool {
	return errors.Is(err, auth.ErrAnonymous) && c.Tag == nil && c.Identity.User != "" && sent == store.Unwrap(sent)
}

// byName returns a call that names its caller whatever the member's copy says. That may still
// have no user after a refusal, since the leader relays results to a member that lags.
func (c Call) byName() Call {
	c.Identity.wanted = true
	return c
}

// confirm returns who the caller is once the member has caught up. That identity outlasts its token.
func (c Call) confirm(ctx Context) (Identity, error) {
	id := c.Identity
	if err := c.Member.Read(ctx, func(*store.Store) {}); err != nil || id.IsConfirmed() {
		return id, err
	}
	if _, holds := c.Member.Auth().Bearer(id.Login); !holds {
		return Identity{Caller: auth.Impostor()}, nil
	}
	id.Caller = id.Confirmed()
	return id, nil
}

// Lasting returns the identity for a stream, which goes on when its token expires. If the member cannot
// catch up to confirm the token, the stream lasts only for as long as that holds.
func (c Call) Lasting() Identity {
	if c.Identity.IsConfirmed() || !c.Member.Status().HasLeader {
		return c.Identity
	}
	brief, cancel := c.Member.WithTimeout(c.Context, briefWait)
	defer cancel()
	id, _ := c.confirm(brief)
	return id
}

// Watcher is Lasting for a watch. One that is made during an election must not end with its JWT, which
// cannot be kept alive. So a token that the member's clock finds unexpired counts as confirmed.
//
// A watcher's refusal is final, so a member that would refuse the span catches up first, or fails.
// The refusal itself is left to the stream.
func (c Call) Watcher(span store.Span) (auth.Caller, error) {
	id := c.Lasting()
	if id.token != nil && !id.token.Expires.IsZero() {
		id.Caller = id.Confirmed()
	}
	err := c.require(func(state *auth.State) error { return state.Permit(id.Caller, span.For(auth.Read)) })
	if refusesCaller(err) {
		err = nil
	}
	return id.Caller, err
}

// becomeDelegate proves to the other nodes, if they need that, that this one holds the caller's token.
func (c Call) becomeDelegate(state *auth.State) error {
	origin, t := c.Member.Origin(), c.Identity.token
	switch {
	case !origin.Proven() || !state.Enabled():
		return nil
	case t == nil:
		return c.require(func(state *auth.State) error {
			if state.Enabled() {
				return auth.ErrUnproven
			}
			return nil
		})
	case state.HasDelegate(t.key, origin):
		return nil
	}
	_, err := ResultOf(c.Member.Propose(c.Proposing, "", &store.Refresh{Proofs: []auth.Proof{auth.Prove(*t.Token, origin)}}))
	return err
}

// Admit turns away a caller who does not meet a need, before anything is done for it. It goes
// by what the member knows, so whatever is then read or written must be permitted as well.
func (c Call) Admit(need auth.Need) error {
	check := func(state *auth.State) error {
		_, err := state.Admit(c.Identity.Caller, need)
		return err
	}
	err := c.require(check)
	if err != nil && need == auth.NeedName { // these calls are answered by a member that is cut off
		return FromStore(check(c.Member.Auth()))
	}
	return err
}

// require catches up before it takes a refusal for true, as the right may have just been given.
// If the member cannot, the error says that, and so sends the client to another.
func (c Call) require(check func(*auth.State) error) error {
	if check(c.Member.Auth()) == nil {
		return nil
	}
	brief, cancel := c.Member.WithTimeout(c.Context, briefWait)
	defer cancel()
	if err := Barrier(brief, c.Member); err != nil {
		return err
	}
	return FromStore(check(c.Member.Auth()))
}

// Permit returns an error unless the caller may take an action in a view.
func (c Call) Permit(view *store.View, action store.Action) error {
	return FromStore(view.Permit(c.Identity.Caller, action))
}

// View returns a frozen view that has every write acknowledged before the call, and in which
// the caller may take an action. It waits for as long as Proposing lasts.
func (c Call) View(action store.Action) (*store.View, error) {
	view, err := View(c.Proposing, c.Member)
	if err != nil {
		return nil, err
	}
	return c.permitted(view, action)
}

// LocalView is View for the member's copy, which may be out of date.
func (c Call) LocalView(action store.Action) (*store.View, error) {
	return c.permitted(LocalView(c.Member), action)
}

func (c Call) permitted(view *store.View, action store.Action) (*store.View, error) {
	if err := c.Permit(view, action); err != nil {
		return nil, err
	}
	return view, nil
}

// refusesCaller reports whether err is about who asked.
func refusesCaller(err error) bool {
	refusal, ok := errors.AsType[auth.Error](err)
	return ok && refusal.RefusesCaller()
}

// ErrOldCluster refuses a change of users or roles at cluster version 1.
var ErrOldCluster = errors.New("users and roles need cluster version 2; " +
	"upgrade and start every member, without --hold-version, and see the version with synod status")

// A new cluster is at version 1 for a moment, which Administer waits out.
const (
	upgradePause = 10 * time.Millisecond
	upgradeWait  = 3 * time.Second
)

// Administer changes users or roles, or turns authentication on or off.
func (c Call) Administer(change auth.Change) (store.Result, error) {
	view, err := c.View(auth.NeedRoot)
	for waited := time.Duration(0); err == nil && !view.KnowsAuth(); waited += upgradePause {
		if waited >= upgradeWait {
			return store.Result{}, ErrOldCluster
		}
		err = c.Member.Sleep(c.Proposing, upgradePause)
		view = LocalView(c.Member)
	}
	if err != nil {
		return store.Result{}, err
	}
	return c.Propose(&store.Administer{Change: change})
}
