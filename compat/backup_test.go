package compat

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/metadata"

	"github.com/synod/synod/internal/testing/testcluster"
)

// snapshotCommand runs synod snapshot, and decodes its result into result.
func snapshotCommand(t *testing.T, result any, args ...string) (stderr string, err error) {
	t.Helper()
	var out, errs bytes.Buffer
	cmd := exec.CommandContext(bounded(t), subject.Binary, slices.Concat([]string{"snapshot", "--json"}, args)...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); err != nil {
		return errs.String(), fmt.Errorf("synod snapshot %q: %w: %s", args, err, &errs)
	}
	if result != nil {
		must(t, json.Unmarshal(out.Bytes(), result))
	}
	return errs.String(), nil
}

func mustSnapshot(t *testing.T, result any, args ...string) (stderr string) {
	t.Helper()
	stderr, err := snapshotCommand(t, result, args...)
	must(t, err)
	return stderr
}

func etcdctlSave(t *testing.T, m *testcluster.Member) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "etcdctl.db")
	if out, err := exec.CommandContext(bounded(t), etcdctlBinary, "--endpoints", m.Endpoint, "snapshot", "save", file).CombinedOutput(); err != nil {
		t.Fatalf("etcdctl snapshot save: %v\n%s", err, out)
	}
	return file
}

func onlySynod(t *testing.T) {
	if subject.Name == etcd.Name {
		t.Skip("this tests Synod's own commands")
	}
}

// reseed destroys a cluster, and starts its members again on what a command makes.
func reseed(t *testing.T, c *testcluster.Cluster, args ...string) {
	t.Helper()
	c.KillAll()
	for _, m := range c.Members {
		must(t, os.RemoveAll(m.Dir))
		mustSnapshot(t, nil, append(args, "--data-dir", m.Dir)...)
	}
	must(t, c.Restart(bounded(t)))
}

// populate makes a history with every kind of change, and compacts the start of it.
func populate(t *testing.T, client *clientv3.Client) (compacted int64) {
	t.Helper()
	ctx := bounded(t)
	do := func(op clientv3.Op) { _, err := client.Do(ctx, op); must(t, err) }
	for round := range 3 {
		kept, err := client.Grant(ctx, int64(600+round))
		must(t, err)
		revoked, err := client.Grant(ctx, 600)
		must(t, err)
		for i := range 20 {
			do(clientv3.OpPut(fmt.Sprint("plain/", (i*7+round)%30), strings.Repeat(fmt.Sprint(round, i), 500)))
		}
		do(clientv3.OpPut("\x00\xff binary", "\x00\xfe"))
		do(clientv3.OpPut("empty", ""))
		do(clientv3.OpPut("moved", "v", clientv3.WithLease(kept.ID)))
		do(clientv3.OpPut(fmt.Sprint("leased/", round), "v", clientv3.WithLease(kept.ID)))
		do(clientv3.OpPut("revoked", "v", clientv3.WithLease(revoked.ID)))
		_, err = client.Revoke(ctx, revoked.ID)
		must(t, err)
		do(clientv3.OpTxn(nil, []clientv3.Op{clientv3.OpPut("txn/b", "1"), clientv3.OpDelete("plain/7"), clientv3.OpPut("txn/a", "2")}, nil))
		deleted, err := client.Delete(ctx, "plain/1", clientv3.WithPrefix())
		must(t, err)
		if round == 1 { // at a revision that holds only deletions
			compacted = deleted.Header.Revision
		}
	}
	_, err := client.Compact(ctx, compacted, clientv3.WithCompactPhysical())
	must(t, err)
	return compacted
}

func describeKV(kv *mvccpb.KeyValue) string {
	if kv == nil {
		return "nothing"
	}
	return fmt.Sprintf("%q=%q create %d mod %d version %d lease %x", kv.Key, kv.Value, kv.CreateRevision, kv.ModRevision, kv.Version, kv.Lease)
}

// keysAt describes every key at a revision, or with zero, now.
func keysAt(t *testing.T, m *testcluster.Member, rev int64) (lines []string, header *pb.ResponseHeader) {
	t.Helper()
	all, err := pb.NewKVClient(m.Conn).Range(bounded(t), &pb.RangeRequest{Key: []byte{0}, RangeEnd: []byte{0}, Revision: rev})
	must(t, err)
	for _, kv := range all.Kvs {
		lines = append(lines, describeKV(kv))
	}
	return lines, all.Header
}

