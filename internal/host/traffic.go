package host

import (
	"sync"
	"sync/atomic"

	"github.com/synod/synod/internal/base/process"
)

// maxMeters bounds the addresses whose traffic is counted. A stranger can claim any number.
const maxMeters = 4096

// Traffic is what has passed between a Runner and one address.
type Traffic struct {
	// Sent and Received are bytes of frames, without what TLS adds.
	Sent, Received uint64
	// Failures counts the frames that were dropped for want of a connection or of room, and
	// the connections that ended with something unsent.
	Failures uint64
}

// Traffic returns the counts for an address, since the Runner started.
func (r *Runner) Traffic(address process.Address) Traffic {
	m := r.outbound.meters.of(address)
	return Traffic{Sent: m.sent.Load(), Received: m.received.Load(), Failures: m.failures.Load()}
}

type meter struct{ sent, received, failures atomic.Uint64 }

// meters outlast connections, each of which looks its own up once.
type meters struct {
	mu        sync.Mutex
	byAddress map[process.Address]*meter
}

func (t *meters) of(address process.Address) *meter {
	t.mu.Lock()
	defer t.mu.Unlock()
	m, ok := t.byAddress[address]
	if !ok {
		if m = new(meter); len(t.byAddress) < maxMeters {
			t.byAddress[address] = m
		}
	}
	return m
}
