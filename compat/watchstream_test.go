package compat

import (
	"context"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"

	"github.com/synod/synod/internal/testing/testcluster"
)

var (
	progressRequest = &pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: &pb.WatchProgressRequest{}}}

	// fence is always refused. Requests are answered in order, so its refusal
	// shows that the request before it has had all the replies it will get.
	fence = createRequest(&pb.WatchCreateRequest{Key: []byte("b"), RangeEnd: []byte("a")})
)

// A watchStream is one side's stream. It sorts what arrives by kind and by
// watcher, since the order between those is a matter of timing.
type watchStream struct {
	s        *sequence
	system   string
	stream   pb.Watch_WatchClient
	close    context.CancelFunc
	incoming chan *pb.WatchResponse
	err      error // why incoming was closed

	watchers  map[int64]*pb.WatchCreateRequest
	replies   []*pb.WatchResponse // to creations and cancellations
	compacted []*pb.WatchResponse
	progress  *pb.WatchResponse // the latest answer to a progress request
	events    map[int64][]*pb.WatchResponse
}

func openWatchStream(s *sequence, system string, m *testcluster.Member, as token, watchers map[int64]*pb.WatchCreateRequest) *watchStream {
	ctx, cancel := context.WithCancel(s.t.Context())
	w := &watchStream{
		s: s, system: system, close: cancel, watchers: watchers,
		incoming: make(chan *pb.WatchResponse, 1024),
		events:   map[int64][]*pb.WatchResponse{},
	}
	var err error
	w.stream, err = pb.NewWatchClient(m.Conn).Watch(as.on(ctx))
	must(s.t, err)
	go w.receive(ctx)
	return w
}

func (w *watchStream) receive(ctx context.Context) {
	defer close(w.incoming)
	for {
		var r *pb.WatchResponse
		if r, w.err = w.stream.Recv(); w.err != nil {
			return
		}
		select {
		case w.incoming <- r:
		case <-ctx.Done():
			return
		}
	}
}

// await takes responses until done reports true. At each tick of nudge, which
// may be nil, it asks for progress.
func (w *watchStream) await(what string, nudge <-chan time.Time, done func() bool) {
	deadline := time.After(waitTimeout)
	for !done() {
		select {
		case r, ok := <-w.incoming:
			if !ok {
				w.s.fatalf("%s ended a watch stream: %v", w.system, w.err)
			}
			w.file(r)
		case <-nudge:
			must(w.s.t, w.stream.Send(progressRequest))
		case <-deadline:
			w.s.fatalf("%s never sent %s; its last progress was %v", w.system, what, w.progress)
		}
	}
}

func (w *watchStream) file(r *pb.WatchResponse) {
	switch {
	case r.CompactRevision != 0:
		w.compacted = append(w.compacted, r)
	case r.Created || r.Canceled:
		w.replies = append(w.replies, r)
	case r.WatchId == -1:
		w.progress = r
	default:
		w.events[r.WatchId] = append(w.events[r.WatchId], r)
	}
}

// control sends r and returns the replies to it.
func (w *watchStream) control(r *pb.WatchRequest) []*pb.WatchResponse {
	must(w.s.t, w.stream.Send(r))
	must(w.s.t, w.stream.Send(fence))
	least := 1
	if r.GetCreateRequest() != nil {
		least++
	}
	w.replies = nil
	w.await("a reply to "+describe(r), nil, func() bool {
		return len(w.replies) >= least && w.replies[len(w.replies)-1].Created
	})
	return w.replies[:len(w.replies)-1]
}

func (w *watchStream) awaitCompacted() *pb.WatchResponse {
	w.await("the end of a compacted watch", nil, func() bool { return len(w.compacted) > 0 })
	r := w.compacted[0]
	w.compacted = w.compacted[1:]
	return r
}

func (w *watchStream) awaitProgress(revision int64) *pb.WatchResponse {
	var nudge <-chan time.Time
	if w.system == etcd.Name {
		nudge = time.Tick(10 * time.Millisecond)
	}
	must(w.s.t, w.stream.Send(progressRequest))
	w.await("progress", nudge, func() bool { return w.progress.GetHeader().GetRevision() >= revision })
	return w.progress
}

// takeEvents joins the responses that a watcher has had since the last call.
func (w *watchStream) takeEvents(id int64) *pb.WatchResponse {
	joined := &pb.WatchResponse{WatchId: id}
	var previous *pb.WatchResponse
	for _, r := range w.events[id] {
		if fault := framingFault(w.watchers[id], previous, r); fault != "" {
			w.s.fatalf("%s sent %s to %s", w.system, fault, describe(w.watchers[id]))
		}
		if w.system != etcd.Name && previous != nil && previous.Header.Revision >= r.Events[0].Kv.ModRevision {
			w.s.fatalf("%s sent a header of revision %d ahead of an event to %s", w.system, previous.Header.Revision, describe(w.watchers[id]))
		}
		if r.Fragment {
			w.s.reached["fragment from "+w.system]++
		}
		joined.Events, joined.Fragment = append(joined.Events, r.Events...), r.Fragment
		previous = r
	}
	delete(w.events, id)
	return joined
}

// framingFault says what is wrong with the way r packs its events, if anything.
func framingFault(watcher *pb.WatchCreateRequest, previous, r *pb.WatchResponse) string {
	last := func(r *pb.WatchResponse) int64 { return r.Events[len(r.Events)-1].Kv.GetModRevision() }
	switch {
	case len(r.Events) == 0:
		return "an empty response"
	case !r.Fragment && r.Header.GetRevision() < last(r):
		return "a header older than its events"
	case r.Header.ClusterId == 0 || r.Header.MemberId == 0 || r.Header.RaftTerm == 0:
		return "an incomplete header"
	case r.Fragment && !watcher.Fragment:
		return "an unwanted fragment"
	case watcher.Fragment && len(r.Events) > 1 && proto.Size(r) > maxMessageBytes:
		return "an oversized response"
	case previous != nil && !previous.Fragment && last(previous) >= r.Events[0].Kv.GetModRevision():
		return "one revision in two responses"
	}
	return ""
}
