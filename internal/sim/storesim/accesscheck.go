package storesim

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

// A referee follows history with a naive store and a naive policy. It judges each command at
// its place there, and tells whoever judges a read how things stood at any other place.
type referee struct {
	*client
	truth   *model
	moments []*moment // in order, from the empty store on
	cases   map[*cluster.Command]*docket
}

// A docket is what the clients know of a command, whatever its bytes claim, and then the ruling on it.
type docket struct {
	who account
	// tokens are those of the calls that have proposed it.
	tokens []auth.Key
	// login, unless zero, must hold at the command's place. A call that may outlast its token has none.
	login auth.Key
	// op is the operation that the command is a form of, if a client has sent that.
	op store.Op
	// lockKey is that of the call, if it waits for a lock.
	lockKey []byte
	// forged says that a node has made it up, with no password or token.
	forged bool

	place  int
	denied bool
	want   *answer // of the naive store, if that has run it
}

func newReferee(c *client) *referee {
	r := &referee{client: c, truth: newModel(), cases: map[*cluster.Command]*docket{}}
	r.moments = []*moment{{revision: r.truth.revision(), keys: r.truth}}
	return r
}

func (r *referee) docketOf(command *cluster.Command) *docket {
	if r.cases[command] == nil {
		r.cases[command] = new(docket)
	}
	return r.cases[command]
}

// latest judges all that any member has applied, and returns the moment after it.
func (r *referee) latest() *moment {
	last := r.moments[len(r.moments)-1]
	r.ReplayAfter(last.place, func(place int, command *cluster.Command, applied machine.Command) {
		next := *last
		if command != nil {
			r.docketOf(command).place = place
			r.judge(&next, command, applied)
		} else if r.truth.advance(applied.Time); next.expire(applied.Time) {
			r.Count(PathLoginExpired)
		}
		next.place, next.revision = place, r.truth.revision()
		last, r.moments = &next, append(r.moments, &next)
	})
	return last
}

// between returns the moments from one place to another, both included.
func (r *referee) between(from, to int) []*moment {
	r.latest()
	after := func(place int) int {
		return sort.Search(len(r.moments), func(i int) bool { return r.moments[i].place > place })
	}
	return r.moments[after(min(from, to))-1 : after(to)]
}

func (r *referee) at(place int) *moment { return r.between(place, place)[0] }

// judge rules on a command, and makes its changes to the moment before it.
func (r *referee) judge(now *moment, command *cluster.Command, applied machine.Command) {
	result, _ := command.Result()
	got, d, node := decode(result), r.docketOf(command), machine.OriginOf(applied).Node
	if bytes.Contains(command.Data, []byte(secretMark)) {
		r.Violate(Secrecy, "the command in slot %d holds a password or a token", applied.Slot)
	}
	switch req := r.requests[command].(type) {
	case *store.Refresh:
		for _, proof := range req.Proofs {
			now.refresh(proof.Key, node, !d.forged, applied.Time)
		}
	case *store.LogIn:
		valid := now.on && !d.forged && slices.Contains(now.accounts, d.who)
		if d.denied = !valid; valid {
			now.logins = plus(now.logins, modelLogin{d.who, req.Token.Key, req.Life, applied.Time + req.Life.TTL, []uint64{node}})
		}
		r.compareRulings(d, req, applied.Slot, got.refusal != nil)
	default:
		d.denied = !d.isPermitted(now, req, node)
		// Of a caller who is no user, the calls for root say just that.
		r.compareRulings(d, req, applied.Slot, deniesCaller(got.refusal) || d.denied && errors.Is(got.refusal, auth.ErrNoUser) || errors.Is(got.refusal, store.ErrNotCarried))
		if !d.denied {
			r.carryOut(now, d, store.Unwrap(req), got, applied.Slot)
		}
	}
}

func deniesCaller(err error) bool {
	return slices.ContainsFunc([]error{auth.ErrAnonymous, auth.ErrInvalidToken, auth.ErrDenied, auth.ErrUnproven}, func(denial error) bool {
		return errors.Is(err, denial)
	})
}

// isPermitted is given a node of zero where members are trusted.
func (d *docket) isPermitted(now *moment, req store.Request, node uint64) bool {
	if !now.on {
		return true
	}
	if own, isOwn := req.(*store.Own); isOwn {
		needs, ok := now.needs(own.Request)
		return ok && node == 0 && !slices.ContainsFunc(needs, func(p auth.Permission) bool { return len(p.End) > 0 || !bytes.Equal(p.Key, d.lockKey) })
	}
	if !now.honours(d.login) {
		return false
	}
	// A node that was sent a token which still holds has had the means to prove that.
	proven := len(d.tokens) > 0 && !slices.ContainsFunc(d.tokens, func(key auth.Key) bool { _, holds := now.login(key); return !holds })
	return (node == 0 || proven || now.wasVisited(node, d.who)) && now.permits(d.who, store.Unwrap(req))
}

func (r *referee) compareRulings(d *docket, req store.Request, slot uint64, refused bool) {
	switch {
	case d.denied && !refused && d.forged:
		r.Violate(Unforged, "the %T in slot %d was carried out, which a node had made up in the name of %v", store.Unwrap(req), slot, d.who)
	case d.denied && !refused:
		r.Violate(AccessDenied, "the %T in slot %d was carried out for %v, who lacked the right", store.Unwrap(req), slot, d.who)
	case !d.denied && refused:
		r.Violate(AccessGiven, "the %T in slot %d was refused to %v, who had the right", store.Unwrap(req), slot, d.who)
	case d.denied && d.forged:
		r.Count(PathForgeryRefused)
	case d.denied:
		r.Count(PathWriteDenied)
	}
}

func (r *referee) carryOut(now *moment, d *docket, req store.Request, got answer, slot uint64) {
	if admin, ok := req.(*store.Administer); ok {
		changed := now.policy
		if valid := changed.change(admin.Change); valid != (got.refusal == nil) {
			r.Violate(Results, "the %T in slot %d gave %v, and a naive store finds it valid: %t", admin.Change, slot, got, valid)
		} else if valid {
			now.policy = changed
		}
		return
	}
	if d.op != nil {
		req = d.op
	}
	if now.on && !now.assigns(d.who.user, auth.Root) {
		r.Count(PathWriteByGrant)
	}
	want := r.truth.apply(req, got.Lease)
	if d.want = &want; errors.Is(got.refusal, store.ErrOutline) {
		got.refusal = nil
	}
	if !errors.Is(got.refusal, want.refusal) || !sameResult(outlineOf(req, got.Result), outlineOf(req, want.Result)) {
		r.Violate(Results, "the %T in slot %d gave %v, and a naive store gives %v", req, slot, got, want)
	}
}

// String leaves out the password.
func (a account) String() string {
	switch {
	case a.user == "":
		return "an anonymous caller"
	case a.hash == "":
		return fmt.Sprintf("the certificate of %s", a.user)
	}
	return "the user " + a.user
}
