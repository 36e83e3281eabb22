package pow

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/snapshot"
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

// DrawnName makes a name of random text.
func DrawnName(random string) string { return drawnPrefix + random }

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
	_, err := snapshot.Read(disk, TipName, func(_ []byte, r io.Reader) error {
		body, err := io.ReadAll(r)
		in := wire.NewReader(body)
		for range in.Count(chain.HeaderSize) {
			chain.ReadBlock(in)
		}
		if store, err := chain.RestoreStore(in.Take(in.Len()), nil, nil); err == nil {
			name = store.Rules().Name
		}
		return err
	})
	if !isDrawn(name) && !slices.Contains(undrawnNames, name) {
		name = ""
	}
	return name, !errors.Is(err, fs.ErrNotExist) // booting explains any other failure
}

// A Founding is the process of a node that has an empty directory and no name for its
// ledger. It takes the name from a peer that runs a ledger with the same settings. If
// every peer is waiting too, and lists the same peers, the first by address draws one.
//
// Its events are process.Message and Sighting. Its one output is the ledger's *chain.Rules.
type Founding struct {
	Nameless *chain.Rules
	Verify   chain.Verifier
	Self     process.Address
	// Others are the rest of the listed nodes.
	Others []process.Address
	// Drawn is the name to found a ledger with. If it is empty the node only joins.
	Drawn string

	heardAt          map[process.Address]process.Time
	callAt, reportAt process.Time
	settled          bool
}

// A Sighting is the protocol of a listed node that is not founding with this one.
type Sighting string

// Protocol is spoken by those who would found the same ledger together.
func (f *Founding) Protocol() string {
	listed := slices.Sorted(slices.Values(append(slices.Clone(f.Others), f.Self)))
	return fmt.Sprintf("%s/%.8x", FoundingProtocol(f.Nameless), sha256.Sum256(fmt.Appendf(nil, "%q", listed)))
}

// FoundingProtocol begins the protocol of every Founding with these rules.
func FoundingProtocol(nameless *chain.Rules) string {
	return "pow-founding/1/" + nameless.ID.String()[:16]
}

// Recognise returns the rules of the ledger that has a protocol, or nil unless they are
// the wanted ones but for a name that nobody chose. It may run on any goroutine.
func (f *Founding) Recognise(protocol string) *chain.Rules {
	names := undrawnNames
	if parts := strings.SplitN(protocol, "/", 4); len(parts) == 4 {
		names = parts[3:]
	}
	for _, name := range names {
		if rules, err := Named(f.Nameless, name, f.Verify); err == nil && Protocol(rules) == protocol {
			return rules
		}
	}
	return nil
}

// Handle implements process.Process.
func (f *Founding) Handle(now process.Time, event process.Event, out *process.Effects) {
	switch e := event.(type) {
	case process.Message:
		if f.heardAt == nil {
			f.heardAt = map[process.Address]process.Time{}
		}
		if slices.Contains(f.Others, e.From) {
			f.heardAt[e.From] = now
		}
	case Sighting:
		f.settle(f.Recognise(string(e)), out)
	}
}

func (f *Founding) settle(rules *chain.Rules, out *process.Effects) {
	if rules != nil && !f.settled {
		f.settled = true
		out.Output(rules)
	}
}

// Flush implements process.Process.
func (f *Founding) Flush(now process.Time, out *process.Effects) process.Time {
	missing := slices.DeleteFunc(slices.Clone(f.Others), func(addr process.Address) bool {
		at, heard := f.heardAt[addr]
		return heard && now.Sub(at) < callLifetime
	})
	if f.Drawn != "" && len(missing) == 0 && (len(f.Others) == 0 || f.Self < slices.Min(f.Others)) {
		rules, _ := Named(f.Nameless, f.Drawn, f.Verify) // a drawn name is short enough
		f.settle(rules, out)
	}
	if f.settled {
		return process.Never
	}
	if now >= f.callAt {
		f.callAt = now.Add(callPause)
		for _, addr := range f.Others {
			out.Send(addr, []byte{kindHello})
		}
	}
	if now >= f.reportAt {
		f.reportAt = now.Add(reportPause)
		out.Log(slog.LevelInfo, "waiting for a node that runs the ledger, or for every founder to show up", "missing", missing)
	}
	return f.callAt
}
