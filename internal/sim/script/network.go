package script

import (
	"cmp"
	"slices"
	"strings"

	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// network is the script's hold on packets.
type network struct {
	rules       []rule
	campaigners group // whose pre-votes get through; nil for nobody's
	kept        []packet
	sent        []packet
}

type packet struct {
	*sim.Packet
	kind     string
	from, to *cluster.Member
}

// replicaKinds and the engine's own are spelt out so that a misspelt kind is an
// error, and not a rule or a count that matches nothing.
var replicaKinds = []string{
	"forward", "join-request", "join-response", "chunk-request", "chunk", "bad-snapshot", "change-request", "transfer-request", "comparison",
}

// synonyms lets a script that is for several engines use Raft's word for the kinds
// of packet that do the same job in another.
var synonyms = map[string]map[string]string{
	"paxos": {
		"append": "accept,values", "append-ack": "accepted", "commit-notice": "chosen",
		"vote-request": "prepare", "vote-grant": "promise", "stale-term": "refusal",
	},
}

type selector struct {
	kinds    []string // nil for any
	from, to group
}

func (s selector) matches(p packet) bool {
	return (s.kinds == nil || slices.Contains(s.kinds, p.kind)) && s.from(p.from) && s.to(p.to)
}

func (r *run) selector(w *words) selector {
	s := selector{from: everyone, to: everyone}
	if len(*w) > 0 && (*w)[0] != "from" && (*w)[0] != "to" {
		for kind := range strings.SplitSeq(w.next(), ",") {
			s.kinds = append(s.kinds, strings.Split(cmp.Or(synonyms[r.Engine][kind], kind), ",")...)
		}
	}
	for _, kind := range s.kinds {
		if !slices.Contains(replicaKinds, kind) && !slices.Contains(r.Kind.Messages, kind) {
			failf("there is no kind of packet %q", kind)
		}
	}
	if w.skip("from") {
		s.from = r.group(w.next())
	}
	if w.skip("to") {
		s.to = r.group(w.next())
	}
	return s
}

type fate uint8

const (
	delivered fate = iota
	dropped
	held
	copied
)

type rule struct {
	selector
	fate fate
}

// ruling returns the command that adds a rule with the given fate.
func ruling(f fate) func(*run, *words) {
	return func(r *run, w *words) { r.rules = append(r.rules, rule{r.selector(w), f}) }
}

func (r *run) filter(raw *sim.Packet) bool {
	p := packet{Packet: raw, from: r.Member(raw.From.Name), to: r.Member(raw.To.Name)}
	p.kind, _ = r.Describe(raw)
	r.sent = append(r.sent, p)
	if p.kind == "pre-vote-request" && (r.campaigners == nil || !r.campaigners(p.from)) {
		return false
	}
	for _, rule := range slices.Backward(r.rules) {
		if rule.matches(p) {
			if rule.fate == held || rule.fate == copied {
				r.kept = append(r.kept, p)
			}
			return rule.fate == delivered || rule.fate == copied
		}
	}
	return true
}

func (r *run) release(w *words) {
	s, before := r.selector(w), len(r.kept)
	for _, p := range r.kept {
		if s.matches(p) {
			r.World.Carry(p.Packet)
		}
	}
	if r.kept = slices.DeleteFunc(r.kept, s.matches); len(r.kept) == before {
		failf("no such packet was kept back")
	}
}

func (r *run) isolate(w *words) { r.separate(r.group(w.next()), everyone) }

func (r *run) partition(w *words) { r.separate(r.group(w.next()), r.group(w.next())) }

func (r *run) separate(a, b group) {
	r.rules = append(r.rules, rule{selector{from: a, to: b}, dropped}, rule{selector{from: b, to: a}, dropped})
}

func (r *run) latency(w *words) {
	d := w.duration()
	r.World.Network.Latency = sim.Span{Least: d, Most: d + d/10}
}

func (r *run) bandwidth(w *words) { r.World.Network.Bandwidth = w.number() }
