package synod

import (
	"context"
	"errors"

	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/host"
)

// call hands a request to the replica and waits for its answer.
func (n *Node) call(ctx context.Context, request replica.Request) error {
	w := n.waiters.take(ctx)
	defer n.waiters.giveBack(w)
	request.Common().Caller = w

	if err := n.runner.Submit(ctx, request); errors.Is(err, host.ErrStopped) {
		return request.Abandoned(n.stopped())
	} else if err != nil {
		return request.Abandoned(err)
	}
	heard := w.wait()
	if heard == contextEnded {
		// Only the replica knows whether the request has left this member.
		// If it has halted, the waiter is told so.
		_ = n.runner.Submit(context.WithoutCancel(ctx), replica.Cancel{Request: request, Cause: ctx.Err()})
		heard = <-w.news
	}
	if heard == replicaHalted {
		return request.Abandoned(n.stopped())
	}
	return request.Common().Err
}
