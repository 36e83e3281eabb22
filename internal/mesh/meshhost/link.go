package meshhost

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/synod/synod/internal/base/process"
)

// A link is the way to one neighbour.
type link struct {
	Endpoint
	address process.Address
	queue   chan parcel
	cancel  context.CancelFunc
	logger  *slog.Logger
	down    atomic.Bool
}

// A parcel is a frame that waits for its link.
type parcel struct {
	frame  []byte
	queued time.Time
}

// relink keeps the links to these addresses, opens the missing ones and closes the rest.
func (r *Runner) relink(addresses []process.Address) {
	links := make(map[process.Address]*link, len(addresses))
	for _, address := range addresses {
		if kept := r.links[address]; kept != nil {
			links[address] = kept
		} else if links[address] == nil {
			links[address] = r.open(address)
		}
	}
	for address, l := range r.links {
		if links[address] == nil {
			l.cancel()
		}
	}
	r.links = links
}

func (r *Runner) open(address process.Address) *link {
	ctx, cancel := context.WithCancel(context.Background())
	endpoint, err := ParseAddress(address)
	l := &link{
		Endpoint: endpoint, address: address, cancel: cancel,
		queue: make(chan parcel, queueLength), logger: r.cfg.Logger,
	}
	if err != nil {
		l.report(ctx, err)
		return l
	}
	r.serving.Go(func() { r.cfg.Network.serve(ctx, r, l) })
	return l
}

func (r *Runner) awaitLinks() {
	closed := make(chan struct{})
	go func() {
		r.serving.Wait()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
}

// enqueue never waits. A full queue loses its oldest frame, which is the least use.
func (r *Runner) enqueue(send process.Send) {
	l := r.links[send.To]
	if l == nil {
		r.unsent.Add(1)
		return
	}
	if len(l.queue) == queueLength {
		select {
		case <-l.queue:
			r.unsent.Add(1)
		default:
		}
	}
	l.queue <- parcel{frame: slices.Concat(send.Parts...), queued: time.Now()} // the loop is the only sender
}

// drain gives each queued frame to write, with the time by which it has to be
// gone, until ctx ends.
func (r *Runner) drain(ctx context.Context, l *link, shelfLife time.Duration, write func([]byte, time.Time) bool) {
	for {
		select {
		case <-ctx.Done():
			return
		case p := <-l.queue:
			if deadline := p.queued.Add(shelfLife); time.Now().Before(deadline) && write(p.frame, deadline) {
				r.sent.Add(1)
			} else {
				r.unsent.Add(1)
			}
		}
	}
}

// report logs a link's going down or coming up, and says whether err is nil.
func (l *link) report(ctx context.Context, err error) bool {
	switch down := err != nil; {
	case ctx.Err() != nil || l.down.Swap(down) == down:
	case down:
		l.logger.Warn("cannot reach a neighbour, and will keep trying", "address", l.address, "cause", err)
	default:
		l.logger.Info("can reach a neighbour again", "address", l.address)
	}
	return err == nil
}

func doubled(d time.Duration) time.Duration { return min(max(2*d, minPause), maxPause) }
