package store

import (
	"errors"

	cluster "github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/kv/auth"
)

// A command says whose it is by a wrapper. One with none is anonymous, and is refused while
// authentication is on. So a path that forgets its caller fails closed.

// As is a request of a caller's. That of a confirmed caller has the same bytes on every member and
// for every token, so a retry is known for one, and nobody else can collect its result.
type As struct {
	Caller  auth.Caller
	Request Request
}

// Own is a request that a member makes for no client. While authentication is on it may
// only be maintenance, or take a waiter out of a queue: see permitOwn.
type Own struct{ Request Request }

// Administer changes users or roles, or turns authentication on or off.
type Administer struct{ Change auth.Change }

// LogIn makes a token stand for a user. It needs no caller.
type LogIn struct{ auth.Login }

// Refresh renews logins, and lets its origin act under them. It needs no caller, and has at most [auth.MaxProofs].
type Refresh struct{ Proofs []auth.Proof }

// Unwrap returns what an [As] or an [Own] holds, and any other request as it is.
func Unwrap(req Request) Request {
	switch req := req.(type) {
	case *As:
		return req.Request
	case *Own:
		return req.Request
	}
	return req
}

// proofBytes is the length of log that takes about as long to apply as a signature to check.
const proofBytes = 16 << 10

// Auth returns the users, roles and logins.
func (v *View) Auth() *auth.State { return v.auth }

// KnowsAuth reports whether the store takes the commands of access control, which members at
// cluster version 1 do not know. No such member can load a state that has had users, so a
// cluster that is founded on one need not wait for version 2.
func (v *View) KnowsAuth() bool { return v.clusterVersion >= cluster.V2 || !v.auth.IsInitial() }

// UseAuth replaces the users and roles of a store that is yet to found a cluster.
func (s *Store) UseAuth(state *auth.State) { s.setAuth(state.WithoutLogins()) }

// PublishAuth calls publish with the state of access control, at once and then whenever that
// is replaced. A member can thus tell who calls without taking the node's lock.
func (s *Store) PublishAuth(publish func(*auth.State)) {
	s.publishAuth = publish
	publish(s.state.auth)
}

func (s *Store) setAuth(state *auth.State) {
	if state == s.state.auth {
		return
	}
	if s.frozen, s.state.auth = nil, state; s.publishAuth != nil {
		s.publishAuth(state)
	}
}

// authorize refuses a command that its sender may not make.
func (s *Store) authorize(req Request, by machine.Origin) error {
	v, caller := &s.state, auth.Caller{}
	if !v.auth.Enabled() {
		return nil
	}
	switch wrapper := req.(type) {
	case *Tick, *LogIn, *Refresh:
		return nil
	case *Own:
		return permitOwn(wrapper.Request, by)
	case *As:
		if caller, req = wrapper.Caller, wrapper.Request; !v.auth.Believes(by, caller) {
			return auth.ErrInvalidToken
		}
	}
	probes, err := v.inspect(caller, req)
	s.excess += probes * comparedBytes
	return err
}

// permitOwn takes a member's word where members are trusted. A node that may lie can only
// have its say on compaction and the quota: see motion.go.
func permitOwn(req Request, by machine.Origin) error {
	permitted := false
	switch req := req.(type) {
	case *Compact, *SetQuota:
		permitted = !by.Proven() || by.Quorum > 0
	case *StartCheck, *Report:
		permitted = !by.Proven()
	case *SetAlarm:
		permitted = !by.Proven() && req.Kind == NoSpace
	case *Txn:
		permitted = !by.Proven() && req.withdraws()
	}
	if !permitted {
		return auth.ErrDenied
	}
	return nil
}

// withdraws reports whether t only deletes one key, provided that it has some mod revision.
func (t *Txn) withdraws() bool {
	if len(t.If) != 1 || len(t.Then) != 1 || len(t.Else) > 0 {
		return false
	}
	d, deletes := t.Then[0].(*Delete)
	c := &t.If[0]
	return deletes && d.single() && !d.PrevKV && c.single() && c.contains(d.Key) && c.Field == FieldModRevision && c.Relation == Equal
}

// runAuth runs the commands of access control.
func (s *Store) runAuth(req Request, by machine.Origin) Error {
	v := &s.state
	next, signatures, err := v.auth, 0, error(nil)
	switch req := req.(type) {
	case *Administer:
		next, err = v.auth.Apply(req.Change)
	case *LogIn:
		next, err = v.auth.LogIn(&req.Login, by, v.now)
		signatures = 2
	case *Refresh:
		next, signatures = v.auth.Refresh(req.Proofs, by, v.now), len(req.Proofs)
	}
	if by.Proven() {
		s.excess += int64(signatures) * proofBytes
	}
	if err != nil {
		return refusalOf(err)
	}
	s.setAuth(next)
	return 0
}

// refusalOf returns the number that stands for an [auth.Error] in a result.
func refusalOf(err error) Error {
	refusal, _ := errors.AsType[auth.Error](err)
	return errAuthBase + Error(refusal)
}
