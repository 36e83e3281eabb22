package compat

import (
	"bytes"
	"maps"
	"math"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod/internal/testing/testcluster"
)

const maxLeaseTTL = 9_000_000_000

// anyStep takes one step of any kind.
func (s *sequence) anyStep() {
	switch n := s.IntN(1000); {
	case n < 40:
		s.watch(pick(s.generator, s.streams...), s.watchRequest())
	case n < 55:
		s.cancelAny(pick(s.generator, s.streams...))
	case n < 60:
		s.settle()
	case n < 72:
		s.compact()
	case n < 78:
		s.underAlarm()
	case n < 81:
		s.oversized()
	case n < 83:
		s.largeValues()
	default:
		s.plainStep()
	}
}

// plainStep takes a step that does not depend on the state of the watchers.
func (s *sequence) plainStep() {
	switch n := s.IntN(100); {
	case n < 25:
		s.put(s.putRequest())
	case n < 45:
		s.get(s.rangeRequest())
	case n < 52:
		s.getStream(s.rangeRequest())
	case n < 56:
		exchange(s, s.anyMember(), deleteRPC, s.deleteRequest())
	case n < 86:
		r := s.txnRequest()
		exchange(s, s.memberFor(isSerializable(r)), txnRPC, r)
	default:
		s.leaseStep()
	}
}

func (s *sequence) memberFor(serializable bool) *testcluster.Member {
	if serializable {
		return s.currentMember()
	}
	return s.anyMember()
}

// isSerializable reports whether r holds nothing but serializable reads.
func isSerializable(r *pb.TxnRequest) bool {
	for _, ops := range [][]*pb.RequestOp{r.Success, r.Failure} {
		for _, op := range ops {
			if !op.GetRequestRange().GetSerializable() {
				return false
			}
		}
	}
	return true
}

func (s *sequence) put(r *pb.PutRequest) { exchange(s, s.anyMember(), putRPC, r) }

func (s *sequence) get(r *pb.RangeRequest) { exchange(s, s.memberFor(r.Serializable), rangeRPC, r) }

func (s *sequence) getStream(r *pb.RangeRequest) {
	if r.SortOrder == pb.RangeRequest_NONE {
		r.SortTarget = pb.RangeRequest_KEY
	}
	if len(exchange(s, s.memberFor(r.Serializable), rangeStreamRPC, r).GetKvs()) > 0 {
		s.reached[streamedRange]++
	}
}

func (s *sequence) compact() {
	s.settle()
	r := &pb.CompactionRequest{Revision: s.anyRevision(), Physical: s.oneIn(2)}
	if exchange(s, s.anyMember(), compactRPC, r) == nil {
		return
	}
	s.compacted = r.Revision
	// The repeat is refused, but only once etcd has finished removing history.
	exchange(s, s.anyMember(), compactRPC, &pb.CompactionRequest{Revision: r.Revision, Physical: true})
	if len(s.streams) > 0 && s.oneIn(2) {
		s.watch(s.streams[0], &pb.WatchCreateRequest{
			Key: []byte{0}, RangeEnd: []byte{0}, StartRevision: r.Revision - s.Int64N(2), PrevKv: s.oneIn(2),
		})
	}
}

func (s *sequence) leaseStep() {
	switch id := s.lease(); s.IntN(14) {
	case 0, 1, 2, 3:
		if id == 0 {
			s.grantAnyID()
		} else {
			s.grant(id, pick[int64](s.generator, 3600, 7200, 86400, maxLeaseTTL, maxLeaseTTL+1, math.MaxInt64))
		}
	case 4:
		s.grantBriefly()
	case 5:
		exchange(s, s.anyMember(), revokeRPC, &pb.LeaseRevokeRequest{ID: id})
	case 6, 7:
		s.keepAlive(id)
	case 8, 9:
		exchange(s, s.currentMember(), leasesRPC, &pb.LeaseLeasesRequest{})
	default:
		r := &pb.LeaseTimeToLiveRequest{ID: id, Keys: !s.oneIn(3)}
		if want, got, ok := send(s, s.currentMember(), timeToLiveRPC, r); ok {
			normaliseTTL(want, got, s.took+s.renewal[id])
			s.equal(r, want, got)
		}
	}
}

func (s *sequence) grant(id, ttl int64) {
	if exchange(s, s.anyMember(), grantRPC, &pb.LeaseGrantRequest{ID: id, TTL: ttl}) != nil {
		s.renewal[id] = s.took
	}
}

func (s *sequence) keepAlive(id int64) {
	if exchange(s, s.currentMember(), keepAliveRPC, &pb.LeaseKeepAliveRequest{ID: id}) != nil {
		s.renewal[id] = s.took
	}
}

