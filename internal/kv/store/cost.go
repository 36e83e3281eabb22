package store

import (
	"math"
	"slices"

	cluster "github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/kv/keytree"
)

// What a command may cost beyond its own length and the keys that it removes. From
// cluster version 2 on these decide what is refused, so they never change.
const (
	// maxCompared bounds the keys that one command's compares go through one by one. A
	// key counts once more for each operandPerKey bytes of the value it is compared with.
	maxCompared   = 1 << 14
	operandPerKey = 1 << 10
	// maxCopied bounds the values that one command has kept by IgnoreValue, before its last such put.
	maxCopied = 16 << 20
	// maxRenewed bounds the leases of one Renew.
	maxRenewed = 1 << 16
)

// comparedBytes is the length of log that takes about as long to apply as a key to compare.
const comparedBytes = 16

// A cost is the work of one command that its length does not show.
type cost struct {
	compared, copied         int64
	mostCompared, mostCopied int64
}

func unlimited() cost { return cost{mostCompared: math.MaxInt64, mostCopied: math.MaxInt64} }

// allowedCost has no limit at cluster version 1, whose members refuse nothing for its cost.
func (v *View) allowedCost() cost {
	if v.clusterVersion < cluster.V2 {
		return unlimited()
	}
	return cost{mostCompared: maxCompared, mostCopied: maxCopied}
}

func (c *cost) refusal() Error {
	if c.compared > c.mostCompared {
		return ErrComparesTooMuch
	}
	return 0
}

// copy counts a value that a put keeps. One of any size is allowed.
func (c *cost) copy(size int) Error {
	if c.copied > c.mostCopied {
		return ErrCopiesTooMuch
	}
	c.copied += int64(size)
	return 0
}

// TakeExcess implements [machine.Frugal].
func (s *Store) TakeExcess() (bytes int64) {
	bytes, s.excess = s.excess, 0
	return bytes
}

// UseMeter has m count the keys and changes that are visited, until the next Restore. Views of
// the store then write to m as they are read, so this is for the simulator alone.
func (s *Store) UseMeter(m *keytree.Meter) {
	s.state.live.UseMeter(m)
	s.state.dead.UseMeter(m)
	s.state.history.changes.meter = m
}

// contains reports whether op, or any operation in either of its branches, is as sought.
func contains(op Op, sought func(Op) bool) bool {
	txn, nests := op.(*Txn)
	if found := sought(op); found || !nests {
		return found
	}
	inner := func(op Op) bool { return contains(op, sought) }
	return slices.ContainsFunc(txn.Then, inner) || slices.ContainsFunc(txn.Else, inner)
}
