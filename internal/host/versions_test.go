package host

import (
	"strings"
	"testing"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/testing/testkit"
)

// speaking gives a node a range of versions. With no such option its handshake is the first release's.
func speaking(greatest version.Number) option {
	return func(cfg *Config, _ *limits) { cfg.Protocol, cfg.Speaks = "toy", greatest }
}

// sendBoth sends a frame that needs version 2, and then one that does not.
func (n *node) sendBoth(to *node) {
	n.do(func(out *process.Effects) {
		out.Sends = append(out.Sends, process.Send{To: to.address, Parts: [][]byte{[]byte("new")}, Needs: version.V2})
		out.Send(to.address, []byte("old"))
	})
}

func (n *node) awaitLog(words string) {
	n.t.Helper()
	testkit.Eventually(n.t, "the log says "+words, func() bool { return strings.Contains(n.log.String(), words) })
}

func TestAFrameReachesOnlyThePeersThatSpeakIt(t *testing.T) {
	a, b, first := startNode(t, speaking(2)), startNode(t, speaking(3)), startNode(t)
	for range 2 { // before there is a connection, and over one
		a.sendBoth(b)
		b.expect("new", "old")
		a.sendBoth(first)
		first.expect("old")
	}
	first.send(a.address, "back")
	a.expect("back")
	if logs := a.log.String() + b.log.String() + first.log.String(); logs != "" {
		t.Errorf("releases that can work together logged:\n%s", logs)
	}
}

func TestANodeThatHasMovedOnSendsNothingToAnOlderRelease(t *testing.T) {
	a, connected, unmet := startNode(t, speaking(2)), startNode(t), startNode(t)
	a.send(connected.address, "before")
	connected.expect("before")
	a.do(func(out *process.Effects) {
		out.Least = version.V2
		out.Send(connected.address, []byte("after"))
		out.Send(unmet.address, []byte("after"))
	})
	for _, old := range []*node{connected, unmet} {
		a.awaitLog(string(old.address) + ` cause="its release speaks up to version 1`)
	}
	unmet.awaitLog(`it runs protocol \"toy/2\"`)
	a.stop()
	unmet.send(connected.address, "only this")
	connected.expect("only this")
}

func TestANodeSaysThatAClusterIsTooNewForIt(t *testing.T) {
	a, later := startNode(t, speaking(2)), startNode(t, speaking(3))
	later.do(func(out *process.Effects) { out.Least = 3 })
	a.send(later.address, "hello")
	a.awaitLog("its cluster has version 3, and this node's release speaks up to 2; upgrade this node")
}
