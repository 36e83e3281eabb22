package library

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/synod/synod"
)

// newPBFT returns voters a to d and the observer o, none of them started.
func newPBFT(t *testing.T, writers ...string) (all cluster) {
	all = newCluster(t, "abcdo").withTLS()
	for _, m := range all[:4] {
		m.cfg.Engine, m.cfg.Writers, m.cfg.Peers = "pbft", writers, all[:4].peers()
	}
	all[4].cfg.Engine, all[4].cfg.Observer = "pbft", true
	return all
}

func TestOnlyTheWritersWriteThroughAnObserver(t *testing.T) {
	t.Parallel()
	c := newPBFT(t, "o").start()
	observer := c[4]
	observer.propose("x")
	if _, err := c[0].Propose(c[0].ctx, []byte("y")); !errors.Is(err, synod.ErrNotPermitted) || !errors.Is(err, synod.ErrNotApplied) {
		t.Errorf("a voter that is no writer got %v", err)
	}
	c[0].kill()
	observer.propose("z")
	if s := observer.Status(); c[1].read() != "xz" || !s.Observer || s.Self.Voter || observer.roles() != "a b c d" {
		t.Errorf("a voter has %q, and the observer has the status %+v", c[1].read(), s)
	}
}

func TestAWipedVoterGetsItsSeatBackOnlyUnderItsKey(t *testing.T) {
	t.Parallel()
	c, certs := newPBFT(t, synod.AllWriters)[:4], t.TempDir()
	for _, m := range c {
		m.cfg.TLS = certify(t, certs, m.cfg.Name, "127.0.0.1")
	}
	c.start()[0].propose("x")
	d, pinned := c[3], c[3].cfg.TLS
	d.stop()
	must(t, errors.Join(os.RemoveAll(d.cfg.Dir), os.Remove(certs+"/d.key"), os.Remove(certs+"/d.crt")))
	d.cfg.TLS = certify(t, certs, "d", "127.0.0.1")
	d.start()
	c[0].await("a refusal", func() bool { return strings.Contains(c[0].log.String(), "not the one that was pinned") })

	d.kill()
	d.cfg.TLS = pinned
	d.start()
	c[0].await("a new era", func() bool { return c[0].Status().Term >= 1<<32 })
	c[2].kill()
	if d.propose("y"); d.read() != "xy" {
		t.Errorf("it has %q", d.read())
	}
}

func TestStartRefusesWhatPBFTCannotProtect(t *testing.T) {
	t.Parallel()
	for cause, spoil := range map[string]func(*synod.Config){
		"needs 4 voters to outvote one that lies, and the list has 3": func(c *synod.Config) { c.Peers = c.Peers[:3] },
		"and the list has 3":             func(c *synod.Config) { c.Observer = true },
		"needs TLS":                      func(c *synod.Config) { c.TLS = nil },
		"are for the engine pbft":        func(c *synod.Config) { c.Engine, c.Writers = "raft", []string{"a"} },
		"with names of 1 to":             func(c *synod.Config) { c.Writers = []string{""} },
		"must name its writers":          func(c *synod.Config) { c.Writers, c.Listeners = nil, listenOutward(t) },
		"could be the node of that name": func(c *synod.Config) { c.Peers[1].Name = "all" },
		"the same short hash":            func(c *synod.Config) { c.Writers = []string{"n18622", "n41826"} },
	} {
		cfg := newPBFT(t, synod.AllWriters)[0].cfg
		spoil(&cfg)
		if _, err := synod.Start(cfg, new(tape)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
}

func TestACorruptVoterFindsOutAtTheNextSnapshot(t *testing.T) {
	t.Parallel()
	c := newPBFT(t, synod.AllWriters)[:4]
	for _, m := range c {
		m.cfg.SnapshotAfter = 32 << 10
	}
	a, d := c.start()[0], c[3]
	d.propose("x")
	d.await("the news that its state differs", func() bool {
		d.ReadLocal(func() { d.tape.text += "!" }) // each time, as catching up by a snapshot would mend it
		a.propose(strings.Repeat("y", 8<<10))
		return d.Status().Diverged
	})
	for _, m := range c[:3] {
		equal(t, m.Status().Diverged, false)
	}
	for range 2 {
		_, err := d.Propose(d.ctx, []byte("z"))
		for _, err := range []error{err, d.Read(d.ctx, func() { t.Error("it served a read") }), context.Cause(d.Serving())} {
			equal(t, errors.Is(err, synod.ErrQuarantined), true)
		}
		d.stop()
		d.start()
	}
}
