package host

import (
	"time"

	"github.com/synod/synod/internal/base/process"
)

// limits holds every bound of a Runner. Tests shrink them.
type limits struct {
	callers  load // what callers may have waiting in the mailbox
	messages load // what plain peers may have waiting in the mailbox, together
	// share is what one certified name may have waiting. It is few events, since
	// each may cost the loop a signature check, and the others wait for the turn.
	share load

	peers      int // addresses being sent to, and as many for urgent frames
	inbound    int // connections in the lobby, and as many plain ones beyond it
	names      int // certified names being read from
	perName    int // connections of one such name
	claims     int // addresses that it may claim
	queueBytes int // unsent bytes for one connection

	handshake time.Duration // to dial, and again to exchange handshakes
	stall     time.Duration // for a connection to accept no bytes at all
	idle      time.Duration // unused for one to two of these, a connection is closed
	linger    time.Duration // for queued frames to leave after a stop
}

func defaultLimits() limits {
	return limits{
		callers:    load{events: 8192, bytes: 64 << 20},
		messages:   load{events: 8192, bytes: 64 << 20},
		share:      load{events: 64, bytes: 4 << 20},
		peers:      512,
		names:      128,
		perName:    6,
		claims:     3,
		inbound:    256,
		queueBytes: 4 * process.MaxFrame,
		handshake:  3 * time.Second,
		stall:      10 * time.Second,
		idle:       time.Minute,
		linger:     200 * time.Millisecond,
	}
}

// A load is an amount of waiting events.
type load struct{ events, bytes int }

func (l load) below(limit load) bool { return l.events < limit.events && l.bytes < limit.bytes }