func leasesOf(t *testing.T, client *clientv3.Client) (lines []string) {
	t.Helper()
	all, err := client.Leases(bounded(t))
	must(t, err)
	for _, l := range all.Leases {
		life, err := client.TimeToLive(bounded(t), l.ID, clientv3.WithAttachedKeys())
		must(t, err)
		slices.SortFunc(life.Keys, bytes.Compare)
		lines = append(lines, fmt.Sprintf("%x granted %d alive %v keys %q", l.ID, life.GrantedTTL, life.TTL > 0, life.Keys))
	}
	return slices.Sorted(slices.Values(lines))
}

// eventsOf describes what a watcher of all keys is told, between two revisions.
func eventsOf(t *testing.T, client *clientv3.Client, from, through int64) (lines []string) {
	t.Helper()
	for reply := range client.Watch(bounded(t), "", clientv3.WithPrefix(), clientv3.WithRev(from), clientv3.WithPrevKV()) {
		must(t, reply.Err())
		for _, e := range reply.Events {
			lines = append(lines, fmt.Sprint(e.Type, " ", describeKV(e.Kv), " after ", describeKV(e.PrevKv)))
		}
		if n := len(reply.Events); n > 0 && reply.Events[n-1].Kv.ModRevision >= through {
			return lines
		}
	}
	t.Fatal("the watch ended early")
	return nil
}

func sameLines(t *testing.T, what string, got, want []string) {
	t.Helper()
	if len(want) == 0 {
		t.Fatalf("%s: there is nothing to compare", what)
	}
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			t.Fatalf("%s differ at line %d:\n got %.200q\nwant %.200q", what, i, got[i:min(i+1, len(got))], want[i:min(i+1, len(want))])
		}
	}
}

func TestBackUpDestroyAndRestore(t *testing.T) {
	onlySynod(t)
	for i, kind := range subjectEngines(t) {
		t.Run(kind.Name, func(t *testing.T) {
			c := startOn(t, kind, 3)
			client := newClient(t, c.Endpoints()...)
			populate(t, client)
			keys, before := keysAt(t, c.Members[0], 0)
			leases := leasesOf(t, client)

			files := []string{etcdctlSave(t, c.Members[1]), filepath.Join(t.TempDir(), "synod.db")}
			mustSnapshot(t, nil, "save", files[1], "--endpoints", c.Members[2].Endpoint)
			for _, file := range files {
				var status struct{ Revision, Keys, Leases int }
				if mustSnapshot(t, &status, "status", file); int64(status.Revision) != before.Revision || status.Keys != len(keys) || status.Leases != len(leases) {
					t.Fatalf("%s holds %+v, want revision %d, %d keys and %d leases", file, status, before.Revision, len(keys), len(leases))
				}
			}
			watch := client.Watch(bounded(t), "late", clientv3.WithRev(before.Revision))
			_, err := client.Put(bounded(t), "late", "only the old cluster has this")
			must(t, err)
			if seen := <-watch; len(seen.Events) != 1 {
				t.Fatalf("the watcher was told %+v", seen)
			}

			began := time.Now()
			reseed(t, c, "restore", files[i%2])
			if told := <-watch; !errors.Is(told.Err(), rpctypes.ErrCompacted) {
				t.Errorf("a watcher from before the restore was told %+v, %v", told, told.Err())
			}
			wiped := c.Members[0]
			wiped.Kill()
			must(t, os.RemoveAll(wiped.Dir))
			must(t, c.Restart(bounded(t)))
			for _, m := range c.Members {
				got, after := keysAt(t, m, 0)
				sameLines(t, "the keys of "+m.Name, got, keys)
				if after.ClusterId == before.ClusterId || after.Revision < began.UnixMicro() {
					t.Errorf("%s went from %v to %v", m.Name, before, after)
				}
			}
			sameLines(t, "the leases", leasesOf(t, newClient(t, wiped.Endpoint)), leases)
		})
	}
}

