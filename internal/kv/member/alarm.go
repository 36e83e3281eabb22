package member

import (
	"slices"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/store"
)

// Alarms returns those that this member shows: the store's, and perhaps one of its own.
func (m *Member) Alarms() (alarms []store.Alarm) {
	m.Node.ReadLocal(func() { alarms = m.store.Peek().Alarms() })
	return withOwnAlarm(m.Node.Status(), alarms)
}

// withOwnAlarm adds to the store's alarms one that only this member shows. Where
// members may lie, no one of them is allowed to stop the writes of all.
func withOwnAlarm(now synod.Status, alarms []store.Alarm) []store.Alarm {
	if !now.Diverged {
		return alarms
	}
	return append(slices.Clip(alarms), store.Alarm{Kind: store.Corrupt, Member: now.Self.ID})
}
