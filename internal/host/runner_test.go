package host

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
)

func TestFlushComesFirst(t *testing.T) {
	n := startNode(t, func(cfg *Config, _ *limits) { cfg.Process = &toy{wake: 0} })
	n.expect("woke")
}

func TestWaitingEventsShareOneFlush(t *testing.T) {
	n := startNode(t)
	release := n.block()
	must(t, n.Submit(t.Context(), action(func(now process.Time, _ *process.Effects) { n.toy.wake = now })))
	must(t, n.Submit(t.Context(), 1))
	must(t, n.Submit(t.Context(), 2))
	release()
	n.expect(1, 2, "woke")
}

func TestWakeTimeMoves(t *testing.T) {
	n := startNode(t)
	for _, delays := range [][]time.Duration{
		{time.Hour, time.Millisecond},                  // earlier
		{20 * time.Millisecond, 60 * time.Millisecond}, // later: the timer rings early, and is set again
		{-time.Second}, // past
	} {
		for _, delay := range delays {
			n.do(func(*process.Effects) { n.toy.wake = n.timer.Now().Add(delay) })
		}
		n.expect("woke")
		eventually(t, "no wake-up is pending", func() (idle bool) {
			n.do(func(*process.Effects) { idle = n.toy.wake == process.Never })
			return idle
		})
		for len(n.outputs) > 0 { // on a slow machine, both wake-ups come
			<-n.outputs
		}
	}
}

type sized int

func (s sized) Size() int { return int(s) }

func TestCallersWaitForRoom(t *testing.T) {
	for name, fill := range map[string][]any{"events": {1, 2, 3}, "bytes": {sized(100)}} {
		t.Run(name, func(t *testing.T) {
			n := startNode(t, func(_ *Config, lim *limits) { lim.callers = load{events: 3, bytes: 100} })
			release := n.block()
			for _, event := range fill {
				must(t, n.Submit(t.Context(), event))
			}
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
			defer cancel()
			if err := n.Submit(ctx, "refused"); !errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("Submit to a full mailbox returned %v", err)
			}
			waited := make(chan error)
			go func() { waited <- n.Submit(t.Context(), "waited") }()
			release()
			must(t, receive(t, waited))
			n.expect(append(fill, "waited")...)
		})
	}
}

func TestCallersCannotCrowdOutPeersOrResults(t *testing.T) {
	n := startNode(t, func(_ *Config, lim *limits) { lim.callers.events, lim.messages.events = 1, 1 })
	finish := make(chan struct{})
	n.do(func(out *process.Effects) {
		out.Run(process.LaneJournal, func(process.Disk) process.Event { <-finish; return "result" })
	})
	waiting := func(count int) func() bool {
		return func() bool {
			n.mailbox.mu.Lock()
			defer n.mailbox.mu.Unlock()
			return len(n.mailbox.events) == count
		}
	}
	release := n.block()
	must(t, n.Submit(t.Context(), "request"))
	conn := dial(t, n.address, testHandshake.encode(), frameOf("heartbeat"))
	eventually(t, "the heartbeat is in", waiting(2))
	_, err := conn.Write(frameOf("held back"))
	must(t, err)
	eventually(t, "the reader waits for room", func() bool {
		n.mailbox.mu.Lock()
		defer n.mailbox.mu.Unlock()
		return n.mailbox.messages.room != nil
	})
	close(finish)
	eventually(t, "the result is in", waiting(3))
	release()
	n.expect("request", "heartbeat", "result", "held back")
}

func TestStopTurnsAwayWaitingCallers(t *testing.T) {
	n := startNode(t, func(_ *Config, lim *limits) { lim.callers.events = 1 })
	release := n.block()
	must(t, n.Submit(t.Context(), 1))
	waited := make(chan error)
	go func() { waited <- n.Submit(t.Context(), 2) }()
	n.Stop()
	if err := receive(t, waited); !errors.Is(err, ErrStopped) {
		t.Fatalf("Submit returned %v", err)
	}
	release()
	n.stop()
	if n.Err() != nil || len(n.outputs) > 0 {
		t.Fatalf("after Stop: error %v, %d outputs", n.Err(), len(n.outputs))
	}
	if _, err := n.cfg.Listeners[0].Accept(); !errors.Is(err, net.ErrClosed) {
		t.Fatalf("the listener gives %v", err)
	}
}

