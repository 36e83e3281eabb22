package apply

import (
	"time"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

// Limits of requests.
const (
	// MaxCommandSize bounds one command, in bytes.
	MaxCommandSize = 4 << 20
	// MaxRequestIDSize bounds a caller's own request id, in bytes.
	MaxRequestIDSize = 128
	// RequestIDLifetime is the log time for which a request id is remembered.
	RequestIDLifetime = 10 * time.Minute
	// MaxClientAddrs bounds the addresses that one member publishes.
	MaxClientAddrs = 16
	// MaxBundleCommands bounds the commands of one bundle.
	MaxBundleCommands = 4096
	// MaxBundleSpan bounds how far a bundle's number may be above its floor.
	MaxBundleSpan = 4096
)

// A batch is a Raise, or a run of items, each an OpenSession or a Bundle, bare or Signed:
//
//	open      1 origin nonce replaces count clientAddr...
//	bundle    2 origin session seq floor count (id data)...
//	signed    3 signature(64) credential item
const (
	kindOpenSession byte = iota + 1
	kindBundle
	kindSigned
	kindRaise
)

// An OpenSession asks for a new session. It takes effect only if Replaces names the
// origin's present session, so one that was delayed past a restart does nothing.
type OpenSession struct {
	Origin      engine.NodeID
	Nonce       uint64 // drawn at each boot, so that the origin knows its own
	Replaces    engine.Slot
	ClientAddrs []string
}

// A Bundle is a group of commands from one member. One with none marks a place in
// the log, for reads.
type Bundle struct {
	Origin  engine.NodeID
	Session engine.Slot // the slot in which the session was opened
	Seq     uint64
	// Floor says that the origin is done with every bundle below it.
	Floor    uint64
	Commands []Command
}

// A Command is one caller's request. ID is empty unless the caller gave one.
type Command struct {
	ID   string
	Data []byte
}

// Encode returns o as an item of a batch.
func (o OpenSession) Encode() []byte {
	b := wire.AppendWord(wire.AppendWord([]byte{kindOpenSession}, o.Origin), o.Nonce)
	return wire.AppendList(wire.AppendUint(b, o.Replaces), o.ClientAddrs, wire.AppendBytes)
}

// Encode returns u as an item of a batch.
func (u Bundle) Encode() []byte {
	size := 48
	for _, c := range u.Commands {
		size += len(c.ID) + len(c.Data) + 6
	}
	b := wire.AppendWord(append(make([]byte, 0, size), kindBundle), u.Origin)
	b = wire.AppendUint(wire.AppendUint(wire.AppendUint(b, u.Session), u.Seq), u.Floor)
	b = wire.AppendCount(b, len(u.Commands))
	for _, c := range u.Commands {
		b = wire.AppendBytes(wire.AppendBytes(b, c.ID), c.Data)
	}
	return b
}

// A Reader walks the items of batches. Its zero value is ready for use.
type Reader struct {
	commands []Command // reused from bundle to bundle
}

// Read calls open or bundle for each item, up to the first that is malformed.
// A bundle's commands are valid only during the call.
func (r *Reader) Read(batch []byte, open func(OpenSession), bundle func(Bundle)) error {
	in := wire.NewReader(batch)
	for in.Len() > 0 {
		if kind := in.Byte(); kind == kindSigned {
			r.readWrapped(in, readSigned(in).Item, open, bundle)
		} else {
			r.readItem(in, kind, open, bundle)
		}
	}
	return in.Finish()
}

func (r *Reader) readItem(in *wire.Reader, kind byte, open func(OpenSession), bundle func(Bundle)) {
	switch kind {
	case kindOpenSession:
		o := OpenSession{Origin: engine.NodeID(in.Word()), Nonce: in.Word(), Replaces: engine.Slot(in.Uint()), ClientAddrs: readAddrs(in)}
		if !in.Failed() {
			open(o)
		}
	case kindBundle:
		if u := r.readBundle(in); !in.Failed() {
			bundle(u)
		}
		clear(r.commands)
	default:
		in.Fail()
	}
}

// Check returns an error unless the batch is well formed.
func (r *Reader) Check(batch []byte) error {
	return r.Read(batch, func(OpenSession) {}, func(Bundle) {})
}

func (r *Reader) readBundle(in *wire.Reader) Bundle {
	u := Bundle{Origin: engine.NodeID(in.Word()), Session: engine.Slot(in.Uint()), Seq: in.Uint(), Floor: in.Uint()}
	count := in.CountUpTo(MaxBundleCommands)
	if u.Seq < u.Floor || u.Seq-u.Floor > MaxBundleSpan {
		in.Fail()
	}
	r.commands = r.commands[:0]
	for len(r.commands) < count && !in.Failed() {
		c := Command{ID: in.Text(), Data: in.Bytes()}
		if len(c.ID) > MaxRequestIDSize || len(c.Data) > MaxCommandSize {
			in.Fail()
		}
		r.commands = append(r.commands, c)
	}
	u.Commands = r.commands
	return u
}

func readAddrs(in *wire.Reader) []string {
	return wire.ReadList(in, MaxClientAddrs, func() string { return in.TextUpTo(engine.MaxNameLength) })
}

// MaxCredential bounds the proof of a name that a signed item may carry, in bytes.
const MaxCredential = 4096

// Signed wraps a session request or a bundle in its origin's signature. Voters check that
// before they vote, so a decided batch is applied without looking at it.
type Signed struct {
	Signature engine.Signature
	// Credential is needed only from an origin whose key is not in the bootstrap record.
	Credential []byte
	Item       []byte
}

// Encode returns s as an item of a batch.
func (s Signed) Encode() []byte {
	b := append(make([]byte, 0, 80+len(s.Credential)+len(s.Item)), kindSigned)
	return wire.AppendBytes(wire.AppendBytes(append(b, s.Signature[:]...), s.Credential), s.Item)
}

func readSigned(in *wire.Reader) (s Signed) {
	copy(s.Signature[:], in.Take(len(s.Signature)))
	if s.Credential, s.Item = in.Bytes(), in.Bytes(); len(s.Credential) > MaxCredential {
		in.Fail()
	}
	return s
}

// A SignedItem is a Signed, with what a voter must know to check it.
type SignedItem struct {
	Signed
	// Encoded is its part of the batch.
	Encoded []byte
	Origin  engine.NodeID
	// Writes says that it holds commands.
	Writes bool
}

// ReadSigned decodes a batch that may hold so many items, and only signed ones.
func (r *Reader) ReadSigned(batch []byte, most int) ([]SignedItem, error) {
	var items []SignedItem
	for in := wire.NewReader(batch); in.Len() > 0; batch = batch[len(batch)-in.Len():] {
		if in.Byte() != kindSigned || len(items) == most {
			return nil, wire.ErrMalformed
		}
		item := SignedItem{Signed: readSigned(in)}
		item.Encoded = batch[:len(batch)-in.Len()]
		r.readWrapped(in, item.Item,
			func(o OpenSession) { item.Origin = o.Origin },
			func(u Bundle) { item.Origin, item.Writes = u.Origin, len(u.Commands) > 0 })
		if in.Failed() {
			return nil, wire.ErrMalformed
		}
		items = append(items, item)
	}
	return items, nil
}

// readWrapped reads what a Signed holds, and fails outer unless it is one item.
func (r *Reader) readWrapped(outer *wire.Reader, item []byte, open func(OpenSession), bundle func(Bundle)) {
	if in := wire.NewReader(item); !outer.Failed() {
		if r.readItem(in, in.Byte(), open, bundle); in.Finish() != nil {
			outer.Fail()
		}
	}
}
