package cluster

import "github.com/synod/synod/internal/consensus/engine"

// EngineStatus asks the member's engine itself, if that is at work.
func (m *Member) EngineStatus() (self engine.NodeID, status engine.Status, ok bool) {
	if m.engine == nil || !m.engine.atWork() {
		return 0, status, false
	}
	return m.engine.self, m.engine.Engine.Status(), true
}

// AppliedSlot asks the member itself, which may know more than its last Status has said.
func (m *Member) AppliedSlot() engine.Slot { return m.replica.Summary().Applied }
