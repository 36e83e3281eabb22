package library

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/synod/synod"
)

func TestAnyMemberProposesAndReads(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "abc")
	for i, m := range c {
		equal(t, m.propose(m.cfg.Name), strconv.Itoa(i+1))
		for _, reader := range c {
			equal(t, reader.read(), "abc"[:i+1])
		}
	}
}

// Callers give up at all moments while the leader moves. What each was told must
// agree with what the machine holds.
func TestOutcomesAreTruthful(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "abc")
	var succeeded, unknown [12]int
	var callers sync.WaitGroup
	var finished atomic.Bool
	for i := range succeeded {
		callers.Go(func() {
			for try := 0; !finished.Load(); try++ {
				ctx, cancel := context.WithTimeout(t.Context(), time.Microsecond<<(try%20))
				cmd := []byte{byte('A' + i)}
				_, err := c[i%3].Propose(ctx, cmd)
				cancel()
				cmd[0] = '!' // the buffer is the caller's again
				switch {
				case err == nil:
					succeeded[i]++
				case errors.Is(err, synod.ErrOutcomeUnknown):
					unknown[i]++
				default:
					matches(t, err, synod.ErrNotApplied, context.DeadlineExceeded)
				}
			}
		})
	}
	for i := range 6 {
		c[i%3].lead()
		c[i%3].propose("-")
	}
	finished.Store(true)
	callers.Wait()
	text := c[0].read()
	equal(t, strings.Count(text, "!"), 0)
	for i := range succeeded {
		if n := strings.Count(text, string(rune('A'+i))); n < succeeded[i] || n > succeeded[i]+unknown[i] {
			t.Errorf("caller %d: %d applied, with %d successes and %d unknown", i, n, succeeded[i], unknown[i])
		}
	}
}

// An initial member whose peer never comes answers nothing, so a call there that misses its news hangs.
func TestCallsThatShareAContextEndWithItOrWithTheMember(t *testing.T) {
	t.Parallel()
	for _, initial := range []string{"a", "ab"} {
		m := newCluster(t, initial)[0]
		m.start()
		race := func(ctx context.Context, end func(), want error) {
			var began, callers sync.WaitGroup
			for range 16 {
				began.Add(1)
				callers.Go(func() {
					began.Done()
					var err error
					for err == nil {
						err = m.Read(ctx, func() {})
					}
					if !errors.Is(err, want) {
						t.Errorf("got %v, want %v", err, want)
					}
				})
			}
			began.Wait()
			end()
			callers.Wait()
		}
		for range 200 {
			ctx, cancel := context.WithCancel(t.Context())
			race(ctx, cancel, context.Canceled)
		}
		race(t.Context(), m.kill, synod.ErrStopped)
	}
}

func TestProposeOnce(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "abc")
	repeat := func() {
		for _, m := range c {
			result, err := m.ProposeOnce(m.ctx, "id", []byte("x"))
			must(t, err)
			equal(t, string(result), "1")
			result[0] = '?' // must not reach the remembered result
			_, err = m.ProposeOnce(m.ctx, "id", []byte("y"))
			matches(t, err, synod.ErrNotApplied, synod.ErrIDReused)
			equal(t, m.read(), "x")
		}
	}
	repeat()
	for _, m := range c {
		m.kill()
	}
	c.start()
	repeat()
}

func TestRequestLimits(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "ab")
	c[0].lead()
	m := c[1]
	_, err := m.Propose(m.ctx, make([]byte, synod.MaxCommandSize+1))
	matches(t, err, synod.ErrNotApplied, synod.ErrTooLarge)
	_, err = m.ProposeOnce(m.ctx, strings.Repeat("i", synod.MaxRequestIDSize+1), nil)
	matches(t, err, synod.ErrNotApplied, synod.ErrTooLarge)
	for _, id := range []string{"", "\x00synod-turn\x00"} { // the second would succeed, and run nothing
		_, err = m.ProposeOnce(m.ctx, id, nil)
		matches(t, err, synod.ErrNotApplied)
	}

	equal(t, m.propose(""), "0")
	_, err = m.ProposeOnce(m.ctx, strings.Repeat("i", synod.MaxRequestIDSize), []byte(strings.Repeat("x", synod.MaxCommandSize)))
	must(t, err)
	equal(t, c[0].read(), "x")
}

