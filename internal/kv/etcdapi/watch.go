package etcdapi

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/metadata"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
)

// fragmentBytes is what a message has for events, after its header. It does not rise with
// the limit on requests, since most clients take 4 MiB unless they are told otherwise.
func (c Config) fragmentBytes() int {
	return min(c.MaxRequestBytes, DefaultMaxRequestBytes) + messageSlack - 128
}

// refusals has etcd's words for the reasons to refuse a watcher.
var refusals = map[error]string{
	store.ErrCompacted:       rpctypes.ErrCompacted.Error(),
	store.ErrEmptySpan:       "mvcc: watcher range is empty",
	store.ErrWatcherExists:   "mvcc: duplicate watch ID provided on the WatchStream",
	store.ErrTooManyWatchers: "synod: " + store.ErrTooManyWatchers.Error(),
	auth.ErrAnonymous:        rpctypes.ErrGRPCUserEmpty.Error(),
	auth.ErrInvalidToken:     rpctypes.ErrGRPCInvalidAuthToken.Error(),
	auth.ErrDenied:           rpctypes.ErrGRPCPermissionDenied.Error(),
}

type watchService struct {
	pb.UnimplementedWatchServer
	*backend
}

// A watchCall is one client stream. A single goroutine handles its requests and
// sends its responses, which keeps them in order.
type watchCall struct {
	*backend
	client   pb.Watch_WatchServer
	watchers *calls.WatchStream
	woken    <-chan struct{}
}

func (s watchService) Watch(client pb.Watch_WatchServer) error {
	ctx := client.Context()
	if s.Member.AwaitSynced(ctx) != nil {
		return ended(ctx)
	}
	c := &watchCall{backend: s.backend, client: client}
	c.watchers, c.woken = s.Member.Watch(c.send)
	defer c.watchers.Close()
	requests, failed := receive(ctx, client.Recv, 0)
	// Clients that connected together should not all be told at once.
	ticker := time.NewTicker(s.cfg.ProgressInterval + rand.N(s.cfg.ProgressInterval/10+1))
	defer ticker.Stop()
	for {
		var err error
		select {
		case req, ok := <-requests:
			if !ok {
				requests = nil // the watchers outlive the client's half of the stream
				continue
			}
			err = c.handle(req)
		case <-c.woken:
			err = c.watchers.Deliver()
		case <-ticker.C:
			c.watchers.Tick()
		case err = <-failed:
		case <-ctx.Done():
			err = ended(ctx)
		}
		if err != nil {
			return err
		}
	}
}

// handle ignores a request of an unknown kind, as etcd does.
func (c *watchCall) handle(req *pb.WatchRequest) error {
	switch r := req.RequestUnion.(type) {
	case *pb.WatchRequest_CreateRequest:
		return c.create(r.CreateRequest)
	case *pb.WatchRequest_CancelRequest:
		return c.watchers.Cancel(r.CancelRequest.GetWatchId())
	case *pb.WatchRequest_ProgressRequest:
		return c.watchers.RequestProgress()
	}
	return nil
}

// create asks anew who calls, since the token may have expired while the stream was open.
func (c *watchCall) create(r *pb.WatchCreateRequest) error {
	ctx := c.client.Context()
	id, err := c.identify(ctx)
	if err != nil {
		return memberError(err)
	}
	if member.IdentityOf(ctx).IsConfirmed() { // one barrier serves all the watchers of a stream
		id.Caller = id.Confirmed()
	}
	w := parseWatch(r, c.cfg.fragmentBytes())
	w.JoinsFragments = isGoClient(ctx)
	if w.Caller, err = (calls.Call{Member: c.Member.Port(), Context: ctx, Identity: id}).Watcher(w.Span); err != nil {
		return memberError(err)
	}
	return c.watchers.Create(w)
}

// isGoClient reports whether a call comes from etcd's Go client, which states its version in each.
func isGoClient(ctx context.Context) bool {
	return len(metadata.ValueFromIncomingContext(ctx, rpctypes.MetadataClientAPIVersionKey)) > 0
}

func parseWatch(r *pb.WatchCreateRequest, fragmentBytes int) store.Watch {
	w := store.Watch{
		Span: store.Span{Key: r.GetKey(), End: r.GetRangeEnd()},
		ID:   r.GetWatchId(), Start: r.GetStartRevision(),
		NoPut:    slices.Contains(r.GetFilters(), pb.WatchCreateRequest_NOPUT),
		NoDelete: slices.Contains(r.GetFilters(), pb.WatchCreateRequest_NODELETE),
		PrevKV:   r.GetPrevKv(), ProgressNotify: r.GetProgressNotify(),
	}
	if r.GetFragment() {
		w.FragmentBytes = fragmentBytes
	}
	if len(w.Key) == 0 {
		w.Key = []byte{0} // the least key there can be
	}
	return w
}

func (c *watchCall) send(r *store.WatchResponse) error {
	return c.client.Send(&pb.WatchResponse{
		Header: c.header(r.Revision), WatchId: r.ID, Events: watchEvents(r.Events), Fragment: r.Fragment,
		Created: r.Created, Canceled: r.Canceled, CancelReason: refusals[r.Refusal], CompactRevision: r.CompactRevision,
	})
}

func watchEvents(events []store.Event) []*mvccpb.Event {
	out := make([]*mvccpb.Event, len(events))
	for i := range events {
		e := &events[i]
		out[i] = &mvccpb.Event{Kv: keyValue(&e.KV)}
		if e.KV.Version == 0 {
			out[i].Type = mvccpb.Event_DELETE
		}
		if e.Prev.Version != 0 {
			out[i].PrevKv = keyValue(&e.Prev)
		}
	}
	return out
}
