package library

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/testing/testkit"
)

var errFull = errors.New("the database is full")

// A shelf is a tape's database.
type shelf struct {
	text     string
	bookmark synod.Bookmark
	full     atomic.Bool
}

type durableTape struct {
	*tape
	shelf   *shelf
	applied int
}

func (s *shelf) open() *durableTape { return &durableTape{tape: &tape{text: s.text}, shelf: s} }

func (m *durableTape) Apply(cmd synod.Command) []byte {
	m.applied++
	return m.tape.Apply(cmd)
}

func (m *durableTape) Bookmark() (synod.Bookmark, error) { return m.shelf.bookmark, nil }

func (m *durableTape) Commit(b synod.Bookmark) error {
	if m.shelf.full.Load() {
		return errFull
	}
	m.shelf.text, m.shelf.bookmark = m.text, b
	return nil
}

func (m *durableTape) Reset() error {
	m.text = ""
	return nil
}

func (m *member) startOn(s *shelf) *durableTape {
	m.t.Helper()
	machine := s.open()
	m.tape = machine.tape
	m.startWith(machine)
	return machine
}

// shelve starts each member, again if need be, on an empty database.
func (c cluster) shelve() (shelves []*shelf) {
	for _, m := range c {
		if m.Node != nil {
			m.stop()
		}
		shelves = append(shelves, new(shelf))
		m.startOn(shelves[len(shelves)-1])
	}
	return shelves
}

func (m *member) once(id, cmd string) string {
	m.t.Helper()
	result, err := m.ProposeOnce(m.ctx, id, []byte(cmd))
	must(m.t, err)
	return string(result)
}

func TestADurableMachineGoesOnWhereItWas(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, _ engines.Kind, c cluster) {
		c[0].propose("a") // to machines that are not yet durable
		shelves, b := c.shelve(), c[1]
		text := "a" + c.outrun() + "b"
		first := b.once("id", "b")
		b.kill()
		c[0].propose("c")

		machine := b.startOn(shelves[1])
		equal(t, b.once("id", "b"), first)
		equal(t, b.read(), text+"c")
		equal(t, machine.applied, 1)
		equal(t, machine.restores, 0)

		b.kill()
		text += "c" + c.without(b).outrun()
		b.startOn(shelves[1])
		equal(t, b.read(), text)

		b.kill()
		b.startOn(new(shelf))
		equal(t, b.read(), text)
	})
}

func TestAFailedCommitStopsTheMemberAndAnswersNobody(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "abc")
	a, s := c[0], c.shelve()[0]
	a.propose("a")
	s.full.Store(true)
	_, err := a.Propose(a.ctx, []byte("b"))
	<-a.Done()
	if !errors.Is(err, synod.ErrStopped) || !errors.Is(a.Err(), errFull) {
		t.Fatalf("the call got %v, and the member stopped for %v", err, a.Err())
	}
	a.kill()
	s.full.Store(false)
	c[1].propose("c")
	a.startOn(s)
	equal(t, a.read(), c[1].read())
}

func TestAnotherClustersDatabaseIsRefusedAndKept(t *testing.T) {
	t.Parallel()
	ours, theirs := newCluster(t, "a"), newCluster(t, "a")
	ours.shelve()
	s := theirs.shelve()[0]
	for text, m := range map[string]*member{"ours": ours[0], "theirs": theirs[0]} {
		m.propose(text)
		m.stop()
	}
	m, bookmark := ours[0], string(s.bookmark)
	m.cfg.Listeners = []net.Listener{m.port.lease()}
	_, err := synod.Start(m.cfg, s.open())
	matches(t, err, synod.ErrForeignState)

	m.cfg.Dir, m.cfg.Listeners = t.TempDir(), []net.Listener{m.port.lease()} // as if the directory were not mounted
	if m.Node, err = synod.Start(m.cfg, s.open()); err == nil {
		<-m.Done()
		err = m.Err()
	}
	matches(t, err, synod.ErrForeignState)
	equal(t, s.text+string(s.bookmark), "t"+bookmark)
}

func TestAMemberWhoseResultsAreLostResyncs(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "abc")
	a, s := c[0], c.shelve()[0]
	a.propose("a")
	a.stop()
	must(t, os.Remove(testkit.Value(filepath.Glob(filepath.Join(a.cfg.Dir, "results-*")))[0]))
	c[1].propose("b")
	a.startOn(s)
	equal(t, a.read(), "ab")
}

