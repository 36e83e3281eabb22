package pow

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/ledger/chain"
)

// A ledger's id is the hash of its settings, so a ledger that is given no name draws one.
// A drawn name is part of the [Protocol], which a node tells whoever dials it.
const drawnPrefix = "drawn-"

// undrawnNames are those of the ledgers that were given none, and have not drawn one.
var undrawnNames = []string{"", "ledger"}

const (
	callPause = 200 * time.Millisecond
	// A founder counts as waiting for so long after its last call.
	callLifetime = 10 * callPause
	reportPause  = 10 * time.Second
)

// DrawnName makes a name of text that begins with the time, so that names sort by age, and ends at random.
func DrawnName(text string) string { return drawnPrefix + text }

// Older reports whether a ledger is older than one with a drawn name, as far as their names tell.
func Older(name, drawn string) bool { return !isDrawn(name) || name < drawn }

func isDrawn(name string) bool { return strings.HasPrefix(name, drawnPrefix) }

// Named returns the rules of a ledger that has no name, under the given one.
func Named(nameless *chain.Rules, name string, verify chain.Verifier) (*chain.Rules, error) {
	charter := nameless.Charter
	charter.Name = name
	return chain.NewRules(charter, verify)
}

// SavedName returns the name of the ledger in a directory, if that has one. For a name
// that an operator chose it returns "", with which the node then refuses to boot.
func SavedName(disk process.Disk) (name string, found bool) {
	tip, err := readTip(disk)
	if store, err := chain.RestoreStore(tip.store, nil, nil); err == nil {
		name = store.Rules().Name
	}
	if !isDrawn(name) && !slices.Contains(undrawnNames, name) {
		name = ""
	}
	return name, !errors.Is(err, fs.ErrNotExist) // booting explains any other failure
}

// A Bootstrap is the process of a node that has an empty directory and no name for its
// ledger. It takes the name from a peer that runs a ledger with the same settings. If
// every peer is waiting too, and lists the same peers, the first by address draws one.
//
// Its events are process.Message and Sighting. Its one output is the ledger's *chain.Rules.
type Bootstrap struct {
	Nameless *chain.Rules
	Verify   chain.Verifier
	Self     process.Address
	// Others are the rest of the listed nodes.
	Others []process.Address
	// Drawn is the name to bootstrap a ledger with. If it is empty the node only joins.
	Drawn string

	heardAt          map[process.Address]process.Time
	callAt, reportAt process.Time
	settled          bool
}

// A Sighting is the protocol of a listed node that is not bootstrapping with this one.
type Sighting string

// Protocol is spoken by those who would bootstrap the same ledger together.
func (b *Bootstrap) Protocol() string {
	listed := slices.Sorted(slices.Values(append(slices.Clone(b.Others), b.Self)))
	return fmt.Sprintf("%s/%.8x", BootstrapProtocol(b.Nameless), sha256.Sum256(fmt.Appendf(nil, "%q", listed)))
}

// BootstrapProtocol begins the protocol of every Bootstrap with these rules.
func BootstrapProtocol(nameless *chain.Rules) string {
	return "pow-founding/1/" + nameless.ID.String()[:16]
}

// Recognise returns the rules of the ledger that has a protocol, or nil unless they are
// the wanted ones but for a name that nobody chose. It may run on any goroutine.
func (b *Bootstrap) Recognise(protocol string) *chain.Rules {
	names := undrawnNames
	if parts := strings.SplitN(protocol, "/", 4); len(parts) == 4 {
		names = parts[3:]
	}
	for _, name := range names {
		if rules, err := Named(b.Nameless, name, b.Verify); err == nil && Protocol(rules) == protocol {
			return rules
		}
	}
	return nil
}

// Handle implements process.Process.
func (b *Bootstrap) Handle(now process.Time, event process.Event, out *process.Effects) {
	switch e := event.(type) {
	case process.Message:
		if b.heardAt == nil {
			b.heardAt = map[process.Address]process.Time{}
		}
		if slices.Contains(b.Others, e.From) {
			b.heardAt[e.From] = now
		}
	case Sighting:
		b.settle(b.Recognise(string(e)), out)
	}
}

func (b *Bootstrap) settle(rules *chain.Rules, out *process.Effects) {
	if rules != nil && !b.settled {
		b.settled = true
		out.Output(rules)
	}
}

// Flush implements process.Process.
func (b *Bootstrap) Flush(now process.Time, out *process.Effects) process.Time {
	missing := slices.DeleteFunc(slices.Clone(b.Others), func(addr process.Address) bool {
		at, heard := b.heardAt[addr]
		return heard && now.Sub(at) < callLifetime
	})
	if b.Drawn != "" && len(missing) == 0 && (len(b.Others) == 0 || b.Self < slices.Min(b.Others)) {
		rules, _ := Named(b.Nameless, b.Drawn, b.Verify) // a drawn name is short enough
		b.settle(rules, out)
	}
	if b.settled {
		return process.Never
	}
	if now >= b.callAt {
		b.callAt = now.Add(callPause)
		for _, addr := range b.Others {
			out.Send(addr, []byte{kindHello})
		}
	}
	if now >= b.reportAt {
		b.reportAt = now.Add(reportPause)
		out.Log(slog.LevelInfo, "waiting for a node that runs the ledger, or for every founder to show up", "missing", missing)
	}
	return b.callAt
}
