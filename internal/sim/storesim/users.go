package storesim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// keptTokens is how many of its tokens a user remembers, whether they hold or not.
const keptTokens = 3

// A credential is what a client shows: a token, a certificate's name, or nothing.
type credential struct {
	account
	token  string
	key    auth.Key
	issuer *boot
}

func (w *accessWorkload) drawUser() string {
	if w.oneIn(12) {
		return auth.Root
	}
	return sim.Pick(w.Rand, userNames[1:])
}

func (w *accessWorkload) drawCredential(user string) credential {
	switch n, held := w.Rand.IntN(20), w.credentials[user]; {
	case n == 0:
		return credential{}
	case n == 1 || len(held) == 0:
		return credential{account: account{user: user}}
	case n < 4:
		return sim.Pick(w.Rand, held)
	default:
		return held[len(held)-1]
	}
}

// wantsLogin lets a user go on for a while with a token that has ended.
func (w *accessWorkload) wantsLogin(user string) bool {
	held := w.credentials[user]
	if len(held) == 0 {
		return true
	}
	if _, holds := w.referee.latest().login(held[len(held)-1].key); holds {
		return w.oneIn(50)
	}
	return w.oneIn(2)
}

// attend runs a user's call on a member, or on another if the user shuns that one.
func (w *accessWorkload) attend(user string, m *cluster.Member, body func(*boot, *scope)) {
	shuns := m == w.rogue && slices.Contains(userNames[:2], user)
	if shuns {
		m = w.anyMember()
	}
	if w.finishing || !takesCalls(m) || shuns && m == w.rogue {
		return
	}
	b := w.bootOf(m)
	if g := guardOf(m); g.logins == nil {
		read := func(text string) (auth.Claims, bool) { return auth.Claims{Token: new(seedOf(text))}, true }
		g.logins = &calls.Logins{Member: b, Read: read, Life: w.life, Timeout: callTimeout, Mutex: unlocked{}}
		w.tasks = append(w.tasks, b.serve(func(ctx *scope) { g.logins.KeepAlive(ctx) }, func() {}))
	}
	ctx := b.serve(func(ctx *scope) { body(b, ctx) }, func() {})
	w.After(callTimeout, func() { ctx.end(context.DeadlineExceeded) })
}

// logIn checks the password against the member's own copy, which may be out of date.
func (w *accessWorkload) logIn(m *cluster.Member, a account) {
	w.attend(a.user, m, func(b *boot, ctx *scope) {
		u := b.Auth().User(a.user)
		if u == nil || string(u.Secret.Hash) != a.hash {
			return
		}
		issued := credential{account: a, token: fmt.Sprint(secretMark, w.unique()), issuer: b}
		var d *docket
		ctx.proposed = func(command *cluster.Command) {
			login := w.requests[command].(*store.LogIn).Login
			d = w.referee.docketOf(command)
			if d.who, issued.key = a, login.Token.Key; b.member != w.rogue {
				w.overheard = append(w.overheard, login)
			}
		}
		if _, err := guardOf(b.member).logins.LogIn(ctx, u.Caller(), seedOf(issued.token), a.password()); err == nil {
			w.acknowledge(d)
			held := w.credentials[a.user]
			w.credentials[a.user] = append(held[max(0, len(held)+1-keptTokens):], issued)
		}
	})
}

// acknowledge notes that a client has the result of a command.
func (w *accessWorkload) acknowledge(d *docket) {
	w.referee.latest()
	w.acknowledged = max(w.acknowledged, d.place)
}

// A visit is one call of a user's, as its member serves it.
type visit struct {
	calls.Call
	w   *accessWorkload
	b   *boot
	ctx *scope
	// docket is the pattern for those of its commands, and dockets has those.
	docket  docket
	dockets []*docket
	began   int // the member's place
	// floor is the earliest place that the call may be judged by. It is zero for one that is serializable.
	floor int
	// token is the key of the call's, if the member has taken it. ended says that it was known to have ended before the call.
	token auth.Key
	ended bool
}

