package compat

import (
	"maps"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod/internal/testing/testcluster"
)

const (
	// nearFuture is how far ahead a watcher may start and be waited for.
	nearFuture = 20
	// anchorID is a watcher that every stream keeps, since etcd answers no
	// progress request on an empty one.
	anchorID    = 1000
	maxWatchers = 12 // on one stream
)

// A streamPair is a watch stream to etcd and its twin to the subject.
type streamPair struct {
	want, got *watchStream
	member    *testcluster.Member
	watchers  map[int64]*pb.WatchCreateRequest // the live ones, by id
}

func (s *sequence) openStreams() {
	for _, m := range s.cluster.Members {
		s.watch(s.openStream(m), &pb.WatchCreateRequest{Key: keys[1], WatchId: anchorID})
	}
}

func (s *sequence) openStream(m *testcluster.Member) *streamPair {
	p := &streamPair{member: m, watchers: map[int64]*pb.WatchCreateRequest{}}
	p.want = openWatchStream(s, etcd.Name, s.reference, s.as.want, p.watchers)
	p.got = openWatchStream(s, subject.Name, m, s.as.got, p.watchers)
	s.streams = append(s.streams, p)
	return p
}

func (s *sequence) closeStreams() {
	s.settle()
	s.dropStreams()
}

func (s *sequence) dropStreams() {
	for _, p := range s.streams {
		p.want.close()
		p.got.close()
	}
	s.streams = nil
}

// control sends a request on both streams, and returns the replies to it. If it is
// about a watcher that has been sent nothing, owedFrom is that watcher's start.
func (s *sequence) control(p *streamPair, r *pb.WatchRequest, owedFrom int64) []*pb.WatchResponse {
	must(s.t, p.member.Ready(bounded(s.t)))
	s.reached.fields(r.ProtoReflect())
	want, got := p.want.control(r), p.got.control(r)
	if len(want) != len(got) {
		s.fatalf("replies differ for %s\netcd: %v\n%s: %v", describe(r), want, p.member.Name, got)
	}
	for i := range want {
		s.revision = max(s.revision, want[i].Header.Revision)
		normaliseOwed(want[i], owedFrom)
		s.equal(r, want[i], got[i])
		s.reached.fields(want[i].ProtoReflect())
	}
	return want
}

func createRequest(r *pb.WatchCreateRequest) *pb.WatchRequest {
	return &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: r}}
}

func (s *sequence) watch(p *streamPair, r *pb.WatchCreateRequest) {
	if len(p.watchers) >= maxWatchers {
		s.settle()
		for _, id := range slices.Sorted(maps.Keys(p.watchers)) {
			if id != anchorID && s.oneIn(2) {
				s.cancel(p, id)
			}
		}
	}
	created := s.control(p, createRequest(r), r.StartRevision)[0]
	if created.Canceled {
		s.reached["watch refused: "+created.CancelReason]++
		return
	}
	p.watchers[created.WatchId] = r
	switch {
	case r.StartRevision > s.revision+nearFuture:
		s.cancel(p, created.WatchId)
	case r.StartRevision > s.revision:
		s.reached[futureWatch]++
	case r.StartRevision == 0:
	case r.StartRevision < s.compacted:
		want := p.want.awaitCompacted()
		s.equal(r, want, p.got.awaitCompacted())
		s.reached.fields(want.ProtoReflect())
		s.cancelOwed(p, created.WatchId, r.StartRevision)
	default:
		s.reached[pastWatch]++
	}
}

func (s *sequence) cancel(p *streamPair, id int64) { s.cancelOwed(p, id, 0) }

func (s *sequence) cancelOwed(p *streamPair, id, owedFrom int64) {
	s.control(p, &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CancelRequest{CancelRequest: &pb.WatchCancelRequest{WatchId: id}}}, owedFrom)
	delete(p.watchers, id)
}

// cancelAny cancels a watcher, which may not exist, or sends an empty request.
func (s *sequence) cancelAny(p *streamPair) {
	id := pick(s.generator, append(slices.Sorted(maps.Keys(p.watchers)), 0, 999)...)
	if id == anchorID {
		s.control(p, &pb.WatchRequest{}, 0)
		return
	}
	s.settle()
	s.cancel(p, id)
}

// settle waits until every watcher on both sides has been sent all that there
// is, and compares what they got. The answer to a progress request marks that
// moment, so an answer that overtook an event shows up as a missing event.
func (s *sequence) settle() {
	defer s.actAs(s.logins[root])()
	// A new revision tells this round's answers from late ones of the last.
	target := s.revision + 1
	for _, p := range s.streams {
		for _, w := range p.watchers {
			target = max(target, w.StartRevision)
		}
	}
	for s.revision < target {
		s.put(&pb.PutRequest{Key: pick(s.generator, keys...), Value: s.value()})
	}
	for _, p := range s.streams {
		must(s.t, p.member.Ready(bounded(s.t)))
		s.equal(progressRequest, p.want.awaitProgress(s.revision), p.got.awaitProgress(s.revision))
		s.reached.fields(progressRequest.ProtoReflect())
		s.compareEvents(p)
	}
}

func (s *sequence) compareEvents(p *streamPair) {
	for _, id := range slices.Sorted(maps.Keys(p.watchers)) {
		want, got := p.want.takeEvents(id), p.got.takeEvents(id)
		s.equal(p.watchers[id], want, got)
		s.reached.fields(want.ProtoReflect())
	}
	for _, w := range []*watchStream{p.want, p.got} {
		if len(w.events) > 0 || len(w.compacted) > 0 {
			s.fatalf("%s sent what no watcher asked for: events for %v, cancellations %v", w.system, slices.Sorted(maps.Keys(w.events)), w.compacted)
		}
	}
}
