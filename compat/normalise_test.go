package compat

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"
)

// This file lists everything that the differential test lets differ. All else
// must be equal: each field of each reply, and each error's code and text.
//
// Normalised in replies:
//
//  1. Cluster id, member id and term belong to one cluster. Only whether they
//     are set is compared.
//  2. A lease id that the server chooses is arbitrary. It must be positive.
//  3. Remaining TTL is read off two clocks and rounded. It may differ by one
//     second, plus the time that the calls themselves took.
//  4. Leases, a lease's keys and alarms come out of etcd in the order of a map
//     or of expiry, and its API promises none. They are sorted.
//  5. The server chooses where to cut a RangeStream. The chunks are merged, as
//     the API tells clients to do; only the last may carry more than keys.
//  6. Timing decides how many whole revisions share a watch response, which
//     revision its header shows, and how watchers interleave. Each watcher's
//     events are compared as one sequence, and framingFault checks the
//     framing of every response by itself.
//  7. etcd drops a progress request while a watcher is catching up, so it is
//     asked until it answers. Synod is asked once.
//  8. etcd creates and cancels a watcher under its present revision, even if
//     events are owed. Synod must name the revision before the first of those.
//
// Never sent, because etcd's answer is undefined:
//
//  a. A sort by anything but key over more than maxSorted keys. Beyond that
//     size etcd's sort leaves ties in no particular order.
//  b. A put with ignore_value or ignore_lease after a delete in one Txn, or an
//     unknown alarm action. Either can crash etcd.
//  c. A request within some bytes of the size limit, which etcd applies after
//     adding a header of its own, of varying length.
//  d. A compaction or cancellation while events are on their way, or a progress
//     request that etcd would never answer: on a stream with no watcher, a
//     compacted one, or one that starts in the future.
//  e. The watch id -1, which means "no watcher" in replies.
//  f. A RangeStream with a sort target and no sort order. etcd sorts each chunk
//     by itself and resumes after the wrong key, so it loses and repeats keys.
//
// Leases do not expire during a sequence; lease_test.go covers expiry.

const maxSorted = 12

// normalise applies rules 1 and 4 to a reply.
func normalise(reply proto.Message) {
	if r, ok := reply.(interface{ GetHeader() *pb.ResponseHeader }); ok && r.GetHeader() != nil {
		h := r.GetHeader()
		h.ClusterId, h.MemberId, h.RaftTerm = min(h.ClusterId, 1), min(h.MemberId, 1), min(h.RaftTerm, 1)
	}
	switch r := reply.(type) {
	case *pb.LeaseLeasesResponse:
		slices.SortFunc(r.Leases, func(a, b *pb.LeaseStatus) int { return cmp.Compare(a.ID, b.ID) })
	case *pb.LeaseTimeToLiveResponse:
		slices.SortFunc(r.Keys, bytes.Compare)
	case *pb.AlarmResponse:
		slices.SortFunc(r.Alarms, func(a, b *pb.AlarmMember) int {
			return cmp.Or(cmp.Compare(a.MemberID, b.MemberID), cmp.Compare(a.Alarm, b.Alarm))
		})
	}
}

// normaliseChosenID applies rule 2.
func normaliseChosenID(reply *pb.LeaseGrantResponse) { reply.ID = min(reply.ID, 1) }

// normaliseTTL applies rule 3. slack is the time taken by this call and by the
// one that last renewed the lease.
func normaliseTTL(want, got *pb.LeaseTimeToLiveResponse, slack time.Duration) {
	apart := max(want.TTL-got.TTL, got.TTL-want.TTL)
	if want.TTL > 0 && apart <= 1+int64(slack.Round(time.Second).Seconds()) {
		got.TTL = want.TTL
	}
}

// normaliseOwed applies rule 8 to etcd's reply about a watcher that has been sent
// nothing from its start on.
func normaliseOwed(want *pb.WatchResponse, start int64) {
	if subject.Name != etcd.Name && start > 0 {
		want.Header.Revision = min(want.Header.Revision, max(start-1, 1))
	}
}

// mergeChunks applies rule 5. It reports whether the stream was well formed.
func mergeChunks(chunks []*pb.RangeResponse) (merged *pb.RangeResponse, ok bool) {
	merged = &pb.RangeResponse{}
	for _, chunk := range chunks {
		if merged.Header != nil || merged.More || merged.Count != 0 {
			return nil, false
		}
		proto.Merge(merged, chunk)
	}
	return merged, true
}