func TestRecoveryFillsAnEmptyDatabaseOnly(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "a")
	a, s := c[0], c.shelve()[0]
	a.propose("a")
	a.stop()
	_, err := synod.Recover(a.ctx, a.cfg.Dir, s.open())
	testkit.WantError(t, err, "holds a member's state")

	spare := new(shelf)
	_, err = synod.Recover(a.ctx, a.cfg.Dir, spare.open())
	must(t, err)
	a.restore(spare.text)
	a.startOn(spare)
	equal(t, a.propose("b"), "2")
	equal(t, a.read(), "ab")
}

func TestAMachineThatAppliesItsCommandsTwiceIsPutInQuarantine(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "abc")
	b := c[1]
	for range 5 {
		b.propose("x")
	}
	b.stop()
	b.startWith(b.tape) // it has kept its state, and does not say so
	b.await("its quarantine", func() bool { return b.Status().Diverged })
	matches(t, b.Read(b.ctx, func() {}), synod.ErrQuarantined)

	c[0].propose("y")
	c[0].await("its notice of b", func() bool {
		return slices.ContainsFunc(c[0].Status().Peers, func(p synod.PeerStatus) bool { return p.Name == "b" && p.Differs })
	})
	b.kill()
	b.cfg.Dir = t.TempDir()
	b.start()
	equal(t, b.read(), strings.Repeat("x", 5)+"y")
}

// A slowTape writes no snapshot. It says when one has begun, and fails that when it is told to.
type slowTape struct {
	*durableTape
	begun, cut chan struct{}
}

func (m slowTape) Freeze() io.WriterTo { return m }

func (m slowTape) WriteTo(io.Writer) (int64, error) {
	close(m.begun)
	<-m.cut
	return 0, io.ErrClosedPipe
}

func TestAPowerCutDuringASnapshotMayTakeCommitsThatWereNotSynced(t *testing.T) {
	t.Parallel()
	a, s := newCluster(t, "a")[0], new(shelf)
	machine := slowTape{s.open(), make(chan struct{}), make(chan struct{})}
	a.startWith(machine)
	a.propose("a")
	var synced shelf
	a.ReadLocal(func() { synced.text, synced.bookmark = s.text, s.bookmark })

	snapshot := make(chan error)
	go func() { snapshot <- a.Snapshot(a.ctx) }()
	<-machine.begun
	a.propose("b")
	close(machine.cut)
	matches(t, <-snapshot, synod.ErrStopped)
	a.kill()

	a.startOn(&synced)
	equal(t, a.read(), "ab")
}

// A tornTape's database fails in the middle of the command "x".
type tornTape struct{ *durableTape }

func (m tornTape) Apply(cmd synod.Command) []byte {
	if string(cmd.Data) == "x" {
		m.text += "half"
		m.shelf.full.Store(true)
	}
	return nil
}

// A lateContext holds up the first call that asks for its Done channel for the second time. A read
// does that as it turns from its barrier to the machine.
type lateContext struct {
	context.Context
	asked int
	late  func()
}

func (c *lateContext) Done() <-chan struct{} {
	if c.asked++; c.asked == 2 {
		c.late()
	}
	return nil
}

func TestNoReadIsShownABatchThatFailed(t *testing.T) {
	t.Parallel()
	for _, read := range []func(*synod.Node, context.Context, func()) error{(*synod.Node).Read, (*synod.Node).ReadShared} {
		a, machine := newCluster(t, "a")[0], tornTape{new(shelf).open()}
		a.startWith(machine)
		a.propose("a")
		ctx := &lateContext{Context: context.Background(), late: func() { _, _ = a.Propose(a.ctx, []byte("x")) }}
		err := read(a.Node, ctx, func() { t.Errorf("the read was shown %q", machine.text) })
		matches(t, err, synod.ErrStopped, errFull)
	}
}

func TestALeaderWhoseResultsDifferStepsAside(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "abc")
	b := c[1]
	b.lead()
	b.ReadLocal(func() { b.tape.text = "spoilt" })
	c[0].propose("x")
	b.await("its quarantine", func() bool { return b.Status().Diverged })
	c[0].await("a sound leader", func() bool { return c[0].Status().IsLeader() || c[2].Status().IsLeader() })
}
