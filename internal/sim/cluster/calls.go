package cluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
)

// A Command is one request. It travels with its number in front, by which the
// checkers know it; the state machine sees only Data.
type Command struct {
	Data []byte

	number  int
	id      string
	encoded []byte
	probe   bool
	mayRun  int // attempts that have not been answered "not applied"
	step    int // where history has it, from 1; zero if nowhere
	result  []byte
}

// NewCommand returns a command that may be proposed once.
func (c *Cluster) NewCommand(data []byte) *Command {
	h := &c.history
	command := &Command{number: len(h.commands), encoded: append(binary.AppendUvarint(make([]byte, 0, len(data)+4), uint64(len(h.commands))), data...)}
	command.Data = command.encoded[len(command.encoded)-len(data):]
	h.commands = append(h.commands, command)
	return command
}

// NewRetriableCommand returns one with a request id, which may be proposed again.
func (c *Cluster) NewRetriableCommand(data []byte) *Command {
	command := c.NewCommand(data)
	command.id = strconv.Itoa(command.number)
	return command
}

// CommandWithID returns the same command for the same request id and data. With no id it is NewCommand.
func (c *Cluster) CommandWithID(id string, data []byte) *Command {
	if id == "" {
		return c.NewCommand(data)
	}
	h, key := &c.history, [2]string{id, string(data)}
	if h.byID == nil {
		h.byID = map[[2]string]*Command{}
	}
	if h.byID[key] == nil {
		h.byID[key] = c.NewCommand(data)
		h.byID[key].id = id
	}
	return h.byID[key]
}

// NewProbe returns a command that goes all the way but the state machine.
func (c *Cluster) NewProbe() *Command { return c.NewProbeOf(nil) }

// NewProbeOf returns a probe that carries data.
func (c *Cluster) NewProbeOf(data []byte) *Command {
	command := c.NewCommand(data)
	command.probe = true
	return command
}

// Result returns what the command returned, if any member has applied it.
func (c *Command) Result() (result []byte, applied bool) { return c.result, c.step != 0 }

func (c *Command) String() string { return fmt.Sprintf("command %d (%.60q)", c.number, c.Data) }

func (h *history) recognise(encoded []byte) *Command {
	number, _ := binary.Uvarint(encoded)
	if number >= uint64(len(h.commands)) || !bytes.Equal(h.commands[number].encoded, encoded) {
		return nil
	}
	return h.commands[number]
}

// Propose offers a command to the member. Here and below, done is called once,
// later, and may make further calls; a timeout of zero is none.
func (m *Member) Propose(command *Command, timeout time.Duration, done func(result []byte, err error)) *Call {
	return m.proposeIn(nil, command, timeout, done)
}

// proposeIn is Propose for a command that may belong to a pipeline.
func (m *Member) proposeIn(pipeline *replica.Pipeline, command *Command, timeout time.Duration, done func(result []byte, err error)) *Call {
	c := m.cluster
	command.mayRun++
	p := &replica.Proposal{ID: command.id, Command: command.encoded, Pipeline: pipeline}
	return m.call("propose", p, timeout, func(err error) {
		switch {
		case err == nil && (command.step == 0 || !bytes.Equal(p.Result, command.result)):
			c.Violate(Integrity, "%s answered %q to %v, which is not what applying it gave", m.Name, p.Result, command)
		case err == nil:
			c.Acknowledged++
			c.history.visible = max(c.history.visible, command.step)
			if p.InPieces {
				c.Count(PathPieces)
			}
			if command.mayRun > 1 {
				c.Count(PathRecalledResult)
			}
		case errors.Is(err, replica.ErrResultLost):
			if c.Count(PathResultLost); command.step == 0 {
				c.Violate(Integrity, "%s said that %v was applied and its result lost, and it was not applied", m.Name, command)
			}
			c.history.visible = max(c.history.visible, command.step)
		case errors.Is(err, replica.ErrNotApplied):
			if errors.Is(err, replica.ErrBusy) {
				c.Count(PathBusy)
			}
			if command.mayRun--; command.mayRun == 0 && command.step != 0 {
				c.Violate(Integrity, "%s said that %v was not applied, and it was", m.Name, command)
			}
		}
		done(p.Result, err)
	})
}

