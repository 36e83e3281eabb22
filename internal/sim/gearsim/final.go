package gearsim

import (
	"cmp"
	"slices"
	"strings"

	"github.com/synod/synod/internal/gear/dataflow"
)

// checkFinal checks the last snapshot, of a healed network in which no gear has run for
// a while. It takes from the snapshot only where the coins are, once those agree
// with the books, and works the verdict out for itself.
func (r *run) checkFinal(s *dataflow.Snapshot) {
	if s == nil || s.Aborted != "" || len(s.Parts) != len(r.nodes) {
		r.violate("complete", "the healed network gave no whole snapshot: %+v", s)
		return
	}
	blocked := r.checkCoins(s)
	truth := r.checkGears(s, blocked)
	r.result.Reached[string(truth)]++
	switch {
	case !s.Verdict.Stable():
		r.violate("complete", "the network is %s, and was reported %s:\n%s", truth, s.Verdict, strings.Join(s.Explain(), "\n"))
	case s.Verdict != truth:
		r.violate("sound", "the network is %s, and was reported %s", truth, s.Verdict)
	}
	for _, n := range r.nodes {
		if o := n.core.Outcome(); o == nil || o.Verdict != truth {
			r.violate("complete", "the network is %s, and %s has heard %+v", truth, n.name, o)
		}
	}
}

// checkCoins returns the tellers that have a put which waits for room.
func (r *run) checkCoins(s *dataflow.Snapshot) (blocked []*teller) {
	counts, found, latest := queued(s), map[*coin]bool{}, map[*stream]int{}
	for _, c := range r.coins {
		if c.taken {
			latest[c.stream] = c.number
		}
	}
	r.eachCoin(s, func(node string, h dataflow.Holding, c *coin) {
		found[c] = true
		switch steady := !c.stream.from.at.moved; {
		case c.taken:
			r.violate("once", "coin %d was taken, and is still %s at %s", c.number, h.Place, node)
		case steady && c.number < latest[c.stream]:
			r.violate("order", "coin %d of %v was overtaken by coin %d", c.number, c.stream.to, latest[c.stream])
		case h.Place == dataflow.Queued:
			latest[c.stream] = c.number
		case h.Place != dataflow.NoRoom:
			r.violate("complete", "no gear runs, and coin %d is %s at %s", c.number, h.Place, node)
		case h.Node == node:
			blocked = append(blocked, c.stream.from)
		case counts[dataflow.Spot{Node: node, Key: h.Key}] < r.queueLimit:
			r.violate("progress", "coin %d waits for room in %q at %s, which has some", c.number, h.Key, node)
		}
	})
	for _, c := range r.coins {
		if c.taken || found[c] {
			continue
		}
		if r.result.Reached["lost in a crash"]++; !r.lossy || c.madeAt >= r.safeAt {
			r.violate("no-loss", "coin %d, put to %v at %v, is gone", c.number, c.stream.to, c.madeAt)
		}
	}
	return blocked
}

// checkGears checks that no gear can go on, and returns the true verdict.
func (r *run) checkGears(s *dataflow.Snapshot, blocked []*teller) dataflow.Verdict {
	counts, truth := queued(s), dataflow.Terminated
	for _, p := range s.Parts {
		for _, g := range p.Gears {
			if g.State == dataflow.Blocked && counts[g.Awaits[0]] < r.queueLimit {
				r.violate("progress", "gear %q at %s waits for room in %v, which has some", g.Name, p.Node, g.Awaits[0])
			}
		}
	}
	for _, t := range r.tellers {
		switch {
		case slices.Contains(blocked, t):
			truth = dataflow.Deadlocked
		case t.gear == nil:
		case t.hasInputs(counts):
			r.violate("progress", "gear %q at %s has all its inputs, %+v, and does not run", t.name, t.at.name, t.gear.Inputs)
		case !t.gear.Standing:
			truth = dataflow.Deadlocked
		}
	}
	return truth
}

func (t *teller) hasInputs(counts map[dataflow.Spot]int) bool {
	takes := map[dataflow.Spot]int{}
	for _, in := range t.gear.Inputs {
		spot := dataflow.Spot{Node: cmp.Or(in.From, t.at.name), Key: in.Key}
		if !in.Peek {
			takes[spot]++
		}
		if counts[spot] < max(takes[spot], 1) {
			return false
		}
	}
	return true
}
