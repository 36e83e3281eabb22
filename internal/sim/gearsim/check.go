package gearsim

import (
	"cmp"
	"slices"
	"strings"

	"github.com/synod/synod/internal/gear/dataflow"
)

// checkInputs returns the sum that a gear has taken.
func (n *node) checkInputs(t *teller, run *dataflow.Run) (sum int) {
	if n.verdict != "" {
		n.world.Violate("sound", "gear %q ran at %s after the network was reported %s", t.name, n.name, n.verdict)
	}
	if t.gear != run.Gear {
		n.world.Violate("once", "gear %q ran at %s more often than it was set up", t.name, n.name)
	}
	// The peeks come first, as they see what the same gear takes.
	for _, peeks := range []bool{true, false} {
		for i, in := range run.Gear.Inputs {
			if in.Peek == peeks {
				sum += n.checkInput(in, n.coin(run.Values[i]))
			}
		}
	}
	return sum
}

func (n *node) checkInput(in dataflow.Input, c *coin) (taken int) {
	s := c.stream
	last, before := s.lastTaken[n]
	switch steady := !s.from.at.moved; {
	case c.taken && !in.Peek:
		n.world.Violate("once", "coin %d of %v was taken a second time, at %s", c.number, s.to, n.name)
	case s.to.Key != in.Key, steady && !n.moved && s.to.Node != cmp.Or(in.From, n.name):
		n.world.Violate("order", "coin %d of %v came to %s for the input %+v", c.number, s.to, n.name, in)
	case steady && before && c.number <= last:
		n.world.Violate("order", "coin %d of %v came to %s after coin %d", c.number, s.to, n.name, last)
	}
	if in.Peek {
		return 0
	}
	c.taken, s.lastTaken[n] = true, c.number
	return c.amount
}

func (r *run) checkSnapshot(request *dataflow.SnapshotRequest) {
	s := request.Snapshot
	if s.Aborted != "" {
		r.world.Count("snapshot aborted")
		if r.checkVerdict(s.Verdict); len(r.faults.Inflicted) == 0 {
			r.world.Violate("complete", "with no fault, a snapshot was aborted: %s", s.Aborted)
		}
		return
	}
	if len(s.Parts) != len(r.nodes) && (!r.rewired || len(s.Parts) > len(r.nodes)) {
		r.world.Violate("conservation", "a snapshot has %d of %d nodes", len(s.Parts), len(r.nodes))
	}
	r.checkVerdict(s.Verdict)
	r.checkBounds(s)
	if request.Values {
		r.checkTotal(s)
	}
}

// checkVerdict does what can be done at once. checkFinal does the rest, on the same
// state if no gear runs in between.
func (r *run) checkVerdict(v dataflow.Verdict) {
	switch {
	case !v.Stable():
		return
	case slices.ContainsFunc(r.nodes, func(n *node) bool { return !n.sealed }):
		r.world.Violate("sound", "the network was reported %s before every node was sealed", v)
	case r.running() > 0:
		r.world.Violate("sound", "the network was reported %s while a gear was running", v)
	case r.verdict != "" && r.verdict != v:
		r.world.Violate("sound", "the network was reported %s, and then %s", r.verdict, v)
	case r.polling:
		r.world.Count("verdict amid snapshots")
	}
	r.verdict = v
}

// queued counts the values in each queue of a snapshot.
func queued(s *dataflow.Snapshot) map[dataflow.Spot]int {
	counts := map[dataflow.Spot]int{}
	for _, p := range s.Parts {
		for _, h := range p.Holdings {
			if h.Place == dataflow.Queued || h.Place == dataflow.Reserved {
				counts[dataflow.Spot{Node: p.Node, Key: h.Key}] += h.Count
			}
		}
	}
	return counts
}

