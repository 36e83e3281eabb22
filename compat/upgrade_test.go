package compat

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/testing/testcluster"
)

const (
	holdVersion  = "--hold-version"
	refusedAPeer = "refused a peer"
)

// A release is the last one, as source and as a program.
type release struct {
	source string
	testcluster.System
}

var buildLastRelease = sync.OnceValues(func() (r release, err error) {
	r.source = filepath.Join(sharedDir, "last-release")
	if err = os.Mkdir(r.source, 0o700); err == nil {
		r.System, err = testcluster.Release(testcluster.LastRelease, r.source)
	}
	r.Name = subject.Name // so that it runs on the engine of the flag
	return r, err
})

func lastRelease(t *testing.T) release {
	t.Helper()
	onlySynod(t)
	r, err := buildLastRelease()
	must(t, err)
	return r
}

// An upgrade is a cluster that the last release founded, under load, with a watcher on
// each member and a lease that is kept alive.
type upgrade struct {
	*testing.T
	*testcluster.Cluster
	old       release
	load      *load
	observers []*observer
	client    *clientv3.Client
	lease     clientv3.LeaseID
	// shutOut is set once the old binary has been started where it must be refused.
	shutOut bool
}

func onEachEngine(t *testing.T, test func(*upgrade)) {
	old := lastRelease(t)
	for _, kind := range subjectEngines(t) {
		t.Run(kind.Name, func(t *testing.T) {
			u := beginUpgrade(t, old, kind)
			test(u)
			u.check()
		})
	}
}

func beginUpgrade(t *testing.T, old release, kind engines.Kind) *upgrade {
	c := start(t, testcluster.Config{System: old.System, Engine: kind.Name, Size: max(3, kind.MinVoters), Flags: frequentSnapshots()})
	u := &upgrade{T: t, Cluster: c, old: old, client: newClient(t, c.Endpoints()...)}
	for _, m := range c.Members {
		u.observers = append(u.observers, startObserver(t, m))
	}
	granted, err := u.client.Grant(bounded(t), 15)
	must(t, err)
	u.lease = granted.ID
	_, err = u.client.Put(bounded(t), "leased", "held", clientv3.WithLease(u.lease))
	must(t, err)
	_, err = u.client.KeepAlive(t.Context(), u.lease)
	must(t, err)
	u.load = startLoad(t, c)
	u.work()
	return u
}

// work waits for writes, and for as many snapshots as there are members.
func (u *upgrade) work() {
	u.Helper()
	before := u.count("took a snapshot") + u.count("installed a snapshot")
	u.load.advance(200)
	eventually(u, "the members take snapshots", func() bool {
		return u.count("took a snapshot")+u.count("installed a snapshot") >= before+len(u.Members)
	})
}

// count returns how often the members have logged something.
func (u *upgrade) count(words string) (n int) {
	for _, m := range u.Members {
		log, err := m.Log()
		must(u, err)
		n += strings.Count(log, words)
	}
	return n
}

func (u *upgrade) neverLogged(phrases ...string) {
	u.Helper()
	for _, words := range phrases {
		if u.count(words) > 0 {
			u.Errorf("a member has logged %q", words)
		}
	}
}

// swap does to one member what the manual says.
func (u *upgrade) swap(m *testcluster.Member, binary string, flags ...string) {
	u.Helper()
	must(u, m.Terminate(bounded(u)))
	u.load.advance(20)
	m.Install(binary, flags...)
	must(u, u.Restart(bounded(u)))
	u.work()
}

// A standing is the part of synod status that concerns versions.
type standing struct {
	Version        string
	ClusterVersion version.Number `json:"cluster_version"`
	Members        []struct {
		Speaks version.Number `json:"max_cluster_version"`
	}
}

func (u *upgrade) standings() (all []standing) {
	out, _ := exec.CommandContext(bounded(u), subject.Binary, "status", "--json", "--endpoints", strings.Join(u.Endpoints(), ",")).Output()
	must(u, json.Unmarshal(out, &all)) // a failure, as during an election, still lists every endpoint
	return all
}

func (u *upgrade) awaitVersion(want version.Number) {
	u.Helper()
	eventually(u, fmt.Sprint("every member shows cluster version ", want), func() bool {
		return !slices.ContainsFunc(u.standings(), func(s standing) bool { return s.ClusterVersion != want })
	})
}

func (u *upgrade) check() {
	u.Helper()
	u.load.check()
	checkObservers(u.T, u.load, u.observers)
	held, err := u.client.Get(bounded(u), "leased")
	must(u, err)
	if len(held.Kvs) != 1 || clientv3.LeaseID(held.Kvs[0].Lease) != u.lease {
		u.Errorf("the key of a lease that was kept alive is now %v", held.Kvs)
	}
	u.neverLogged("refilling from peers", "resyncing from peers", "readmitting", "quarantine", "no honest one")
	if !u.shutOut {
		u.neverLogged(refusedAPeer)
	}
	hashes := map[uint32]bool{}
	for _, m := range u.Members {
		r, err := pb.NewMaintenanceClient(m.Conn).HashKV(bounded(u), &pb.HashKVRequest{Revision: held.Header.Revision})
		must(u, err)
		hashes[r.Hash] = true
	}
	if len(hashes) != 1 {
		u.Errorf("the members' keys have %d different hashes", len(hashes))
	}
}