func TestEtcdctlGetsNoBackupFromAMemberWithNoLeader(t *testing.T) {
	onlySynod(t)
	c, file := startThree(t), filepath.Join(t.TempDir(), "stale.db")
	alone := c.Others(leaderOf(t, c))[0]
	populate(t, newClient(t, alone.Endpoint))
	for _, m := range c.Others(alone) {
		m.Kill()
	}
	save := exec.CommandContext(bounded(t), etcdctlBinary, "--endpoints", alone.Endpoint, "snapshot", "save", file)
	out, err := save.CombinedOutput()
	if _, missing := os.Stat(file); save.ProcessState.ExitCode() <= 0 || missing == nil || !strings.Contains(string(out), "etcdserver: ") {
		t.Errorf("etcdctl gave %v, and its file %v:\n%s", err, missing, out)
	}
	if warned := mustSnapshot(t, nil, "save", file, "--allow-stale", "--endpoints", alone.Endpoint); !strings.Contains(warned, "had no leader") {
		t.Errorf("a stale backup came with %q", warned)
	}
}

func TestASurvivorOfTheOldClusterIsRefused(t *testing.T) {
	onlySynod(t)
	c := startThree(t)
	_, err := newClient(t, c.Endpoints()...).Put(bounded(t), "k", "saved")
	must(t, err)
	file, survivor, aside := etcdctlSave(t, c.Members[0]), c.Members[2], filepath.Join(t.TempDir(), "old")
	c.KillAll()
	must(t, os.Rename(survivor.Dir, aside))
	reseed(t, c, "restore", file)

	survivor.Kill()
	must(t, errors.Join(os.RemoveAll(survivor.Dir), os.Rename(aside, survivor.Dir), survivor.Start()))
	eventually(t, "the survivor is refused", func() bool {
		log, err := c.Members[0].Log()
		return err == nil && strings.Contains(log, "another cluster")
	})
	_, err = newClient(t, c.Members[0].Endpoint).Put(bounded(t), "k", "new")
	must(t, err)
	old, err := newClient(t, survivor.Endpoint).Get(bounded(t), "k", clientv3.WithSerializable())
	if must(t, err); old.Header.Revision > 2 {
		t.Errorf("the survivor has followed the new cluster to revision %d", old.Header.Revision)
	}
}

func TestImportFromEtcd(t *testing.T) {
	onlySynod(t)
	source := start(t, testcluster.Config{System: etcd, Size: 1}).Members[0]
	original := newClient(t, source.Endpoint)
	compacted := populate(t, original)
	_, header := keysAt(t, source, 0)
	var history [][]string
	for rev := compacted; rev <= header.Revision; rev++ {
		keys, _ := keysAt(t, source, rev)
		history = append(history, keys)
	}
	leases, events := leasesOf(t, original), eventsOf(t, original, compacted, header.Revision)
	saved := etcdctlSave(t, source)

	c := startThree(t)
	check := func() {
		t.Helper()
		for i, want := range history {
			got, now := keysAt(t, c.Members[i%len(c.Members)], compacted+int64(i))
			if sameLines(t, fmt.Sprint("the keys at revision ", compacted+int64(i)), got, want); now.Revision != header.Revision {
				t.Fatalf("the revision is %d, want %d", now.Revision, header.Revision)
			}
		}
		client := newClient(t, c.Endpoints()...)
		sameLines(t, "the leases", leasesOf(t, client), leases)
		sameLines(t, "the events", eventsOf(t, client, compacted, header.Revision), events)
		if _, err := client.Get(bounded(t), "k", clientv3.WithRev(compacted-1)); !errors.Is(err, rpctypes.ErrCompacted) {
			t.Errorf("a read before the compaction gave %v", err)
		}
	}
	reseed(t, c, "import", saved)
	check()

	database := filepath.Join(source.Dir, "member", "snap", "db")
	if _, err := snapshotCommand(t, nil, "status", database, "--skip-hash-check"); err == nil || !strings.Contains(err.Error(), "running etcd") {
		t.Errorf("the database of a running etcd gave %v", err)
	}
	enableAuth(t, original)
	_ = source.Terminate(bounded(t)) // etcd ends by raising the signal again
	if _, err := snapshotCommand(t, nil, "status", database); err == nil || !strings.Contains(err.Error(), "--skip-hash-check") {
		t.Errorf("a database with no checksum gave %v", err)
	}
	var status struct {
		Auth struct {
			Enabled      bool
			Users, Roles int
		}
	}
	if mustSnapshot(t, &status, "status", database, "--skip-hash-check"); !status.Auth.Enabled || status.Auth.Users != 1 || status.Auth.Roles != 1 {
		t.Errorf("with authentication on it found %+v", status)
	}
	reseed(t, c, "import", database, "--skip-hash-check", "--drop-auth")
	check()
}

