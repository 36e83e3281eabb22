package apply

import (
	"encoding/binary"
	"strings"
	"time"
)

// Request ids with this prefix are not opaque: they are turns, or TicketID.
const reservedPrefix = "\x00synod-turn\x00"

// TicketID is a request id that runs no command and is not remembered. Its result
// is the log time, for ReadTicket.
const TicketID = reservedPrefix

// A Turn is a request id for a caller that makes one request at a time. Only each
// caller's latest turn is remembered, so the table grows with the number of
// callers and not with their pace. An earlier turn is refused as IDReused.
//
// So is a turn that is not remembered, and comes more than RequestIDLifetime after
// its ticket. It cannot have run before its ticket, so for as long as it may run,
// an earlier run is still remembered. A copy that a frozen member held back for an
// hour is therefore harmless.
type Turn struct {
	Caller [16]byte
	Number uint64
	Ticket time.Duration
}

// A turn's id is
//
//	reservedPrefix caller(16) number(8) ticket(8)
const (
	callerEnd = len(reservedPrefix) + 16
	numberEnd = callerEnd + 8
	turnSize  = numberEnd + 8
)

// ID returns t as a request id.
func (t Turn) ID() string {
	b := append(append(make([]byte, 0, turnSize), reservedPrefix...), t.Caller[:]...)
	return string(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, t.Number), uint64(t.Ticket)))
}

// ReadTicket decodes the result of TicketID.
func ReadTicket(result []byte) time.Duration { return time.Duration(binary.BigEndian.Uint64(result)) }

func ticketAt(now time.Duration) []byte { return binary.BigEndian.AppendUint64(nil, uint64(now)) }

func isTurn(id string) bool { return len(id) == turnSize && strings.HasPrefix(id, reservedPrefix) }

// placeOf returns an id's key in the table. The turns of one caller share theirs.
func placeOf(id string) string {
	if isTurn(id) {
		return id[:callerEnd]
	}
	return id
}

// follows reports whether id is a later turn than old, which has the same place.
func follows(id, old string) bool {
	return isTurn(id) && isTurn(old) && id[callerEnd:numberEnd] > old[callerEnd:numberEnd]
}

// untimely reports whether id is a turn whose ticket does not hold now.
func untimely(id string, now time.Duration) bool {
	if !isTurn(id) {
		return false
	}
	ticket := ReadTicket([]byte(id[numberEnd:]))
	return ticket > now || ticket < now-RequestIDLifetime
}
