package storesim

import (
	"fmt"
	"slices"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

var (
	userNames = []string{auth.Root, "ann", "bob", "eve"}
	roleNames = []string{"one", "two", "three"}
	// grantSpans overlap, touch, and fall just short of what clients ask for.
	grantSpans = append([]store.Span{
		between("a", "b/2"), between("b/2", "m"), between("b", "\x00"), between("a/1", "a/3"), between("b/3", "d"), queueKeys, queueKeys,
	}, allSpans...)
)

// secretMark begins every password and token. A password is its own seed and its hash is a
// label, so no time goes into bcrypt.
const secretMark = "secret-"

func seedOf(text string) (seed auth.Seed) {
	copy(seed[:], text)
	return seed
}

func (a account) password() auth.Seed { return seedOf(secretMark + a.hash) }

func (w *accessWorkload) newSecret() auth.Secret {
	return account{hash: fmt.Sprint("hash-", w.unique())}.secret()
}

func (a account) secret() auth.Secret {
	return auth.Secret{Hash: []byte(a.hash), Verifier: &auth.Verifier{Key: a.password().Key()}}
}

// isBare reports whether there are too few users or grants for calls to be of interest.
func isBare(now *moment) bool {
	return len(now.accounts) < len(userNames)-1 || len(now.grants) < 4 || len(now.assignments) < 4
}

// administer makes a change, most often as root.
func (w *accessWorkload) administer(m *cluster.Member, now *moment) {
	user := auth.Root
	if w.oneIn(8) {
		user = w.drawUser()
	}
	if a, exists := now.account(user); exists && now.on && w.wantsLogin(user) {
		w.logIn(m, a)
		return
	}
	change := w.drawAddition(now)
	if !isBare(now) && w.oneIn(2) {
		change = w.drawUpset(now)
	}
	w.call(w.drawCredential(user), m, func(v *visit) {
		_, err := v.Administer(change)
		v.checkRefusal(auth.NeedRoot, v.began, err)
		v.acknowledge(err)
	})
}

// drawAddition returns a change that is missing, or else a grant.
func (w *accessWorkload) drawAddition(now *moment) auth.Change {
	user, role := sim.Pick(w.Rand, userNames[1:]), sim.Pick(w.Rand, roleNames)
	switch {
	case !now.hasUser(auth.Root):
		return auth.AddUser{Name: auth.Root, Secret: w.newSecret()}
	case !now.assigns(auth.Root, auth.Root):
		return auth.GrantRole{User: auth.Root, Role: auth.Root}
	case !now.on && !isBare(now):
		return auth.Enable{}
	case !now.hasUser(user):
		return auth.AddUser{Name: user, Secret: w.newSecret()}
	case !slices.Contains(now.roles, role):
		return auth.AddRole{Name: role}
	case !now.assigns(user, role) && w.oneIn(2):
		return auth.GrantRole{User: user, Role: role}
	}
	span := sim.Pick(w.Rand, grantSpans)
	if w.oneIn(4) {
		span = store.Span{Key: sim.Pick(w.Rand, plainKeys)}
	}
	access := sim.Pick(w.Rand, []auth.Access{auth.Read, auth.Write, auth.Read | auth.Write})
	return auth.GrantPermission{Role: role, Permission: auth.Permission{Access: access, Key: span.Key, End: span.End}}
}

// drawUpset returns a change that takes rights away, or one that is rare. It need not be valid.
func (w *accessWorkload) drawUpset(now *moment) auth.Change {
	switch user := sim.Pick(w.Rand, userNames); w.Rand.IntN(16) {
	case 0:
		return auth.Disable{}
	case 1:
		return auth.DeleteUser{Name: user}
	case 2:
		return auth.DeleteRole{Name: sim.Pick(w.Rand, roleNames)}
	case 3:
		return auth.GrantRole{User: user, Role: auth.Root}
	case 4, 5, 6:
		return auth.SetPassword{User: user, Secret: w.newSecret()}
	case 7, 8:
		return auth.RevokeRole{User: user, Role: auth.Root}
	case 9, 10:
		return auth.RevokeRole(sim.Pick(w.Rand, now.assignments))
	}
	g := sim.Pick(w.Rand, now.grants)
	return auth.RevokePermission{Role: g.Role, Key: g.Key, End: g.End}
}
