package ledger

import (
	"crypto/ed25519"
	"time"

	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/ledger/pow"
)

// Forks is the fork choice of proof of work, with its pool and orphans, for a program
// that mines and carries blocks by itself. It lives in memory, forgets each block once
// it is final, and ignores the rivals of such a block. It is for one goroutine at a time.
type Forks struct {
	id   Hash
	tree *pow.Tree
}

// A Change is what a block did:
//
//	Undone  int     // blocks that left the best chain; their transactions are pooled again
//	Adopted []Block // those that joined it
//	Final   []Block // those that are now deep enough
//	Orphan  bool    // the block's parent is unknown
type Change = pow.Change

// NewForks returns a ledger of no blocks but the first. Equal arguments give the same
// ledger, which is also that of a [Node] that is given the name as its Token.
func NewForks(name string, work Work, authors ...Author) (*Forks, error) {
	rules, err := chain.NewRules(work.complete(Charter{Name: name, Authors: authors}), ed25519.Verify)
	if err != nil {
		return nil, err
	}
	return &Forks{rules.ID, pow.NewTree(rules, rules.Genesis, chain.NewAuthors())}, nil
}

// ID returns the ledger's id, for [Sign].
func (f *Forks) ID() Hash { return f.id }

// Tip returns the end of the chain with the most work.
func (f *Forks) Tip() Header { return f.tree.Tip() }

// Offer puts a transaction in the pool, and reports whether it is new.
func (f *Forks) Offer(tx Transaction) (fresh bool, err error) { return f.tree.Offer(tx, false) }

// Draft returns a block for the tip, filled from the pool, to be given to [Mine].
func (f *Forks) Draft(now time.Time) Block { return f.tree.Draft(time.Duration(now.UnixNano())) }

// Add checks a block and takes it, along with any orphans that waited for it.
func (f *Forks) Add(b Block, now time.Time) (Change, error) {
	return f.tree.Add(b, time.Duration(now.UnixNano()))
}

// Mine tries so many nonces, from b's own on. It returns b with one that meets its
// difficulty, or else with the next to try. It may run on any goroutine.
func Mine(b Block, tries int) (_ Block, found bool) {
	b.Header, found = chain.Mine(b.Header, tries)
	return b, found
}
