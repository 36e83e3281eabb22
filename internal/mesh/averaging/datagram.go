package averaging

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"

	"github.com/synod/synod/internal/base/wire"
)

// A datagram, with words of 8 bytes:
//
//	format  method  flags  route  nonce  echo        every kind
//	byte    byte    byte   word   word   word
//
//	number  loss  acked   have                       data only
//	varint  byte  varint  varint
//
//	version  index  count  piece                     data that carries a piece of state
//	varint   byte   byte   to the end
//
//	MAC                                              with a key
//	16 bytes of HMAC-SHA-256 over all the above
//
// The flags hold the kind in their two low bits, then flagAsk and flagMAC.
type datagram struct {
	sensors bool // it has formatOfSensors
	kind    kind
	ask     bool  // the sender wants an answer at once
	route   route // from whom, to whom
	nonce   nonce // the sender's
	echo    nonce // the receiver's, as far as the sender knows it

	number  uint64 // rises by one with each datagram of a session
	loss    share  // of the receiver's datagrams, as the sender sees it
	receipt receipt
	piece   piece
}

type kind byte

const (
	hello     kind = iota // from a node with no session, which offers one
	challenge             // from a node that has one, and heard a hello all the same
	data

	kindMask = 3
	flagAsk  = 4
	flagMAC  = 8

	// The low four bits of a format are its version. Version 2 has the same layout, and its
	// states may count more readings than nodes. The first release would keep the link and drop
	// those states, and so go on showing an old mean. It drops such a datagram whole.
	format          = 0xa1
	formatOfSensors = 0xa2
	macSize         = 16
)

type nonce uint64

// A route names one direction of one link. The MAC covers it, so a
// datagram is of no use if it is reflected, or handed to a third node.
type route uint64

func routeOf(from, to string) route {
	sum := sha256.Sum256(wire.AppendBytes(wire.AppendBytes(nil, from), to))
	return route(binary.LittleEndian.Uint64(sum[:]))
}

var (
	errFormat = errors.New("it is not a mesh datagram of this version")
	errMethod = errors.New("its sender runs another method")
	errForged = errors.New("its sender has another key, or only one end has a key")
)

// A codec reads and writes the datagrams of one method under one key.
type codec struct {
	method byte
	mac    hash.Hash // nil without a key
}

func newCodec(method byte, key []byte) codec {
	if len(key) == 0 {
		return codec{method: method}
	}
	return codec{method, hmac.New(sha256.New, key)}
}

func (c codec) encode(d *datagram) []byte {
	flags := byte(d.kind)
	if d.ask {
		flags |= flagAsk
	}
	if c.mac != nil {
		flags |= flagMAC
	}
	b := append(make([]byte, 0, 64+len(d.piece.bytes)), format, c.method, flags)
	if d.sensors {
		b[0] = formatOfSensors
	}
	b = wire.AppendWord(wire.AppendWord(wire.AppendWord(b, d.route), d.nonce), d.echo)
	if d.kind == data {
		b = append(wire.AppendUint(b, d.number), byte(d.loss))
		b = wire.AppendUint(wire.AppendUint(b, d.receipt.version), d.receipt.have)
	}
	if p := d.piece; p.count > 0 {
		b = append(append(wire.AppendUint(b, p.version), p.index, p.count), p.bytes...)
	}
	if c.mac != nil {
		b = append(b, c.sum(b)...)
	}
	return b
}

func (c codec) sum(body []byte) []byte {
	c.mac.Reset()
	c.mac.Write(body)
	return c.mac.Sum(nil)[:macSize]
}

// authenticate checks what comes before parsing, and returns frame without its MAC.
func (c codec) authenticate(frame []byte) ([]byte, error) {
	if len(frame) < 3 || len(frame) > MaxDatagram || frame[0] != format && frame[0] != formatOfSensors {
		return nil, errFormat
	}
	if signed := frame[2]&flagMAC != 0; signed != (c.mac != nil) {
		return nil, errForged
	}
	if c.mac == nil {
		return frame, nil
	}
	end := len(frame) - macSize
	if end < 3 || !hmac.Equal(frame[end:], c.sum(frame[:end])) {
		return nil, errForged
	}
	return frame[:end], nil
}

func (c codec) decode(frame []byte) (datagram, error) {
	body, err := c.authenticate(frame)
	if err != nil {
		return datagram{}, err
	}
	if body[1] != c.method {
		return datagram{}, errMethod
	}
	flags, r := body[2], wire.NewReader(body[3:])
	d := datagram{sensors: body[0] == formatOfSensors, kind: kind(flags & kindMask), ask: flags&flagAsk != 0}
	d.route, d.nonce, d.echo = route(r.Word()), nonce(r.Word()), nonce(r.Word())
	if d.kind == data {
		d.number, d.loss = r.Uint(), share(r.Byte())
		d.receipt = receipt{version: r.Uint(), have: r.Uint()}
		if r.Len() > 0 {
			d.piece = piece{version: r.Uint(), index: r.Byte(), count: r.Byte()}
			if d.piece.bytes = r.Take(r.Len()); !d.piece.valid() {
				r.Fail()
			}
		}
	}
	if r.Finish() != nil || d.kind > data || flags >= 2*flagMAC {
		return datagram{}, errFormat
	}
	return d, nil
}
