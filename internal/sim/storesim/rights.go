package storesim

import (
	"bytes"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
)

// A policy is naive access control: flat tables, which are replaced and never changed.
type policy struct {
	on, used    bool // used says that there has been a user or a role
	accounts    []account
	roles       []string
	assignments []auth.GrantRole
	grants      []auth.GrantPermission
	logins      []modelLogin
}

// An account is a user with one password, which no other has. As a caller, one with no
// password is known by a certificate, and the zero one is anonymous.
type account struct{ user, hash string }

type modelLogin struct {
	account
	key     auth.Key
	life    auth.Life
	expires time.Duration
	nodes   []uint64 // that a client has given its token to
}

func plus[T any](table []T, row T) []T { return append(slices.Clip(table), row) }

func minus[T any](table []T, gone func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(table), gone)
}

func (p *policy) account(user string) (account, bool) {
	return lists.Find(p.accounts, func(a account) bool { return a.user == user })
}

func (p *policy) hasUser(user string) bool {
	_, exists := p.account(user)
	return exists
}

func (p *policy) assigns(user, role string) bool {
	return slices.Contains(p.assignments, auth.GrantRole{User: user, Role: role})
}

func (p *policy) login(key auth.Key) (modelLogin, bool) {
	return lists.Find(p.logins, func(l modelLogin) bool { return l.key == key })
}

// honours reports whether a call may go on that depends on a login, or on none if the key is zero.
func (p *policy) honours(key auth.Key) bool {
	_, holds := p.login(key)
	return holds || !p.on || key == auth.Key{}
}

// change makes a change, and reports whether it is a valid one. If not, p is to be dropped.
func (p *policy) change(change auth.Change) (valid bool) {
	switch c := change.(type) {
	case auth.Enable:
		valid, p.on = p.assigns(auth.Root, auth.Root), true
	case auth.Disable:
		valid, p.on, p.logins = true, false, nil
	case auth.AddUser:
		valid, p.used = !p.hasUser(c.Name), true
		p.accounts = plus(p.accounts, account{c.Name, string(c.Secret.Hash)})
	case auth.SetPassword:
		valid = p.closeAccount(c.User)
		p.accounts = plus(p.accounts, account{c.User, string(c.Secret.Hash)})
	case auth.DeleteUser:
		valid = p.closeAccount(c.Name) && (!p.on || c.Name != auth.Root)
		p.assignments = minus(p.assignments, func(a auth.GrantRole) bool { return a.User == c.Name })
	case auth.GrantRole:
		valid = p.hasUser(c.User) && (c.Role == auth.Root || slices.Contains(p.roles, c.Role))
		p.assignments = plus(p.assignments, c)
	case auth.RevokeRole:
		valid = p.assigns(c.User, c.Role) && (!p.on || c.User != auth.Root || c.Role != auth.Root)
		p.assignments = minus(p.assignments, func(a auth.GrantRole) bool { return a == auth.GrantRole(c) })
	case auth.AddRole:
		valid, p.used = !slices.Contains(p.roles, c.Name), true
		p.roles = plus(p.roles, c.Name)
	case auth.DeleteRole:
		valid = slices.Contains(p.roles, c.Name)
		p.roles = minus(p.roles, func(name string) bool { return name == c.Name })
		p.assignments = minus(p.assignments, func(a auth.GrantRole) bool { return a.Role == c.Name })
		p.grants = minus(p.grants, func(g auth.GrantPermission) bool { return g.Role == c.Name })
	case auth.GrantPermission:
		valid = slices.Contains(p.roles, c.Role)
		p.revoke(c.Role, c.Key, c.End)
		p.grants = plus(p.grants, c)
	case auth.RevokePermission:
		valid = p.revoke(c.Role, c.Key, c.End)
	}
	return valid
}

func (p *policy) closeAccount(user string) (existed bool) {
	existed = p.hasUser(user)
	p.accounts = minus(p.accounts, func(a account) bool { return a.user == user })
	p.logins = minus(p.logins, func(l modelLogin) bool { return l.user == user })
	return existed
}

func (p *policy) revoke(role string, key, end []byte) (existed bool) {
	before := len(p.grants)
	p.grants = minus(p.grants, func(g auth.GrantPermission) bool {
		return g.Role == role && bytes.Equal(g.Key, key) && bytes.Equal(g.End, end)
	})
	return len(p.grants) < before
}

