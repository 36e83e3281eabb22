package compat

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/synod/synod/internal/testing/testcluster"
)

// startAsEtcd runs the subject under that name, in a directory of its own, and waits for etcd's ready line.
func startAsEtcd(t *testing.T, args ...string) {
	t.Helper()
	dir := t.TempDir()
	must(t, os.Symlink(subject.Binary, filepath.Join(dir, "etcd")))
	cmd := exec.Command(filepath.Join(dir, "etcd"), args...)
	cmd.Dir = dir
	runProgram(t, cmd).prints("ready to serve client requests")
}

// The flags come from etcd's own code, so one that a later release adds fails this test.
func TestEveryFlagOfEtcdIsTakenWithItsDefault(t *testing.T) {
	needSynod(t)
	port := testcluster.Ports(t, 2)
	client, peer := "http://"+testcluster.Loopback(port), "http://"+testcluster.Loopback(port+1)
	flags := new(flag.FlagSet)
	embed.NewConfig().AddFlags(flags)
	var args []string
	flags.VisitAll(func(f *flag.Flag) { args = append(args, fmt.Sprintf("-%s=%s", f.Name, f.DefValue)) })
	line := strings.NewReplacer(embed.DefaultListenClientURLs, client, embed.DefaultListenPeerURLs, peer).Replace(strings.Join(args, "\n"))
	startAsEtcd(t, strings.Split(line, "\n")...)
	etcdctl{client}.run(t, "put", "k", "v").says("OK\n")
}

// The line is that of controller-runtime's envtest, with a port for HTTP.
func TestHTTPHasAPortOfItsOwnIfAsked(t *testing.T) {
	port := testcluster.Ports(t, 2)
	grpcURL, httpURL := "http://"+testcluster.Loopback(port), "http://"+testcluster.Loopback(port+1)
	startAsEtcd(t, "--listen-peer-urls=http://localhost:0", "--unsafe-no-fsync=true",
		"--listen-client-urls="+grpcURL, "--advertise-client-urls="+grpcURL, "--listen-client-http-urls="+httpURL)
	etcdctl{grpcURL}.run(t, "put", "k", "v").says("OK\n")
	read := func(url string) string {
		client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}
		reply, err := client.Post(url+"/v3/kv/range", "application/json", strings.NewReader(`{"key":"aw=="}`))
		if err != nil {
			return err.Error()
		}
		defer func() { _ = reply.Body.Close() }()
		body, _ := io.ReadAll(reply.Body) // what is cut short has no value
		return string(body)
	}
	const value = `"value":"dg=="`
	if apart, shared := read(httpURL), read(grpcURL); !strings.Contains(apart, value) || strings.Contains(shared, value) {
		t.Errorf("the port for HTTP answers %s, and that for gRPC %s", apart, shared)
	}
}
