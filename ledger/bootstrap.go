package ledger

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/ledger/pow"
)

// disputeName is the file that keeps a node from starting again, once it has stopped
// because its ledger may be a second one. It holds the reason.
const disputeName = "pow-disputed"

// bootstrap returns the process by which the node would name a ledger that has no name.
func (c Config) bootstrap(wanted *chain.Rules, self string) *pow.Bootstrap {
	b := &pow.Bootstrap{Nameless: wanted, Verify: ed25519.Verify, Self: process.Address(self)}
	if !c.Join {
		b.Drawn = pow.DrawnName(fmt.Sprintf("%016x-%s", time.Now().UnixNano(), rand.Text()))
	}
	for _, p := range c.Peers {
		if p.Name != c.Name {
			b.Others = append(b.Others, process.Address(p.Addr))
		}
	}
	return b
}

// knownRules returns the ledger's rules, or nil if the node has yet to ask its peers
// for the name.
func (c Config) knownRules(b *pow.Bootstrap, dir process.Disk) (*chain.Rules, error) {
	if reason, err := os.ReadFile(filepath.Join(c.Dir, disputeName)); err == nil {
		return nil, errors.New(string(reason))
	}
	name, saved := pow.SavedName(dir)
	switch {
	case !saved && c.Join && len(b.Others) == 0:
		return nil, fmt.Errorf("data directory %q is empty, and the node is to join a ledger but lists no other node; list one that runs", c.Dir)
	case b.Nameless.Name != "":
		return b.Nameless, nil
	case saved:
	case len(b.Others) == 0:
		name = b.Drawn
	default:
		return nil, nil
	}
	return pow.Named(b.Nameless, name, ed25519.Verify)
}

// dispute records that a node which has just bootstrapped a ledger is called by a node of
// an older one with the same settings, and returns the reason to stop.
//
// An empty directory cannot tell a first start from a later one, but the call can: it shows
// that the older ledger had a node at this address.
func (c Config) dispute(own, callers *chain.Rules) error {
	file := filepath.Join(c.Dir, disputeName)
	reason := fmt.Errorf("this node found its directory empty and founded the ledger %v, but a node of the older ledger %v calls it; "+
		"to rejoin that one, move %q aside and list a node that runs it; to keep the new one, delete %q", own.ID, callers.ID, c.Dir, file)
	return errors.Join(reason, host.WriteWhole(file, func(w io.Writer) error {
		_, err := io.WriteString(w, reason.Error())
		return err
	}, nil))
}

// learnRules runs the bootstrap on the node's listeners. It returns the rules, unless ctx
// ends first, and the listeners to go on with.
func learnRules(ctx context.Context, b *pow.Bootstrap, on host.Config) (*chain.Rules, []net.Listener) {
	loans, rest := slices.Clone(on.Listeners), slices.Clone(on.Listeners)
	for i, l := range on.Listeners {
		loans[i], rest[i] = host.Lend(l)
	}

	settled, sighted := make(chan *chain.Rules, 1), make(chan pow.Sighting, 1)
	on.Process, on.Protocol, on.Listeners = b, b.Protocol(), loans
	on.Output = func(rules any) { settled <- rules.(*chain.Rules) }
	on.Expected = func(protocol string, dialled bool) bool {
		recognised := b.Recognise(protocol) != nil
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
