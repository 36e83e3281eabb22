package ledger

import (
	"cmp"
	"context"
	"crypto/ed25519"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/ledger/pow"
)

const (
	// A job of mining takes a fiftieth of the block interval, and 20 ms at most.
	jobsPerInterval = 50
	longestJob      = 20 * time.Millisecond
	// maxTries keeps a job short when the hash rate is more than a core can do.
	maxTries = 100_000
)

// mined orders a ledger by proof of work.
type mined struct {
	// These are set before started is closed.
	own    *chain.Rules
	node   *pow.Node
	runner *host.Runner

	waiters waiters
	stop    context.CancelFunc
	err     error // set before halted is closed

	started, booted, inStep chan struct{}
	setBooted, setStep      func()
	halted                  chan struct{}
	released                chan struct{} // closed once the directory is unlocked
	// asking says that the node had to ask its peers for the ledger's name.
	asking bool
}

func startMined(cfg Config, rules *chain.Rules) (orderer, error) {
	m, err := launchMined(cfg, rules)
	if err != nil {
		host.CloseAll(cfg.Listeners)
		return nil, err
	}
	if !m.asking && m.awaitBoot(context.Background()) != nil {
		<-m.released
		return nil, m.Err()
	}
	return m, nil
}

func launchMined(cfg Config, wanted *chain.Rules) (*mined, error) {
	self, neighbours, err := cfg.wiring()
	if err != nil {
		return nil, err
	}
	exposure := host.Exposure{Authenticated: cfg.TLS != nil, Insecure: cfg.Insecure}
	addrs := lists.Map(cfg.Peers, func(p synod.Peer) string { return p.Addr })
	if err := exposure.CheckNode(self, cfg.Listeners, addrs); err != nil {
		return nil, err
	}
	var identity func() *pki.Identity
	if cfg.TLS != nil {
		if identity, err = (*pki.Handle)(cfg.TLS).Borrow(self); err != nil {
			return nil, err
		}
	}
	dir, listeners, err := host.Claim(cfg.Dir, self, cfg.Listeners)
	if err != nil {
		return nil, err
	}
	bootstrap := cfg.bootstrap(wanted, self)
	rules, err := cfg.knownRules(bootstrap, dir)
	if err != nil {
		host.CloseAll(listeners)
		return nil, errors.Join(err, dir.Close())
	}

	ctx, stop := context.WithCancel(context.Background())
	m := &mined{
		asking: rules == nil, stop: stop, started: make(chan struct{}), booted: make(chan struct{}), inStep: make(chan struct{}),
		halted: make(chan struct{}), released: make(chan struct{}),
	}
	m.setBooted, m.setStep = sync.OnceFunc(func() { close(m.booted) }), sync.OnceFunc(func() { close(m.inStep) })
	on := host.Config{Disk: dir, Listeners: listeners, Address: process.Address(self), TLS: identity, Confined: exposure.Confines(), Logger: cfg.Logger}
	go func() {
		defer close(m.released)
		defer func() { _ = dir.Close() }() // all that matters has been synced
		if m.asking {
			rules, on.Listeners = learnRules(ctx, bootstrap, on)
		}
		if rules == nil {
			host.CloseAll(on.Listeners)
			close(m.halted)
			return
		}
		var older atomic.Pointer[chain.Rules]
		bootstrapped := wanted.Name == "" && !cfg.Join && rules.Name == bootstrap.Drawn
		on.Expected = func(protocol string, dialled bool) bool {
			if callers := bootstrap.Recognise(protocol); callers != nil && bootstrapped && !dialled && pow.Older(callers.Name, rules.Name) {
				older.Store(callers)
				stop()
			}
			// Nodes that have yet to learn the name call to hear it.
			return wanted.Name == "" && strings.HasPrefix(protocol, pow.BootstrapProtocol(wanted))
		}
		if m.err = m.run(ctx, cfg.mining(rules, neighbours), on); older.Load() != nil {
			m.err = errors.Join(m.err, cfg.dispute(rules, older.Load()))
		}
		close(m.halted)
		<-m.runner.Done()
	}()
	return m, nil
}

// run mines until ctx ends or the process halts. Its jobs may not have ended by then.
func (m *mined) run(ctx context.Context, cfg pow.Config, on host.Config) error {
	m.own, m.node = cfg.Rules, pow.New(cfg)
	on.Process, on.Protocol, on.Output = m.node, pow.Protocol(cfg.Rules), m.deliver
	m.runner = host.Start(on)
	close(m.started)
	defer context.AfterFunc(ctx, m.runner.Stop)()
	<-m.runner.Halted()
	return m.runner.Err()
}

func (m *mined) awaitBoot(ctx context.Context) error {
	if err := await(ctx, m, m.started); err != nil {
		return err
	}
	return await(ctx, m, m.booted)
}

