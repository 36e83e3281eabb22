package admission

import (
	"errors"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/testing/testkit"
)

var (
	limits   = DefaultBudgetLimits(7*time.Second, math.MaxInt64)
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
	due := s.timers[d]
	s.timers[d] = nil
	for _, fn := range due {
		fn()
	}
}

// A caller gives up unless it has its answer once meanwhile has run.
type caller struct {
	conn      string
	meanwhile func()
	woken     bool
	hungUp    bool
}

func own(bytes int64) store.Weight { return store.Weight{Own: bytes} }

func (c *caller) Client() Client { return Client{Conn: c.conn, HangUp: func() { c.hungUp = true }} }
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
	share, err := s.Reserve(&caller{conn: conn}, own(bytes))
	share.Release()
	return err
}

func TestAClientThatDoesNotReadHoldsUpItselfAlone(t *testing.T) {
	s := newStage()
	unread := testkit.Value(s.Reserve(&caller{conn: "1"}, own(2*limits.LargePool)))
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
	testkit.Value(s.Reserve(&caller{conn: "1"}, own(limits.LargePool)))
	for range limits.MediumPool / 4 / limits.Medium {
		testkit.Value(s.Reserve(&caller{conn: "1"}, own(limits.Medium)))
	}
	testkit.Same(t, "the stalled connection", s.try("1", limits.Small+1), errWaits)
	testkit.Same(t, "a small reply on it", s.try("1", limits.Small), nil)
	testkit.Same(t, "another", s.try("2", 3<<19), nil)
}

func TestAWaitForRoomEnds(t *testing.T) {
	s := newStage()
	testkit.Value(s.Reserve(&caller{conn: "1"}, own(limits.LargePool)))
	clear(s.timers)
	_, err := s.Reserve(&caller{conn: "2", meanwhile: func() { s.expire(limits.MaxWait) }}, own(limits.LargePool))
	testkit.Same(t, "the error, and the connections left", []any{err, s.Conns()}, []any{ErrNoRoom, 1})
}

func TestSlowRepliesAreBoundedAndOnlyStalledClientsAreHungUpOn(t *testing.T) {
	s := newStage()
	callers, shares := []*caller{{conn: "1"}, {conn: "2"}, {conn: "3"}}, []*Share(nil)
	pass := func(reading ...*Share) {
		for _, share := range reading {
			share.Progress()
		}
		s.expire(limits.Overdue)
	}
	hungUp := func() []bool { return lists.Map(callers, func(c *caller) bool { return c.hungUp }) }
	for _, c := range callers {
		shares = append(shares, testkit.Value(s.Reserve(c, own(limits.LargePool))))
		shares[len(shares)-1].Progress()
		pass(shares...)
	}
	pass(shares...)
	testkit.Same(t, "while all read", []any{hungUp(), s.try("4", limits.LargePool)}, []any{[]bool{false, false, false}, errWaits})
	pass(shares[2])
	testkit.Same(t, "once two have stalled", []any{hungUp(), s.try("4", limits.LargePool)}, []any{[]bool{true, false, false}, nil})
	pass()
	s.expire(limits.MaxWait)
	testkit.Same(t, "while there is room", hungUp(), []bool{true, false, false})
}

func TestSharedBytesCountOnlyOnceAReplyIsOld(t *testing.T) {
	s := newStage()
	callers := []*caller{{conn: "1"}, {conn: "1"}, {conn: "1"}}
	for _, c := range callers {
		testkit.Value(s.Reserve(c, store.Weight{Own: limits.Small, Shared: limits.SlowPool / 3})).Progress()
	}
	hungUp := func() int { return lists.Count(callers, func(c *caller) bool { return c.hungUp }) }
	s.expire(limits.Stalled)
	testkit.Same(t, "stalled", hungUp(), 0)
	s.expire(limits.MaxWait)
	testkit.Same(t, "old", hungUp(), 1)
}

func TestPoolsShrinkWithTheMemoryOfAContainer(t *testing.T) {
	for memory, want := range map[int64]int64{1 << 20: 56 << 20, 1 << 30: 112 << 20, 64 << 30: 224 << 20} {
		l := DefaultBudgetLimits(time.Second, memory)
		testkit.Same(t, "all pools, and whether one key fits", []any{l.MediumPool + l.LargePool + l.SlowPool, l.MediumPool/4 >= l.Medium}, []any{want, true})
	}
}
