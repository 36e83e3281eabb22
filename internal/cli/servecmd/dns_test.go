//go:build linux

package servecmd

import (
	"context"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"golang.org/x/net/dns/dnsmessage"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/internal/testing/testkit"
)

// mockDNS has the program's resolver ask a server on loopback, which knows one service, at the ports of
// localhost that answer returns for each query.
func mockDNS(t *testing.T, service string, answer func() []int) {
	server, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	usual := net.DefaultResolver
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", server.LocalAddr().String())
	}}
	t.Cleanup(func() { net.DefaultResolver, _ = usual, server.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			var m dnsmessage.Message
			n, from, err := server.ReadFrom(packet)
			if err != nil || m.Unpack(packet[:n]) != nil {
				return
			}
			m.Response, m.Authoritative, m.RCode, m.Additionals = true, true, dnsmessage.RCodeNameError, nil
			for _, port := range answer() {
				if q := m.Questions[0]; q.Name.String() == service && q.Type == dnsmessage.TypeSRV {
					m.RCode, m.Answers = dnsmessage.RCodeSuccess, append(m.Answers, dnsmessage.Resource{
						Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class},
						Body:   &dnsmessage.SRVResource{Target: dnsmessage.MustNewName("localhost."), Port: uint16(port)},
					})
				}
			}
			reply, _ := m.Pack() // the lookup fails without one
			_, _ = server.WriteTo(reply, from)
		}
	}()
}

func runEtcd(ctx context.Context, line string) error {
	cmd := NewEtcd()
	cmd.SetArgs(strings.Fields(line))
	cmd.SetErr(io.Discard)
	return cmd.ExecuteContext(ctx)
}

func TestFoundersFindEachOtherInDNS(t *testing.T) {
	dir, port := t.TempDir(), testcluster.Ports(t, 4)
	mockDNS(t, "_etcd-server-ssl-main._tcp.cluster.test.", func() []int { return []int{port, port + 1, port + 2} })
	lineOf := func(name string, port int, suffix string) string {
		return fmt.Sprintf("--name %s --data-dir %s --listen-client-urls unix://@%[1]s%[3]d --listen-peer-urls https://127.0.0.1:%[3]d --peer-auto-tls "+
			"--election-timeout 100 --discovery-srv cluster.test. --discovery-srv-name %s", name, filepath.Join(dir, name), port, suffix)
	}
	for line, want := range map[string]string{
		lineOf("stray", port+3, "main"): "none of the founders that were discovered is at", lineOf("lost", port, "other"): "found no founders",
	} {
		if err := runEtcd(t.Context(), line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", line, err)
		}
	}

	// The names are in another order than the addresses. At the restart there are no records.
	for _, suffix := range []string{"main", "gone"} {
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		var members sync.WaitGroup
		for i, name := range []string{"z", "x", "y"} {
			members.Go(func() {
				if err := runEtcd(ctx, lineOf(name, port+i, suffix)); err != nil {
					t.Error(err)
					stop()
				}
			})
		}
		got, err := listMembers(ctx, fmt.Sprint("unix:@x", port+1))
		if want := fmt.Sprintf("x=https://localhost:%d y=https://localhost:%d z=https://localhost:%d", port+1, port+2, port); got != want {
			t.Errorf("the members are %s and %v, want %s", got, err, want)
		}
		stop()
		members.Wait()
	}
}

