package storesim

import (
	"slices"

	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
)

// maxProxied bounds the watches of a proxy's clients.
const maxProxied = 6

// A proxy merges its clients' watches of one span onto few watches of its own, by the
// rules of etcd's grpc-proxy. It goes by the revisions in the headers, so a header that is
// ahead costs its clients events even if no connection breaks.
//
// Unlike etcd's, it forgets a broadcast as soon as that is canceled.
type proxy struct {
	*session
	span       store.Span
	broadcasts []*broadcast
}

// A broadcast is one of the proxy's own watches, and the clients' watches that it serves.
type broadcast struct {
	upstream *watch
	// next is the least revision that it may yet get; zero until a watch of "now" is created.
	next      int64
	created   bool
	receivers []*watch // each has the least revision that it may be sent in resumeAt
}

func (p *proxy) receivers() (all []*watch) {
	for _, b := range p.broadcasts {
		all = append(all, b.receivers...)
	}
	return all
}

// stir adds a client's watch, or ends one.
func (p *proxy) stir() {
	if all := p.receivers(); len(all) == maxProxied || len(all) > 0 && p.oneIn(4) {
		p.remove(sim.Pick(p.Rand, all))
		return
	}
	p.add(p.drawWatch())
}

// add joins a broadcast that is not ahead of the watch, or else starts one.
func (p *proxy) add(req store.Watch) *watch {
	req.Span = p.span
	w := &watch{Watch: req, resumeAt: req.Start, proxied: true}
	p.watches = append(p.watches, w)
	for _, b := range p.broadcasts {
		if b.next <= w.Start && (b.next != 0 || w.Start == 0) {
			if b.receivers = append(b.receivers, w); b.created {
				w.record(delivery{WatchResponse: store.WatchResponse{Created: true}, member: "the proxy"})
			}
			return w
		}
	}
	b := &broadcast{next: w.Start, receivers: []*watch{w}}
	b.upstream = p.watch(store.Watch{Span: p.span, Start: w.Start, PrevKV: true, ProgressNotify: true})
	b.upstream.onResponse = func(d delivery) { p.relay(b, d) }
	p.broadcasts = append(p.broadcasts, b)
	return w
}

func (p *proxy) remove(w *watch) {
	b := p.broadcasts[slices.IndexFunc(p.broadcasts, func(b *broadcast) bool { return slices.Contains(b.receivers, w) })]
	if b.receivers = without(b.receivers, w); len(b.receivers) == 0 {
		p.stop(b)
	}
}

func (p *proxy) stop(b *broadcast) {
	p.broadcasts, b.upstream.onResponse = without(p.broadcasts, b), nil
	p.cancel(b.upstream)
}

func (p *proxy) relay(b *broadcast, d delivery) {
	if d.Created && b.created {
		return // etcd's client hides that it has resumed
	}
	if b.created || b.next == 0 {
		b.next = d.Revision + 1
	}
	b.created = true
	for _, w := range b.receivers {
		w.askedFrom = b.upstream.askedFrom
		passOn(w, delivery{WatchResponse: d.WatchResponse, member: d.member})
	}
	if d.Canceled {
		p.stop(b)
	} else {
		p.merge(b)
	}
}

// merge moves a broadcast's receivers to one that is no further on.
func (p *proxy) merge(b *broadcast) {
	for _, other := range p.broadcasts {
		if other != b && other.created && other.next <= b.next {
			other.receivers = append(other.receivers, b.receivers...)
			p.stop(b)
			p.Count(PathWatchMerged)
			return
		}
	}
}

// passOn sends a watch what it wants of a response, and has not been sent.
func passOn(w *watch, d delivery) {
	if w.resumeAt == 0 {
		w.resumeAt = d.Revision + 1
	}
	events, from := d.Events, w.resumeAt
	d.Events = nil
	for _, e := range events {
		if e.KV.ModRevision < from {
			continue
		}
		if w.resumeAt = e.KV.ModRevision + 1; !w.PrevKV {
			e.Prev = store.KeyValue{}
		}
		if deleted := e.KV.Version == 0; deleted && !w.NoDelete || !deleted && !w.NoPut {
			d.Events = append(d.Events, e)
		}
	}
	if d.Created || d.Canceled || len(d.Events) > 0 || len(events) == 0 && w.ProgressNotify {
		w.record(d)
	}
}

func without[T comparable](list []T, gone T) []T {
	return slices.DeleteFunc(list, func(each T) bool { return each == gone })
}
