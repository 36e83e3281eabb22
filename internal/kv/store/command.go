package store

import (
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/kv/auth"
)

// A command's first byte is its kind. Journals keep commands for good, so a kind
// never changes its layout or meaning: a new layout takes a new number.
const (
	kindPut byte = iota + 1
	kindDelete
	kindRange
	kindTxn
	kindCompact
	kindGrant
	kindRevoke
	kindRenew
	kindTick
	kindSetAlarm
	kindSetQuota
	kindStartCheck
	kindReport
	// The rest are those of access control: see [View.KnowsAuth].
	kindAs
	kindOwn
	kindAdminister
	kindLogIn
	kindRefresh
)

// MaxDepth bounds the nesting of transactions, and with it the stack. It is the
// most that etcd's default limit on operations allows.
const MaxDepth = 129

// Encode returns the command that carries req.
func Encode(req Request) []byte { return req.appendTo(nil) }

func appendFlags(b []byte, flags ...bool) []byte {
	var bits byte
	for i, set := range flags {
		if set {
			bits |= 1 << i
		}
	}
	return append(b, bits)
}

func readFlags(r *wire.Reader, flags ...*bool) {
	bits := readBelow(r, byte(1)<<len(flags))
	for i, flag := range flags {
		*flag = bits&(1<<i) != 0
	}
}

// readBelow reads a byte that must be less than limit.
func readBelow[T ~byte](r *wire.Reader, limit T) T {
	v := T(r.Byte())
	if v >= limit {
		r.Fail()
		return 0
	}
	return v
}

func appendInts(b []byte, values ...int64) []byte {
	for _, v := range values {
		b = wire.AppendInt(b, v)
	}
	return b
}

func appendSpan(b []byte, s Span) []byte { return wire.AppendBytes(wire.AppendBytes(b, s.Key), s.End) }

func readSpan(r *wire.Reader) Span { return Span{Key: r.Bytes(), End: r.Bytes()} }

func (p *Put) appendTo(b []byte) []byte {
	if b == nil {
		b = make([]byte, 0, len(p.Key)+len(p.Value)+20)
	}
	b = wire.AppendBytes(append(b, kindPut), p.Key)
	b = wire.AppendInt(wire.AppendBytes(b, p.Value), p.Lease)
	return appendFlags(b, p.PrevKV, p.IgnoreValue, p.IgnoreLease)
}

func readPut(r *wire.Reader) *Put {
	p := &Put{Key: r.Bytes(), Value: r.Bytes(), Lease: r.Int()}
	readFlags(r, &p.PrevKV, &p.IgnoreValue, &p.IgnoreLease)
	return p
}

func (d *Delete) appendTo(b []byte) []byte {
	return wire.AppendBool(appendSpan(append(b, kindDelete), d.Span), d.PrevKV)
}

func (q *Range) appendTo(b []byte) []byte {
	b = appendSpan(append(b, kindRange), q.Span)
	b = appendInts(b, q.Limit, q.Revision, q.MinMod, q.MaxMod, q.MinCreate, q.MaxCreate)
	return appendFlags(append(b, byte(q.SortBy), byte(q.Order)), q.KeysOnly, q.CountOnly)
}

func readRange(r *wire.Reader) *Range {
	q := &Range{
		Span: readSpan(r), Limit: r.Int(), Revision: r.Int(),
		MinMod: r.Int(), MaxMod: r.Int(), MinCreate: r.Int(), MaxCreate: r.Int(),
		SortBy: readBelow(r, FieldNone+1), Order: readBelow(r, Descending+1),
	}
	readFlags(r, &q.KeysOnly, &q.CountOnly)
	return q
}

func (t *Txn) appendTo(b []byte) []byte {
	appendOp := func(b []byte, op Op) []byte { return op.appendTo(b) }
	b = wire.AppendList(append(b, kindTxn), t.If, appendCompare)
	return wire.AppendList(wire.AppendList(b, t.Then, appendOp), t.Else, appendOp)
}

func appendCompare(b []byte, c Compare) []byte {
	b = append(appendSpan(b, c.Span), byte(c.Field), byte(c.Relation))
	return wire.AppendBytes(wire.AppendInt(b, c.Number), c.Value)
}

func readTxn(r *wire.Reader, depth int) *Txn {
	if depth > MaxDepth {
		r.Fail()
	}
	compare := func() Compare {
		return Compare{
			Span: readSpan(r), Field: readBelow(r, FieldNone+1), Relation: readBelow(r, Greater<<1),
			Number: r.Int(), Value: r.Bytes(),
		}
	}
	op := func() Op { return readOp(r, r.Byte(), depth) }
	return &Txn{If: wire.ReadList(r, r.Len(), compare), Then: wire.ReadList(r, r.Len(), op), Else: wire.ReadList(r, r.Len(), op)}
}

func (c *Compact) appendTo(b []byte) []byte { return appendInts(append(b, kindCompact), c.Revision) }
func (g *Grant) appendTo(b []byte) []byte   { return appendInts(append(b, kindGrant), g.ID, g.TTL) }
func (v *Revoke) appendTo(b []byte) []byte  { return appendInts(append(b, kindRevoke), v.ID) }
func (*Tick) appendTo(b []byte) []byte      { return append(b, kindTick) }