// foundFromDNS starts a member for each name in turn, once the last has had its first answer, and returns those that the first lists.
// The answers are places in names. The members' first lookups get one each, and all later ones get the last.
func foundFromDNS(t *testing.T, flags string, names []string, answers ...[]int) string {
	dir, port := t.TempDir(), testcluster.Ports(t, len(names))
	queries, asked := 0, make(chan struct{}, len(names))
	mockDNS(t, "_etcd-server._tcp.cluster.test.", func() []int {
		if queries++; queries <= len(names) {
			asked <- struct{}{}
		}
		return lists.Map(answers[min(queries, len(answers))-1], func(i int) int { return port + i })
	})
	ctx, stop := context.WithTimeout(t.Context(), 20*time.Second)
	var members sync.WaitGroup
	defer members.Wait()
	defer stop()
	for i, name := range names {
		members.Go(func() {
			if err := runEtcd(ctx, fmt.Sprintf("--name %s --data-dir %s --listen-client-urls unix://@%[1]s%[3]d --listen-peer-urls http://127.0.0.1:%[3]d "+
				"--election-timeout 100 --discovery-srv cluster.test. %s", name, filepath.Join(dir, name), port+i, flags)); err != nil {
				t.Error(err)
				stop()
			}
		})
		select {
		case <-asked:
		case <-ctx.Done():
		}
	}
	got, err := listMembers(ctx, fmt.Sprint("unix:@", names[0], port))
	if err != nil {
		t.Error(err)
	}
	return regexp.MustCompile(`=\S+`).ReplaceAllString(got, "")
}

// a sees only itself, b too few, and c enough but not all.
func TestFoundersFormOneClusterWhileDNSFills(t *testing.T) {
	got := foundFromDNS(t, "", []string{"a", "b", "c", "d"}, []int{0, 0, 0}, []int{0, 1}, []int{0, 1, 2}, []int{0, 1, 2, 3})
	testkit.Same(t, "the members", got, "a b c d")
}

// a starts again for a longer list, and the lookup that follows fails, or comes from a server that knows of others.
func TestAFounderStartsAgainWithTheListThatItHeeded(t *testing.T) {
	for name, next := range map[string][]int{"no answer": {}, "only itself": {0}} {
		t.Run(name, func(t *testing.T) {
			dir, port := t.TempDir(), testcluster.Ports(t, 3)
			answers, heeded := [][]int{{0, 1}, {0, 1, 2}, next}, make(chan struct{})
			mockDNS(t, "_etcd-server._tcp.cluster.test.", func() []int {
				answer := answers[0]
				if len(answers) > 1 {
					if answers = answers[1:]; len(answers) == 1 {
						close(heeded)
					}
				}
				return lists.Map(answer, func(i int) int { return port + i })
			})
			ctx, stop := context.WithTimeout(t.Context(), 20*time.Second)
			var members sync.WaitGroup
			defer members.Wait()
			defer stop()
			run := func(name string, i int, flags string) {
				members.Go(func() {
					if err := runEtcd(ctx, fmt.Sprintf("--name %s --data-dir %s --listen-client-urls unix://@%[1]s%[3]d --listen-peer-urls http://127.0.0.1:%[3]d "+
						"--election-timeout 100 %s", name, filepath.Join(dir, name), port+i, flags)); err != nil {
						t.Error(err)
						stop()
					}
				})
			}
			run("a", 0, "--discovery-srv cluster.test. --discovery-srv-min 1")
			select {
			case <-heeded:
			case <-ctx.Done():
			}
			listed := fmt.Sprintf("--initial-cluster =http://localhost:%d,=http://localhost:%d,=http://localhost:%d", port, port+1, port+2)
			run("b", 1, listed)
			run("c", 2, listed)
			got, err := listMembers(ctx, fmt.Sprint("unix:@a", port))
			testkit.Must(t, err)
			testkit.Same(t, "the members", regexp.MustCompile(`=\S+`).ReplaceAllString(got, ""), "a b c")
		})
	}
}

func TestASoleFounderInDNSNeedsOneFlag(t *testing.T) {
	testkit.Same(t, "the members", foundFromDNS(t, "--discovery-srv-min 1", []string{"a"}, []int{0}), "a")
}

func listMembers(ctx context.Context, endpoint string) (string, error) {
	soon := grpc.WithConnectParams(grpc.ConnectParams{
		Backoff: backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1, MaxDelay: time.Second}, MinConnectTimeout: time.Minute,
	})
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{soon}})
	if err != nil {
		return "", err
	}
	defer func() { _ = client.Close() }()
	for {
		if list, err := client.MemberList(ctx); err == nil {
			var entries []string
			for _, m := range list.Members {
				entries = append(entries, m.Name+"="+m.PeerURLs[0])
			}
			slices.Sort(entries)
			return strings.Join(entries, " "), nil
		} else if ctx.Err() != nil {
			return "", err
		}
	}
}
