package durable

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
)

// A bookmark is
//
//	slot(8) format cluster(8) incarnation(8) time base size sum | CRC32C
//
// Every version keeps the first two fields and the last. The format is that of the results file too.
const (
	formatVersion = 1
	sumSize       = 4
)

// ErrForeign refuses a machine whose state is not one that the member's log leads to.
var ErrForeign = errors.New("the state machine's database does not belong to this data directory")

const adviceOnForeign = "start the member with the directory and the database that belong together, or with an empty database"

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// An Owner is one incarnation of a member.
type Owner struct {
	Cluster uint64
	Node    engine.NodeID
}

// A mark is a decoded bookmark. The zero mark is void: the machine holds nothing of worth.
type mark struct {
	Owner
	slot    engine.Slot
	time    time.Duration
	results extent
}

func (m mark) encode() machine.Bookmark {
	b := wire.AppendWord(wire.AppendWord(append(wire.AppendWord(nil, m.slot), formatVersion), m.Cluster), m.Node)
	b = wire.AppendInt(wire.AppendUint(wire.AppendInt(b, m.time), m.results.base), m.results.size)
	b = wire.AppendUint(b, uint64(m.results.sum))
	return le.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func decode(b machine.Bookmark) (mark, error) {
	unreadable := fmt.Errorf("%w: its bookmark is not one that Commit was given; %s", ErrForeign, adviceOnForeign)
	end := len(b) - sumSize
	if end < 0 || crc32.Checksum(b[:end], castagnoli) != le.Uint32(b[end:]) {
		return mark{}, unreadable
	}
	in := wire.NewReader(b[:end])
	m := mark{slot: engine.Slot(in.Word())}
	if format := in.Byte(); format > formatVersion {
		return mark{}, fmt.Errorf("%w: the state machine's bookmark has format %d, and this release reads up to %d", version.ErrTooNew, format, formatVersion)
	}
	m.Owner, m.time = Owner{Cluster: in.Word(), Node: engine.NodeID(in.Word())}, time.Duration(in.Int())
	m.results = extent{base: engine.Slot(in.Uint()), size: in.Int(), sum: uint32(in.Uint())}
	if in.Finish() != nil || m.results.size < 0 || m.results.base > m.slot {
		return mark{}, unreadable
	}
	return m, nil
}

// Ask returns a machine's bookmark.
func Ask(m machine.DurableMachine) (machine.Bookmark, error) {
	b, err := m.Bookmark()
	if err != nil {
		return nil, fmt.Errorf("the state machine could not read its bookmark: %w", err)
	}
	return b, nil
}

// Borrow prepares a machine for work that is no member's, which ends with [Void]. It refuses one that holds a member's state.
func Borrow(m machine.DurableMachine) error {
	b, err := Ask(m)
	switch {
	case err != nil:
		return err
	case len(b) == 0:
		return Void(m)
	case !bytes.Equal(b, mark{}.encode()):
		return errors.New("the state machine's database holds a member's state; keep it, and use an empty one")
	}
	return m.Reset()
}

// Void commits what a machine holds as the state of no member. Any member may replace it.
func Void(m machine.DurableMachine) error { return commit(m, mark{}) }

func commit(m machine.DurableMachine, at mark) error {
	if err := m.Commit(at.encode()); err != nil {
		return fmt.Errorf("the state machine could not commit: %w", err)
	}
	return nil
}
