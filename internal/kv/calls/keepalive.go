package calls

import (
	"errors"
	"time"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/store"
)

// A KeepAliveStream is a client's stream of keep-alives, each of which names a lease.
type KeepAliveStream interface {
	// Receive waits for the next keep-alive. It reports false if there will be none.
	Receive() (lease int64, ok bool)
	// Waiting returns how many keep-alives Receive would return at once.
	Waiting() int
	// Send answers one, with a TTL of zero if there is no such lease. It reports false if the stream is broken.
	Send(revision, lease, ttl int64) (ok bool)
}

// KeepAlives serves streams of keep-alives.
type KeepAlives struct {
	Member Member
	// Identity must be permitted to renew each lease, or the stream ends there.
	Identity Identity
	// Batch is the most renewals in one command, and Timeout the longest wait for one command.
	Batch   int
	Timeout time.Duration
}

// Serve returns when the stream ends, or with the error of a proposal. It proposes, as one
// command, the keep-alives that arrived while the last command was under way. So they are
// answered in order, and a stream with many leases does not pay a round trip for each.
func (k KeepAlives) Serve(ctx Context, stream KeepAliveStream) error {
	for {
		leases := k.gather(stream)
		if len(leases) == 0 {
			return nil
		}
		if open, err := k.renew(ctx, stream, leases); !open {
			return err
		}
	}
}

// renew reports whether the stream goes on. If a batch is denied it takes the leases one
// by one, so that those before the forbidden one are renewed, as they are in etcd.
func (k KeepAlives) renew(ctx Context, stream KeepAliveStream, leases []int64) (open bool, err error) {
	res, err := Call{Member: k.Member, Context: ctx, Identity: k.Identity}.ProposeWithin(k.Timeout, &store.Renew{IDs: leases})
	if errors.Is(err, auth.ErrDenied) && len(leases) > 1 {
		for open = true; open && len(leases) > 0; leases = leases[1:] {
			open, err = k.renew(ctx, stream, leases[:1])
		}
		return open, err
	}
	for _, renewed := range res.Results {
		if !stream.Send(res.Revision, renewed.Lease, renewed.TTL) {
			return false, nil
		}
	}
	return err == nil, err
}

// gather waits for one keep-alive, and takes those that are behind it.
func (k KeepAlives) gather(stream KeepAliveStream) (leases []int64) {
	for len(leases) == 0 || len(leases) < k.Batch && stream.Waiting() > 0 {
		lease, ok := stream.Receive()
		if !ok {
			return nil
		}
		leases = append(leases, lease)
	}
	return leases
}
