package paxos

import (
	"github.com/synod/synod/internal/base/wire"
)

var messageKinds = [...]string{
	kindRefusal: "refusal", kindValueRequest: "value-request", kindValues: "values",
	kindSnapshotOffer: "snapshot-offer", kindProgress: "progress",
	kindPreVoteRequest: "pre-vote-request", kindPreVoteGrant: "pre-vote-grant",
	kindPrepare: "prepare", kindPromise: "promise", kindAccept: "accept", kindAccepted: "accepted", kindChosen: "chosen",
	kindHeartbeat: "heartbeat", kindHeartbeatReply: "heartbeat-reply",
	kindReadRequest: "read-request", kindReadReply: "read-reply", kindTimeoutNow: "timeout-now",
}

// MessageKinds lists the kinds that PeekMessage can name.
func MessageKinds() []string { return messageKinds[1:] }

// PeekMessage tells an observer, such as the simulator, a message's kind and ballot.
func PeekMessage(head []byte) (kind string, ballot uint64) {
	h, k := readHeader(wire.NewReader(head))
	if int(k) < len(messageKinds) {
		kind = messageKinds[k]
	}
	return kind, uint64(h.ballot)
}
