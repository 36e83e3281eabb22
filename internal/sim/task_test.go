package sim

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
)

// idler is a process that does nothing, and its embedder.
type idler struct{}

func (idler) Handle(process.Time, process.Event, *process.Effects) {}
func (idler) Flush(process.Time, *process.Effects) process.Time    { return process.Never }
func (idler) Output(any)                                           {}
func (idler) Log(process.Log)                                      {}
func (idler) Hangup(string)                                        {}
func (idler) Ended(error)                                          {}

func idleNode(t *testing.T) (*World, *Node) {
	w := New(1)
	t.Cleanup(w.EndTasks)
	n := w.Add("n1")
	n.Start(idler{}, idler{})
	return w, n
}

func sleep(t *Task, d time.Duration) {
	over := false
	t.After(d, func() { over = true; t.Wake() })
	t.Await(func() bool { return over })
}

func TestATaskIsFrozenWithItsProcess(t *testing.T) {
	w, n := idleNode(t)
	var woke time.Duration
	n.Go(func(task *Task) { sleep(task, time.Second); woke = w.Now() })
	w.Run(time.Millisecond)
	w.After(3*time.Second, n.Pause())
	if w.Run(time.Minute); woke != 3*time.Second+time.Millisecond {
		t.Errorf("the task woke at %v", woke)
	}
}

func TestTasksEndWithTheirProcessOrTheRun(t *testing.T) {
	before := runtime.NumGoroutine()
	w, n := idleNode(t)
	unwound := 0
	forever := func(task *Task) {
		defer func() { unwound++ }()
		task.Await(func() bool { return false })
		t.Error("a wait that cannot end returned")
	}
	n.Go(forever)
	w.Run(time.Second)
	n.Pause()
	n.Go(forever)
	w.Run(time.Second)
	n.Kill()
	if w.Run(time.Second); unwound != 2 {
		t.Errorf("a kill unwound %d of 2 tasks", unwound)
	}
	n.Start(idler{}, idler{})
	n.Go(forever)
	w.Run(time.Second)
	if w.EndTasks(); unwound != 3 || runtime.NumGoroutine() > before || w.Violation != nil {
		t.Errorf("%d of 3 tasks were unwound, %d goroutines are left, and the violation is %v", unwound, runtime.NumGoroutine()-before, w.Violation)
	}
}

func TestAPanicInATaskIsAViolation(t *testing.T) {
	w, n := idleNode(t)
	n.Go(func(task *Task) { sleep(task, time.Second); panic("broken") })
	if w.Run(time.Minute); w.Violation == nil || !strings.Contains(w.Violation.Detail, "panic: broken") {
		t.Errorf("the violation is %v", w.Violation)
	}
}