// wiring returns the node's address and its neighbours'.
func (c Config) wiring() (self string, neighbours []process.Address, err error) {
	if c.Observer || len(c.Writers) > 0 {
		return "", nil, errors.New("observers and writers are for the engine pbft")
	}
	if slices.Contains(c.Listeners, nil) {
		return "", nil, errors.New("a listener is nil")
	}
	for _, name := range append([]string{c.Name}, c.Neighbours...) {
		if !slices.ContainsFunc(c.Peers, func(p synod.Peer) bool { return p.Name == name }) {
			return "", nil, fmt.Errorf("%q is not in the list of members", name)
		}
	}
	for _, p := range c.Peers {
		if _, _, err := net.SplitHostPort(p.Addr); err != nil {
			return "", nil, fmt.Errorf("the address of member %q is %q; it must be host:port", p.Name, p.Addr)
		}
		if p.Name == c.Name {
			self = p.Addr
		} else if len(c.Neighbours) == 0 || slices.Contains(c.Neighbours, p.Name) {
			neighbours = append(neighbours, process.Address(p.Addr))
		}
	}
	return self, neighbours, nil
}

func (c Config) mining(rules *chain.Rules, neighbours []process.Address) pow.Config {
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // documented never to fail
	cfg := pow.Config{
		Rules: rules, Verify: ed25519.Verify, Dir: c.Dir, Neighbours: neighbours, Joining: c.Join, Rand: rand.New(rand.NewChaCha8(seed)),
		Clock: func() time.Duration { return time.Duration(time.Now().UnixNano()) },
	}
	if rate := float64(cmp.Or(c.HashRate, defaultHashRate)); rate > 0 {
		cfg.Tries = int(min(max(rate*min(rules.Interval/jobsPerInterval, longestJob).Seconds(), 1), maxTries))
		cfg.Pace = time.Duration(float64(cfg.Tries) / rate * float64(time.Second))
	}
	return cfg
}

// deliver takes the process's outputs.
func (m *mined) deliver(output any) {
	switch o := output.(type) {
	case pow.Status:
		if m.setBooted(); o.InStep {
			m.setStep()
		}
	case pow.Settled:
		m.waiters.settle(o)
	case *pow.Submission:
		close(o.Tag.(chan struct{}))
	}
}

func (m *mined) submit(ctx context.Context, s *pow.Submission) error {
	if err := m.ready(ctx); err != nil {
		return err
	}
	answered := make(chan struct{})
	s.Tag = answered
	_ = m.runner.Submit(ctx, s) // await meets the same cause
	return await(ctx, m, answered)
}

func (m *mined) ready(ctx context.Context) error { return await(ctx, m, m.inStep) }

func (m *mined) rules(ctx context.Context) (*chain.Rules, error) {
	if err := m.awaitBoot(ctx); err != nil {
		return nil, err
	}
	return m.own, nil
}

func (m *mined) order(ctx context.Context, txs []Transaction) ([]Outcome, error) {
	waits := m.waiters.add(txs) // first, so that no block settles unseen
	defer m.waiters.remove(waits)
	s := &pow.Submission{Transactions: txs}
	if err := m.submit(ctx, s); err != nil {
		return nil, err
	}
	outcomes := make([]Outcome, len(txs))
	for i, w := range waits {
		if outcomes[i].Err = s.Refusals[i]; s.Refusals[i] != nil {
			continue
		}
		if err := await(ctx, m, w.settled); err != nil {
			return nil, err
		}
		switch {
		case !chain.Same(w.receipt.Transaction, txs[i]):
			outcomes[i].Err = fmt.Errorf("%w: another transaction has taken the author's sequence number %d", ErrReplay, txs[i].Sequence)
		case !s.Fresh[i]: // as under an engine, only the first to send it gets the receipt
			outcomes[i].Err = fmt.Errorf("%w: the author's transaction %d had been sent before", ErrReplay, txs[i].Sequence)
		default:
			outcomes[i].Receipt = &w.receipt
		}
	}
	return outcomes, nil
}

// last counts the blocks that are not yet final, as another node may call them so.
func (m *mined) last(ctx context.Context, author Author) (uint64, error) {
	s := &pow.Submission{Author: author}
	if err := m.submit(ctx, s); err != nil {
		return 0, err
	}
	return s.Last, nil
}

func (m *mined) read(ctx context.Context, _ bool, fn func(*chain.Store) error) error {
	var failure error
	err := m.runner.Inspect(ctx, func() { failure = withStore(m.node.Store(), fn) })
	return cmp.Or(err, ctx.Err(), failure)
}

func (m *mined) Shutdown(ctx context.Context) error {
	m.stop()
	select {
	case <-m.released:
		return m.Err()
	case <-ctx.Done():
		return errors.Join(m.Err(), ctx.Err())
	}
}

func (m *mined) Done() <-chan struct{} { return m.halted }

func (m *mined) Err() error {
	if !isClosed(m.halted) {
		return nil
	}
	return m.err
}
