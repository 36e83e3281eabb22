package sim

import (
	"iter"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
)

// A Task is blocking code that runs beside a node's process, as a goroutine of the same
// program would. It is a coroutine: the world stands still while it runs, and it runs
// only as an event of its own, so a run still comes from its seed alone.
//
// It is frozen while the process is paused. When the process or the run ends it is
// unwound from where it waits, and only its deferred calls run. A panic is a violation.
type Task struct {
	life    *life
	body    func(*Task)
	on      *coroutine // nil until it starts
	due     bool       // it is in the world's queue, or waits for a thaw
	stopped bool       // it has returned, or is to be unwound
}

// A coroutine runs one task after another, since a new one would have to grow its stack.
type coroutine struct {
	task   *Task // nil while it is idle
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	stop   func()
}

// tasks are those of a world.
type tasks struct {
	live, frozen []*Task
	idle         []*coroutine
}

// unwinding is the panic that ends a task.
type unwinding struct{}

// Go starts a task, a moment later. The node must be running. The body is always
// entered, so its deferred calls run even if the process ends first. Whoever runs
// the world must call EndTasks.
func (n *Node) Go(body func(*Task)) *Task {
	t := &Task{life: n.life, body: body}
	n.world.tasks.live = append(n.world.tasks.live, t)
	t.Wake()
	return t
}

// Wake makes the task look again at what it waits for. It may be called at any time.
func (t *Task) Wake() {
	if w := t.life.node.world; !t.due && !t.stopped {
		t.due = true
		w.queue.push(w.now, t)
	}
}

// Await blocks the task until done holds, which is asked at once and after each Wake.
func (t *Task) Await(done func() bool) {
	for !t.stopped && !t.life.dead {
		if done() {
			return
		}
		t.on.yield(struct{}{})
	}
	panic(unwinding{})
}

// Now reads the node's clock.
func (t *Task) Now() process.Time { return t.life.node.Clock() }

// Clock reads the clock of the node's process.
func (n *Node) Clock() process.Time { return n.clock.read(n.world.now) }

// After calls fn, outside the task, when the node's clock should have advanced by d.
// A jump of the clock in between does not bring that forward.
func (t *Task) After(d time.Duration, fn func()) {
	n := t.life.node
	n.world.After(n.clock.until(n.world.now, t.Now().Add(d)), fn)
}

func (t *Task) happen() {
	w := t.life.node.world
	if t.life.pauses > 0 && !t.life.dead {
		w.tasks.frozen = append(w.tasks.frozen, t)
		return
	}
	if t.due = false; t.stopped {
		return
	}
	if t.on == nil {
		t.on = w.idleCoroutine()
		t.on.task = t
	}
	t.on.resume()
}

func (w *World) idleCoroutine() (c *coroutine) {
	if last := len(w.tasks.idle) - 1; last >= 0 {
		c, w.tasks.idle = w.tasks.idle[last], w.tasks.idle[:last]
		return c
	}
	c = new(coroutine)
	c.resume, c.stop = iter.Pull(func(yield func(struct{}) bool) {
		for c.yield = yield; c.task != nil; yield(struct{}{}) {
			w.Guard(c.task.run)
			c.task, w.tasks.idle = nil, append(w.tasks.idle, c)
		}
	})
	return c
}

func (t *Task) run() {
	defer func() {
		all := &t.life.node.world.tasks
		t.stopped, all.live = true, slices.DeleteFunc(all.live, func(other *Task) bool { return other == t })
	}()
	t.body(t)
}

// stir is told that a process has thawed or ended.
func (s *tasks) stir(l *life) {
	frozen := s.frozen
	s.frozen = nil
	for _, t := range frozen {
		t.due = false
		t.Wake()
	}
	for _, t := range s.live {
		if t.life == l && l.dead {
			t.Wake()
		}
	}
}

// EndTasks unwinds the tasks that wait, and frees their goroutines. Their processes must not run afterwards.
func (w *World) EndTasks() {
	for _, t := range slices.Clone(w.tasks.live) {
		if t.stopped = true; t.on != nil {
			t.on.resume()
		}
	}
	for _, c := range w.tasks.idle {
		c.stop()
	}
	w.tasks = tasks{}
}
