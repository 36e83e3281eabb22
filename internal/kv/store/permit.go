package store

import (
	"slices"

	"github.com/synod/synod/internal/kv/auth"
)

// An Action is something that a caller asks for: a [Request], one of the reads below, or an
// [auth.Need] for a call that touches no key. Anything else is for root alone.
type Action any

// The reads that are no requests.
type (
	// ReadLeaseKeys lists the keys of the lease with this id.
	ReadLeaseKeys int64
	// ListLeases lists all leases.
	ListLeases struct{}
	// ReadUser lists the roles of the user with this name.
	ReadUser string
	// ReadRole lists the permissions of the role with this name.
	ReadRole string
)

// Permit returns an [auth.Error] unless a caller may take an action in this state. It decides
// for each command at its place in the log, and for each read on the view that is read.
func (v *View) Permit(caller auth.Caller, action Action) error {
	if !v.auth.Enabled() {
		return nil
	}
	_, err := v.inspect(caller, action)
	return err
}

// inspect also returns how often it has searched the keys of leases.
func (v *View) inspect(caller auth.Caller, action Action) (probes int64, err error) {
	rights, err := v.auth.Admit(caller, needOf(action))
	if err != nil || rights.All() {
		return 0, err
	}
	i := inspection{view: v, rights: rights}
	if !i.allows(action) {
		err = auth.ErrDenied
	}
	return i.probes, err
}

func needOf(action Action) auth.Need {
	switch action := action.(type) {
	case auth.Need:
		return action
	case ReadLeaseKeys, ListLeases, ReadUser, ReadRole:
		return auth.NeedName
	case Op, *Grant, *Revoke, *Renew:
		return auth.NeedUser
	}
	return auth.NeedRoot
}

// An inspection holds one action against the rights of a caller who is not root.
type inspection struct {
	view   *View
	rights auth.Rights
	probes int64
	// writable has the leases with many probes that have passed, so that none is searched twice.
	writable map[int64]bool
}

func (i *inspection) allows(action Action) bool {
	switch a := action.(type) {
	case auth.Need, *Grant:
		return true
	case Op:
		return i.allowsOp(a)
	case *Revoke:
		return i.mayWriteLease(a.ID)
	case *Renew:
		return all(a.IDs, i.mayWriteLease)
	case ReadLeaseKeys:
		return i.coversLease(auth.Read, int64(a))
	case ListLeases:
		return all(i.view.Leases(), func(id int64) bool { return i.coversLease(auth.Read, id) })
	case ReadUser:
		return i.rights.Is(string(a))
	case ReadRole:
		return i.rights.Has(string(a))
	}
	return false
}

// allowsOp looks at both branches of a transaction, so a refusal tells nothing of its compares.
//
// A put that keeps a key's value or lease shows neither, and joins no key to a lease, so it needs no more than another.
func (i *inspection) allowsOp(op Op) bool {
	switch op := op.(type) {
	case *Range:
		return i.rights.Include(op.For(auth.Read))
	case *Put:
		return i.rights.Include(Span{Key: op.Key}.For(writing(op.PrevKV))) && i.mayWriteLease(op.Lease)
	case *Delete:
		return i.rights.Include(op.For(writing(op.PrevKV)))
	case *Txn:
		readable := func(c Compare) bool { return i.rights.Include(c.For(auth.Read)) }
		return all(op.If, readable) && all(op.Then, i.allowsOp) && all(op.Else, i.allowsOp)
	}
	return false
}

// For returns the permission that some access to the span takes.
func (s Span) For(access auth.Access) auth.Permission {
	return auth.Permission{Access: access, Key: s.Key, End: s.End}
}

func writing(prevKV bool) auth.Access {
	if prevKV {
		return auth.Read | auth.Write
	}
	return auth.Write
}

// mayWriteLease reports whether the caller may write every key of a lease. Whoever can renew
// or revoke one decides when its keys go, and whoever joins a key to it must be able to.
func (i *inspection) mayWriteLease(id int64) bool {
	if id == 0 || i.writable[id] {
		return true
	}
	const few = 2
	before := i.probes
	covered := i.coversLease(auth.Write, id)
	if covered && i.probes > before+few {
		if i.writable == nil {
			i.writable = map[int64]bool{}
		}
		i.writable[id] = true
	}
	return covered
}

// coversLease skips from each key that passes to the end of the permission that it passed
// by. So a lease with a million keys under one granted prefix takes two probes.
func (i *inspection) coversLease(access auth.Access, id int64) bool {
	for from := []byte(nil); ; {
		i.probes++
		key, found := i.view.firstHeld(id, from)
		if !found {
			return true
		}
		limit, ok := i.rights.Reach(access, key)
		if !ok || limit == nil {
			return ok
		}
		from = limit
	}
}

func all[T any](items []T, holds func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !holds(item) })
}
