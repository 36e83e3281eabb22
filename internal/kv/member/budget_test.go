package member

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testkit"
)

type connKey struct{}

func fromPort(ctx context.Context, port int) context.Context {
	return context.WithValue(ctx, connKey{}, Client{Conn: fmt.Sprint(":", port)})
}

func clientOf(call context.Context) Client { return call.Value(connKey{}).(Client) }

func TestAClientThatDoesNotReadHoldsUpItselfAlone(t *testing.T) {
	b := newReplyBudget(time.Millisecond, clientOf)
	unread := testkit.Value(b.Reserve(fromPort(t.Context(), 1), 2*largePoolBytes))
	testkit.Value(b.Reserve(fromPort(t.Context(), 2), largePoolBytes)).Release()
	testkit.Same(t, "room on its own connection", b.large.conns[":1"].TryAcquire(1), false)
	unread.Release()
	testkit.Same(t, "all given back", []bool{b.Conns() == 0, b.large.member.TryAcquire(largePoolBytes)}, []bool{true, true})
}

// Kubernetes reads a key in each update that meets a conflict, and has seconds to do it in.
func TestAReplyOfOneKeyWaitsForNoStalledConnection(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	b := newReplyBudget(time.Hour, clientOf)
	defer testkit.Value(b.Reserve(fromPort(ctx, 1), largePoolBytes)).Release()
	for range b.medium.connBytes / mediumReplyBytes {
		defer testkit.Value(b.Reserve(fromPort(ctx, 1), mediumReplyBytes)).Release()
	}
	testkit.Same(t, "room on the stalled connection", b.medium.conns[":1"].TryAcquire(1), false)
	testkit.Value(b.Reserve(fromPort(ctx, 2), 3<<19)).Release()
}
