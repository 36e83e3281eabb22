package calls

import (
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/store"
)

// A Hub is what the watch streams of one member share. While its router has a watcher, it
// calls [CatchUp] soon after each batch that the member applies. Either method may block.
type Hub interface {
	// Local is that of a [Member].
	Local(fn func(*store.Store))
	// Routing has the router to itself while fn runs.
	Routing(fn func(*store.Router))
}

// CatchUp shows a hub's router all that its member has applied.
func CatchUp(h Hub) {
	var history store.History
	h.Local(func(s *store.Store) { history = s.Peek().History() })
	h.Routing(func(r *store.Router) { r.Advance(history) })
}

// Watches opens the watch streams of one member.
type Watches struct {
	Hub Hub
	// Budget is about how many bytes of events a stream takes from the store at a time,
	// and so what it holds while its client does not read.
	Budget int
}

// A WatchStream decides the responses to one client's stream of watch requests. One
// goroutine calls all its methods, which keeps the responses in order. An error is its client's, and ends it.
//
// A request is answered as of a moment no earlier than any write that the member has acknowledged.
type WatchStream struct {
	Watches
	watchers *store.WatchStream
	wake     func()
	client   WatchClient
}

// A WatchClient takes the responses of a stream.
type WatchClient struct {
	// Admit is waited for before responses that use up the Budget are built. It may be nil.
	Admit store.Admit
	// Send is given those that were built together, at least one.
	Send func([]store.WatchResponse) error
}

// Open returns a stream with no watchers, which the caller must close. The stream calls
// wake, which must not block, when Deliver may have something to send.
func (w Watches) Open(wake func(), client WatchClient) *WatchStream {
	s := &WatchStream{Watches: w, wake: wake, client: client}
	w.Hub.Routing(func(r *store.Router) { s.watchers = r.NewStream(wake) })
	return s
}

func (s *WatchStream) shared(fn func()) { s.Hub.Routing(func(*store.Router) { fn() }) }

// Close ends all of the stream's watchers.
func (s *WatchStream) Close() { s.shared(s.watchers.Close) }

// Create adds a watcher, or refuses it.
func (s *WatchStream) Create(w store.Watch) error {
	s.add(w)
	return s.Deliver()
}

func (s *WatchStream) add(watches ...store.Watch) {
	CatchUp(s.Hub)
	s.shared(func() {
		for _, w := range watches {
			s.watchers.Create(w)
		}
	})
}

// Cancel ends a watcher. One that was keeping up still hears of what came before.
func (s *WatchStream) Cancel(id int64) error {
	CatchUp(s.Hub)
	if err := s.Deliver(); err != nil {
		return err
	}
	s.shared(func() { s.watchers.Cancel(id) })
	return s.Deliver()
}

// RequestProgress asks how far the whole stream has come. The answer follows any backlog.
func (s *WatchStream) RequestProgress() error {
	CatchUp(s.Hub)
	s.shared(s.watchers.RequestProgress)
	return s.Deliver()
}

// Tick ends an interval, after which the quiet watchers that asked for progress notices get one.
func (s *WatchStream) Tick() {
	s.shared(s.watchers.Sync)
	s.watchers.Tick()
	s.wake()
}

// Deliver sends one budget's worth of responses, and wakes the stream again if there
// are more. So a long catch-up does not keep the client's requests waiting.
func (s *WatchStream) Deliver() error {
	responses, err := s.next()
	if len(responses) == 0 {
		return err
	}
	return s.client.Send(responses)
}

func (s *WatchStream) next() ([]store.WatchResponse, error) {
	s.shared(s.watchers.Sync)
	var view *store.View
	s.Hub.Local(func(st *store.Store) { view = st.View() })
	responses, err := s.watchers.Next(view, s.Budget, s.client.Admit)
	if s.watchers.Behind() {
		s.wake()
	}
	return responses, err
}

// AwaitEvents does what that of a [Member] must. Its wait blocks until wake has been called, or fails.
func (w Watches) AwaitEvents(wake func(), wait func() error, after int64, watches ...store.Watch) ([]store.Event, error) {
	s := w.Open(wake, WatchClient{})
	defer s.Close()
	s.add(lists.Map(watches, func(each store.Watch) store.Watch {
		each.Start = after + 1
		return each
	})...)
	for {
		responses, _ := s.next() // only an Admit fails
		for _, r := range responses {
			if r.Canceled || len(r.Events) > 0 {
				return r.Events, FromStore(r.Refusal)
			}
		}
		if err := wait(); err != nil {
			return nil, err
		}
	}
}