func TestRequestThatNeverLeftIsNotApplied(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "ab")
	a := c[0]
	a.start()
	_, err := a.Propose(cancelled(), []byte("w"))
	matches(t, err, synod.ErrNotApplied, context.Canceled)
	_, err = a.Propose(soon(t), []byte("x"))
	matches(t, err, synod.ErrNotApplied, context.DeadlineExceeded)

	waiting := make(chan error)
	go func() {
		_, err := a.Propose(a.ctx, []byte("y"))
		waiting <- err
	}()
	matches(t, a.Read(soon(t), func() { t.Error("a read ran with no cluster") }), context.DeadlineExceeded)
	a.stop()
	matches(t, <-waiting, synod.ErrNotApplied, synod.ErrStopped)
	_, err = a.Propose(a.ctx, []byte("z"))
	matches(t, err, synod.ErrNotApplied, synod.ErrStopped)

	c.start()
	a.propose("!")
	equal(t, a.read(), "!")
}

// gated is a tape whose Apply says that it has begun, and then waits.
type gated struct {
	tape
	entered, open chan struct{}
}

func (g *gated) Apply(cmd synod.Command) []byte {
	close(g.entered)
	<-g.open
	return g.tape.Apply(cmd)
}

func TestRequestThatLeftHasUnknownOutcome(t *testing.T) {
	for _, cause := range []error{context.Canceled, synod.ErrStopped} {
		t.Run(cause.Error(), func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, "abc")
			a, g := c[0], &gated{entered: make(chan struct{}), open: make(chan struct{})}
			a.startWith(g)
			c[1:].start()
			ctx, cancel := context.WithCancel(a.ctx)
			defer cancel()
			outcome := make(chan error)
			go func() {
				_, err := a.ProposeOnce(ctx, "id", []byte("x"))
				outcome <- err
			}()
			<-g.entered
			if errors.Is(cause, context.Canceled) {
				cancel()
				defer close(g.open)
			} else {
				go a.kill()
				defer close(g.open)
			}
			matches(t, <-outcome, synod.ErrOutcomeUnknown, cause)

			result, err := c[1].ProposeOnce(a.ctx, "id", []byte("x"))
			must(t, err)
			equal(t, string(result), "1")
			equal(t, c[2].read(), "x")
		})
	}
}

func TestOnlyLocalReadsWorkWithoutAMajority(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "ab")
	c[0].propose("x")
	c[1].kill()
	matches(t, c[0].Read(soon(t), func() { t.Error("a minority served a read") }), context.DeadlineExceeded)
	var text string
	c[0].ReadLocal(func() { text = c[0].tape.text })
	equal(t, text, "x")
}

// alarm rings a while after its command.
type alarm struct {
	tape
	due, rangAt time.Duration
}

func (a *alarm) Apply(cmd synod.Command) []byte {
	a.due = cmd.Time + 100*time.Millisecond
	return nil
}

func (a *alarm) NextWake() (time.Duration, bool) { return a.due, a.due != 0 && a.rangAt == 0 }

func (a *alarm) Advance(now time.Duration) {
	if due, set := a.NextWake(); set && now >= due {
		a.rangAt = now
	}
}

func TestTimedMachineIsWoken(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "abc")
	var alarms [3]alarm
	for i, m := range c {
		m.startWith(&alarms[i])
	}
	c[0].propose("set")
	var rangAt [3]time.Duration
	for i, m := range c {
		m.await("the alarm", func() bool {
			m.ReadLocal(func() { rangAt[i] = alarms[i].rangAt })
			return rangAt[i] != 0
		})
		equal(t, rangAt[i], rangAt[0])
	}
}
