package replica

import (
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/byzantine"
	"github.com/synod/synod/internal/consensus/engine"
)

// idleEngine decides nothing, and counts the requests for it to transfer leadership.
type idleEngine struct {
	engine.Engine
	transfers int
}

func (*idleEngine) Status() engine.Status                 { return engine.Status{} }
func (*idleEngine) LimitTime(process.Time, time.Duration) {}

func (e *idleEngine) Transfer(process.Time, engine.NodeID) bool {
	e.transfers++
	return true
}

// idleMember returns a member whose parts a test drives by hand.
func idleMember(keyring byzantine.Keyring) (*Replica, *idleEngine) {
	r, e := New(Config{Limits: DefaultLimits(), ElectionTimeout: time.Second, Keyring: keyring}), new(idleEngine)
	r.identity.ID, r.engine, r.Out = 1, e, new(process.Effects)
	return r, e
}
