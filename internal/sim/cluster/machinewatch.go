package cluster

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"io"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/archive"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica/apply"
)

// history is the one true sequence of calls to the state machine, as first made
// by any member.
type history struct {
	commands []*Command             // all that were ever made, by number
	byID     map[[2]string]*Command // those of CommandWithID, by id and data
	steps    []step
	origin   origin
	samples  []sample
	// visible is how many steps some caller has been told of.
	visible int
	calls   uint64 // made so far
}

// A step is one call of Apply, or of Advance if it has no command.
type step struct {
	command  *Command
	slot     uint64
	time     time.Duration
	from     machine.Origin
	version  version.Number // of the cluster; zero stands for the first
	by       string
	restored bool // by had restored a snapshot on the way
}

// applied returns what the machine was given at a step that has a command.
func (s step) applied() machine.Command {
	return machine.From(s.from, machine.Command{Data: s.command.Data, Slot: s.slot, Time: s.time})
}

// A sample is the digest of one member's state after some steps.
type sample struct {
	member   string
	steps    int
	digest   uint64
	restored bool // the member had restored a snapshot on the way
}

// machineWatch stands in for a member's state machine. It counts the steps, and
// keeps that count in front of the machine's own snapshot.
type machineWatch struct {
	member    *Member
	inner     machine.StateMachine
	steps     int
	restored  bool
	failure   error // of the last call of inner that can fail
	unwatched bool  // its member is in a second cluster, so it is given no commands
	version   version.Number
	spoilt    int64 // spoiltBit or zero
	garbles   bool  // the next result
	archive   *archive.Archive

	// These are for a durable machine: see database.go.
	midway      bool // through a batch or a rebuilding, so it cannot be frozen
	unsampled   bool // since it was rebuilt
	commitsLeft int  // until one fails, if positive
	faulted     bool // one has
}

// spoiltBit is set in the count of steps, to change a snapshot and not its meaning.
const spoiltBit = 1 << 62

// A Wrapper stands in for a state machine, and has every method that one may have.
type Wrapper interface {
	machine.TimedMachine
	archiver
	keeping
	machine.Versioned
}

type archiver interface{ UseArchive(machine.Archive) }

// Like hides the optional methods of w that inner lacks, since a replica goes by those.
func Like(inner machine.StateMachine, w Wrapper) machine.StateMachine {
	_, timed := inner.(machine.TimedMachine)
	_, founds := inner.(founder)
	f, passesOn := w.(founder)
	_, keeps := inner.(keeping)
	switch _, archives := inner.(archiver); {
	case timed && keeps:
		return struct {
			machine.TimedMachine
			machine.Versioned
			keeping
		}{w, w, w}
	case keeps:
		return struct {
			machine.DurableMachine
			machine.Versioned
		}{w, w}
	case timed && archives:
		return struct {
			machine.TimedMachine
			machine.Versioned
			archiver
		}{w, w, w}
	case timed && founds && passesOn:
		return struct {
			machine.TimedMachine
			machine.Versioned
			founder
		}{w, w, f}
	case timed:
		return struct {
			machine.TimedMachine
			machine.Versioned
		}{w, w}
	case archives:
		return struct {
			machine.ArchivingMachine
			machine.Versioned
		}{w, w}
	}
	return struct {
		machine.StateMachine
		machine.Versioned
	}{w, w}
}

// urgency asks the machine about a command without the number in front.
func (w *machineWatch) urgency() apply.Urgency {
	urgent := apply.UrgencyOf(w.inner)
	return func(encoded []byte) bool {
		_, size := binary.Uvarint(encoded)
		return size > 0 && size < len(encoded) && urgent.Covers(encoded[size:])
	}
}

func (w *machineWatch) UseArchive(a machine.Archive) {
	w.archive = a.(*archive.Archive)
	w.inner.(machine.ArchivingMachine).UseArchive(a)
}

func (w *machineWatch) UseVersion(v version.Number) {
	w.version = v
	if m, ok := w.inner.(machine.Versioned); ok {
		m.UseVersion(v)
	}
}

func (w *machineWatch) NextWake() (time.Duration, bool) {
	return w.inner.(machine.TimedMachine).NextWake()
}

func (w *machineWatch) Advance(now time.Duration) {
	if w.unwatched {
		return
	}
	w.take(step{time: now})
	w.inner.(machine.TimedMachine).Advance(now)
	w.afterStep()
}

// take checks the member's next step, and reports whether it is new to history.
func (w *machineWatch) take(s step) (first bool) {
	c, h := w.member.cluster, &w.member.cluster.history
	if w.steps++; w.member.branch != nil { // its decisions have been checked
		return false
	}
	if first = w.steps > len(h.steps); first {
		s.by, s.restored, s.version = w.member.Name, w.restored, w.version
		h.steps = append(h.steps, s)
	} else if old := h.steps[w.steps-1]; old.command != s.command || old.slot != s.slot || old.time != s.time {
		c.Violate(StateMachineSafety, "%s applied %v where %s applied %v", w.member.Name, s, w.author(old), old)
	}
	return first
}

