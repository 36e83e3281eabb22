package library

import (
	"context"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/testing/testkit"
)

// letters returns a text in which a change of order shows.
func letters(count int) string {
	var text strings.Builder
	for i := 0; text.Len() < count; i++ {
		text.WriteString(strconv.Itoa(i) + ",")
	}
	return text.String()[:count]
}

// spell proposes a command of some size for each byte of a text, all from one buffer.
func spell(p *synod.Pipeline, text string, size int) (futures []*synod.Future) {
	cmd := make([]byte, size)
	for i := range len(text) {
		cmd[0] = text[i]
		futures = append(futures, p.Propose(cmd))
	}
	return futures
}

func failure(f *synod.Future) error {
	_, err := f.Wait()
	return err
}

// holdApply keeps the member from applying anything until release is called.
func (m *member) holdApply() (release func()) {
	entered, released := make(chan struct{}), make(chan struct{})
	go m.ReadLocal(func() {
		close(entered)
		<-released
	})
	<-entered
	release = sync.OnceFunc(func() { close(released) })
	m.t.Cleanup(release)
	return release
}

func TestAPipelineKeepsItsOrderThroughTheLossOfTheLeader(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, _ engines.Kind, c cluster) {
		var leader *member
		c[0].await("a leader", func() bool {
			for _, m := range c {
				if m.Status().IsLeader() {
					leader = m
				}
			}
			return leader != nil
		})
		m, text := c.without(leader)[0], letters(3000)
		p := m.Pipeline(m.ctx)
		futures := spell(p, text[:1500], 1000)
		must(t, failure(futures[0]))
		leader.kill()
		for i, f := range append(futures, spell(p, text[1500:], 1000)...) {
			result, err := f.Wait()
			must(t, err)
			equal(t, string(result), strconv.Itoa(i+1))
		}
		leader.start()
		equal(t, leader.read(), text)
	})
}

func TestARefusedCommandEndsItsPipelineAndNoOther(t *testing.T) {
	t.Parallel()
	m := startCluster(t, "a")[0]
	p := m.Pipeline(m.ctx)
	before, large, after := p.Propose([]byte("a")), p.Propose(make([]byte, 2*synod.MaxPipelineBytes)), p.Propose([]byte("b"))
	must(t, failure(before))
	matches(t, failure(large), synod.ErrNotApplied, synod.ErrTooLarge)
	matches(t, failure(after), synod.ErrNotApplied, synod.ErrPipelineFailed)
	matches(t, failure(p.Propose([]byte("c"))), synod.ErrNotApplied, synod.ErrPipelineFailed)
	must(t, failure(spell(m.Pipeline(m.ctx), "de", synod.MaxCommandSize)[1]))
	equal(t, m.read(), "ade")
}

func TestAPipelineThatIsCutShortLeavesAPrefix(t *testing.T) {
	for cause, cut := range map[error]func(*member, context.CancelFunc){
		context.Canceled: func(_ *member, cancel context.CancelFunc) { cancel() },
		synod.ErrStopped: func(m *member, _ context.CancelFunc) { _ = m.Shutdown(cancelled()) },
	} {
		t.Run(cause.Error(), func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, "abc")
			m := c[0]
			ctx, cancel := context.WithCancel(m.ctx)
			defer cancel()
			p := m.Pipeline(ctx)
			must(t, failure(p.Propose([]byte("a"))))
			release := m.holdApply()
			sent := p.Propose([]byte("b"))
			c[1].await("the second command", func() bool { return c[1].read() == "ab" })
			held := spell(p, "cd", 1)

			var cutting sync.WaitGroup
			cutting.Go(func() { cut(m, cancel) })
			matches(t, failure(sent), synod.ErrOutcomeUnknown, cause)
			for _, f := range append(held, p.Propose([]byte("e"))) {
				matches(t, failure(f), synod.ErrNotApplied, cause)
			}
			release()
			cutting.Wait()
			equal(t, c[1].read(), "ab")
		})
	}
}

func TestAFullPipelineWaitsForRoom(t *testing.T) {
	for name, test := range map[string]struct{ pipelines, size, room int }{
		"commands":  {1, 1, synod.MaxPipelineCommands},
		"bytes":     {1, 1 << 20, synod.MaxPipelineBytes >> 20},
		"pipelines": {9, 1, 8 * synod.MaxPipelineCommands},
	} {
		t.Run(name, func(t *testing.T) {
			m := newCluster(t, "ab")[0] // which has no leader, as b never starts
			m.start()
			ctx, cancel := context.WithCancel(m.ctx)
			var taken atomic.Int64
			var callers sync.WaitGroup
			for range test.pipelines {
				callers.Go(func() {
					for p, cmd := m.Pipeline(ctx), make([]byte, test.size); ctx.Err() == nil; taken.Add(1) {
						f := p.Propose(cmd)
						select {
						case <-f.Done():
							matches(t, failure(f), synod.ErrNotApplied, context.Canceled)
						default:
						}
					}
				})
			}
			m.await("the room to be taken", func() bool { return taken.Load() >= int64(test.room) })
			matches(t, m.Read(soon(t), func() {}), context.DeadlineExceeded)
			equal(t, taken.Load(), int64(test.room))
			cancel()
			callers.Wait()
		})
	}
}

func TestAPipelineGoesOnBeyondItsRoomWithNobodyWaiting(t *testing.T) {
	t.Parallel()
	m, text := startCluster(t, "a")[0], letters(2*synod.MaxPipelineCommands+1)
	futures := spell(m.Pipeline(m.ctx), text, 1)
	must(t, failure(futures[len(text)-1]))
	equal(t, m.read() == text, true)

	// Each caller of Wait has a result of its own.
	first, _ := futures[0].Wait()
	first[0] = 'x'
	again, _ := futures[0].Wait()
	equal(t, string(again), "1")
}

// idler is a machine that does nothing, so that a benchmark measures the rest.
type idler struct{ tape }

func (*idler) Apply(synod.Command) []byte { return nil }

// BenchmarkOrderedCommands has one caller propose to a cluster of three.
func BenchmarkOrderedCommands(b *testing.B) {
	cmd := make([]byte, 100)
	b.Run("Propose", func(b *testing.B) {
		node := startIdlers(b, 3)
		b.ResetTimer()
		for range b.N {
			_, err := node.Propose(b.Context(), cmd)
			must(b, err)
		}
	})
	b.Run("Pipeline", func(b *testing.B) {
		p := startIdlers(b, 3).Pipeline(b.Context())
		b.ResetTimer()
		var last *synod.Future
		for range b.N {
			last = p.Propose(cmd)
		}
		must(b, failure(last))
	})
}

// startIdlers returns one member of a new cluster.
func startIdlers(b *testing.B, size int) (node *synod.Node) {
	var peers []synod.Peer
	var listeners []net.Listener
	for i := range size {
		listeners = append(listeners, testkit.Listen(b))
		peers = append(peers, synod.Peer{Name: strconv.Itoa(i), Addr: listeners[i].Addr().String()})
	}
	for i, self := range peers {
		started, err := synod.Start(synod.Config{Name: self.Name, Dir: b.TempDir(), Peers: peers, Listeners: listeners[i : i+1]}, new(idler))
		must(b, err)
		b.Cleanup(func() { must(b, started.Shutdown(context.Background())) })
		node = started
	}
	must(b, node.Ready(b.Context()))
	return node
}
