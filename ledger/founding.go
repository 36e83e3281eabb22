package ledger

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"net"
	"slices"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/ledger/pow"
)

// knownRules returns the ledger's rules, or nil if the node has yet to ask its peers
// for the name.
func (c Config) knownRules(wanted *chain.Rules, dir process.Disk) (*chain.Rules, error) {
	if wanted.Name != "" {
		return wanted, nil
	}
	name, saved := pow.SavedName(dir)
	switch {
	case saved:
	case len(c.Peers) == 1 && !c.Join:
		name = pow.DrawnName(rand.Text())
	default:
		return nil, nil
	}
	return pow.Named(wanted, name, ed25519.Verify)
}

// found runs a [pow.Founding] on the node's listeners. It returns the rules, unless ctx
// ends first, and the listeners to go on with.
func (c Config) found(ctx context.Context, nameless *chain.Rules, on host.Config) (*chain.Rules, []net.Listener) {
	f := &pow.Founding{Nameless: nameless, Verify: ed25519.Verify, Self: on.Address}
	if !c.Join {
		f.Drawn = pow.DrawnName(rand.Text())
	}
	for _, p := range c.Peers {
		if p.Name != c.Name {
			f.Others = append(f.Others, process.Address(p.Addr))
		}
	}
	loans, rest := slices.Clone(on.Listeners), slices.Clone(on.Listeners)
	for i, l := range on.Listeners {
		loans[i], rest[i] = host.Lend(l)
	}

	settled, sighted := make(chan *chain.Rules, 1), make(chan pow.Sighting, 1)
	on.Process, on.Protocol, on.Listeners = f, f.Protocol(), loans
	on.Output = func(rules any) { settled <- rules.(*chain.Rules) }
	on.Expected = func(protocol string, dialled bool) bool {
		recognised := f.Recognise(protocol) != nil
		if recognised && dialled { // a node that calls unasked may be of another ledger
			select {
			case sighted <- pow.Sighting(protocol):
			default:
			}
		}
		return recognised
	}
	runner := host.Start(on)
	defer func() {
		runner.Stop()
		<-runner.Done()
	}()
	for {
		select {
		case sighting := <-sighted:
			_ = runner.Submit(ctx, sighting) // it fails only if ctx has ended
		case rules := <-settled:
			return rules, rest
		case <-ctx.Done():
			return nil, rest
		}
	}
}
