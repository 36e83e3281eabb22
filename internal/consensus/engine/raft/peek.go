package raft

import "github.com/synod/synod/internal/base/wire"

var messageKinds = [...]string{
	kindPreVoteRequest: "pre-vote-request", kindPreVoteGrant: "pre-vote-grant",
	kindVoteRequest: "vote-request", kindVoteGrant: "vote-grant", kindStaleTerm: "stale-term",
	kindAppendRequest: "append", kindAppendAck: "append-ack", kindAppendRefusal: "append-refusal",
	kindCommitNotice: "commit-notice", kindHeartbeat: "heartbeat", kindHeartbeatReply: "heartbeat-reply",
	kindReadRequest: "read-request", kindReadReply: "read-reply",
	kindSnapshotOffer: "snapshot-offer", kindTimeoutNow: "timeout-now",
}

// MessageKinds lists the kinds that PeekMessage can name.
func MessageKinds() []string { return messageKinds[1:] }

// PeekMessage tells an observer, such as the simulator, a message's kind and term.
func PeekMessage(head []byte) (kind string, term uint64) {
	in := wire.NewReader(head)
	term = in.Uint()
	if k := in.Byte(); int(k) < len(messageKinds) {
		kind = messageKinds[k]
	}
	return kind, term
}
