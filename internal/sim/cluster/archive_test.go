package cluster

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
)

// scroll keeps every command in its archive, and nothing anywhere else.
type scroll struct{ archive machine.Archive }

func (s *scroll) UseArchive(a machine.Archive) { s.archive = a }
func (s *scroll) Freeze() io.WriterTo          { return bytes.NewReader(nil) }
func (s *scroll) Restore(io.Reader) error      { return nil }

func (s *scroll) Apply(cmd machine.Command) []byte {
	s.archive.Append(cmd.Data)
	return nil
}

// scrolls is a cluster of them, which snapshots after each few commands.
type scrolls struct {
	*Cluster
	t       *testing.T
	written []byte
}

const lineSize = 1000

func eachEngineWithScrolls(t *testing.T, test func(*testing.T, *scrolls)) {
	for _, engine := range engines.Names() {
		t.Run(engine, func(t *testing.T) {
			limits := SmallLimits()
			limits.SnapshotBytes = 4 * lineSize
			c := &scrolls{t: t, Cluster: New(Options{Seed: 1, Engine: engine, Limits: limits, NewMachine: func() machine.StateMachine { return new(scroll) }})}
			c.write(200)
			test(t, c)
			if c.Verify(); c.Violation != nil {
				t.Error(c.Violation)
			}
		})
	}
}

func (c *scrolls) await(what string, holds func() bool) {
	c.t.Helper()
	if !c.RunUntil(5*time.Minute, holds) {
		c.t.Fatalf("never saw that %s: %v", what, c.Violation)
	}
}

func (c *scrolls) write(lines int) {
	c.t.Helper()
	for range lines {
		line, done := bytes.Repeat([]byte{byte(len(c.written) / lineSize)}, lineSize), false
		c.await("there is a leader", func() bool { return c.Leader() != nil })
		c.Leader().Propose(c.NewCommand(line), 0, func(_ []byte, err error) { done = err == nil })
		c.await("a write is done", func() bool { return done })
		c.written = append(c.written, line...)
	}
	c.Run(time.Second)
}

func (c *scrolls) follower() *Member {
	if last := c.Members[len(c.Members)-1]; last != c.Leader() {
		return last
	}
	return c.Members[0]
}

func archiveOf(m *Member) string {
	for _, name := range m.Disk.Names() {
		if strings.HasPrefix(name, "archive-") {
			return name
		}
	}
	return ""
}

func (c *scrolls) awaitWhole(m *Member) {
	c.t.Helper()
	c.await(m.Name+" has caught up", func() bool { return m.Status.Recovered && m.machine.archive.Size() == int64(len(c.written)) })
	if got, err := io.ReadAll(io.NewSectionReader(m.machine.archive, 0, 1<<30)); err != nil || !bytes.Equal(got, c.written) {
		c.t.Errorf("the archive of %s differs: %v", m.Name, err)
	}
}

func TestALaggingMemberIsSentOnlyTheTailOfAnArchive(t *testing.T) {
	eachEngineWithScrolls(t, func(t *testing.T, c *scrolls) {
		m := c.follower()
		m.PowerCut()
		c.write(40)
		sent := 0
		c.Network.Filter = func(p *sim.Packet) bool {
			if kind, _ := c.Describe(p); kind == "chunk" {
				sent += len(p.Frame)
			}
			return true
		}
		m.Start()
		if c.awaitWhole(m); sent < 30*lineSize || sent > 60*lineSize {
			t.Errorf("having missed 40 lines of 240, it was sent %d bytes", sent)
		}
	})
}

func TestABlankMemberOrOneWithAShortArchiveResyncs(t *testing.T) {
	eachEngineWithScrolls(t, func(t *testing.T, c *scrolls) {
		m := c.follower()
		m.Wipe()
		m.Start()
		c.awaitWhole(m)
		c.write(20)

		m.Kill()
		if m.Damaged = true; m.Disk.Cut(archiveOf(m), 5) != nil {
			t.Fatal("it has no archive")
		}
		m.Start()
		if c.awaitWhole(m); c.Reached[PathRepair] == 0 {
			t.Error("it did not see the damage")
		}
	})
}

func TestRotInAnArchiveIsNotPassedOn(t *testing.T) {
	eachEngineWithScrolls(t, func(t *testing.T, c *scrolls) {
		blank, rotten := c.follower(), []*Member{c.Leader()}
		if c.Kind.Byzantine { // any voter may be asked
			rotten = c.Members[:2]
		}
		stopped := 0
		c.OnEnd = append(c.OnEnd, func(m *Member) {
			if errors.Is(m.Err, replica.ErrDamaged) {
				stopped++
				c.After(2*time.Second, m.Start)
			}
		})
		for _, m := range rotten {
			m.Damaged = m.Disk.Rot(archiveOf(m), 77) == nil
		}
		// No boot reads an archive, so one that finds nothing amiss has mended nothing.
		c.OnStatus = append(c.OnStatus, func(m *Member) { m.Damaged = m.Damaged || slices.Contains(rotten, m) })
		blank.Wipe()
		blank.Start()
		if c.awaitWhole(blank); c.Reached[PathBadSnapshot] == 0 {
			t.Error("no rotten archive was sent")
		}
		c.await("its sender has stopped", func() bool { return stopped > 0 })
	})
}
