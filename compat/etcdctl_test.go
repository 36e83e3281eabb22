package compat

import (
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/synod/synod/internal/testing/testcluster"
)

// A program is a child whose output a test waits for.
type program struct {
	*testcluster.Program
	t *testing.T
}

func runProgram(t *testing.T, cmd *exec.Cmd) *program {
	t.Helper()
	return &program{testcluster.Launch(t, cmd), t}
}

// prints waits until the output matches pattern, and returns the submatches.
func (p *program) prints(pattern string) (match []string) {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	eventually(p.t, "the output matches "+pattern, func() bool {
		ended := !p.Running()
		match = re.FindStringSubmatch(p.Output())
		return match != nil || ended
	})
	if match == nil {
		p.t.Fatalf("the output is %q; want a match for %s", p.Output(), pattern)
	}
	return match
}

// says wants the program to succeed, and its whole output to match pattern.
func (p *program) says(pattern string) []string {
	p.t.Helper()
	must(p.t, p.Wait(bounded(p.t)))
	return p.prints("^" + pattern + "$")
}

// etcdctl runs the real etcdctl against the endpoints that it holds.
type etcdctl []string

func (e etcdctl) run(t *testing.T, args ...string) *program {
	t.Helper()
	return e.feed(t, "", args...)
}

func (e etcdctl) feed(t *testing.T, stdin string, args ...string) *program {
	t.Helper()
	cmd := exec.Command(etcdctlBinary, append([]string{"--endpoints", strings.Join(e, ",")}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	return runProgram(t, cmd)
}

// startDev runs "synod dev" until it has printed its endpoints.
func startDev(t *testing.T, dir string, port int) (*program, etcdctl) {
	t.Helper()
	dev := runProgram(t, exec.Command(subject.Binary, "dev", "--data-dir", dir, "--port", strconv.Itoa(port)))
	endpoints := etcdctl{testcluster.Loopback(port), testcluster.Loopback(port + 2), testcluster.Loopback(port + 4)}
	dev.prints(regexp.QuoteMeta(strings.Join(endpoints, ",")))
	return dev, endpoints
}

func TestEtcdctl(t *testing.T) {
	port := testcluster.Ports(t, 6)
	dir := t.TempDir()
	dev, ctl := startDev(t, dir, port)
	t.Run("keys", ctl.testKeys)
	t.Run("txn", ctl.testTxn)
	t.Run("watch", ctl.testWatch)
	t.Run("lease", ctl.testLease)
	t.Run("lock", ctl.testLock)
	t.Run("elect", ctl.testElect)
	t.Run("cluster", ctl.testCluster)

	ctl.run(t, "put", "kept", "across runs").says("OK\n")
	must(t, dev.Terminate(bounded(t)))
	_, ctl = startDev(t, dir, port)
	ctl.run(t, "get", "kept").says("kept\nacross runs\n")
}

func (e etcdctl) testKeys(t *testing.T) {
	e[:1].run(t, "put", "fruit/a", "apple").says("OK\n")
	e[1:2].run(t, "put", "fruit/b", "banana").says("OK\n")
	e[2:].run(t, "get", "--prefix", "fruit/").says("fruit/a\napple\nfruit/b\nbanana\n")
	e.run(t, "get", "--prefix", "fruit/", "--order=DESCEND", "--limit=1", "--print-value-only").says("banana\n")
	e.run(t, "put", "--prev-kv", "fruit/a", "apricot").says("OK\nfruit/a\napple\n")
	e.run(t, "del", "--prefix", "fruit/").says("2\n")
	e.run(t, "get", "fruit/a").says("")
	e.run(t, "get", "fruit/a", "--rev=1000000").prints("Error: etcdserver: mvcc: required revision is a future revision")
}

func (e etcdctl) testTxn(t *testing.T) {
	const createOnce = "create(\"once\") = \"0\"\n\nput once made\n\nget once\n\n"
	e.feed(t, createOnce, "txn").says("SUCCESS\n\nOK\n")
	e.feed(t, createOnce, "txn").says("FAILURE\n\nonce\nmade\n")
}

func (e etcdctl) testWatch(t *testing.T) {
	e.run(t, "put", "watched", "1").says("OK\n")
	watch := e[2:].run(t, "watch", "watched", "--rev=1")
	watch.prints("^PUT\nwatched\n1\n$")
	e[:1].run(t, "put", "watched", "2").says("OK\n")
	e[1:2].run(t, "del", "watched").says("1\n")
	watch.prints("^PUT\nwatched\n1\nPUT\nwatched\n2\nDELETE\nwatched\n\n$")
}

func (e etcdctl) testLease(t *testing.T) {
	id := e.run(t, "lease", "grant", "600").says(`lease ([0-9a-f]+) granted with TTL\(600s\)\n`)[1]
	e.run(t, "put", "leased", "x", "--lease", id).says("OK\n")
	e.run(t, "lease", "timetolive", "--keys", id).
		says(`lease ` + id + ` granted with TTL\(600s\), remaining\((5\d\d|600)s\), attached keys\(\[leased\]\)\n`)
	e.run(t, "lease", "keep-alive", "--once", id).says(`lease ` + id + ` keepalived with TTL\(600\)\n`)
	e.run(t, "lease", "list").says("found 1 leases\n" + id + "\n")
	e.run(t, "lease", "revoke", id).says("lease " + id + " revoked\n")
	e.run(t, "get", "leased").says("")
}

// contend starts a second contender while the first holds prefix, and wants it
// to win only when the first has let go.
func (e etcdctl) contend(t *testing.T, prefix string, first *program, args ...string) *program {
	second := e[1:2].run(t, args...)
	eventually(t, "both contend", func() bool {
		return strings.Count(e.run(t, "get", "--prefix", "--keys-only", prefix).says("(?s).*")[0], prefix) == 2
	})
	if out := second.Output(); out != "" {
		t.Fatalf("the second did not wait for the first; it printed %q", out)
	}
	must(t, first.Terminate(bounded(t)))
	return second
}

func (e etcdctl) testLock(t *testing.T) {
	holder := e[:1].run(t, "lock", "door")
	holder.prints("^door/[0-9a-f]+\n")
	e.contend(t, "door/", holder, "lock", "door", "echo", "inside").says("inside\n")
}

func (e etcdctl) testElect(t *testing.T) {
	first := e[:1].run(t, "elect", "chair", "first")
	first.prints("^chair/[0-9a-f]+\nfirst\n")
	listener := e[2:].run(t, "elect", "--listen", "chair")
	listener.prints("\nfirst\n")
	e.contend(t, "chair/", first, "elect", "chair", "second").prints("^chair/[0-9a-f]+\nsecond\n")
	listener.prints("\nsecond\n")
}

func (e etcdctl) testCluster(t *testing.T) {
	members := e.run(t, "member", "list").says(`([0-9a-f]+, started, \S+, http://\S+, http://\S+, false\n){3}`)[0]
	for _, endpoint := range e {
		id := etcdctl{endpoint}.run(t, "endpoint", "status").says(endpoint + `, ([0-9a-f]+), 3\.7\.4, .*\n`)[1]
		if !regexp.MustCompile(`(?m)^` + id + `, .*, http://` + endpoint + `, false$`).MatchString(members) {
			t.Errorf("%s calls itself %s, but the members are:\n%s", endpoint, id, members)
		}
	}
	if status := e.run(t, "endpoint", "status", "--cluster").says(`(.*\n){3}`)[0]; strings.Count(status, ", true, false, ") != 1 {
		t.Errorf("want exactly one leader:\n%s", status)
	}
	e.run(t, "endpoint", "health").says(`(\S+ is healthy: .*\n){3}`)
	e.run(t, "alarm", "list").says("")
}
