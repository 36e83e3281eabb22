package compat

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/authpb"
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
//  9. A token is arbitrary. It must not be empty, and later calls use it.
// 10. A role's permissions with one first key come in no set order. They are sorted.
// 11. Of the calls of operators, locks and elections, only the text of a refusal
//     of the caller is compared here.
//
// Different on purpose, because etcd's answer is unsafe:
//
// 12. etcd validates the request of a caller with no valid token, and runs it if
//     it is a Txn that names no key. Synod must refuse that caller at once, with
//     the error that etcd gives it for a sound request.
// 13. etcd goes on sending events to a watcher that has lost its right. Synod
//     must end it just if etcd would refuse a new one, and for the same reason.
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
// Never sent, because Synod differs as docs/etcd.md says:
//
//  g. A grant of a range that a role has, beside another with the same first key.
//     etcd may keep both grants, so that narrowing one takes nothing away.
//  h. A new user with a hashed password, whom etcd gives the empty one; a hash that
//     is not bcrypt's; a password of over 72 bytes; an unknown type of permission.
//  i. Under PBFT, a password that is set by its hash.
//  j. More wrong passwords for one user than a member allows.
//  k. A call without the right under an alarm, which etcd reports first; an Observe
//     without the right, which etcd ends with no error.
//
// Leases do not expire during a sequence; lease_test.go covers expiry.

const maxSorted = 12

// normalise applies rules 1, 4, 9 and 10 to a reply.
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
	case *pb.AuthenticateResponse:
		if r.Token != "" {
			r.Token = "some"
		}
	case *pb.AuthRoleGetResponse:
		sortPermissions(r.Perm)
	case *pb.AlarmResponse:
		slices.SortFunc(r.Alarms, func(a, b *pb.AlarmMember) int {
			return cmp.Or(cmp.Compare(a.MemberID, b.MemberID), cmp.Compare(a.Alarm, b.Alarm))
		})
	}
}

func sortPermissions(all []*authpb.Permission) {
	slices.SortFunc(all, func(a, b *authpb.Permission) int {
		return cmp.Or(bytes.Compare(a.Key, b.Key), bytes.Compare(a.RangeEnd, b.RangeEnd))
	})
}

// turnedAwayFirst applies rule 12 to errors that differ.
func (s *sequence) turnedAwayFirst(r proto.Message, wantErr, gotErr error) bool {
	txn, isTxn := r.(*pb.TxnRequest)
	if gotErr == nil || refusalIn(wantErr) != nil || wantErr == nil && (!isTxn || namesKey(txn)) {
		return false
	}
	_, err := pb.NewMaintenanceClient(s.reference.Conn).Status(s.as.want.on(bounded(s.t)), &pb.StatusRequest{})
	return sameError(err, gotErr)
}

func namesKey(r *pb.TxnRequest) bool {
	return len(r.Compare) > 0 || slices.ContainsFunc(slices.Concat(r.Success, r.Failure), func(op *pb.RequestOp) bool {
		return op.GetRequestTxn() == nil || namesKey(op.GetRequestTxn())
	})
}

// mayDuplicate reports whether rule g forbids granting p to a role that holds some permissions.
func mayDuplicate(held []*authpb.Permission, p *authpb.Permission) bool {
	alike := slices.DeleteFunc(slices.Clone(held), func(h *authpb.Permission) bool { return !bytes.Equal(h.Key, p.Key) })
	return len(alike) > 1 && slices.ContainsFunc(alike, func(h *authpb.Permission) bool { return bytes.Equal(h.RangeEnd, p.RangeEnd) })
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