func (n *Renew) appendTo(b []byte) []byte {
	return appendInts(wire.AppendCount(append(b, kindRenew), len(n.IDs)), n.IDs...)
}

func (a *SetAlarm) appendTo(b []byte) []byte {
	return wire.AppendBool(appendAlarm(append(b, kindSetAlarm), a.Alarm), a.Raised)
}

func appendAlarm(b []byte, a Alarm) []byte {
	return wire.AppendWord(wire.AppendInt(b, a.Kind), a.Member)
}

func readAlarm(r *wire.Reader) Alarm { return Alarm{Kind: AlarmKind(r.Int()), Member: r.Word()} }

func (q *SetQuota) appendTo(b []byte) []byte { return appendInts(append(b, kindSetQuota), q.Bytes) }

func (a *StartCheck) appendTo(b []byte) []byte {
	return wire.AppendList(appendInts(append(b, kindStartCheck), a.Time), a.Members, appendParticipant)
}

func appendParticipant(b []byte, m Participant) []byte {
	return wire.AppendBool(wire.AppendWord(b, m.ID), m.Voter)
}

func readParticipant(r *wire.Reader) Participant { return Participant{ID: r.Word(), Voter: r.Bool()} }

func (p *Report) appendTo(b []byte) []byte {
	return append(wire.AppendWord(wire.AppendUint(append(b, kindReport), p.Slot), p.Member), p.Digest[:]...)
}

func readDigest(r *wire.Reader) (d Digest) {
	copy(d[:], r.Take(len(d)))
	return d
}

func (a *As) appendTo(b []byte) []byte {
	if p, ok := a.Request.(*Put); ok && b == nil {
		b = make([]byte, 0, len(a.Caller.User)+len(p.Key)+len(p.Value)+len(a.Caller.Login)+32)
	}
	return a.Request.appendTo(auth.AppendCaller(append(b, kindAs), a.Caller))
}

func (o *Own) appendTo(b []byte) []byte { return o.Request.appendTo(append(b, kindOwn)) }

func (a *Administer) appendTo(b []byte) []byte {
	return auth.AppendChange(append(b, kindAdminister), a.Change)
}

func (l *LogIn) appendTo(b []byte) []byte { return auth.AppendLogin(append(b, kindLogIn), &l.Login) }

func (f *Refresh) appendTo(b []byte) []byte {
	return wire.AppendList(append(b, kindRefresh), f.Proofs, auth.AppendProof)
}

// kindOf returns the kind of a command, or of what it holds if it is an [As]. It is zero if there is none.
func kindOf(cmd []byte) byte {
	r := wire.NewReader(cmd)
	if kind := r.Byte(); kind != kindAs {
		return kind
	}
	auth.SkipCaller(r)
	return r.Byte()
}

// readOp reads an operation that lies within depth transactions.
func readOp(r *wire.Reader, kind byte, depth int) Op {
	switch kind {
	case kindPut:
		return readPut(r)
	case kindDelete:
		return &Delete{Span: readSpan(r), PrevKV: r.Bool()}
	case kindRange:
		return readRange(r)
	case kindTxn:
		return readTxn(r, depth+1)
	}
	r.Fail()
	return nil
}

// Decode parses a command. The request points into data.
func Decode(data []byte) (Request, error) { return decodeInto(new(As), data) }

// decodeInto uses a wrapper again, since every write has one while authentication is on.
func decodeInto(as *As, data []byte) (Request, error) {
	r := wire.NewReader(data)
	var req Request
	switch kind := r.Byte(); kind {
	case kindAs:
		*as = As{Caller: auth.ReadCaller(r, as.Caller.User), Request: readRequest(r, r.Byte())}
		req = as
	case kindOwn:
		req = &Own{Request: readRequest(r, r.Byte())}
	case kindLogIn:
		req = &LogIn{auth.ReadLogin(r)}
	case kindRefresh:
		req = &Refresh{Proofs: wire.ReadList(r, auth.MaxProofs, func() auth.Proof { return auth.ReadProof(r) })}
	default:
		req = readRequest(r, kind)
	}
	return req, r.Finish()
}

// readRequest reads a request that may stand in a wrapper.
func readRequest(r *wire.Reader, kind byte) Request {
	switch kind {
	case kindCompact:
		return &Compact{Revision: r.Int()}
	case kindGrant:
		return &Grant{ID: r.Int(), TTL: r.Int()}
	case kindRevoke:
		return &Revoke{ID: r.Int()}
	case kindRenew:
		return &Renew{IDs: wire.ReadList(r, r.Len(), r.Int)}
	case kindTick:
		return &Tick{}
	case kindSetAlarm:
		return &SetAlarm{Alarm: readAlarm(r), Raised: r.Bool()}
	case kindSetQuota:
		return &SetQuota{Bytes: r.Int()}
	case kindStartCheck:
		return &StartCheck{Time: r.Int(), Members: wire.ReadList(r, maxParticipants, func() Participant { return readParticipant(r) })}
	case kindReport:
		return &Report{Slot: r.Uint(), Member: r.Word(), Digest: readDigest(r)}
	case kindAdminister:
		return &Administer{Change: auth.ReadChange(r)}
	}
	return readOp(r, kind, 0)
}
