package library

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/testing/testkit"
)

// restore stops the member if need be, and gives it a new directory with a state.
func (m *member) restore(text string) {
	m.t.Helper()
	if m.Node != nil {
		m.kill()
	}
	m.cfg.Dir = m.t.TempDir()
	must(m.t, synod.Restore(m.cfg.Dir, synod.Seed{State: strings.NewReader(text)}))
}

func (m *member) awaitLog(text string) {
	m.t.Helper()
	m.await("a line with "+text, func() bool { return strings.Contains(m.log.String(), text) })
}

func (m *member) startError() error {
	m.cfg.Listeners = []net.Listener{m.port.lease()}
	node, err := synod.Start(m.cfg, new(tape))
	if err == nil {
		m.Node = node
	}
	return err
}

func TestOnlyEqualSeedsFoundTogether(t *testing.T) {
	t.Parallel()
	onEveryEngine(t, func(t *testing.T, _ engines.Kind, c cluster) {
		odd, old := c[1], c[0].Status().ClusterID
		for _, m := range c.without(odd) {
			m.restore("saved")
			m.start()
		}
		c[0].awaitLog("belongs to a running cluster") // odd is a survivor
		odd.kill()
		for _, text := range []string{"", "other"} {
			if odd.cfg.Dir = t.TempDir(); text != "" {
				odd.restore(text)
			}
			refusals := strings.Count(odd.log.String(), "restored from the same backup in the same way")
			odd.start()
			odd.await("it to refuse the others", func() bool {
				return strings.Count(odd.log.String(), "restored from the same backup in the same way") > refusals
			})
			equal(t, odd.Status().ClusterID, 0)
			odd.kill()
		}
		odd.restore("saved")
		odd.start()
		for _, m := range c {
			equal(t, m.read(), "saved")
			equal(t, m.Status().ClusterID != old, true)
		}

		odd.restore("saved") // too late: it would be a stranger with a state of its own
		refusals := strings.Count(odd.log.String(), "belongs to a running cluster")
		odd.start()
		odd.await("it to refuse the others", func() bool { return strings.Count(odd.log.String(), "belongs to a running cluster") > refusals })
		equal(t, odd.Status().ClusterID, 0)
	})
}

func (c cluster) without(m *member) (rest cluster) {
	for _, each := range c {
		if each != m {
			rest = append(rest, each)
		}
	}
	return rest
}

func TestASurvivorDoesNotHoldUpASmallerSuccessor(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "abc")
	c[0].propose("x")
	c[0].kill()
	c[0].cfg.Dir, c[0].cfg.Join = t.TempDir(), true
	must(t, synod.Restore(c[0].cfg.Dir, synod.Seed{State: strings.NewReader("saved"), Peers: c[:1].peers()}))
	c[0].start()
	equal(t, c[0].read(), "saved")
	equal(t, c[0].roles(), "a")
	equal(t, c[1].read(), "x")
}

// clock is a machine that tells the log time.
type clock struct{ tape }

func (*clock) Apply(cmd synod.Command) []byte { return []byte(cmd.Time.Truncate(time.Hour).String()) }

func TestLogTimeGoesOnFromTheSeed(t *testing.T) {
	t.Parallel()
	m := newMember(t, "a")
	must(t, synod.Restore(m.cfg.Dir, synod.Seed{State: strings.NewReader(""), Time: 100 * time.Hour}))
	m.startWith(new(clock))
	equal(t, m.propose("now"), "100h0m0s")
}

func TestASeedIsForTheMemberThatItNames(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "ab")
	m, elsewhere := c[0], synod.Peer{Name: "a", Addr: "127.0.0.1:1"}
	for want, seed := range map[string]synod.Seed{
		`for member "b"`:         {Name: "b"},
		`for engine "pbft"`:      {Engine: "pbft"},
		`that has no member "a"`: {Peers: c[1:].peers()},
		"address 127.0.0.1:1":    {Peers: []synod.Peer{elsewhere, c[1].peer()}},
	} {
		m.cfg.Dir, seed.State = t.TempDir(), strings.NewReader("saved")
		must(t, synod.Restore(m.cfg.Dir, seed))
		testkit.WantError(t, m.startError(), want)
		if _, err := os.Stat(filepath.Join(m.cfg.Dir, "member")); err == nil {
			t.Errorf("a start that was refused %s has claimed the directory", want)
		}
	}
}

type failingState struct{}

func (failingState) WriteTo(w io.Writer) (int64, error) {
	return io.Copy(w, iotest.TimeoutReader(strings.NewReader("half")))
}

func TestNoMemberStartsOnAFailedOrDamagedRestore(t *testing.T) {
	t.Parallel()
	m := newMember(t, "a")
	matches(t, synod.Restore(m.cfg.Dir, synod.Seed{State: failingState{}}), iotest.ErrTimeout)
	testkit.WantError(t, m.startError(), "did not finish")

	must(t, synod.Restore(m.cfg.Dir, synod.Seed{State: strings.NewReader("saved")}))
	testkit.WantError(t, synod.Restore(m.cfg.Dir, synod.Seed{State: strings.NewReader("other")}), "not empty")
	must(t, os.Truncate(filepath.Join(m.cfg.Dir, "snapshot-seed"), 30))
	matches(t, m.startError(), synod.ErrDamaged)
}

