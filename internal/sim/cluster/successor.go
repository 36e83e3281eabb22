package cluster

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/consensus/datadir"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/offline"
)

// A Legacy is a state that a cluster leaves to its successor, with the steps that
// made it. As a state machine it takes what a survivor's directory holds.
type Legacy struct {
	cluster *Cluster
	inner   machine.StateMachine
	steps   []step
	seed    datadir.Seed
}

// Save returns the present state of a running member.
func (m *Member) Save() (*Legacy, error) {
	l := &Legacy{cluster: m.cluster, inner: m.cluster.NewMachine(), seed: datadir.Seed{Time: m.cluster.LogTime()}}
	state, err := Written(m.machine.Freeze())
	if err != nil {
		return nil, err
	}
	return l, l.Restore(bytes.NewReader(state))
}

// Recover returns what the disks of stopped members hold between them.
//
// It checks that no acknowledged command is lost which one of them has in its true
// slot, unless the recovery has said that it left so many out.
func (c *Cluster) Recover(survivors []*Member) (*Legacy, offline.Recovered, error) {
	l, found, err := c.readDisks(survivors)
	if err != nil || len(survivors) == 1 {
		return l, found, err
	}
	var lost []*Command
	for _, m := range survivors {
		alone, _, err := c.readDisks([]*Member{m})
		if err != nil {
			continue // it has only the end of a log
		}
		for _, s := range alone.steps {
			if c.acknowledgedAt(s) && !l.Holds(s.command) && !slices.Contains(lost, s.command) {
				lost = append(lost, s.command)
			}
		}
	}
	if len(lost) > found.Superseded {
		c.Violate(Durability, "a recovery lacks %v, which a survivor holds, and owns up to %d commands", lost, found.Superseded)
	}
	return l, found, nil
}

// acknowledgedAt reports whether a step is a true one, of which a caller may have been told.
func (c *Cluster) acknowledgedAt(s step) bool {
	return s.command != nil && s.command.step != 0 && s.command.step <= c.history.visible && c.history.steps[s.command.step-1].slot == s.slot
}

func (c *Cluster) readDisks(members []*Member) (*Legacy, offline.Recovered, error) {
	survivors := lists.Map(members, func(m *Member) offline.Survivor {
		return offline.Survivor{Dir: m.Name, Disk: m.Disk, Limits: c.Limits.Tables}
	})
	l := &Legacy{cluster: c, inner: c.NewMachine()}
	found, err := offline.Recover(survivors, l, func() error { return nil })
	l.seed = datadir.Seed{Time: found.Time, Requests: found.Requests}
	return l, found, err
}

// Commands returns those that made the state, in order.
func (l *Legacy) Commands() []*Command {
	return lists.Map(l.steps, func(s step) *Command { return s.command })
}

// Holds reports whether a command is among those that made the state.
func (l *Legacy) Holds(command *Command) bool {
	return slices.ContainsFunc(l.steps, func(s step) bool { return s.command == command })
}

// Apply implements machine.StateMachine. No command may run twice, decided or not.
func (l *Legacy) Apply(cmd machine.Command) []byte {
	command := l.cluster.history.recognise(cmd.Data)
	switch {
	case command == nil || command.mayRun == 0:
		l.cluster.Violate(Integrity, "a recovery applied %q, which nobody proposed or which was refused", cmd.Data)
		return nil
	case l.Holds(command):
		l.cluster.Violate(AtMostOnce, "a recovery applied %v a second time", command)
	}
	l.steps = append(l.steps, step{command: command, slot: cmd.Slot, time: cmd.Time, by: "a recovery"})
	if cmd.Data = command.Data; command.probe {
		return nil
	}
	return l.inner.Apply(cmd)
}

// Freeze implements machine.StateMachine, in the form that a machineWatch reads.
func (l *Legacy) Freeze() io.WriterTo {
	state, err := Written(l.inner.Freeze())
	if err != nil {
		l.cluster.Violate(SnapshotFidelity, "a recovered state machine could not write a snapshot: %v", err)
	}
	return bytes.NewBuffer(append(binary.LittleEndian.AppendUint64(nil, uint64(len(l.steps))), state...))
}

// Restore implements machine.StateMachine.
func (l *Legacy) Restore(r io.Reader) error {
	var steps int64
	if err := binary.Read(r, binary.LittleEndian, &steps); err != nil {
		return err
	}
	l.steps = slices.Clone(l.cluster.history.steps[:steps])
	return l.inner.Restore(r)
}

// Succeed ends the cluster, wipes every disk, and restores a legacy for the founders
// of the next, which are not started. The checkers go on from that state, and hold
// the new cluster to all that they held the old one. Its machine must not keep time.
func (c *Cluster) Succeed(l *Legacy, founders []*Member) error {
	c.Verify()
	c.founders, c.id, c.version = nil, 0, 0
	for _, m := range c.Members {
		m.Wipe()
		m.Join, m.engine, m.journalled = !slices.Contains(founders, m), nil, map[string]uint32{}
	}
	for _, m := range founders {
		c.founders = append(c.founders, m.Peer())
		if err := datadir.WriteSeed(m.Disk, l.seed, l.Freeze()); err != nil {
			return fmt.Errorf("restoring %s: %w", m.Name, err)
		}
	}
	c.rewriteHistory(l.steps)
	c.watchFromSeed(l.seed.Time)
	return nil
}

// rewriteHistory makes these steps all that has ever happened.
func (c *Cluster) rewriteHistory(steps []step) {
	h, plain := &c.history, c.NewMachine()
	h.steps, h.samples, h.visible = slices.Clone(steps), nil, len(steps)
	for _, command := range h.commands {
		command.step, command.result = 0, nil
	}
	for i, s := range steps {
		if s.command.step = i + 1; !s.command.probe {
			s.command.result = plain.Apply(machine.Command{Data: s.command.Data, Slot: s.slot, Time: s.time})
		}
	}
}

// watchFromSeed starts the engine's checkers anew, with the seed's slot decided.
func (c *Cluster) watchFromSeed(logTime time.Duration) {
	now := c.ClockBound()
	c.decided = decidedLog{slots: []decidedSlot{{Position: engine.SeedSnapshot(nil, logTime).Position, stampedAt: now}}}
	c.watch = c.protocol.newWatch(c)
	switch w := c.watch.(type) {
	case *raftWatch:
		seed := &raftEntry{term: 1, committedIn: 1, madeAt: now}
		w.versions, w.log = [][]*raftEntry{{seed}}, []*raftEntry{seed}
	case *paxosWatch:
		w.log, w.stampedAt = []*paxosValue{{paxosInstance: paxosInstance{slot: engine.SeedSlot}}}, now
	case *pbftWatch:
		w.stampedAt = now
	}
}
