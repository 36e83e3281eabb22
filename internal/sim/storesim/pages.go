package storesim

import (
	"errors"
	"slices"
	"time"

	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// maxPages bounds the pages of one listing.
const maxPages = 4

// list reads a range at once, page by page, or as a stream.
func (g *generator) list(m *cluster.Member, q *store.Range) {
	switch n := g.Rand.IntN(12); {
	case n == 0:
		q.Span, q.Limit = sim.Pick(g.Rand, allSpans), 1+g.Rand.Int64N(3)
		g.readPages(m, q, maxPages)
	case n == 1 && takesCalls(m):
		g.stream(m, &store.Range{Span: sim.Pick(g.Rand, allSpans), Limit: g.Rand.Int64N(12), Revision: q.Revision, KeysOnly: q.KeysOnly})
	default:
		g.readFresh(m, q, nil)
	}
}

// readPages goes on after each page's last key, mostly at the first page's revision, as Kubernetes does.
func (g *generator) readPages(m *cluster.Member, q *store.Range, pages int) {
	g.readFresh(m, q, func(a *answer) {
		if a == nil || !a.More || pages == 1 || g.finishing {
			return
		}
		next := *q
		next.Key = append(slices.Clone(a.KVs[len(a.KVs)-1].Key), 0)
		if next.Revision == 0 || g.oneIn(4) {
			next.Revision = a.Revision
		}
		if g.oneIn(4) {
			m = g.anyMember()
		}
		g.Count(PathNextPage)
		g.readPages(m, &next, pages-1)
	})
}

// stream records the chunks of a stream as the one read that they should add up to.
func (g *generator) stream(m *cluster.Member, q *store.Range) {
	b, known := g.bootOf(m), g.revision
	pace := sim.Span{Most: sim.Pick(g.Rand, []time.Duration{time.Millisecond, time.Second})}
	b.spawn(func(ctx *scope) {
		brief, cancel := b.WithTimeout(ctx, callTimeout)
		defer cancel()
		view, err := calls.View(brief, b)
		if err != nil {
			return
		}
		var sent []store.KeyValue
		room := reservation{boot: b}
		res, err := b.server.pager.Stream(calls.Call{Member: b}, view, *q, calls.Chunking{FirstKeys: 1 + g.Rand.Int64N(3), Bytes: 2, Admit: room.admit, Send: func(kvs []store.KeyValue) (int, error) {
			sent = append(sent, kvs...)
			room.use(&store.Result{KVs: kvs})
			return g.Rand.IntN(8), b.Sleep(ctx, pace.Draw(g.Rand))
		}})
		room.use(&res)
		oldest := view.Revision()
		if q.Revision > 0 {
			oldest = q.Revision
		}
		if len(sent) > 0 && errors.Is(err, store.ErrCompacted) && b.server.Peek().Compacted() > oldest {
			g.Count(PathStreamOvertaken)
			return
		}
		res.KVs = append(sent, res.KVs...)
		g.learn(g.record(m, view, q, res, err), known)
	})
}
