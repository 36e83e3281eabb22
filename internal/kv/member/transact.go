package member

import (
	"context"
	"errors"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/kv/store"
)

// A Write is an operation on keys.
type Write struct {
	Op store.Op
	// Command is Op, encoded.
	Command []byte
	// Tagged says that the write goes under a request id, and so may have run already.
	Tagged bool
}

// Transact has w applied by propose. If applying has left part of the result out, it
// returns a Reply instead, which the caller builds when it has room.
func (m *Member) Transact(ctx context.Context, w Write, propose func(context.Context, []byte) ([]byte, error)) (store.Result, *store.Reply, error) {
	if err := m.vet(w.Op); err != nil {
		return store.Result{}, nil, err
	}
	if !store.Reads(w.Op) {
		res, err := ResultOf(propose(ctx, w.Command))
		return res, nil, err
	}
	hold, stripped := m.hold.Load(), m.mustStrip(w)
	attempt := func() ([]byte, error) {
		if stripped {
			return propose(ctx, store.Encode(store.Strip(w.Op)))
		}
		return propose(ctx, w.Command)
	}
	answer, err := attempt()
	if errors.Is(err, synod.ErrIDReused) {
		// The tag may have run in the other form, from another member or at another version.
		stripped = !stripped
		answer, err = attempt()
	}
	res, err := ResultOf(answer, err)
	if errors.Is(err, store.ErrOutline) || err == nil && stripped {
		reply, err := m.reply(hold, w.Op, res)
		return store.Result{}, reply, err
	}
	return res, nil, err
}

func (m *Member) reply(hold *store.Hold, op store.Op, outline store.Result) (reply *store.Reply, err error) {
	m.Node.ReadLocal(func() { reply, err = m.store.Reply(hold, op, outline) })
	return reply, fromStore(err)
}

// boundsCost reports whether applying a command is known to bound its own cost.
func (m *Member) boundsCost() bool { return m.Node.Status().ClusterVersion >= int(version.V2) }

// vet refuses what would cost too much, where applying it would not.
func (m *Member) vet(op store.Op) (err error) {
	if store.NeedsVetting(op) && !m.boundsCost() {
		err = m.LocalView().Vet(op)
	}
	return fromStore(err)
}

// mustStrip reports whether to keep w's reads out of the log. A tagged write keeps
// light ones, since a member of the last release recognises no other form of it.
func (m *Member) mustStrip(w Write) bool {
	if m.boundsCost() {
		return false
	}
	light := false
	if w.Tagged {
		m.Node.ReadLocal(func() { light = m.store.Peek().Light(w.Op) })
	}
	return !light
}
