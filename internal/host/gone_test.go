package host

import (
	"testing"

	"github.com/synod/synod/internal/base/process"
)

func reportGone(cfg *Config, _ *limits) { cfg.ReportGone = true }

func TestAPeerThatEndsIsReportedUnasked(t *testing.T) {
	a, b := startNode(t, reportGone), startNode(t)
	a.send(b.address, "hello")
	b.expect("hello")
	b.stop()
	for range inquests {
		a.expect(process.Gone{Addr: b.address})
	}
}

func TestAPeerThatOnlyHangsUpIsNotReported(t *testing.T) {
	a, listener := startNode(t, reportGone), listenAt(t, "127.0.0.1:0")
	a.send(addressOf(listener), "hello")
	first, _ := accept(t, listener)
	must(t, first.Close())
	accept(t, listener)
	eventually(t, "the second connection", func() bool {
		_, connected, _ := a.peerState(addressOf(listener))
		return connected
	})
	a.do(func(out *process.Effects) { out.Output("nothing before this") })
	a.expect("nothing before this")
}
