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
	own      bool // the replica has made it, so its answer goes nowhere
}

// Common returns c.
func (c *Call) Common() *Call { return c }

// Abandoned implements Request, for one that changes no state.
func (*Call) Abandoned(cause error) error { return cause }

// A writeCall is the Call of a request that may take effect once it has been sent.
type writeCall struct {
	Call
	sent bool
}

// Abandoned implements Request.
func (c *writeCall) Abandoned(cause error) error {
	if c.sent {
		return OutcomeUnknown(cause)
	}
	return NotApplied(cause)
}

// Cancel is an event that asks for a request's answer at once. If that is a
// failure, it matches Cause.
type Cancel struct {
	Request Request
	Cause   error
}

// Stop is an event that makes the replica seal its journal and halt with
// ErrStopped.
type Stop struct{}

func (c *core) answer(request Request, err error) {
	if call := request.Common(); !call.answered {
		if call.answered, call.Err = true, err; !call.own {
			c.Out.Output(request)
		}
	}
}

// cancel ends requests at once. Their parts drop them at the next Flush.
func cancel[T Request](c *core, cause error, requests ...T) {
	for _, request := range requests {
		if !request.Common().answered {
			c.answer(request, request.Abandoned(cause))
			c.cancelled = true
		}
	}
}

// refuseWaiting ends the proposals and reads of a member that has gone into quarantine.
func (r *Replica) refuseWaiting(err error) {
	r.publish() // first, so that a refused caller sees why in the status
	r.proposals.cancelAll(err)
	r.reads.cancelAll(err)
	r.WakeAt(r.Now) // to drop them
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

// enlist adds an operator's request to those that wait, or refuses it.
func enlist[T Request](c *core, waiting []T, request T) []T {
	if waiting = unanswered(waiting); len(waiting) < c.cfg.Limits.AdminCalls {
		return append(waiting, request)
	}
	c.answer(request, request.Abandoned(ErrBusy))
	return waiting
}
