package command

import (
	"context"
	"errors"
)

// A Lifetime lasts until a signal arrives or a member fails.
type Lifetime struct {
	Ctx    context.Context
	Cancel context.CancelCauseFunc
}

// failureError tells a member's failure apart from a signal, as a lifetime's cause.
type failureError struct{ error }

// NewLifetime returns one that ends with a signal's context at the latest.
func NewLifetime(signalled context.Context) Lifetime {
	ctx, cancel := context.WithCancelCause(signalled)
	return Lifetime{ctx, cancel}
}

// Fail ends the lifetime, unless it has ended.
func (l Lifetime) Fail(err error) { l.Cancel(failureError{err}) }

// Wait returns nil after a signal, and otherwise the first failure.
func (l Lifetime) Wait() error {
	<-l.Ctx.Done()
	if failure, ok := errors.AsType[failureError](context.Cause(l.Ctx)); ok {
		return failure.error
	}
	return nil
}