// refresh renews a login, if there is one and the node holds its token.
func (p *policy) refresh(key auth.Key, node uint64, hasToken bool, now time.Duration) {
	l, exists := p.login(key)
	if !exists || !hasToken && !slices.Contains(l.nodes, node) {
		return
	}
	if !slices.Contains(l.nodes, node) {
		l.nodes = plus(l.nodes, node)
	}
	if l.life.Slides {
		l.expires = now + l.life.TTL
	}
	p.logins = append(minus(p.logins, func(old modelLogin) bool { return old.key == key }), l)
}

func (p *policy) expire(now time.Duration) (ended bool) {
	due := func(l modelLogin) bool { return l.expires <= now }
	if ended = slices.ContainsFunc(p.logins, due); ended {
		p.logins = minus(p.logins, due)
	}
	return ended
}

// wasVisited reports whether a node has been given a token of an account's that still holds.
func (p *policy) wasVisited(node uint64, by account) bool {
	return slices.ContainsFunc(p.logins, func(l modelLogin) bool { return l.account == by && slices.Contains(l.nodes, node) })
}

// A moment is the naive store at one place in history.
type moment struct {
	policy
	place    int
	revision int64
	keys     *model // which may have gone on since
}

// permits reports whether a caller may take an action. Besides the store's, that may be a list of permissions.
func (m *moment) permits(who account, action store.Action) bool {
	present, exists := m.account(who.user)
	switch {
	case !m.on:
		return true
	case who.user == "" || who.hash != "" && who != present:
		return false
	case m.assigns(who.user, auth.Root):
		return true
	}
	needs, ok := m.needs(action)
	switch action.(type) {
	case store.ReadLeaseKeys, store.ListLeases: // these are for any certificate
	default:
		ok = ok && exists
	}
	return ok && !slices.ContainsFunc(needs, func(need auth.Permission) bool { return !m.gives(who.user, need) })
}

// needs lists what an action takes, each for one kind of access. It reports false if the action is for root alone.
func (m *moment) needs(action store.Action) (needs []auth.Permission, ok bool) {
	add := func(access auth.Access, span store.Span) {
		needs = append(needs, auth.Permission{Access: access, Key: span.Key, End: span.End})
	}
	write := func(span store.Span, shown bool) {
		if add(auth.Write, span); shown {
			add(auth.Read, span)
		}
	}
	leased := func(access auth.Access, ids ...int64) {
		for _, kv := range m.keys.at(everything, m.revision) {
			if kv.Lease != 0 && (ids == nil || slices.Contains(ids, kv.Lease)) {
				add(access, store.Span{Key: kv.Key})
			}
		}
	}
	switch a := action.(type) {
	case []auth.Permission:
		needs = a
	case *store.Range:
		add(auth.Read, a.Span)
	case *store.Put:
		write(store.Span{Key: a.Key}, a.PrevKV)
		leased(auth.Write, a.Lease)
	case *store.Delete:
		write(a.Span, a.PrevKV)
	case *store.Txn:
		for _, c := range a.If {
			add(auth.Read, c.Span)
		}
		for _, op := range slices.Concat(a.Then, a.Else) {
			inner, _ := m.needs(op)
			needs = append(needs, inner...)
		}
	case *store.Grant:
	case *store.Renew:
		leased(auth.Write, a.IDs...)
	case *store.Revoke:
		leased(auth.Write, a.ID)
	case store.ReadLeaseKeys:
		leased(auth.Read, int64(a))
	case store.ListLeases:
		leased(auth.Read)
	default:
		return nil, false
	}
	return needs, true
}

// gives tries each key at which a gap in the user's grants could begin: the first that is needed, and the first after each grant.
func (p *policy) gives(user string, need auth.Permission) bool {
	var granted []store.Span
	keys := [][]byte{need.Key}
	for _, g := range p.grants {
		if g.Access&need.Access != 0 && p.assigns(user, g.Role) {
			granted = append(granted, store.Span{Key: g.Key, End: g.End})
			keys = append(keys, g.End, plus(g.Key, 0))
		}
	}
	return !slices.ContainsFunc(keys, func(key []byte) bool {
		return covers(store.Span{Key: need.Key, End: need.End}, key) && !slices.ContainsFunc(granted, func(s store.Span) bool { return covers(s, key) })
	})
}
