package host

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
)

// A connection opens with a handshake from the node that dialled, and one in
// answer, so that both can tell their operators of a mismatch. Numbers are
// big-endian, and every format will begin with the same two fields. Under TLS the
// handshakes follow TLS's own. versions.go says how they carry a range of versions.
//
//	| magic: 8 | format: 2 | length: 2 | protocol | length: 2 | address |
const (
	magic             = "\x89SYNOD\r\n"
	formatVersion     = 1
	maxHandshakeField = 512
)

type handshake struct {
	protocol string
	address  process.Address
	versions *versions                                // if set, it takes the place of protocol
	expected func(protocol string, dialled bool) bool // may be nil
}

// A violation is something wrong with what the other end sent, as opposed to a
// failure of the network. It is worth a line in the log.
type violation string

func (v violation) Error() string { return string(v) }

const errNotAPeer violation = "it does not speak Synod's peer protocol"

// errExpected ends a connection with a node of another protocol, and is not logged.
const errExpected violation = "it runs another protocol, as expected"

func otherProtocol(theirs, ours string) violation {
	return violation(fmt.Sprintf("it runs protocol %q, and this node runs %q", theirs, ours))
}

// answer returns the handshake of the node that was dialled.
func (g handshake) answer() []byte {
	if v := g.versions; v != nil {
		g.address = process.Address(v.format(v.greatest))
	}
	return g.encode()
}

func (g handshake) encode() []byte {
	if v := g.versions; v != nil {
		g.protocol = v.format(v.lowest())
	}
	b := binary.BigEndian.AppendUint16([]byte(magic), formatVersion)
	for _, field := range []string{g.protocol, string(g.address)} {
		b = append(binary.BigEndian.AppendUint16(b, uint16(len(field))), field...)
	}
	return b
}

// expect reads the dialler's handshake and checks it against g. It returns the
// dialler's address if it got that far, even along with an error.
func (g handshake) expect(r *bufio.Reader) (process.Address, error) { return g.check(r, false) }

func (g handshake) check(r *bufio.Reader, dialled bool) (process.Address, error) {
	theirs, err := readHandshake(r)
	switch {
	case err != nil:
	case g.versions != nil:
		_, err = g.versions.checkLeast(theirs.protocol)
	case theirs.protocol == g.protocol:
	case g.expected != nil && g.expected(theirs.protocol, dialled):
		err = errExpected
	default:
		err = otherProtocol(theirs.protocol, g.protocol)
	}
	return theirs.address, err
}

// expectAnswer checks the answer to g, and returns the greatest version that its sender speaks.
func (g handshake) expectAnswer(r *bufio.Reader) (version.Number, error) {
	if g.versions == nil {
		_, err := g.check(r, true)
		return 0, err
	}
	theirs, err := readHandshake(r)
	if err != nil {
		return 0, err
	}
	return g.versions.checkAnswer(theirs.protocol, theirs.address)
}

func readHandshake(r *bufio.Reader) (handshake, error) {
	// Byte by byte, so that a stranger who says little is not waited for.
	for i, want := range []byte(magic) {
		if got, err := r.ReadByte(); err != nil {
			return handshake{}, err
		} else if i == 0 && (got == tlsHandshake || got == tlsAlert) {
			return handshake{}, errUsesTLS
		} else if got != want {
			return handshake{}, errNotAPeer
		}
	}
	if format, err := readUint16(r); err != nil {
		return handshake{}, err
	} else if format != formatVersion {
		return handshake{}, violation(fmt.Sprintf("it uses format version %d, and this node uses %d", format, formatVersion))
	}
	protocol, err := readField(r)
	if err != nil {
		return handshake{}, err
	}
	address, err := readField(r)
	return handshake{protocol: protocol, address: process.Address(address)}, err
}

func readField(r io.Reader) (string, error) {
	length, err := readUint16(r)
	if err != nil {
		return "", err
	}
	if length > maxHandshakeField {
		return "", violation("its handshake is too long")
	}
	field := make([]byte, length)
	if _, err := io.ReadFull(r, field); err != nil {
		return "", err
	}
	return string(field), nil
}

func readUint16(r io.Reader) (n uint16, err error) {
	err = binary.Read(r, binary.BigEndian, &n)
	return n, err
}