// grantAnyID lets each side choose an id, which it must then know.
func (s *sequence) grantAnyID() {
	r := &pb.LeaseGrantRequest{TTL: 3600}
	want, got, ok := send(s, s.anyMember(), grantRPC, r)
	if !ok {
		return
	}
	_, err := revokeRPC(s.as.want.on(bounded(s.t)), s.reference.Conn, &pb.LeaseRevokeRequest{ID: want.ID})
	must(s.t, err)
	if _, err := revokeRPC(s.as.got.on(bounded(s.t)), s.anyMember().Conn, &pb.LeaseRevokeRequest{ID: got.ID}); err != nil {
		s.fatalf("revoking lease %d, whose id the server chose: %v", got.ID, err)
	}
	normaliseChosenID(want)
	normaliseChosenID(got)
	s.equal(r, want, got)
}

// grantBriefly asks for a TTL around the least one.
func (s *sequence) grantBriefly() {
	const id = leaseIDs + 1
	s.grant(id, pick[int64](s.generator, math.MinInt64, -1, 0, 1, 2, 3))
	// Whether revocation or expiry comes first is timing, and makes no
	// difference: the lease has no keys. A later list shows that it is gone.
	_, _ = revokeRPC(s.as.want.on(bounded(s.t)), s.reference.Conn, &pb.LeaseRevokeRequest{ID: id})
	_, _ = revokeRPC(s.as.got.on(bounded(s.t)), s.anyMember().Conn, &pb.LeaseRevokeRequest{ID: id})
}

// underAlarm raises alarms, makes calls under them, and clears them.
func (s *sequence) underAlarm() {
	anyAlarm := func(action pb.AlarmRequest_AlarmAction) *pb.AlarmResponse {
		kind := pick(s.generator, pb.AlarmType_NONE, pb.AlarmType_NOSPACE, pb.AlarmType_NOSPACE, pb.AlarmType_CORRUPT)
		return exchange(s, s.anyMember(), alarmRPC, &pb.AlarmRequest{Action: action, MemberID: s.Uint64N(3), Alarm: kind})
	}
	for range 1 + s.IntN(3) {
		anyAlarm(pb.AlarmRequest_ACTIVATE)
	}
	for range 12 {
		s.plainStep()
	}
	exchange(s, s.anyMember(), compactRPC, &pb.CompactionRequest{Revision: s.revision + 1})
	anyAlarm(pb.AlarmRequest_GET)
	anyAlarm(pb.AlarmRequest_DEACTIVATE)
	for _, a := range exchange(s, s.anyMember(), alarmRPC, &pb.AlarmRequest{}).GetAlarms() {
		exchange(s, s.anyMember(), alarmRPC, &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: a.MemberID, Alarm: a.Alarm})
	}
	// Clearing CORRUPT renews every lease in Synod, and none in etcd. This makes them equal again.
	for _, id := range slices.Sorted(maps.Keys(s.renewal)) {
		if id <= leaseIDs { // the brief one has been revoked
			s.keepAlive(id)
		}
	}
}

// oversized sends a request that is too large for the store, or even for gRPC.
// Reads are subject to the second limit only.
func (s *sequence) oversized() {
	large := make([]byte, pick(s.generator, maxRequestBytes, maxMessageBytes))
	put := &pb.PutRequest{Key: keys[0], Value: large}
	s.put(put)
	s.get(&pb.RangeRequest{Key: large})
	exchange(s, s.anyMember(), deleteRPC, &pb.DeleteRangeRequest{Key: large})
	exchange(s, s.anyMember(), txnRPC, &pb.TxnRequest{Failure: []*pb.RequestOp{putOp(put)}})
	exchange(s, s.anyMember(), txnRPC, &pb.TxnRequest{Success: []*pb.RequestOp{rangeOp(&pb.RangeRequest{Key: large})}})
}

// largeValues makes one revision whose events need several fragments, and a
// range that needs several chunks.
func (s *sequence) largeValues() {
	i := s.IntN(len(keys) - 3)
	from, to := keys[i], keys[i+3]
	for j, size := range []int{maxRequestBytes - 100, 600_000, 600_000} {
		s.put(&pb.PutRequest{Key: keys[i+j], Value: bytes.Repeat([]byte{byte(j)}, size)})
	}
	s.getStream(&pb.RangeRequest{Key: []byte{0}, RangeEnd: []byte{0}})
	s.watch(pick(s.generator, s.streams...), &pb.WatchCreateRequest{Key: from, RangeEnd: to, PrevKv: true, Fragment: true})
	exchange(s, s.anyMember(), deleteRPC, &pb.DeleteRangeRequest{Key: from, RangeEnd: to})
	s.settle()
}
