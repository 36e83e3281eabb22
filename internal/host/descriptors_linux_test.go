package host

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/host/netserve"
	"github.com/synod/synod/internal/testing/testkit"
)

// Under this limit the ceilings are 256 for clients, 272 for monitors and 368 for peers.
const testLimit = 384

func TestEachRankLeavesDescriptorsToTheNext(t *testing.T) {
	address, crowd := addressOf(listenAt(t, "127.0.0.1:0")), testkit.LimitDescriptors(t, testLimit)
	refusals := netserve.NewRefusals(slog.New(slog.DiscardHandler), "peer")
	for admitted, taken := range []uintptr{368, 272, 256, 255} {
		crowd.Release()
		crowd.TakeBelow(taken)
		for i, rank := range []netserve.Rank{netserve.RankPeer, netserve.RankMonitor, netserve.RankClient} {
			conn := dial(t, address)
			if got := refusals.Admit(rank, tls.Server(conn, nil)); got != (i < admitted) {
				t.Errorf("with %d descriptors taken, rank %d admits: %v", taken, rank, got)
			}
			_ = conn.Close() // a refused one is closed already
		}
	}
}

func TestAGuardedListenerRefusesUntilThereIsRoom(t *testing.T) {
	var log logBuffer
	listener, crowd := listenAt(t, "127.0.0.1:0"), testkit.LimitDescriptors(t, testLimit)
	crowd.TakeBelow(256)
	accepted := make(chan net.Conn, 1)
	go func() {
		conn, _ := netserve.RankClient.Guard(listener, netserve.NewRefusals(slog.New(slog.NewTextHandler(&log, nil)), "client")).Accept()
		accepted <- conn
	}()
	for range 2 {
		expectClosed(t, dial(t, addressOf(listener)))
	}
	log.expectOneLine(t, "raise the limit on open files")
	crowd.Release()
	dial(t, addressOf(listener))
	must(t, receive(t, accepted).Close())
}

func TestStrangersAtThePeerPortMakeRoomWhenDescriptorsAreShort(t *testing.T) {
	n := startNode(t, func(_ *Config, lim *limits) { lim.handshake = 2 * waitTimeout })
	stranger := dial(t, n.address)
	dial(t, n.address, testHandshake.encode(), frameOf("after the stranger"))
	n.expect("after the stranger")
	testkit.LimitDescriptors(t, testLimit).TakeBelow(368)
	expectClosed(t, dial(t, n.address))
	expectClosed(t, stranger)
}

// churn opens files as a journal that rolls over does, and as many at once as it is told to.
func churn(n *node, files int) {
	n.do(func(out *process.Effects) {
		out.Run(process.LaneJournal, func(disk process.Disk) process.Event {
			var open []process.File
			for i := range files {
				f, err := disk.Create(fmt.Sprint(i))
				if err != nil {
					return err
				}
				open = append(open, f)
			}
			_, err := disk.List()
			err = errors.Join(err, disk.SyncDir())
			for _, f := range open {
				err = errors.Join(err, f.Close())
			}
			return fmt.Sprint(err)
		})
	})
}

func TestTheDiskOutlastsAProgramThatTakesEveryDescriptor(t *testing.T) {
	dir, err := OpenDir(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, dir.Close()) })
	n := startNode(t, func(cfg *Config, _ *limits) { cfg.Disk = dir })
	crowd := testkit.LimitDescriptors(t, testLimit)
	for range 2 * spareDescriptors {
		crowd.TakeBelow(testLimit)
		churn(n, 4)
		n.expect("<nil>")
	}
	awaitWarnings := func(count int) {
		eventually(t, "the disk waits", func() bool { return strings.Count(n.log.String(), "waits for a file descriptor") == count })
	}
	churn(n, 2*spareDescriptors)
	awaitWarnings(1)
	crowd.Release()
	n.expect("<nil>")

	crowd.TakeBelow(testLimit)
	churn(n, 2*spareDescriptors)
	awaitWarnings(2)
	n.stop()
}
