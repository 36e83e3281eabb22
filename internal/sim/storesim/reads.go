package storesim

import (
	"errors"

	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

// readFresh is a linearizable read. Its done is like that of write.
func (c *client) readFresh(m *cluster.Member, q *store.Range, done func(*answer)) {
	c.readRange(m, q, false, done)
}

func (c *client) readRange(m *cluster.Member, q *store.Range, serializable bool, done func(*answer)) {
	c.serveRead(m, read{query: q}, serializable, done, func(call calls.Call, admit store.Admit) (store.Result, error) {
		return call.Range(&serverOf(m).pager, q, serializable, admit)
	})
}

// readTxn has each range of a read-only transaction ask to be serializable, or not, as chance has it.
func (c *client) readTxn(m *cluster.Member, txn *store.Txn) {
	asking, strict := 0, false
	for range len(txn.Then) + len(txn.Else) {
		if c.oneIn(2) {
			asking++
		} else {
			strict = true
		}
	}
	c.askTxn(m, txn, asking, asking > 0 && !strict, nil)
}

func (c *client) askTxn(m *cluster.Member, txn *store.Txn, asking int, mayBeStale bool, done func(*answer)) {
	c.serveRead(m, read{txn: txn}, mayBeStale, done, func(call calls.Call, admit store.Admit) (store.Result, error) {
		return call.ReadTxn(txn, asking, admit)
	})
}

// serveRead has a member answer a read in a task, and records the answer for the naive store to judge.
func (c *client) serveRead(m *cluster.Member, r read, mayBeStale bool, done func(*answer), serve func(calls.Call, store.Admit) (store.Result, error)) {
	if done == nil {
		done = func(*answer) {}
	}
	hangUp := func() { done(nil) }
	if !m.Running() {
		c.After(0, hangUp)
		return
	}
	b, known := c.bootOf(m), c.revision
	b.serve(func(ctx *scope) {
		brief, cancel := b.WithTimeout(ctx, callTimeout)
		defer cancel()
		room := reservation{boot: b}
		res, err := serve(calls.Call{Member: b, Context: brief, Proposing: brief}, room.admit)
		room.use(&res)
		if _, fromStore := errors.AsType[calls.StoreError](err); err != nil && !fromStore {
			done(nil)
			return
		}
		a := c.recordRead(m, b.server.Peek(), r, res, err)
		if !mayBeStale {
			c.learn(a, known)
		} else if floor := b.server.floor; err == nil && a.Revision < floor {
			c.Violate(Linearizability, "%s, which began without data after revision %d, answered a serializable read at revision %d", m.Name, floor, a.Revision)
		}
		done(a)
	}, hangUp)
}

// noteRecovery is told of each change of a member's status. One that has recovered no data may not
// answer even a serializable read from a state older than its boot, or keys would seem deleted.
func noteRecovery(m *cluster.Member) {
	if s := serverOf(m); m.Status.Recovered && !s.recovered {
		s.recovered = true
		if m.Status.Applied > 0 {
			s.synced, s.floor = true, 0
		}
	}
}

// Synced holds for a boot that has recovered data of its own, or has passed a barrier.
func (b *boot) Synced() bool { return b.server.synced }

func (b *boot) LocalGet(l calls.Lookup) (store.Result, error) { return l.Answer(b.server.Store) }

func (b *boot) Get(ctx calls.Context, l calls.Lookup) (store.Result, error) {
	if err := b.Read(ctx, func(*store.Store) {}); err != nil {
		return store.Result{}, err
	}
	return b.LocalGet(l)
}
