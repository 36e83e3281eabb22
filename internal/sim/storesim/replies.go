package storesim

import (
	"errors"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// A reply is what a member made of an outline.
type reply struct {
	member string
	answer answer
}

// An attempt is one proposal of a command, by one boot of one member.
type attempt struct {
	member   string
	server   *server
	hold     *store.Hold
	restores int  // of the server, as it began
	repeat   bool // the command may have run before it
}

func newAttempt(m *cluster.Member, repeat bool) attempt {
	if !m.Running() {
		return attempt{}
	}
	s := serverOf(m)
	return attempt{member: m.Name, server: s, hold: s.hold, restores: s.restores, repeat: repeat}
}

// transact proposes an operation as a member does, stripped at cluster version 1. At
// times it strips one later too, as when the version rises in between.
func (c *client) transact(m *cluster.Member, op store.Op) *cluster.Command {
	if !m.Running() || serverOf(m).version >= version.V2 && !c.oneIn(8) {
		return c.write(m, op, nil)
	}
	return c.propose(m, op, true, nil)
}

// completeLater reads an outline's keys after a while, like a caller that waits for its turn to run.
func (c *client) completeLater(at attempt, command *cluster.Command, result []byte) {
	delay := sim.Span{Most: time.Millisecond}
	if c.oneIn(3) {
		delay.Most = 3 * time.Second
	}
	c.After(delay.Draw(c.Rand), func() { c.complete(at, command, decode(result).Result) })
}

func (c *client) complete(at attempt, command *cluster.Command, outline store.Result) {
	op := c.requests[command].(store.Op)
	pending, err := at.server.Reply(at.hold, op, outline)
	if errors.Is(err, store.ErrResultLost) {
		if !at.repeat && at.server.restores == at.restores {
			c.Violate(Results, "%s lost the reply to %v, which it had applied itself while the caller waited", at.member, command)
		}
		return
	}
	var got answer
	if got.refusal = err; err == nil {
		got.Result, got.refusal = pending.Build(func() error { return nil })
	}
	if c.Count(PathReplyRead); at.server.Peek().Swept(got.Revision + 1) {
		c.Count(PathReplyHeld)
	}
	c.replies[command] = append(c.replies[command], reply{at.member, got})
}

// checkWrite compares a command's result, and each reply made of it, with a naive store's.
func (c *client) checkWrite(command *cluster.Command, slot uint64, got, want answer) {
	req := c.requests[command]
	for _, r := range c.replies[command] {
		if !r.answer.equal(want) {
			c.Violate(Results, "%s replied to the %T in slot %d with %v, and a naive store gives %v", r.member, req, slot, r.answer, want)
		}
	}
	if c.isOutline(command, got) && want.refusal == nil {
		got, want = answer{Result: outlineOf(req, got.Result)}, answer{Result: outlineOf(req, want.Result)}
	}
	if !got.equal(want) {
		c.Violate(Results, "the %T in slot %d gave %v, and a naive store gives %v", req, slot, got, want)
	}
}

func (c *client) isOutline(command *cluster.Command, a answer) bool {
	return errors.Is(a.refusal, store.ErrOutline) || a.refusal == nil && c.stripped[command]
}

// outlineOf leaves out of a result what an outline does not tell.
func outlineOf(req store.Request, res store.Result) store.Result {
	res.KVs = nil
	switch req := req.(type) {
	case *store.Range:
		res.Count, res.More = 0, false
	case *store.Txn:
		ops := req.Else
		if res.Succeeded {
			ops = req.Then
		}
		res.Results = slices.Clone(res.Results)
		for i := range min(len(ops), len(res.Results)) {
			res.Results[i] = outlineOf(ops[i], res.Results[i])
		}
	}
	return res
}

// checkCost holds a result to 1 KiB of keys, and a few bytes for each operation.
func (s *server) checkCost(cmd, result []byte) {
	if most := 1<<10 + 4*len(cmd) + 32; s.version >= version.V2 && len(result) > most {
		s.checker.Violate(Cost, "a command of %d bytes made a member build a result of %d", len(cmd), len(result))
	}
}
