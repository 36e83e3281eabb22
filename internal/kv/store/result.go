package store

import (
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/kv/auth"
)

// An Error is the store's answer to a request that it did not carry out, with
// the exceptions of ErrResultTooLarge, ErrResultLost and ErrOutline.
type Error byte

// The errors. Their numbers are part of the result format.
const (
	ErrMalformed Error = iota + 1
	ErrCompacted
	ErrFutureRevision
	ErrKeyNotFound
	ErrLeaseNotFound
	ErrLeaseExists
	ErrTTLTooLarge
	ErrNoSpace
	ErrCorrupt
	ErrTooManyAlarms
	ErrResultTooLarge
	// ErrOutline comes with a result, whose keys have yet to be read. See [Store.Reply].
	ErrOutline
	ErrResultLost
	ErrComparesTooMuch
	ErrCopiesTooMuch
	// ErrNotCarried answers a motion that too few voters have made so far.
	ErrNotCarried
	errLimit
)

// errAuthBase is added to the number of an [auth.Error] in a result.
const errAuthBase Error = 0x80

var errorText = [errLimit]string{
	ErrMalformed:      "the command is malformed",
	ErrCompacted:      "the revision has been compacted",
	ErrFutureRevision: "the revision is in the future",
	ErrKeyNotFound:    "the key does not exist",
	ErrLeaseNotFound:  "the lease does not exist",
	ErrLeaseExists:    "the lease exists already",
	ErrTTLTooLarge:    "the lease's TTL is too large",
	ErrNoSpace:        "the quota is used up, or a NOSPACE alarm is raised",
	ErrCorrupt:        "a CORRUPT alarm is raised",
	ErrTooManyAlarms:  "too many alarms are raised",
	ErrResultTooLarge: "the request was carried out, but its result is too large to return",
	ErrOutline:        "the request was carried out, but its reply has not been read",
	ErrResultLost:     "the request was carried out, but the history that its reply needs has been compacted",
	ErrComparesTooMuch: "the transaction's compares go through too many keys one by one; " +
		"compare fewer or narrower ranges, or test revisions with <, = or >",
	ErrCopiesTooMuch: "the transaction's puts with ignore_value copy more than 16 MiB; split it",
	ErrNotCarried:    "too few voters have asked for it so far",
}

func (e Error) Error() string { return errorText[e] }

// A Result is the answer to a request. Each request says which fields it sets.
type Result struct {
	// Revision is the store's revision just after the request.
	Revision        int64
	KVs             []KeyValue
	Count           int64
	More, Succeeded bool
	Lease, TTL      int64
	Results         []Result
}

// bare reports whether there is only a revision to tell, as after most puts.
func (res *Result) bare() bool {
	return len(res.KVs) == 0 && len(res.Results) == 0 &&
		res.Count == 0 && res.Lease == 0 && res.TTL == 0 && !res.More && !res.Succeeded
}

// hasResult reports whether a result follows this number.
func (e Error) hasResult() bool { return e == 0 || e == ErrOutline }

// encodeResult returns an error's number, or zero, and then the result if there is one.
func encodeResult(res *Result, err Error) []byte {
	if !err.hasResult() {
		return []byte{byte(err)}
	}
	return res.appendTo(append(make([]byte, 0, 8), byte(err)))
}

func (res *Result) appendTo(b []byte) []byte {
	b = wire.AppendBool(wire.AppendInt(b, res.Revision), res.bare())
	if res.bare() {
		return b
	}
	b = appendFlags(appendInts(b, res.Count, res.Lease, res.TTL), res.More, res.Succeeded)
	b = wire.AppendCount(b, len(res.KVs))
	for _, kv := range res.KVs {
		b = wire.AppendBytes(wire.AppendBytes(b, kv.Key), kv.Value)
		b = appendInts(b, kv.CreateRevision, kv.ModRevision, kv.Version, kv.Lease)
	}
	b = wire.AppendCount(b, len(res.Results))
	for i := range res.Results {
		b = res.Results[i].appendTo(b)
	}
	return b
}

// DecodeResult parses what [Store.Apply] returned. The error is an [Error], an [auth.Error], or
// wire.ErrMalformed. The result points into data.
func DecodeResult(data []byte) (Result, error) {
	r := wire.NewReader(data)
	var res Result
	refusal := readBelow(r, errAuthBase+Error(auth.ErrLimit))
	if refusal.hasResult() {
		res = readResult(r, 0)
	} else if errLimit <= refusal && refusal <= errAuthBase {
		r.Fail()
	}
	if err := r.Finish(); err != nil {
		return Result{}, err
	}
	return res, refusal.orNil()
}

// orNil returns the error that a number stands for, and nil for zero.
func (e Error) orNil() error {
	switch {
	case e == 0:
		return nil
	case e > errAuthBase:
		return auth.Error(e - errAuthBase)
	}
	return e
}

func readResult(r *wire.Reader, depth int) Result {
	res := Result{Revision: r.Int()}
	if r.Bool() {
		return res
	}
	res.Count, res.Lease, res.TTL = r.Int(), r.Int(), r.Int()
	readFlags(r, &res.More, &res.Succeeded)
	res.KVs = wire.ReadList(r, r.Len(), func() KeyValue {
		return KeyValue{
			Key: r.Bytes(), Value: r.Bytes(),
			CreateRevision: r.Int(), ModRevision: r.Int(), Version: r.Int(), Lease: r.Int(),
		}
	})
	if depth > MaxDepth {
		r.Fail()
	}
	res.Results = wire.ReadList(r, r.Len(), func() Result { return readResult(r, depth+1) })
	if res.bare() {
		r.Fail()
	}
	return res
}