func TestRecoverRefusesWhatItCannotTrust(t *testing.T) {
	t.Parallel()
	recoverFrom := func(dir string) error {
		_, err := synod.Recover(t.Context(), dir, new(tape))
		return err
	}
	m := startCluster(t, "a")[0]
	m.propose("x, which will rot")
	testkit.WantError(t, recoverFrom(m.cfg.Dir), "running member")
	m.stop()
	must(t, recoverFrom(m.cfg.Dir))
	_, err := synod.Recover(cancelled(), m.cfg.Dir, new(tape))
	matches(t, err, context.Canceled)

	journals, err := filepath.Glob(filepath.Join(m.cfg.Dir, "journal-*1"))
	must(t, err)
	content, err := os.ReadFile(journals[0])
	must(t, errors.Join(err, os.WriteFile(journals[0], []byte(strings.Replace(string(content), "will rot", "will ROT", 1)), 0o600)))
	testkit.WantError(t, recoverFrom(m.cfg.Dir), "damaged")

	empty := t.TempDir()
	testkit.WantError(t, recoverFrom(empty), "no member has run there")
	matches(t, recoverFrom(filepath.Join(empty, "missing")), os.ErrNotExist)
	if entries, _ := os.ReadDir(empty); len(entries) > 0 {
		t.Errorf("it has made %v", entries)
	}
}

// archiving is a tape that also keeps its commands whole.
type archiving struct {
	tape
	archive synod.Archive
}

func (m *archiving) UseArchive(a synod.Archive) { m.archive = a }

func (m *archiving) Apply(cmd synod.Command) []byte {
	m.archive.Append(cmd.Data)
	return m.tape.Apply(cmd)
}

func TestAnArchiveIsNeverLeftBehindInSilence(t *testing.T) {
	t.Parallel()
	m, kept := newMember(t, "a"), new(archiving)
	m.startWith(kept)
	m.propose("history")
	m.stop()
	for _, sm := range []synod.StateMachine{new(archiving), new(tape)} {
		_, err := synod.Recover(t.Context(), m.cfg.Dir, sm)
		testkit.WantError(t, err, "has an archive")
	}

	m.cfg.Dir, m.cfg.Listeners = t.TempDir(), []net.Listener{m.port.lease()}
	must(t, synod.Restore(m.cfg.Dir, synod.Seed{State: kept.Freeze()}))
	_, err := synod.Start(m.cfg, new(archiving))
	testkit.WantError(t, err, "was restored without the archive")
}

func TestARequestThatRanBeforeARecoveryDoesNotRunAgain(t *testing.T) {
	t.Parallel()
	m := startCluster(t, "a")[0]
	request := func() string {
		result, err := m.ProposeOnce(m.ctx, "id", []byte("x"))
		must(t, err)
		return string(result)
	}
	first := request()
	for _, text := range []string{"xy", "xyy"} { // the second time it is in the snapshot
		m.kill()
		var state tape
		found, err := synod.Recover(t.Context(), m.cfg.Dir, &state)
		must(t, err)
		m.cfg.Dir = t.TempDir()
		testkit.WantError(t, synod.Restore(m.cfg.Dir, synod.Seed{State: state.Freeze(), Requests: found.Requests[1:]}), "not those of a recovery")
		seed := found.Seed(state.Freeze())
		if text == "xy" {
			seed = synod.Seed{State: state.Freeze(), Time: found.Time}
		}
		must(t, synod.Restore(m.cfg.Dir, seed))
		m.start()
		m.propose("y")
		equal(t, request(), first)
		equal(t, m.read(), text)
	}
}

func TestRecoverAllRefusesTwoClustersAndTwoHistories(t *testing.T) {
	t.Parallel()
	m, stranger := startCluster(t, "a")[0], startCluster(t, "a")[0]
	m.propose("x")
	m.stop()
	stranger.stop()
	original, copied := m.cfg.Dir, t.TempDir()
	must(t, os.CopyFS(copied, os.DirFS(original)))
	recovered := func(dirs ...string) (string, error) {
		var state tape
		_, err := synod.RecoverAll(t.Context(), dirs, &state)
		return state.text, err
	}
	goOn := func(dir, cmd string) {
		m.cfg.Dir = dir
		m.start()
		m.propose(cmd)
		m.stop()
	}
	goOn(original, "y")
	text, err := recovered(copied, original)
	must(t, err)
	equal(t, text, "xy")

	goOn(copied, "z")
	_, err = recovered(copied, original)
	testkit.WantError(t, err, "two histories")
	_, err = recovered(original, stranger.cfg.Dir)
	testkit.WantError(t, err, "one cluster only")
	_, err = recovered(original, t.TempDir())
	testkit.WantError(t, err, "leave it out")
}

// doubted is a tape by whose account every member is corrupt.
type doubted struct{ tape }

func (*doubted) DoubtsMember(uint64) error { return errors.New("it differs") }

func TestRecoverSaysIfTheStateIsUnsound(t *testing.T) {
	t.Parallel()
	m, state := startCluster(t, "a")[0], new(doubted)
	m.propose("x")
	m.stop()
	found, err := synod.Recover(t.Context(), m.cfg.Dir, state)
	matches(t, err, synod.ErrQuarantined)
	equal(t, found.Name+state.text, "ax")
}

// dated is a tape that begins with the time of its bootstrap.
type dated struct{ tape }

func (*dated) Found(at time.Time, saved io.Reader, first io.Writer) error {
	_, err := io.Copy(first, io.MultiReader(strings.NewReader(at.Format(time.RFC3339Nano)+" "), saved))
	return err
}

func TestMembersOfADatedSeedAreGivenOneTime(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "ab")
	for _, m := range c {
		must(t, synod.Restore(m.cfg.Dir, synod.Seed{State: strings.NewReader("saved"), Dated: true}))
	}
	testkit.WantError(t, c[0].startError(), "Found method")
	began := time.Now()
	for _, m := range c {
		state := new(dated)
		m.tape = &state.tape
		m.startWith(state)
	}
	equal(t, c[0].read(), c[1].read())
	at, err := time.Parse(time.RFC3339Nano+" saved", c[0].read())
	must(t, err)
	equal(t, at.After(began), true)
}