func TestHaltComesAfterTheOtherEffects(t *testing.T) {
	a, b := startNode(t, func(_ *Config, lim *limits) { lim.linger = waitTimeout }), startNode(t)
	reason := errors.New("the disk is full")
	must(t, a.Submit(t.Context(), action(func(_ process.Time, out *process.Effects) {
		out.Send(b.address, []byte("goodbye"))
		out.Log(slog.LevelError, "giving up", "free", 0)
		out.Output("last")
		out.Halt = reason
	})))
	receive(t, a.Done())
	if !errors.Is(a.Err(), reason) {
		t.Fatalf("Err is %v", a.Err())
	}
	a.expect("last")
	a.log.expectOneLine(t, `msg="giving up" free=0`)
	b.expect("goodbye")
}

func TestLanesKeepOrderAndDoNotWaitForEachOther(t *testing.T) {
	n := startNode(t)
	finish := make(chan struct{})
	n.do(func(out *process.Effects) {
		out.Run(process.LaneBulk, func(process.Disk) process.Event { <-finish; return "bulk" })
		out.Run(process.LaneJournal, func(process.Disk) process.Event { return nil })
		for i := range 100 {
			out.Run(process.LaneJournal, func(process.Disk) process.Event { return i })
		}
	})
	for i := range 100 {
		n.expect(i)
	}
	close(finish)
	n.expect("bulk")
}

func TestInspectExcludesStateJobs(t *testing.T) {
	n := startNode(t)
	func() {
		defer func() { _ = recover() }()
		_ = n.Inspect(t.Context(), func() { panic("the lock must be released") })
	}()
	const rounds = 200
	count := 0 // the race detector watches this
	for range rounds {
		n.do(func(out *process.Effects) {
			out.Run(process.LaneState, func(process.Disk) process.Event { count++; return nil })
		})
		must(t, n.Inspect(t.Context(), func() {
			count++
			if n.lanes.state.TryAcquire(wholeState) || n.lanes.inspecting.TryLock() {
				t.Fatal("Inspect does not hold the lock")
			}
		}))
	}
	eventually(t, "every job has run", func() (all bool) {
		must(t, n.Inspect(t.Context(), func() { all = count == 2*rounds }))
		return all
	})
}

func TestAStuckJobHoldsUpOnlyDone(t *testing.T) {
	n := startNode(t)
	entered, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	n.do(func(out *process.Effects) {
		out.Run(process.LaneState, func(process.Disk) process.Event { close(entered); <-release; return nil })
	})
	receive(t, entered)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if err := n.Inspect(ctx, func() { t.Error("it ran beside the job") }); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Inspect returned %v", err)
	}

	cause := errors.New("the disk has failed")
	must(t, n.Submit(t.Context(), action(func(_ process.Time, out *process.Effects) { out.Halt = cause })))
	if receive(t, n.Halted()); !errors.Is(n.Err(), cause) {
		t.Errorf("the error is %v", n.Err())
	}
	select {
	case <-n.Done():
		t.Error("Done is closed while a job has the disk")
	default:
	}
}

func TestStopCutsALongJobShortAndDropsTheRest(t *testing.T) {
	dir := openDir(t, t.TempDir())
	n := startNode(t, func(cfg *Config, _ *limits) { cfg.Disk = dir })
	var failure error
	writing := make(chan struct{})
	n.do(func(out *process.Effects) {
		out.Run(process.LaneBulk, func(disk process.Disk) process.Event {
			var f process.File
			f, failure = disk.Create("snapshot")
			for close(writing); failure == nil; {
				_, failure = f.WriteAt([]byte("for ever"), 0)
			}
			return nil
		})
		out.Run(process.LaneBulk, func(process.Disk) process.Event {
			t.Error("a queued job ran after Stop")
			return nil
		})
	})
	receive(t, writing)
	n.stop()
	if !errors.Is(failure, ErrStopped) {
		t.Fatalf("the job ended with %v", failure)
	}
}

// A holder is a toy that tells of each lane that it releases.
type holder struct {
	*toy
	released chan process.Lane
}

func (h holder) Release(lane process.Lane) error {
	h.released <- lane
	return nil
}

func TestALaneIsReleasedAfterItsLastJobWhateverTheOthersDo(t *testing.T) {
	released := make(chan process.Lane, process.Lanes)
	n := startNode(t, func(cfg *Config, _ *limits) { cfg.Process = holder{cfg.Process.(*toy), released} })
	began, finish := make(chan struct{}), make(chan struct{})
	n.do(func(out *process.Effects) {
		out.Run(process.LaneState, func(process.Disk) process.Event {
			close(began)
			<-finish
			return nil
		})
	})
	<-began
	n.Stop()
	for range process.Lanes - 1 {
		if <-released == process.LaneState {
			t.Error("a lane was released while its job ran")
		}
	}
	close(finish)
	if <-n.Done(); len(released) != 1 {
		t.Error("the last lane was not released by the time that the runner was done")
	}
}
