package etcdapi

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/etcdapi/response"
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
	share    *member.Share // of the responses that are being built
	backlog  backlog
}

// responseOverhead is what gRPC holds for a message in its queue, besides its bytes.
const responseOverhead = 512

// A backlog is the responses of a stream that gRPC has yet to write. While that is full, the
// stream reads no events. So one that is not read holds little, and one that is slow gets fewer, larger responses.
type backlog struct {
	bytes   atomic.Int64
	drained chan struct{} // has a value when it may no longer be full
}

func (b *backlog) isFull() bool { return b.bytes.Load() >= member.WatchBudget }

func (b *backlog) add(e *encoded) {
	size := int64(e.parts.Len() + responseOverhead)
	b.bytes.Add(size)
	e.written = func() {
		if b.bytes.Add(-size)+size >= member.WatchBudget {
			select {
			case b.drained <- struct{}{}:
			default:
			}
		}
	}
}

func (s watchService) Watch(client pb.Watch_WatchServer) error {
	ctx := client.Context()
	if s.Member.AwaitSynced(ctx) != nil {
		return ended(ctx)
	}
	c := &watchCall{backend: s.backend, client: client, backlog: backlog{drained: make(chan struct{}, 1)}}
	leaveUncompressed(ctx)
	c.watchers, c.woken = s.Member.Watch(calls.WatchClient{Admit: c.admitEvents, Send: c.send})
	defer c.watchers.Close()
	requests, failed := receive(ctx, client.Recv, 0)
	// Clients that connected together should not all be told at once.
	ticker := time.NewTicker(s.cfg.ProgressInterval + rand.N(s.cfg.ProgressInterval/10+1))
	defer ticker.Stop()
	for {
		var err error
		woken, tick, drained := c.woken, ticker.C, (<-chan struct{})(nil)
		if c.backlog.isFull() { // a tick waits too, or its notices would pile up
			woken, tick, drained = nil, nil, c.backlog.drained
		}
		select {
		case req, ok := <-requests:
			if !ok {
				requests = nil // the watchers outlive the client's half of the stream
				continue
			}
			err = c.handle(req)
		case <-drained:
		case <-woken:
			err = c.watchers.Deliver()
		case <-tick:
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

// errNoRoomForEvents has the code on which a client resumes its watches.
var errNoRoomForEvents = status.Error(codes.Unavailable, "synod: this member has had no room for the watch's next events; resume it")

func (c *watchCall) admitEvents(w store.Weight) (err error) {
	ctx := c.client.Context()
	if c.share, err = c.Events.Reserve(ctx, w); err != nil {
		return cmp.Or(ended(ctx), errNoRoomForEvents)
	}
	return nil
}

func (c *watchCall) send(responses []store.WatchResponse) error {
	share := c.share
	c.share = nil
	for i := range responses {
		r := &responses[i]
		e := &encoded{parts: response.Watch(c.headerAt(r.Revision), r, refusals[r.Refusal]), events: len(r.Events)}
		e.share, e.coversNext = share, i+1 < len(responses)
		c.backlog.add(e)
		if err := c.client.SendMsg(e); err != nil {
			share.Release()
			return err
		}
	}
	return nil
}
