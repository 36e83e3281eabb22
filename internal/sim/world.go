package sim

import (
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/synod/synod/internal/base/process"
)

// A World is a set of nodes, the network between them, and the time.
type World struct {
	// Rand is the source of every choice.
	Rand    *rand.Rand
	Network Network
	// OnPacket, if set, sees every packet as it is sent.
	OnPacket func(*Packet)
	// Tracer, if set, gets every event. It needs Describe, which returns a packet's
	// kind, such as "append", and its epoch if it has one.
	Tracer   func(Event)
	Describe func(*Packet) (kind string, epoch uint64)

	// Violation is the first, or nil.
	Violation *Violation
	// Reached counts the rare paths that were taken.
	Reached map[string]int
	// OnCount, if set, is told of each, and of the node that last took a turn.
	OnCount func(path string, at *Node)

	now      time.Duration
	queue    queue
	nodes    map[process.Address]*Node
	machines int // those nodes, and their twins
	effects  process.Effects
	tasks    tasks
	digest   uint64
	ended    bool
	turning  StateTracer // whose process is taking a turn, in a world with a Tracer
	acting   *Node       // that last took a turn

	// The largest drift and the sum of the jumps so far: see ClockBound.
	bound clock
}

// New returns an empty world at time zero, with a fast and faultless network.
func New(seed uint64) *World {
	return &World{
		Rand:    NewRand(seed, 0),
		Network: Network{Latency: Span{100 * time.Microsecond, 400 * time.Microsecond}},
		Reached: map[string]int{},
		nodes:   map[process.Address]*Node{},
	}
}

// NewRand returns one of a seed's independent random sources.
func NewRand(seed, stream uint64) *rand.Rand {
	return rand.New(rand.NewPCG(mix(seed, 1), mix(stream, seed)))
}

// Pick returns one of the choices, each as likely as any other.
func Pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

// Shuffle puts s in a random order.
func Shuffle[T any](r *rand.Rand, s []T) {
	r.Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] })
}

// A Span is a range of durations, both ends included.
type Span struct{ Least, Most time.Duration }

// Draw returns a duration from the span, each as likely as any other.
func (s Span) Draw(r *rand.Rand) time.Duration {
	return s.Least + time.Duration(r.Int64N(int64(s.Most-s.Least)+1))
}

// Now returns the true time since the world began.
func (w *World) Now() time.Duration { return w.now }

// Digest returns a hash of everything that has happened.
func (w *World) Digest() uint64 { return w.digest }

// Note adds a value, and the time, to the digest.
func (w *World) Note(value uint64) { w.digest = mix(mix(w.digest, uint64(w.now)), value) }

// mix is a quick hash of two words.
func mix(a, b uint64) uint64 {
	x := (a ^ b*0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9
	return x ^ x>>29
}

// After calls fn once the delay has passed. Equal times keep their order.
func (w *World) After(delay time.Duration, fn func()) {
	w.queue.push(w.now+delay, action(fn))
}

// CancelTimers calls off all that After has been asked for. Frames travel on.
func (w *World) CancelTimers() { w.queue.cancelActions() }

// End makes Run and RunUntil return, now and in future.
func (w *World) End() { w.ended = true }

// Run lets a length of time pass.
func (w *World) Run(d time.Duration) { w.RunUntil(d, func() bool { return false }) }

// RunUntil lets time pass until done holds, which is asked after each event, and
// reports whether it did within the limit.
func (w *World) RunUntil(limit time.Duration, done func() bool) bool {
	deadline := w.now + limit
	for !w.ended {
		if done() {
			return true
		}
		if !w.queue.hasDue(deadline) {
			w.now = deadline
			break
		}
		var e event
		w.now, e = w.queue.pop()
		e.happen()
	}
	return false
}

// Poll is RunUntil for a condition that is asked only once in each period, as it is costly.
func (w *World) Poll(limit, period time.Duration, done func() bool) bool {
	for deadline := w.now + limit; !done(); w.Run(period) {
		if w.now >= deadline || w.ended {
			return false
		}
	}
	return true
}

// NoFalseAlarm is the property that every world is held to: nothing panics, halts or
// reports damage without a cause.
const NoFalseAlarm = "no-false-alarm"

// A Violation is a property that did not hold.
type Violation struct { //nolint:errname // it is a finding first, and an error for convenience
	Property string
	Detail   string
	At       time.Duration
}

func (v *Violation) Error() string {
	return fmt.Sprintf("%s violated at %v: %s", v.Property, v.At, v.Detail)
}

// Violate records a violation and ends the world, unless it has ended already.
func (w *World) Violate(property, format string, args ...any) {
	if w.Violation == nil {
		w.Violation = &Violation{Property: property, Detail: fmt.Sprintf(format, args...), At: w.now}
		w.Trace(Event{Type: "violation", Kind: property, Text: w.Violation.Detail})
		w.ended = true
	}
}

// Count notes that a rare path was taken.
func (w *World) Count(path string) {
	if w.Reached[path]++; w.OnCount != nil {
		w.OnCount(path, w.acting)
	}
}

// Guard calls fn, and turns a panic into a violation.
func (w *World) Guard(fn func()) {
	defer func() {
		if cause := recover(); cause != nil && cause != (unwinding{}) {
			w.turning = nil // its state is not fit to be read
			w.Violate(NoFalseAlarm, "panic: %v\n%s", cause, debug.Stack())
		}
	}()
	fn()
}