// call has a member find out who is calling, and then serve body.
func (w *accessWorkload) call(as credential, m *cluster.Member, body func(*visit)) {
	w.attend(as.user, m, func(b *boot, ctx *scope) {
		v := &visit{Call: calls.Call{Member: b, Context: ctx, Proposing: ctx}, w: w, b: b, ctx: ctx, floor: w.acknowledged}
		if ctx.proposed = v.file; v.identify(as) {
			v.began = b.member.Place()
			// Admission comes before most calls at a member that lags, where it can err, and before few others.
			if lags := v.began < v.floor; lags == w.oneIn(8) || v.admit() {
				body(v)
			}
		}
	})
}

// admit is a front end's first check. A call that goes without leaves it to the later checks to refuse it.
func (v *visit) admit() bool {
	err := v.Admit(auth.NeedUser)
	v.checkRefusal([]auth.Permission{}, v.began, err)
	return err == nil
}

// outlast lets the call go on when its token ends, which must then have held when the call began.
func (v *visit) outlast() { v.docket.login = auth.Key{} }

// openStream asks for an identity that outlasts the token.
func (v *visit) openStream() {
	switch v.Identity = v.Lasting(); {
	case v.token == auth.Key{} || !v.Identity.IsConfirmed():
	case v.Identity.User == "":
		if _, holds := v.w.referee.latest().login(v.token); holds {
			v.w.Violate(TokenHolds, "%s would not confirm a token of %v, which holds", v.b.member.Name, v.docket.who)
		}
		v.docket = docket{}
	default:
		v.checkConfirmed()
		v.outlast()
		v.token = auth.Key{}
	}
}

func (v *visit) checkConfirmed() {
	if v.ended {
		v.w.Violate(TokenHolds, "%s confirmed a token of %v that had ended before the call", v.b.member.Name, v.docket.who)
	}
}

func (v *visit) acknowledge(err error) {
	if err == nil && len(v.dockets) > 0 {
		v.w.acknowledge(v.dockets[len(v.dockets)-1])
	}
}

func (v *visit) now() *moment { return v.w.referee.at(v.b.member.Place()) }

// identify reports whether the call goes on. With a token that does not hold it does, as nobody's.
func (v *visit) identify(as credential) bool {
	if as.token == "" {
		v.Identity, v.docket.who = calls.Named(as.user), as.account
		return true
	}
	var err error
	if v.Identity, err = guardOf(v.b.member).logins.Identify(v.ctx, as.token); err != nil {
		return false
	}
	w, m := v.w, v.b.member
	_, holdsHere := v.now().login(as.key)
	_, holdsStill := w.referee.latest().login(as.key) // and so has ever since it was issued
	switch user := v.Identity.User; {
	case user == "" && holdsStill && m.Status.Quarantine == nil:
		w.Violate(TokenHolds, "%s does not know a token of %v, which holds", m.Name, as.account)
	case user == "":
	case user != as.user || !holdsHere:
		w.Violate(TokenHolds, "%s took a token of %v for one of %s (its login stands: %t)", m.Name, as.account, user, holdsHere)
	default:
		_, held := w.referee.at(v.floor).login(as.key) // its login was acknowledged, and so is no later
		if v.token, v.ended = as.key, !held; v.ended {
			w.Count(PathEndedTokenShown)
		}
		if v.docket = (docket{who: as.account, tokens: []auth.Key{as.key}, login: as.key}); as.issuer != v.b {
			w.Count(PathTokenTravelled)
		}
	}
	return true
}

// file tells the referee whose a command is.
func (v *visit) file(command *cluster.Command) {
	req := v.w.requests[command]
	if _, proves := req.(*store.Refresh); proves {
		return
	}
	d := v.w.referee.docketOf(command)
	if _, named := req.(*store.As); named && v.docket.login == (auth.Key{}) {
		v.checkConfirmed()
	}
	if _, applied := command.Result(); !applied {
		tokens := slices.Concat(d.tokens, v.docket.tokens)
		*d = v.docket
		d.tokens = tokens
		if req == store.Unwrap(req) { // its refusal is then no reason to refuse the call: see checkRefusal
			d.who, d.login = account{}, auth.Key{}
		}
	}
	v.dockets = append(v.dockets, d)
}

