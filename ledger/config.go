package ledger

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/ledger/chain"
)

// ProofOfWork is the Engine of a ledger that is mined.
const ProofOfWork = chain.ProofOfWork

// The defaults of [Work].
const (
	defaultDepth    = 6
	defaultInterval = time.Second
	defaultHashRate = 100_000
	// defaultMiners is how many nodes at that rate the first difficulty suits.
	defaultMiners = 4
)

// Config describes one node. Every node of a ledger has the same Engine, Token,
// Authors and Work, for good. Founders that differ in these refuse each other, log
// that, and bootstrap nothing until the one that is wrong has been started again.
type Config struct {
	// Config is as for any member, but Engine may also be [ProofOfWork]. Then only
	// Name, Dir, Peers, Join, Token, Listeners, TLS, Insecure and Logger count, and a node
	// may join at any time: its Peers need hold only itself and one that runs.
	//
	// Under proof of work, equal settings with an equal Token are one ledger. With no Token
	// a new ledger draws one, once all of Peers have started, and other nodes learn it from
	// their Peers.
	synod.Config
	// Authors, unless empty, are the only ones who may append. At most 4096.
	Authors []Author

	// The rest is for proof of work.

	Work Work
	// HashRate is the most hashes that this node tries in a second. The default,
	// 100,000, takes a small part of one core. Below zero the node does not mine.
	HashRate int
	// Neighbours names the Peers that it gossips with. By default it is all.
	Neighbours []string
}

// Work is the rules of proof of work.
type Work struct {
	// Depth is how deep a block must be, counting itself, to be called final. The
	// default is 6, and the most 100.
	Depth int
	// Interval is the time that a block should take, from 10 ms to an hour. The
	// default is a second. It should be many times a block's trip through the network.
	Interval time.Duration
	// Difficulty is how many hashes a block takes on average, at first. It follows the
	// hash power from there. The default suits four nodes at the default HashRate.
	Difficulty uint64
}

// complete fills in the defaults.
func (w Work) complete(c Charter) Charter {
	c.Ordering, c.Depth, c.Interval = ProofOfWork, uint64(max(cmp.Or(w.Depth, defaultDepth), 0)), cmp.Or(w.Interval, defaultInterval)
	c.Difficulty = cmp.Or(w.Difficulty, uint64(defaultMiners*defaultHashRate*c.Interval.Milliseconds()/1000))
	return c
}

// rules returns those of the ledger that c asks for, with no salt.
func (c Config) rules() (*chain.Rules, error) {
	charter := Charter{Name: c.Token, Authors: c.Authors}
	if c.Engine == ProofOfWork {
		return chain.NewRules(c.Work.complete(charter), ed25519.Verify)
	}
	kind, err := engines.Find(c.Engine)
	if err != nil {
		return nil, fmt.Errorf("%w; a ledger also takes %s", err, ProofOfWork)
	}
	if c.Work != (Work{}) || c.HashRate != 0 || c.Neighbours != nil {
		return nil, fmt.Errorf("work, hash rate and neighbours are for the engine %s, and not for %s", ProofOfWork, kind.Name)
	}
	charter.Ordering = kind.Name
	return chain.NewRules(charter, ed25519.Verify)
}

// ownDir returns the directory within Dir that holds the node's files. So nothing
// else takes them for its own, and the node takes nothing else for a ledger.
func (c Config) ownDir(ordering string) (string, error) {
	if c.Dir == "" {
		return "", errors.New("a data directory is required")
	}
	own := "ledger-" + ordering
	entries, _ := os.ReadDir(c.Dir) // opening the directory explains any failure
	for _, entry := range entries {
		switch other, isLedger := strings.CutPrefix(entry.Name(), "ledger-"); {
		case entry.Name() == own || entry.Name() == "lost+found" || strings.HasPrefix(entry.Name(), "."):
		case isLedger && entry.IsDir():
			return "", fmt.Errorf("data directory %q holds a ledger that is ordered by %q; start it with that engine, or use an empty directory", c.Dir, other)
		default:
			return "", fmt.Errorf("data directory %q holds files that are not a ledger node's, such as %q; use an empty one", c.Dir, entry.Name())
		}
	}
	return filepath.Join(c.Dir, own), nil
}
