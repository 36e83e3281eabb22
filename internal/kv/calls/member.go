package calls

import (
	"time"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
)

// A Context says whether a call or a task has been given up. It is of the kind that its
// Member knows how to wait on, which for a real one is a context.Context.
type Context interface{ Err() error }

// A Member is all that blocking code needs of one running member of the store. A method
// that takes a Context may block, and fails once that has ended.
type Member interface {
	Status() Status
	// Peers returns the applied membership, sorted by name. It includes this member.
	Peers() []Peer
	// Local has the store to itself while fn runs, so fn must be short and must not block.
	// The store may be out of date.
	Local(fn func(*store.Store))
	// LocalGet is Local for a lookup.
	LocalGet(l Lookup) (store.Result, error)
	// Synced reports whether the store is a state that the cluster has had. Once it does, it always will.
	Synced() bool
	// Full reports whether the store has a NOSPACE alarm, without waiting for it.
	Full() bool
	// Hold returns the store's latest.
	Hold() *store.Hold
	// Auth returns the store's latest users, roles and logins, without waiting for the store.
	Auth() *auth.State
	// Origin returns that of the member's own commands, other than its Quorum.
	Origin() machine.Origin

	// Read is Local, once the store has every write that was acknowledged before the call.
	Read(ctx Context, fn func(*store.Store)) error
	// Get is Read for a lookup.
	Get(ctx Context, l Lookup) (store.Result, error)
	// Propose has the cluster apply a request, and returns bytes for [ResultOf]. Unless
	// id is empty, the request runs once however often it is proposed under that id.
	Propose(ctx Context, id string, req store.Request) ([]byte, error)
	// AwaitReady waits until the member knows a leader, and can propose to it.
	AwaitReady(ctx Context) error
	// AwaitEvents returns the first events after a revision that one of the watches
	// selects. It returns none if that revision has been compacted away. It fails
	// once a watch's caller lacks the right to it.
	AwaitEvents(ctx Context, after int64, watches ...store.Watch) ([]store.Event, error)

	// Now reads the member's clock.
	Now() time.Time
	Sleep(ctx Context, d time.Duration) error
	// WithTimeout returns a context that ends with ctx, after d, or at cancel, which must be called.
	WithTimeout(ctx Context, d time.Duration) (_ Context, cancel func())
}

// A Locker is a mutex, or nothing where only one caller runs at a time.
type Locker interface {
	Lock()
	Unlock()
}

// Status is what a member knows of itself and its cluster.
type Status struct {
	ID               uint64
	Leads, HasLeader bool
	// Applied is the last slot that the member has applied, and Version the cluster's as of that.
	Applied uint64
	Version version.Number
	// Byzantine says that the engine expects lies.
	Byzantine bool
	// Diverged says that one of the member's snapshots has differed from an honest voter's.
	Diverged bool
	// Quarantine, unless nil, says why the member must not serve from its store.
	Quarantine error
}

// A Peer is one entry of the membership.
type Peer struct {
	ID    uint64
	Name  string
	Voter bool
}

// A StoreError is the store's refusal of a command or a read. Any other error means
// that the member could not get the store's answer.
type StoreError struct{ Err error }

func (e StoreError) Error() string { return e.Err.Error() }

// Unwrap returns the store's own error.
func (e StoreError) Unwrap() error { return e.Err }

// FromStore wraps an error of the store's, unless it is nil.
func FromStore(err error) error {
	if err == nil {
		return nil
	}
	return StoreError{err}
}

// ResultOf decodes the answer to a proposal.
func ResultOf(answer []byte, err error) (store.Result, error) {
	if err != nil {
		return store.Result{}, err
	}
	res, err := store.DecodeResult(answer)
	return res, FromStore(err)
}