// readAs logs in, unless the user is empty, and reads one key.
func readAs(t *testing.T, m *testcluster.Member, user, password, key string) error {
	t.Helper()
	ctx, err := logInAt(t, m, user, password)
	if err != nil {
		return err
	}
	got, err := pb.NewKVClient(m.Conn).Range(ctx, &pb.RangeRequest{Key: []byte(key)})
	if err == nil && len(got.Kvs) != 1 {
		t.Fatalf("%s does not find %s", user, key)
	}
	return err
}

func logInAt(t *testing.T, m *testcluster.Member, user, password string) (context.Context, error) {
	if user == "" {
		return bounded(t), nil
	}
	login, err := pb.NewAuthClient(m.Conn).Authenticate(bounded(t), &pb.AuthenticateRequest{Name: user, Password: password})
	return metadata.AppendToOutgoingContext(bounded(t), rpctypes.TokenFieldNameGRPC, login.GetToken()), err
}

func TestUsersOutliveAnImportAndARecovery(t *testing.T) {
	onlySynod(t)
	source := start(t, testcluster.Config{System: etcd, Size: 1}).Members[0]
	ctx, original := bounded(t), newClient(t, source.Endpoint)
	_, putOwn := original.Put(ctx, "app/k", "v")
	_, putOther := original.Put(ctx, "secret", "v")
	_, addUser := original.UserAdd(ctx, "app", "app's")
	_, addRole := original.RoleAdd(ctx, "app")
	_, permit := original.RoleGrantPermission(ctx, "app", "app/", "app0", clientv3.PermissionType(clientv3.PermRead))
	_, grant := original.UserGrantRole(ctx, "app", "app")
	must(t, errors.Join(putOwn, putOther, addUser, addRole, permit, grant))
	enableAuth(t, original)
	saved, rootFile := filepath.Join(t.TempDir(), "etcd.db"), filepath.Join(t.TempDir(), "root")
	must(t, exec.CommandContext(ctx, etcdctlBinary, "--endpoints", source.Endpoint, "--user", "root:for this test", "snapshot", "save", saved).Run())
	must(t, os.WriteFile(rootFile, []byte("for this test\n"), 0o600))

	for _, kind := range subjectEngines(t) {
		t.Run(kind.Name, func(t *testing.T) {
			c := startOn(t, kind, 1)
			m, args := c.Members[0], []string{"import", saved}
			if kind.Byzantine {
				args = append(args, "--root-password-file", rootFile)
			}
			reseed(t, c, args...)
			asRoot, err := logInAt(t, m, "root", "for this test")
			if must(t, err); kind.Byzantine {
				if err := readAs(t, m, "app", "app's", "app/k"); err == nil || !strings.Contains(err.Error(), "set the password again") {
					t.Errorf("a login by etcd's hash gave %v", err)
				}
				_, err = pb.NewAuthClient(m.Conn).UserChangePassword(asRoot, &pb.AuthUserChangePasswordRequest{Name: "app", Password: "app's"})
				must(t, err)
			}
			_, err = pb.NewKVClient(m.Conn).Put(asRoot, &pb.PutRequest{Key: []byte("app/later")})
			must(t, err)
			checkRights(t, m)

			c.KillAll()
			recovered := filepath.Join(t.TempDir(), "recovered.db")
			mustSnapshot(t, nil, "recover", "--from", m.Dir, "--save", recovered)
			reseed(t, c, "restore", recovered)
			checkRights(t, m)
		})
	}
}

