package cluster

import (
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/replica"
)

// EngineStatus asks the member's engine itself, if that is at work.
func (m *Member) EngineStatus() (self engine.NodeID, status engine.Status, ok bool) {
	if m.engine == nil || !m.engine.atWork() {
		return 0, status, false
	}
	return m.engine.self, m.engine.Engine.Status(), true
}

// AppliedSlot asks the member itself, which may know more than its last Status has said.
func (m *Member) AppliedSlot() engine.Slot { return m.replica.Summary().Applied }

// ProposeIn is Propose for the next command of a pipeline.
func (m *Member) ProposeIn(pipeline *replica.Pipeline, command *Command, done func(error)) {
	m.proposeIn(pipeline, command, 0, func(_ []byte, err error) { done(err) })
}

// Step returns the place of the command in the history, from 1, or zero if it was never applied.
func (c *Command) Step() int { return c.step }
