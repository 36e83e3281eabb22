package pow

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/ledger/chain"
)

// Config describes one node.
type Config struct {
	Rules  *chain.Rules
	Verify chain.Verifier
	// Dir is what messages call the data directory.
	Dir string
	// Neighbours are the nodes that it gossips with, besides any that call on it.
	Neighbours []process.Address
	// Joining says that the ledger has been bootstrapped before, so it may have blocks.
	Joining bool
	// Tries is the number of hashes in a job, and Pace the least time from the start
	// of one job to the next. With no tries the node does not mine.
	Tries int
	Pace  time.Duration
	// Clock returns the time since 1970.
	Clock func() time.Duration
	// Rand must be seeded differently on each node, and at each boot.
	Rand *rand.Rand
}

// A Node is a process.Process. Its events are process.Message and *Submission. Its
// outputs are answered *Submissions, Settled and Status.
type Node struct {
	cfg Config

	// These are set for the length of one Handle or Flush.
	now  process.Time
	out  *process.Effects
	wake process.Time

	begun, halted bool
	tree          *Tree // nil until the directory has been read
	vault         vault
	saving        saving
	gossip        gossip
	mining        mining
	published     Status
}

// A Submission offers transactions that have passed Rules.Check. It may be made once
// there has been a Status.
type Submission struct {
	Transactions []chain.Transaction
	// Refusals is the answer. Each is nil if the transaction's place will be settled.
	Refusals []error
	// Fresh says of each whether it is the first that this node has seen for its place.
	Fresh []bool
	// Last is answered too: the highest sequence number of Author on the best chain.
	Author chain.Author
	Last   uint64
	// Tag is the caller's.
	Tag any
}

// Settled says that a block is final, and on disk.
type Settled struct {
	Anchor       chain.Anchor
	Transactions []chain.Transaction
}

// Status is where a node stands.
type Status struct {
	// Tip ends the best chain. Final is its last final block, which may not be saved yet.
	Tip, Final chain.Header
	// InStep says that a neighbour has lately been heard to have no more work, or
	// that none is expected. Only then does the node mine.
	InStep bool
	// Undone counts the blocks that reorganisations have undone since the boot.
	Undone int
}

// New returns a node that will read its directory at the first Flush.
func New(cfg Config) *Node {
	peers := lists.Map(cfg.Neighbours, func(addr process.Address) *peer { return &peer{addr: addr, listed: true} })
	return &Node{cfg: cfg, gossip: gossip{peers: peers}}
}

// Store returns the final blocks, once there has been a Status. It belongs to
// process.LaneState. After a failure of the disk, which may lack some, it is nil.
func (n *Node) Store() *chain.Store {
	if n.vault.err != nil {
		return nil
	}
	return n.vault.store
}

// A completion is the result of a job: what the process does next.
type completion func()

// Handle implements process.Process.
func (n *Node) Handle(now process.Time, event process.Event, out *process.Effects) {
	n.now, n.out = now, out
	if n.halted {
		return
	}
	switch e := event.(type) {
	case completion:
		e()
	case process.Message:
		if n.tree != nil {
			n.receive(e)
		}
	case *Submission:
		for _, tx := range e.Transactions {
			fresh, err := n.offer(tx, nil)
			e.Fresh, e.Refusals = append(e.Fresh, fresh), append(e.Refusals, err)
		}
		e.Last = n.tree.tip().authors.Last(e.Author)
		out.Output(e)
	default:
		panic(fmt.Sprintf("pow: unknown event %T", event))
	}
}

// Flush implements process.Process.
func (n *Node) Flush(now process.Time, out *process.Effects) process.Time {
	n.now, n.out, n.wake = now, out, process.Never
	if !n.begun {
		n.begun = true
		n.boot()
	}
	if n.tree == nil {
		return process.Never
	}
	if !n.halted {
		n.pollSaving()
		n.pollGossip()
		n.pollMining()
	}
	if status := (Status{Tip: n.tree.Tip(), Final: n.tree.root().Header, InStep: n.inStep(), Undone: n.saving.undone}); status != n.published {
		n.published = status
		out.Output(status)
	}
	return n.wake
}

// changed takes note of what a block did to the tree.
func (n *Node) changed(c Change) {
	if c.Undone > 0 {
		n.out.Log(slog.LevelInfo, "reorganised the chain", "undone", c.Undone, "height", n.tree.Tip().Height)
	}
	n.saving.note(c)
}

// due reports whether the time has come, and otherwise asks to be woken then.
func (n *Node) due(t process.Time) bool {
	if n.now < t {
		n.wake = min(n.wake, t)
	}
	return n.now >= t
}

// onVault asks for a job that may use the vault. An error halts the node.
func (n *Node) onVault(job func(process.Disk, *vault) (completion, error)) {
	v, dir := &n.vault, n.cfg.Dir
	n.out.Run(process.LaneState, func(disk process.Disk) process.Event {
		var done completion
		if v.err == nil {
			done, v.err = job(disk, v)
		}
		if err := v.err; err != nil {
			return completion(func() { n.halt(fmt.Errorf("data directory %s: %w", dir, err)) })
		}
		return done
	})
}

func (n *Node) halt(err error) { n.halted, n.out.Halt = true, err }