func checkRights(t *testing.T, m *testcluster.Member) {
	t.Helper()
	for _, try := range []struct {
		user, password, key string
		want                error
	}{
		{"", "", "secret", rpctypes.ErrUserEmpty},
		{"root", "wrong", "secret", rpctypes.ErrAuthFailed},
		{"app", "wrong", "app/k", rpctypes.ErrAuthFailed},
		{"app", "app's", "secret", rpctypes.ErrPermissionDenied},
		{"app", "app's", "app/k", nil},
		{"app", "app's", "app/later", nil},
		{"root", "for this test", "secret", nil},
	} {
		if err := rpctypes.Error(readAs(t, m, try.user, try.password, try.key)); !errors.Is(err, try.want) {
			t.Errorf("%+v gave %v", try, err)
		}
	}
}

func enableAuth(t *testing.T, client *clientv3.Client) {
	ctx := bounded(t)
	_, addUser := client.UserAdd(ctx, "root", "for this test")
	_, addRole := client.RoleAdd(ctx, "root")
	_, grant := client.UserGrantRole(ctx, "root", "root")
	_, enable := client.AuthEnable(ctx)
	must(t, errors.Join(addUser, addRole, grant, enable))
}

func TestRecoverAfterLosingTheMajority(t *testing.T) {
	onlySynod(t)
	for _, kind := range subjectEngines(t) {
		t.Run(kind.Name, func(t *testing.T) {
			c := startOn(t, kind, 3)
			survivor := c.Others(leaderOf(t, c))[0]
			populate(t, newClient(t, survivor.Endpoint))
			if _, err := snapshotCommand(t, nil, "recover", "--from", survivor.Dir, "--dry-run"); err == nil || !strings.Contains(err.Error(), "running member") {
				t.Errorf("a directory that is in use gave %v", err)
			}
			keys, before := keysAt(t, survivor, 0)
			members, err := newClient(t, survivor.Endpoint).MemberList(bounded(t))
			must(t, err)
			c.KillAll()

			old, file := filepath.Join(t.TempDir(), "old"), filepath.Join(t.TempDir(), "recovered.db")
			must(t, os.Rename(survivor.Dir, old))
			untouched := contentsOf(t, old)
			var report struct {
				Survivor struct {
					Name         string
					Revision     int64
					SnapshotSlot int `json:"snapshot_slot"`
				}
			}
			mustSnapshot(t, &report, "recover", "--from", old, "--data-dir", survivor.Dir, "--save", file)
			if s := report.Survivor; s.Name != survivor.Name || s.Revision != before.Revision || s.SnapshotSlot == 0 {
				t.Errorf("the report is %+v, want %s at revision %d, with a snapshot", s, survivor.Name, before.Revision)
			}
			sameLines(t, "the old files", contentsOf(t, old), untouched)

			began := time.Now()
			must(t, survivor.Start())
			for _, m := range c.Others(survivor) {
				if must(t, os.RemoveAll(m.Dir)); kind.FixedVoters {
					mustSnapshot(t, nil, "restore", file, "--data-dir", m.Dir)
					must(t, m.Start())
				}
			}
			must(t, survivor.Ready(bounded(t)))
			got, after := keysAt(t, survivor, 0)
			if sameLines(t, "the keys", got, keys); after.ClusterId == before.ClusterId || after.Revision < began.UnixMicro() {
				t.Errorf("the survivor went from %v to %v", before, after)
			}
			if !kind.FixedVoters {
				regrow(t, c, survivor, members)
			}
			for _, m := range c.Members {
				must(t, m.Ready(bounded(t)))
				got, _ := keysAt(t, m, 0)
				sameLines(t, "the keys of "+m.Name, got, keys)
			}
		})
	}
}

// regrow adds the lost members again, and starts them with the flags that they had.
func regrow(t *testing.T, c *testcluster.Cluster, survivor *testcluster.Member, old *clientv3.MemberListResponse) {
	t.Helper()
	args := []string{"member", "add", "--endpoints", survivor.Endpoint, "--dial-timeout=1m", "--command-timeout=1m"}
	for _, m := range old.Members {
		if m.Name != survivor.Name {
			args = append(args, m.Name+"="+m.PeerURLs[0])
		}
	}
	must(t, runProgram(t, exec.Command(subject.Binary, args...)).Wait(bounded(t)))
	must(t, c.Restart(bounded(t)))
}

func contentsOf(t *testing.T, dir string) (files []string) {
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		must(t, err)
		files = append(files, entry.Name()+"\n"+string(content))
	}
	return files
}
