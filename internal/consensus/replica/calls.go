package replica

import (
	"errors"
	"fmt"
	"slices"
)

// What became of a failed request. Each failed Proposal matches exactly one.
var (
	ErrNotApplied     = errors.New("not applied")
	ErrOutcomeUnknown = errors.New("outcome unknown")
	ErrResultLost     = errors.New("applied, but the result was too large to keep")
)

// Why a request failed, or the member halted.
var (
	ErrBusy          = errors.New("too many requests are waiting")
	ErrTooLarge      = errors.New("the request is too large")
	ErrIDReused      = errors.New("the request id was used for a different command")
	ErrNotPermitted  = errors.New("this node is not one of the cluster's writers")
	ErrInvalidChange = errors.New("invalid change")
	ErrStopped       = errors.New("the member has stopped")
	ErrRemoved       = errors.New("the member was removed from its cluster")
	ErrMisplaced     = errors.New("the member is at the wrong address")
	ErrDamaged       = errors.New("the data directory is damaged")
	ErrDataLost      = errors.New("too many members have lost their data")

	errSessionEnded = errors.New("the member's session was ended")
)

// NotApplied returns an error that matches ErrNotApplied and the cause.
func NotApplied(cause error) error { return fmt.Errorf("%w: %w", ErrNotApplied, cause) }

// OutcomeUnknown returns an error that matches ErrOutcomeUnknown and the cause.
func OutcomeUnknown(cause error) error { return fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause) }

// A Request is an event from a local caller: a *Proposal, *Read,
// *Reconfiguration, *LeadershipTransfer or *Snapshot. It comes back as an output, with its
// answer filled in, and until then belongs to the replica.
type Request interface {
	Common() *Call
	// Abandoned returns the answer for a request that ends now. Others may call
	// it only while the replica does not have the request, or has halted.
	Abandoned(cause error) error
}

// Call is the part that every Request has.
type Call struct {
	// Caller is for whoever made the request, to find the way back by.
	Caller any
	Err    error

	answered bool
}

// Common returns c.
func (c *Call) Common() *Call { return c }

// Cancel is an event that asks for a request's answer at once. If that is a
// failure, it matches Cause.
type Cancel struct {
	Request Request
	Cause   error
}

// Stop is an event that makes the replica seal its journal and halt with
// ErrStopped.
type Stop struct{}

func (r *Replica) answer(request Request, err error) {
	if c := request.Common(); !c.answered {
		c.answered, c.Err = true, err
		r.Out.Output(request)
	}
}

func (r *Replica) cancel(c Cancel) {
	if !c.Request.Common().answered {
		r.answer(c.Request, c.Request.Abandoned(c.Cause))
		r.cancelled = true
	}
}

// dropCancelled frees the places of requests whose callers have gone.
func (r *Replica) dropCancelled() {
	if r.cancelled {
		r.cancelled = false
		r.proposals.dropAnswered()
		r.reads.dropAnswered()
	}
}

func unanswered[T Request](requests []T) []T {
	return slices.DeleteFunc(requests, func(request T) bool { return request.Common().answered })
}