func TestUpgradeOneMemberAtATime(t *testing.T) {
	onEachEngine(t, func(u *upgrade) {
		for _, m := range u.Members {
			u.awaitVersion(version.V1)
			u.swap(m, subject.Binary)
		}
		u.awaitVersion(version.Latest)
		u.work()
		u.refuseTheOldBinary(u.Members[0])
		if s := u.standings()[0]; s.Version == "" {
			u.Errorf("status shows no build: %+v", s)
		}
	})
}

// refuseTheOldBinary wants the last release to refuse a directory of the present version.
// It listens while it reads the directory, so it and its peers may also refuse each other.
func (u *upgrade) refuseTheOldBinary(m *testcluster.Member) {
	u.Helper()
	u.neverLogged(refusedAPeer)
	u.shutOut = true
	must(u, m.Terminate(bounded(u)))
	before := filesOf(u.T, m.Dir)
	m.Install(u.old.Binary)
	must(u, m.Start())
	if err := m.Wait(bounded(u)); err == nil || m.Running() || u.count("this release reads format 1") != 1 {
		u.Fatalf("the last release did not refuse the directory: %v", err)
	}
	if !maps.Equal(before, filesOf(u.T, m.Dir)) {
		u.Fatal("its refusal changed a file")
	}
	m.Install(subject.Binary)
	must(u, u.Restart(bounded(u)))
}

// filesOf returns the hash of each file below a directory.
func filesOf(t *testing.T, dir string) map[string][sha256.Size]byte {
	t.Helper()
	files := map[string][sha256.Size]byte{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		files[path] = sha256.Sum256(content)
		return err
	}))
	return files
}

func TestUpgradeAllAtOnce(t *testing.T) {
	onEachEngine(t, func(u *upgrade) {
		u.KillAll()
		for _, m := range u.Members {
			m.Install(subject.Binary)
		}
		must(u, u.Restart(bounded(u)))
		u.awaitVersion(version.Latest)
		u.work()
	})
}

func TestUpgradeGoesBackWhileTheVersionIsHeld(t *testing.T) {
	onEachEngine(t, func(u *upgrade) {
		u.swap(u.Members[0], subject.Binary, holdVersion)
		for _, m := range u.Members[1:] {
			u.swap(m, subject.Binary)
		}
		eventually(u, "each member knows that all could go on", func() bool {
			for _, s := range u.standings() {
				for _, m := range s.Members {
					if m.Speaks != version.Latest {
						return false
					}
				}
			}
			return true
		})
		u.work()
		for _, m := range slices.Backward(u.Members) {
			u.awaitVersion(version.V1)
			u.swap(m, u.old.Binary)
		}
	})
}

func TestUpgradeShutsOutAnOldBinaryOnAnEmptyDirectory(t *testing.T) {
	old, c := lastRelease(t), startOn(t, subjectEngines(t)[0], 3)
	u := &upgrade{T: t, Cluster: c}
	u.awaitVersion(version.Latest)
	m := c.Members[2]
	m.Kill()
	must(t, os.RemoveAll(m.Dir))
	m.Install(old.Binary)
	must(t, m.Start())
	eventually(t, "both sides say why", func() bool {
		return u.count("its release speaks up to version 1") > 0 && u.count("/2\\\", and this node runs") > 0
	})
	if u.count("readmitting") > 0 {
		t.Error("it was let in")
	}
}

// run returns what a command of either release prints.
func run(t *testing.T, dir, binary string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(bounded(t), binary, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}

func TestUpgradeOpensTheBackupsOfTheLastRelease(t *testing.T) {
	old := lastRelease(t)
	c, dir := start(t, testcluster.Config{System: old.System, Size: max(1, subjectEngines(t)[0].MinVoters)}), t.TempDir()
	at, backup := "--endpoints="+c.Members[0].Endpoint, filepath.Join(dir, "backup.db")
	run(t, dir, old.Binary, "put", "k", "saved", at)
	run(t, dir, old.Binary, "snapshot", "save", backup, at)
	var flags []string
	if subjectEngines(t)[0].Byzantine {
		flags = []string{"--writers=all"}
	}
	// Either release may have restored it.
	for _, restorer := range []string{subject.Binary, old.Binary} {
		c.KillAll()
		for _, m := range c.Members {
			must(t, os.RemoveAll(m.Dir))
			run(t, dir, restorer, "snapshot", "restore", backup, "--data-dir", m.Dir)
			m.Install(subject.Binary, flags...)
		}
		must(t, c.Restart(bounded(t)))
		if got := run(t, dir, subject.Binary, "get", "k", at); !strings.Contains(got, "saved") {
			t.Errorf("after a restore by %s, the key reads %q", restorer, got)
		}
	}
}

func TestUpgradeKeepsEveryLineOfTheReleasedListings(t *testing.T) {
	released, err := filepath.Glob(filepath.Join(lastRelease(t).source, "api", "*.txt"))
	if must(t, err); len(released) == 0 {
		t.Fatal("the last release has no listings")
	}
	for _, file := range released {
		then, err := os.ReadFile(file)
		must(t, err)
		now, err := os.ReadFile(filepath.Join("..", "api", filepath.Base(file)))
		must(t, err)
		kept := slices.Collect(strings.Lines(string(now)))
		for line := range strings.Lines(string(then)) {
			if !slices.Contains(kept, line) {
				t.Errorf("api/%s has lost %q; put it back, and record the break in api/breaks", filepath.Base(file), line)
			}
		}
	}
}
