package cli

import (
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testcluster"
)

func TestALoneFounderTellsSystemdThatItIsReady(t *testing.T) {
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	systemd, err := net.ListenPacket("unixgram", filepath.Join(dir, "s"))
	check(err)
	defer func() { _ = systemd.Close() }()
	port, err := testcluster.FreePorts(3)
	check(err)
	url := func(i int) string { return "http://" + testcluster.Loopback(port+i) }
	cmd := exec.Command("synod", "serve", "--listen-client-urls", url(0), "--listen-peer-urls", url(1))
	cmd.Dir, cmd.Env = dir, []string{"NOTIFY_SOCKET=" + systemd.LocalAddr().String(), "ETCD_INITIAL_CLUSTER=default=" + url(1) + ",absent=" + url(2)}
	process, err := testcluster.Spawn(cmd)
	check(err)
	defer process.Kill()
	check(systemd.SetReadDeadline(time.Now().Add(waitTimeout)))
	message := make([]byte, 256)
	n, _, err := systemd.ReadFrom(message)
	if check(err); !strings.HasPrefix(string(message), "READY=1\nSTATUS=Waiting") {
		t.Errorf("systemd was told %q", message[:n])
	}
}