func (r *run) checkBounds(s *dataflow.Snapshot) {
	counts := queued(s)
	for _, p := range s.Parts {
		for _, h := range p.Holdings {
			if h.Place != dataflow.Queued {
				r.world.Count(string(h.Place))
			}
			sent := h.Place == dataflow.NoRoom && h.Node != p.Node
			if counts[dataflow.Spot{Node: p.Node, Key: h.Key}] > r.queueLimit || sent && h.Count > r.window && !r.lossy {
				r.world.Violate("bounded", "%q at %s has %d values %s", h.Key, p.Node, h.Count, h.Place)
			}
		}
	}
}

// eachCoin calls f for the coins of a snapshot, those of one holding in order.
func (r *run) eachCoin(s *dataflow.Snapshot, f func(node string, h dataflow.Holding, c *coin)) {
	for _, p := range s.Parts {
		for _, h := range p.Holdings {
			for _, v := range h.Values {
				f(p.Node, h, r.coin(v))
			}
		}
	}
}

func (r *run) checkTotal(s *dataflow.Snapshot) {
	total, seen := 0, map[*coin]bool{}
	r.eachCoin(s, func(node string, h dataflow.Holding, c *coin) {
		if seen[c] {
			r.world.Violate("once", "a snapshot has coin %d twice, the second time %s at %s", c.number, h.Place, node)
		}
		total, seen[c] = total+c.amount, true
	})
	if total > r.total || total < r.total && !r.lossy && len(s.Parts) == len(r.nodes) {
		r.world.Violate("conservation", "a snapshot has %d of the bank's %d", total, r.total)
	}
}

// checkFinal checks the last snapshot, of a healed network in which no gear has run for
// a while. It takes from the snapshot only where the coins are, once those agree
// with the books, and works the verdict out for itself.
func (r *run) checkFinal(s *dataflow.Snapshot) {
	if s == nil || s.Aborted != "" || len(s.Parts) != len(r.nodes) {
		r.world.Violate("complete", "the healed network gave no whole snapshot: %+v", s)
		return
	}
	blocked := r.checkCoins(s)
	truth := r.checkGears(s, blocked)
	r.world.Count(string(truth))
	switch {
	case !s.Verdict.Stable():
		r.world.Violate("complete", "the network is %s, and was reported %s:\n%s", truth, s.Verdict, strings.Join(s.Explain(), "\n"))
	case s.Verdict != truth:
		r.world.Violate("sound", "the network is %s, and was reported %s", truth, s.Verdict)
	}
	for _, n := range r.nodes {
		if o := n.core.Outcome(); o == nil || o.Verdict != truth {
			r.world.Violate("complete", "the network is %s, and %s has heard %+v", truth, n.name, o)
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
			r.world.Violate("once", "coin %d was taken, and is still %s at %s", c.number, h.Place, node)
		case steady && c.number < latest[c.stream]:
			r.world.Violate("order", "coin %d of %v was overtaken by coin %d", c.number, c.stream.to, latest[c.stream])
		case h.Place == dataflow.Queued:
			latest[c.stream] = c.number
		case h.Place != dataflow.NoRoom:
			r.world.Violate("complete", "no gear runs, and coin %d is %s at %s", c.number, h.Place, node)
		case h.Node == node:
			blocked = append(blocked, c.stream.from)
		case counts[dataflow.Spot{Node: node, Key: h.Key}] < r.queueLimit:
			r.world.Violate("progress", "coin %d waits for room in %q at %s, which has some", c.number, h.Key, node)
		}
	})
	for _, c := range r.coins {
		if c.taken || found[c] {
			continue
		}
		if r.world.Count("lost in a crash"); !r.lossy || c.madeAt >= r.safeAt {
			r.world.Violate("no-loss", "coin %d, put to %v at %v, is gone", c.number, c.stream.to, c.madeAt)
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
				r.world.Violate("progress", "gear %q at %s waits for room in %v, which has some", g.Name, p.Node, g.Awaits[0])
			}
		}
	}
	for _, t := range r.tellers {
		switch {
		case slices.Contains(blocked, t):
			truth = dataflow.Deadlocked
		case t.gear == nil:
		case t.hasInputs(counts):
			r.world.Violate("progress", "gear %q at %s has all its inputs, %+v, and does not run", t.name, t.at.name, t.gear.Inputs)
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