// Read asks for a linearizable read. If there is no error, done may look at the
// member's Machine.
func (m *Member) Read(timeout time.Duration, done func(error)) *Call {
	c, h := m.cluster, &m.cluster.history
	needed := h.visible
	return m.call("read", &replica.Read{}, timeout, func(err error) {
		if err == nil {
			if m.branch != nil {
				c.Violate(FreshReads, "%s served a read from a history that the cluster has left", m.Name)
			} else if m.machine.steps < needed {
				c.Violate(FreshReads, "%s served a read without %s, which a caller had seen before the read began", m.Name, h.describe(needed))
			}
			c.Acknowledged++
			h.visible = max(h.visible, m.machine.steps)
		}
		done(err)
	})
}

// ChangeMembers asks for a change of membership, as the library does.
func (m *Member) ChangeMembers(change replica.Change, timeout time.Duration, done func(error)) {
	m.Read(timeout, func(err error) {
		if err != nil {
			done(replica.NotApplied(err))
			return
		}
		m.call("change", &replica.Reconfiguration{Change: change}, timeout, done)
	})
}

// TransferLeadership asks for the named voter to lead, or with no name, for m not to.
func (m *Member) TransferLeadership(to string, timeout time.Duration, done func(error)) {
	m.call("transfer", &replica.LeadershipTransfer{To: to}, timeout, done)
}

// Snapshot asks for a snapshot of all that m has applied. One that is reported
// without having been taken is a violation.
func (m *Member) Snapshot(timeout time.Duration, done func(error)) *Call {
	applied := m.Status.Applied
	return m.call("snapshot", new(replica.Snapshot), timeout, func(err error) {
		if err == nil && m.Status.SnapshotSlot < applied {
			m.cluster.Violate(Integrity, "%s reported a snapshot of slot %d, and its newest is of %d", m.Name, applied, m.Status.SnapshotSlot)
		}
		done(err)
	})
}

// A Call is a request that a member has been given.
type Call struct {
	member   *Member
	request  replica.Request
	answered bool
	finish   func(error)
}

// Cancel gives the call up, unless it has been answered. It is still answered, once.
func (c *Call) Cancel(cause error) {
	if !c.answered {
		c.member.Submit(replica.Cancel{Request: c.request, Cause: cause})
	}
}

func (m *Member) call(kind string, request replica.Request, timeout time.Duration, done func(error)) *Call {
	c := m.cluster
	if !m.Running() {
		c.After(0, func() { done(request.Abandoned(replica.ErrStopped)) })
		return &Call{answered: true}
	}
	c.history.calls++
	pending, number := &Call{member: m, request: request}, c.history.calls
	pending.finish = func(err error) {
		pending.answered = true
		event := sim.Event{Type: "return", Node: m.Name, ID: number}
		if err != nil {
			event.Text = err.Error()
		}
		c.Trace(event)
		c.Note(number<<8 + uint64(len(event.Text)))
		done(err)
	}
	m.calls = append(m.calls, pending)
	c.Trace(sim.Event{Type: "call", Node: m.Name, ID: number, Kind: kind})
	m.Submit(request)
	if timeout > 0 {
		c.After(timeout, func() { pending.Cancel(context.DeadlineExceeded) })
	}
	return pending
}

// pendingCalls are those of one boot.
type pendingCalls []*Call

// answer finishes the call of a request, and reports whether there was one.
func (p *pendingCalls) answer(request replica.Request) bool {
	i := slices.IndexFunc(*p, func(c *Call) bool { return c.request == request })
	if i < 0 {
		return false
	}
	pending := (*p)[i]
	*p = slices.Delete(*p, i, i+1)
	pending.finish(request.Common().Err)
	return true
}

func (p *pendingCalls) abandon() {
	calls := *p
	*p = nil
	for _, pending := range calls {
		pending.finish(pending.request.Abandoned(replica.ErrStopped))
	}
}
