package etcdapi

import "context"

// A member that starts without data, because it is new, wiped or restored, has an
// empty store that is not the cluster's. A client that took a local read from it would
// think its keys deleted, and one that watched "from now" would be sent all of history.
// So until it has caught up once, it makes every read linearizable, and watches wait.

// awaitRefill closes s.filled, at once if the member had data of its own.
func (s *Server) awaitRefill() {
	s.filled = make(chan struct{})
	if s.node.Status().Applied > 0 {
		close(s.filled)
		return
	}
	s.background.Go(func() {
		s.repeat(minLookInterval, func() (again bool) { return !s.catchUp() })
		if s.running.Err() == nil {
			close(s.filled)
		}
	})
}

func (s *Server) isFilled() bool {
	select {
	case <-s.filled:
		return true
	default:
		return false
	}
}

func (s *Server) untilFilled(ctx context.Context) error {
	select {
	case <-s.filled:
		return nil
	case <-ctx.Done():
		return ended(ctx)
	}
}
