package sim

import (
	"fmt"
	"io/fs"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/sim/simdisk"
)

// maxBacklog bounds the messages that wait for a paused node, as a socket's
// buffer would.
const maxBacklog = 1024

// A Node is a machine: an address, a disk, a clock, and at times a process.
type Node struct {
	Addr process.Address
	// Label names it in a trace: by its first address, unless it is a twin.
	Label string
	// Name and Key are what its certificate shows to the receivers of its frames.
	Name string
	Key  []byte
	// Speaks, unless zero, is the greatest version that its process speaks.
	Speaks version.Number
	// Alter, if set, may replace each frame that it sends.
	Alter func(frame []byte) []byte
	Disk  *simdisk.Disk
	// OnSurvival, if set, is called when the process goes on after a job in which the disk was made to fail.
	OnSurvival func(*fs.PathError)
	// JobTime is how long a job takes on each lane.
	JobTime [process.Lanes]Span

	world *World
	index int
	clock clock
	links []*link
	life  *life // nil while no process runs
	twin  *Node
	forks int
}

// An Embedder is the program around a process. Its methods must not call the
// node back, other than through Submit or World.After.
type Embedder interface {
	Output(value any)
	Log(process.Log)
	Hangup(reason string)
	// Ended says that the process is gone: err is why it halted, or
	// simdisk.ErrCrashed if it was killed.
	Ended(err error)
}

// life is one run of a process. Events hold on to the life that they are for, so
// those of an earlier one find it dead.
type life struct {
	node     *Node
	process  process.Process
	embedder Embedder
	dead     bool

	inbox    []process.Event
	turnDue  bool // a turn is in the world's queue
	pauses   int
	wake     process.Time
	timerAt  time.Duration // of the earliest timer in the world's queue, or zero
	lanes    [process.Lanes]lane
	diskHung int
	failed   *fs.PathError  // in a job whose result the next turn takes
	least    version.Number // that a peer must speak
}

// Add returns a new node with an empty disk.
func (w *World) Add(addr process.Address) *Node {
	const us = time.Microsecond
	n := &Node{
		Addr: addr, Label: string(addr), Disk: simdisk.New(w.Rand), world: w, index: w.machines,
		JobTime: [process.Lanes]Span{
			process.LaneJournal: {100 * us, 1000 * us},
			process.LaneState:   {5 * us, 200 * us},
			process.LaneBulk:    {1000 * us, 50_000 * us},
			process.LaneChores:  {100 * us, 3000 * us},
		},
	}
	w.nodes[addr], w.machines = n, w.machines+1
	return n
}

// Move gives a node that is down another address, and leaves nobody at the old one.
func (n *Node) Move(addr process.Address) {
	if n.Running() {
		panic("sim: the node is running")
	}
	delete(n.world.nodes, n.Addr)
	n.Addr, n.world.nodes[addr] = addr, n
}

// Fork returns a second machine that passes for this one, with a copy of its disk
// as after a kill. Frames for the address go to both, until the next Fork. The
// twin's links are its own, to cut and mend.
func (n *Node) Fork() *Node {
	w := n.world
	n.twin = &Node{Addr: n.Addr, Name: n.Name, Key: n.Key, Disk: n.Disk.Clone(w.Rand), JobTime: n.JobTime, world: w, index: w.machines}
	w.machines++
	n.forks++
	n.twin.Label = fmt.Sprint(n.Label, ".twin", n.forks)
	n.twin.Disk.Crash()
	// The copying shows as a message, since that is how the twin comes to know what it knows.
	w.Trace(Event{Type: "send", Node: n.Label, Peer: n.twin.Label, Kind: "disk"})
	w.Trace(Event{Type: "receive", Node: n.twin.Label, Peer: n.Label, Kind: "disk"})
	return n.twin
}

// Running reports whether the node has a process.
func (n *Node) Running() bool { return n.life != nil }

// Start runs a process on the node, whose clock starts from a new reading.
func (n *Node) Start(p process.Process, embedder Embedder) {
	if n.Running() {
		panic("sim: the node is running already")
	}
	w := n.world
	w.Trace(Event{Type: "start", Node: n.Label})
	n.clock = clock{setAt: w.now, reading: process.Time(Span{0, time.Hour}.Draw(w.Rand)), drift: n.clock.drift}
	n.life = &life{node: n, process: p, embedder: embedder, wake: process.Never}
	n.life.turnIn(0)
}

