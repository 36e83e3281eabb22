package leader

import (
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// An ElectionTimer says when a node that does not lead will campaign.
type ElectionTimer struct{ Deadline process.Time }

// Reset draws a new timeout, so that two nodes seldom campaign at once.
func (t *ElectionTimer) Reset(now process.Time, cfg *engine.Config) {
	least := cfg.ElectionTimeout
	t.Deadline = now.Add(least + time.Duration(cfg.Rand.Int64N(int64(least))))
}

// ExpireBy brings the deadline forward to at, unless it is earlier already.
func (t *ElectionTimer) ExpireBy(at process.Time) { t.Deadline = min(t.Deadline, at) }

// Turn returns how long this node waits to campaign once its leader is known to
// be gone. All learn that at once, so they take turns rather than split the vote.
func Turn(cfg *engine.Config, voters []engine.Member, gone engine.NodeID) (wait time.Duration) {
	for _, v := range voters {
		if v.ID == cfg.Self {
			break
		}
		if v.ID != gone {
			wait += cfg.HeartbeatInterval / 2
		}
	}
	return wait
}
