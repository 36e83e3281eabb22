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
	*stage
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
	"forward", "join-request", "join-response", "chunk-request", "chunk", "bad-snapshot", "change-request", "transfer-request", "history-check",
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

func (w *line) selector() selector {
	s := selector{from: everyone, to: everyone}
	if len(w.words) > 0 && w.words[0] != "from" && w.words[0] != "to" {
		for kind := range strings.SplitSeq(w.next(), ",") {
			s.kinds = append(s.kinds, strings.Split(cmp.Or(synonyms[w.stage.Engine][kind], kind), ",")...)
		}
	}
	for _, kind := range s.kinds {
		if !slices.Contains(replicaKinds, kind) && !slices.Contains(w.stage.Kind.Messages, kind) {
			failf("there is no kind of packet %q", kind)
		}
	}
	if w.skip("from") {
		s.from = w.group()
	}
	if w.skip("to") {
		s.to = w.group()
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
func (n *network) ruling(f fate) func(*line) {
	return func(w *line) { n.rules = append(n.rules, rule{w.selector(), f}) }
}

func (n *network) filter(raw *sim.Packet) bool {
	p := packet{Packet: raw, from: n.Member(raw.From.Name), to: n.Member(raw.To.Name)}
	p.kind, _ = n.Describe(raw)
	n.sent = append(n.sent, p)
	if p.kind == "pre-vote-request" && (n.campaigners == nil || !n.campaigners(p.from)) {
		return false
	}
	for _, rule := range slices.Backward(n.rules) {
		if rule.matches(p) {
			if rule.fate == held || rule.fate == copied {
				n.kept = append(n.kept, p)
			}
			return rule.fate == delivered || rule.fate == copied
		}
	}
	return true
}

func (n *network) release(w *line) {
	s, before := w.selector(), len(n.kept)
	for _, p := range n.kept {
		if s.matches(p) {
			n.Carry(p.Packet)
		}
	}
	if n.kept = slices.DeleteFunc(n.kept, s.matches); len(n.kept) == before {
		failf("no such packet was kept back")
	}
}

func (n *network) isolate(w *line) { n.separate(w.group(), everyone) }

func (n *network) partition(w *line) { n.separate(w.group(), w.group()) }

func (n *network) separate(a, b group) {
	n.rules = append(n.rules, rule{selector{from: a, to: b}, dropped}, rule{selector{from: b, to: a}, dropped})
}

func (n *network) latency(w *line) {
	d := w.duration()
	n.Network.Latency = sim.Span{Least: d, Most: d + d/10}
}

func (n *network) bandwidth(w *line) { n.Network.Bandwidth = w.number() }

func (n *network) elections(w *line) {
	if w.skip("none") {
		n.campaigners = nil
	} else {
		n.campaigners = w.group()
	}
}

func (n *network) elect(w *line) {
	m := w.member()
	if n.Kind.Byzantine {
		n.rotateTo(m)
		return
	}
	before, term := n.campaigners, m.Status.Epoch
	n.campaigners = func(other *cluster.Member) bool { return other == m }
	n.await(m.Name+" to win", func() bool { return m.Leads() && m.Status.Epoch > term })
	n.campaigners = before
}

// rotateTo has each primary resign, until it is the member's turn.
func (n *network) rotateTo(m *cluster.Member) {
	for range n.Members {
		term := m.Status.Epoch
		if m.Leads() {
			return
		}
		if leader := n.Leader(); leader != nil {
			leader.TransferLeadership("", 0, func(error) {})
		}
		n.await("the next view", func() bool { return m.Status.Epoch > term && n.Leader() != nil && n.Leader().Status.Epoch > term })
	}
	failf("%s has not had its turn", m.Name)
}
