package wiring

import (
	"errors"
	"fmt"
	"slices"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/machine"
)

// A command is one of these bytes, and then its function's arguments in order.
const (
	opAdopt byte = iota + 1
	opJoin
	opLeave
	opLapse
)

// Adopt returns the command that sets the plan, or confirms it.
func Adopt(p Plan) []byte { return p.appendTo([]byte{opAdopt}) }

// Join returns the command that gives a token a place, or finds the one that it has, and
// records the node's address. With no name, the node takes whichever is next.
func Join(token, addr, name string) []byte {
	return wire.AppendBytes(wire.AppendBytes(wire.AppendBytes([]byte{opJoin}, token), addr), name)
}

// Leave returns the command that gives up a token's place, if it has one.
func Leave(token string) []byte { return wire.AppendBytes([]byte{opLeave}, token) }

// Lapse returns the command for a node that has fallen silent. A tree drops it. In a
// static topology it stays wired, as perhaps only the manager cannot hear it, until a
// newcomer needs its place.
func Lapse(token string) []byte { return wire.AppendBytes([]byte{opLapse}, token) }

// Kinds of refusal, for [errors.Is].
var (
	ErrInvalid = errors.New("the command makes no sense")
	// ErrTaken means that every place is held, or the one asked for.
	ErrTaken = errors.New("the place is taken")
	// ErrChanged means that places are held under another plan.
	ErrChanged = errors.New("the topology has changed")
)

// kinds gives each its number in a result.
var kinds = []error{ErrInvalid, ErrTaken, ErrChanged}

type refusalError struct {
	kind error
	text string
}

func (e refusalError) Error() string { return e.text }
func (e refusalError) Unwrap() error { return e.kind }

func refuse(kind error, format string, args ...any) error {
	return refusalError{kind, fmt.Sprintf(format, args...)}
}

// Apply runs a command. Its result is for [Outcome]: empty, or a kind of refusal and its text.
func (m *Machine) Apply(cmd machine.Command) []byte {
	err := m.run(wire.NewReader(cmd.Data))
	if err == nil {
		return nil
	}
	kind := max(slices.IndexFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }), 0)
	return append([]byte{byte(kind)}, err.Error()...)
}

// Outcome returns the error that a result of [Machine.Apply] stands for, if any.
func Outcome(result []byte) error {
	if len(result) == 0 {
		return nil
	}
	return refusalError{kinds[result[0]], string(result[1:])}
}

func (m *Machine) run(r *wire.Reader) error {
	switch op := r.Byte(); op {
	case opAdopt:
		if p := readPlan(r); r.Finish() == nil {
			return m.adopt(p)
		}
	case opJoin:
		if p := (place{token: r.Text(), Peer: Peer{Addr: r.Text(), Name: r.Text()}}); r.Finish() == nil {
			return m.join(p)
		}
	case opLeave, opLapse:
		if token := r.Text(); r.Finish() == nil {
			m.release(token, op == opLapse)
			return nil
		}
	}
	return ErrInvalid
}