// checkShown is for a call that is just being shown something of its member's state.
func (v *visit) checkShown(what string, action store.Action) {
	if now := v.now(); !now.permits(v.docket.who, action) || !now.honours(v.docket.login) {
		v.w.Violate(AccessDenied, "%s, at revision %d, gave %s to %v, who lacked the right", v.b.member.Name, now.revision, what, v.docket.who)
	}
}

// checkRefusal requires a denial to be of a command in the caller's name, or to have been due at some
// time since a place, and since the call's floor.
func (v *visit) checkRefusal(action store.Action, since int, err error) {
	who := v.docket.who
	if !deniesCaller(err) || errors.Is(err, auth.ErrUnproven) && v.w.Kind.Byzantine && who.hash == "" {
		return
	}
	floor := v.floor
	if v.b.member.Status.Quarantine != nil { // such a member cannot catch up, and does not try
		floor = 0
	}
	moments := v.w.referee.between(max(since, floor), max(v.b.member.Place(), floor))
	lacked := slices.ContainsFunc(moments, func(m *moment) bool { return !m.permits(who, action) || !m.honours(v.token) })
	// A tagged write has one try. That names nobody if its token has ended, or if there was no user when the call began.
	_, holds := v.now().login(v.token)
	unnamed := v.Tag != nil && (v.token != auth.Key{} && !holds || !v.w.referee.at(floor).used)
	if !lacked && !slices.ContainsFunc(v.dockets, func(d *docket) bool { return d.denied && (d.who == who || unnamed) }) {
		v.w.Violate(AccessGiven, "%s refused a %T to %v, who had the right: %v", v.b.member.Name, action, who, err)
	}
}

// checkRead judges the outcome of a read by the member's present state, and reports whether it has succeeded.
func (v *visit) checkRead(what string, action store.Action, err error) bool {
	if err == nil {
		v.checkShown(what, action)
	} else if v.checkRefusal(action, v.b.member.Place(), err); deniesCaller(err) {
		v.w.Count(PathReadDenied)
	}
	return err == nil
}

// checkReply requires the reply to a write to be the naive store's answer to this caller's own command.
func (v *visit) checkReply(req store.Request, res store.Result, err error) {
	v.checkRefusal(req, v.began, err)
	v.acknowledge(err)
	refusal, fromStore := errors.AsType[calls.StoreError](err)
	if err != nil && !fromStore || deniesCaller(err) || errors.Is(err, store.ErrResultLost) || len(v.dockets) == 0 {
		return
	}
	v.w.referee.latest()
	if got, d := (answer{res, refusal.Err}), v.dockets[len(v.dockets)-1]; d.want == nil && err == nil {
		v.w.Violate(AccessDenied, "%s replied to a %T of %v with %v, and has not run it for that caller", v.b.member.Name, req, v.docket.who, got)
	} else if d.want != nil && !got.equal(*d.want) {
		v.w.Violate(Results, "%s replied to a %T with %v, and a naive store gives %v", v.b.member.Name, req, got, *d.want)
	}
}

func (v *visit) propose(req store.Request) (res store.Result, ok bool) {
	res, err := v.Propose(req)
	v.checkReply(req, res, err)
	return res, err == nil
}

// transactAs may tag the operation and send it again, at times as somebody else, who must not get its result.
func (w *accessWorkload) transactAs(as credential, m *cluster.Member, op store.Op) {
	var id string
	if w.oneIn(4) {
		id = w.nextTurn(serverOf(m).Peek().LogTime()).ID()
	}
	send := func(as credential, m *cluster.Member) {
		w.call(as, m, func(v *visit) {
			if v.docket.op = op; id != "" {
				v.Tag = &calls.Tag{ID: id}
				v.outlast()
			}
			res, err := v.Transact(op, nil)
			v.checkReply(op, res, err)
		})
	}
	if send(as, m); id == "" {
		return
	}
	if w.oneIn(3) {
		as = w.drawCredential(w.drawUser())
	}
	w.After(sim.Span{Least: time.Microsecond, Most: retryTimeout}.Draw(w.Rand), func() { send(as, w.anyMember()) })
}
