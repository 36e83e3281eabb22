package oncewire

import (
	"encoding/binary"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// Service is the gRPC service that takes tagged writes.
	Service = "synod.Once"
	// TicketMethod takes an Empty, and returns a Ticket in a BytesValue.
	TicketMethod = "Ticket"

	// TagKey is the metadata that holds a Tag.
	TagKey = "synod-tag-bin"
	// LeadsKey is a trailer that is present if the member leads.
	LeadsKey = "synod-leads"
	// DecidedKey is a trailer that is present if an error is the write's result
	// in the log, and not just one member's answer to one attempt.
	DecidedKey = "synod-decided"
)

// Writes maps the full name of each etcd method that can be tagged to its name in Service.
var Writes = map[string]string{
	"/etcdserverpb.KV/Put":            "Put",
	"/etcdserverpb.KV/DeleteRange":    "DeleteRange",
	"/etcdserverpb.KV/Txn":            "Txn",
	"/etcdserverpb.KV/Compact":        "Compact",
	"/etcdserverpb.Lease/LeaseGrant":  "LeaseGrant",
	"/etcdserverpb.Lease/LeaseRevoke": "LeaseRevoke",
}

var (
	// ErrTagVoid refuses a tag whose ticket has run out or is another cluster's,
	// whose caller has gone on to a later turn, or that named another request.
	ErrTagVoid = status.Error(codes.FailedPrecondition, "synod: the write's tag is no longer valid")
	// ErrResultLost answers a write whose result could not be kept or sent.
	ErrResultLost = status.Error(codes.ResourceExhausted, "synod: the request was carried out, but its result is too large to return")
)

// A Ticket is a moment in one cluster's log. A write runs only for a limited log
// time after its ticket, however long it was held up on the way.
type Ticket struct {
	Cluster uint64
	Issued  time.Duration
}

// A Tag names one write. A caller has one write under way at a time, and numbers
// them in rising turns.
type Tag struct {
	Ticket
	Caller [16]byte
	Turn   uint64
}

// Encode returns the fields in order, big-endian.
func Encode[T Ticket | Tag](v T) []byte {
	b, _ := binary.Append(nil, binary.BigEndian, v) // only a type of no fixed size fails
	return b
}

// Decode undoes Encode.
func Decode[T Ticket | Tag](b []byte) (v T, ok bool) {
	n, err := binary.Decode(b, binary.BigEndian, &v)
	return v, err == nil && n == len(b)
}
