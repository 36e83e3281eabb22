package apply

import (
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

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