func (w *machineWatch) Apply(cmd machine.Command) []byte {
	if w.unwatched {
		return nil
	}
	c, name := w.member.cluster, w.member.Name
	command := c.history.recognise(cmd.Data)
	if command == nil {
		c.Violate(Integrity, "%s applied %q, which nobody proposed", name, cmd.Data)
		return nil
	}
	if w.member.branch != nil { // its decisions have been checked
		if w.steps, cmd.Data = w.steps+1, command.Data; command.probe {
			return nil
		}
		return w.inner.Apply(cmd)
	}
	first := w.take(step{command: command, slot: cmd.Slot, time: cmd.Time, from: machine.OriginOf(cmd)})
	var result []byte
	if cmd.Data = command.Data; !command.probe {
		result = w.inner.Apply(cmd)
	}
	switch {
	case first && command.step != 0:
		c.Violate(AtMostOnce, "%s applied %v a second time, in slot %d", name, command, cmd.Slot)
	case first && command.mayRun == 0:
		c.Violate(Integrity, "%s applied %v, whose caller was told that it never would be", name, command)
	case first:
		command.step, command.result = w.steps, bytes.Clone(result)
	case !bytes.Equal(result, command.result):
		old := c.history.steps[w.steps-1]
		c.Violate(blame(w.restored || old.restored), "%s diverged at %v: it returned %q, and %s returned %q",
			name, command, result, w.author(old), command.result)
	}
	if w.afterStep(); w.garbles && len(result) > 0 {
		w.garbles, result = false, append([]byte{^result[0]}, result[1:]...)
	}
	return result
}

// author names who first took a step that this machine is taking for itself.
func (w *machineWatch) author(s step) string {
	if s.by == w.member.Name {
		return s.by + " in an earlier boot"
	}
	return s.by
}

func blame(restored bool) string {
	if restored {
		return SnapshotFidelity
	}
	return Determinism
}

func (w *machineWatch) afterStep() {
	if _, w.midway = w.inner.(keeping); w.member.cluster.DigestEveryStep {
		w.sampleNow()
	}
}

func (w *machineWatch) sampleNow() {
	if w.midway {
		return
	}
	view := w.inner.Freeze()
	defer Discard(view)
	if _, err := w.sample(view, w.archive.Prefix(), io.Discard, w.steps, w.restored); err != nil {
		w.member.cluster.Violate(SnapshotFidelity, "the state machine of %s could not write a snapshot: %v", w.member.Name, err)
	}
}

// sample writes a frozen state out, and keeps its digest for Verify.
func (w *machineWatch) sample(frozen io.WriterTo, archived archive.Prefix, out io.Writer, steps int, restored bool) (int64, error) {
	h := &w.member.cluster.history
	digest, size, err := w.member.cluster.digestOf(frozen, archived, out)
	if err == nil && !w.unwatched && w.member.branch == nil {
		h.samples = append(h.samples, sample{member: w.member.Name, steps: steps, digest: digest, restored: restored})
	}
	return size, err
}

func (c *Cluster) digestOf(frozen io.WriterTo, archived archive.Prefix, out io.Writer) (digest uint64, size int64, err error) {
	hash := fnv.New64a()
	if archived.Size > 0 {
		hash.Write(archived.AppendTo(nil))
	}
	if c.Excuse == nil {
		size, err = frozen.WriteTo(io.MultiWriter(hash, out))
		return hash.Sum64(), size, err
	}
	var whole bytes.Buffer
	size, err = frozen.WriteTo(io.MultiWriter(&whole, out))
	hash.Write(c.Excuse(whole.Bytes()))
	return hash.Sum64(), size, err
}

func (w *machineWatch) Restore(r io.Reader) error {
	var steps int64
	if err := binary.Read(r, binary.LittleEndian, &steps); err != nil {
		return err
	}
	if w.failure = w.inner.Restore(r); w.failure != nil {
		return w.failure
	}
	w.steps, w.restored, w.unsampled = int(steps&^spoiltBit), true, w.midway
	w.sampleNow()
	return nil
}

// A viewWatch stands in for a frozen state. It takes its sample when it is written,
// and so catches one that later commands have changed.
type viewWatch struct {
	of       *machineWatch
	inner    io.WriterTo
	archived archive.Prefix
	steps    int
	restored bool
	closed   bool
}

func (w *machineWatch) Freeze() io.WriterTo {
	v := &viewWatch{of: w, inner: w.inner.Freeze(), archived: w.archive.Prefix(), steps: w.steps, restored: w.restored}
	w.member.cluster.views = append(w.member.cluster.views, v)
	w.member.enter(Snapshotting)
	return v
}

func (v *viewWatch) WriteTo(out io.Writer) (int64, error) {
	if m := v.of.member; v.closed {
		m.cluster.Violate(ViewClosed, "%s wrote a frozen view that it had closed", m.Name)
	}
	if err := binary.Write(out, binary.LittleEndian, int64(v.steps)|v.of.spoilt); err != nil {
		return 0, err
	}
	size, err := v.of.sample(v.inner, v.archived, out, v.steps, v.restored)
	return 8 + size, err
}

func (v *viewWatch) Close() error {
	c := v.of.member.cluster
	if v.closed {
		c.Violate(ViewClosed, "%s closed a frozen view twice", v.of.member.Name)
		return nil
	}
	v.closed, c.views = true, slices.DeleteFunc(c.views, func(other *viewWatch) bool { return other == v })
	return machine.CloseFrozen(v.inner)
}

// checkViewsAreClosed is for a member whose process has just ended.
func (w *machineWatch) checkViewsAreClosed() {
	if m := w.member; slices.ContainsFunc(m.cluster.views, func(v *viewWatch) bool { return v.of == w }) {
		m.cluster.Violate(ViewClosed, "%s ended with a frozen view open", m.Name)
	}
}

// CloseViews closes the frozen views that members still hold. No process may run afterwards.
func (c *Cluster) CloseViews() {
	for len(c.views) > 0 {
		Discard(c.views[0])
	}
}

// Discard closes a view. As on a real member, a failure to do so spoils nothing.
func Discard(view io.WriterTo) { _ = machine.CloseFrozen(view) }

// Written returns what a view writes, and closes it.
func Written(view io.WriterTo) ([]byte, error) {
	defer Discard(view)
	var b bytes.Buffer
	_, err := view.WriteTo(&b)
	return b.Bytes(), err
}