// Kill ends the process, if there is one. The page cache survives.
func (n *Node) Kill() { n.end(simdisk.ErrCrashed) }

// PowerCut ends the process, and loses any part of what was not synced.
func (n *Node) PowerCut() {
	n.Kill()
	n.Disk.PowerCut()
}

func (n *Node) end(err error) {
	if l := n.life; l != nil {
		l.dead, n.life = true, nil
		n.Disk.Crash()
		l.release()
		n.world.tasks.stir(l)
		n.world.Note(uint64(n.index))
		n.world.Trace(Event{Type: "end", Node: n.Label, Text: err.Error()})
		l.embedder.Ended(err)
	}
}

// Pause freezes the process, but not its clock, and returns what thaws it.
func (n *Node) Pause() (resume func()) {
	l := n.life
	if l == nil {
		return func() {}
	}
	l.pauses++
	return func() {
		l.pauses--
		n.world.tasks.stir(l)
		l.turnIn(0)
	}
}

// Submit hands the process an event from a local caller. It is handled later.
func (n *Node) Submit(e process.Event) {
	if l := n.life; l != nil {
		l.inbox = append(l.inbox, e)
		l.turnIn(0)
	}
}

// deliver hands over a message or a job's result. Mostly the process takes it at
// once; at times it is busy, and then takes several events in one turn.
func (n *Node) deliver(e process.Event) {
	l := n.life
	if _, message := e.(process.Message); message && len(l.inbox) >= maxBacklog {
		return
	}
	l.inbox = append(l.inbox, e)
	if draw := n.world.Rand.Uint32(); draw%8 == 0 {
		l.turnIn(time.Duration(draw >> 13))
	} else if !l.turnDue {
		l.turn()
	}
}

func (l *life) turnIn(delay time.Duration) {
	if !l.turnDue {
		l.turnDue = true
		l.node.world.queue.push(l.node.world.now+delay, l)
	}
}

func (l *life) happen() {
	l.turnDue = false
	l.turn()
}

// turn is one round of the process's loop.
func (l *life) turn() {
	if l.dead || l.pauses > 0 {
		return
	}
	n, w := l.node, l.node.world
	w.acting = n
	now, out := n.clock.read(w.now), &w.effects
	w.beginTurn(l.embedder)
	for _, e := range l.inbox {
		l.process.Handle(now, e, out)
	}
	clear(l.inbox)
	l.inbox = l.inbox[:0]
	l.wake = l.process.Flush(now, out)
	w.endTurn()
	l.carryOut(out)
	halt := out.Halt
	out.Reset()
	if halt != nil {
		n.end(halt)
	} else if l.failed != nil {
		n.OnSurvival(l.failed)
		l.failed = nil
	}
	n.armTimer()
}

func (l *life) carryOut(out *process.Effects) {
	for _, line := range out.Logs {
		l.embedder.Log(line)
	}
	l.least = max(l.least, out.Least)
	for _, s := range out.Sends {
		s.Needs = max(s.Needs, l.least)
		l.node.world.send(l.node, s)
	}
	for _, h := range out.Hangups {
		l.embedder.Hangup(h.Reason)
	}
	for _, value := range out.Outputs {
		l.embedder.Output(value)
	}
	for _, job := range out.Jobs {
		l.enqueue(job)
	}
}

// timer is a life, as the event of its wake-up. A wake-up that moves later
// leaves its timer in the queue, to be set again when it fires.
type timer life

func (n *Node) armTimer() {
	l, w := n.life, n.world
	if l == nil || l.wake == process.Never {
		return
	}
	if at := w.now + n.clock.until(w.now, l.wake); l.timerAt == 0 || at < l.timerAt {
		l.timerAt = at
		w.queue.push(at, (*timer)(l))
	}
}

func (t *timer) happen() {
	l, n := (*life)(t), t.node
	if l.dead || l.timerAt != n.world.now {
		return
	}
	l.timerAt = 0
	if n.clock.read(n.world.now) >= l.wake {
		l.turn()
	} else {
		n.armTimer()
	}
}
