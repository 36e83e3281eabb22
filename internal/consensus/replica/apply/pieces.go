package apply

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

// Limits of a command that comes in pieces.
const (
	// MaxAssembledSize has room for a request of 64 MiB and what its front end adds.
	MaxAssembledSize = 65 << 20
	MaxPieces        = 128
	// pieceLifetime is the default of [Limits.PieceLifetime].
	pieceLifetime = time.Minute
)

// A Piece is a request id for part of a command that is too large for a batch. From cluster
// version 2 on, such a part runs nothing, and is kept. So no engine, frame or journal meets
// anything large, and other commands pass between the parts.
//
// The last piece has Index equal to Count, and its data is the command's own request id. It
// runs the command, or gives PiecesLost. Its origin sends it once it has seen the others applied.
type Piece struct {
	// Number rises with each such command of a session. A higher one displaces the pieces of a lower.
	Number       uint64
	Index, Count byte
}

// A piece's id is
//
//	piecePrefix number(8) index(1) count(1)
const (
	piecePrefix = "\x00synod-piece\x00"
	pieceIDSize = len(piecePrefix) + 10
)

// ID returns p as a request id.
func (p Piece) ID() string {
	return string(append(binary.BigEndian.AppendUint64([]byte(piecePrefix), p.Number), p.Index, p.Count))
}

func isPiece(id string) bool { return len(id) == pieceIDSize && strings.HasPrefix(id, piecePrefix) }

func readPiece(id string) Piece {
	b := []byte(id[len(piecePrefix):])
	return Piece{Number: binary.BigEndian.Uint64(b), Index: b[8], Count: b[9]}
}

// ends reports whether c is a whole command, or the last piece of one.
func (c Command) ends() bool {
	if !isPiece(c.ID) {
		return true
	}
	p := readPiece(c.ID)
	return p.Index == p.Count
}

// An assembly is the pieces that one session has sent of its latest large command.
type assembly struct {
	origin  engine.NodeID
	session engine.Slot
	number  uint64
	at      time.Duration // of its latest piece
	pieces  [][]byte      // empty where one is yet to come
}

func (a *assembly) size() (bytes int) {
	for _, piece := range a.pieces {
		bytes += len(piece)
	}
	return bytes
}

// assemblies has at most one for each session.
type assemblies []assembly

// take keeps a piece. If that completes a command, it returns the command. Otherwise it returns the piece's result.
func (t *assemblies) take(u Bundle, c Command, now time.Duration) (whole *Command, _ Result) {
	p := readPiece(c.ID)
	i := slices.IndexFunc(*t, func(a assembly) bool { return a.origin == u.Origin && a.session == u.Session })
	if p.Index < p.Count && p.Count <= MaxPieces && (i < 0 || (*t)[i].number < p.Number) {
		if i < 0 {
			i, *t = len(*t), append(*t, assembly{})
		}
		(*t)[i] = assembly{origin: u.Origin, session: u.Session, number: p.Number, at: now, pieces: make([][]byte, p.Count)}
	}
	if i < 0 || (*t)[i].number != p.Number || len((*t)[i].pieces) != int(p.Count) {
		return nil, Result{Code: PiecesLost}
	}
	a := &(*t)[i]
	switch missing := func(piece []byte) bool { return len(piece) == 0 }; {
	case p.Index < p.Count && a.size()+len(c.Data) <= MaxAssembledSize:
		a.pieces[p.Index], a.at = bytes.Clone(c.Data), now
		return nil, Result{}
	case p.Index != p.Count || len(c.Data) > MaxRequestIDSize || slices.ContainsFunc(a.pieces, missing):
		return nil, Result{Code: PiecesLost}
	}
	whole = &Command{ID: string(c.Data), Data: slices.Concat(a.pieces...)}
	*t = slices.Delete(*t, i, i+1)
	return whole, Result{}
}

func (t *assemblies) expire(now, lifetime time.Duration) {
	*t = slices.DeleteFunc(*t, func(a assembly) bool { return now-a.at > lifetime })
}

// clone shares the pieces' bytes, which never change.
func (t assemblies) clone() assemblies {
	return lists.Map(t, func(a assembly) assembly {
		a.pieces = slices.Clone(a.pieces)
		return a
	})
}

func appendAssembly(b []byte, a assembly) []byte {
	b = wire.AppendUint(wire.AppendUint(wire.AppendWord(b, a.origin), a.session), a.number)
	return wire.AppendList(wire.AppendInt(slices.Grow(b, a.size()), a.at), a.pieces, wire.AppendBytes)
}

// readAssemblies reads to the end of in.
func readAssemblies(in *wire.Reader) (t assemblies) {
	for in.Len() > 0 && !in.Failed() {
		a := assembly{origin: engine.NodeID(in.Word()), session: engine.Slot(in.Uint()), number: in.Uint(), at: time.Duration(in.Int())}
		a.pieces = wire.ReadList(in, MaxPieces, func() []byte { return bytes.Clone(in.Bytes()) })
		t = append(t, a)
	}
	return t
}
