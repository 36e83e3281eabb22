package admission

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testkit"
)

var (
	limits   = DefaultBudgetLimits(7 * time.Second)
	errWaits = errors.New("it would have to wait")
)

// A stage is a budget whose time passes when a test says so.
type stage struct {
	*Budget
	timers map[time.Duration][]func()
}

func newStage() stage {
	timers := map[time.Duration][]func(){}
	return stage{NewBudget(limits, new(sync.Mutex), func(d time.Duration, fn func()) func() {
		timers[d] = append(timers[d], fn)
		return func() {}
	}), timers}
}

func (s stage) expire(d time.Duration) {
	for _, fn := range s.timers[d] {
		fn()
	}
}

// A caller gives up unless it has its answer once meanwhile has run.
type caller struct {
	conn      string
	meanwhile func()
	woken     bool
}

func (c *caller) Client() Client { return Client{Conn: c.conn} }
func (c *caller) Wake()          { c.woken = true }

func (c *caller) Await() error {
	if c.meanwhile != nil {
		c.meanwhile()
	}
	if !c.woken {
		return errWaits
	}
	return nil
}

func (s stage) try(conn string, bytes int64) error {
	share, err := s.Reserve(&caller{conn: conn}, bytes)
	share.Release()
	return err
}

func TestAClientThatDoesNotReadHoldsUpItselfAlone(t *testing.T) {
	s := newStage()
	unread := testkit.Value(s.Reserve(&caller{conn: "1"}, 2*limits.LargePool))
	testkit.Same(t, "another, while it has time", s.try("2", limits.LargePool), errWaits)
	s.expire(limits.Overdue)
	testkit.Same(t, "another, once it is overdue", s.try("2", limits.LargePool), nil)
	testkit.Same(t, "its own connection", s.try("1", limits.Medium+1), errWaits)
	unread.Release()
	testkit.Same(t, "all given back", []int64{int64(s.Conns()), s.large.member.taken}, []int64{0, 0})
}

// Kubernetes reads a key in each update that meets a conflict, and has seconds to do it in.
func TestAReplyOfOneKeyWaitsForNoStalledConnection(t *testing.T) {
	s := newStage()
	testkit.Value(s.Reserve(&caller{conn: "1"}, limits.LargePool))
	for range limits.MediumPool / 4 / limits.Medium {
		testkit.Value(s.Reserve(&caller{conn: "1"}, limits.Medium))
	}
	testkit.Same(t, "the stalled connection", s.try("1", limits.Small+1), errWaits)
	testkit.Same(t, "a small reply on it", s.try("1", limits.Small), nil)
	testkit.Same(t, "another", s.try("2", 3<<19), nil)
}

func TestAWaitForRoomEnds(t *testing.T) {
	s := newStage()
	testkit.Value(s.Reserve(&caller{conn: "1"}, limits.LargePool))
	clear(s.timers)
	_, err := s.Reserve(&caller{conn: "2", meanwhile: func() { s.expire(limits.MaxWait) }}, limits.LargePool)
	testkit.Same(t, "the error, and the connections left", []any{err, s.Conns()}, []any{ErrNoRoom, 1})
}
