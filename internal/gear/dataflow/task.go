package dataflow

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/synod/synod/internal/base/process"
)

// A State is how far a gear has come.
type State string

// The states, in order. A reserving gear that is refused waits again.
const (
	Waiting   State = "waiting"
	Reserving State = "reserving"
	Ready     State = "ready"
	Started   State = "running"
	Blocked   State = "blocked" // it has returned, and a put waits for room
)

// maxSpare bounds the ended tasks that are kept for their memory, and the size of each.
// To allocate one costs more than all the rest of a gear's life.
const maxSpare = 64

// A task is a gear that has been set up.
type task struct {
	Run
	state State
	index int // in Node.tasks
	since process.Time
	said  reminder

	sites   []*site // in the order of the nodes' names
	planned int     // the Node.wirings that sites is for
	granted int     // how many of the sites have been reserved
	doom    error   // why it has to end once its attempt has
}

// A site is a task's record of one node at which it has inputs.
type site struct {
	task *task
	link *link // nil for this node
	// claim is in the queues if the site is this node, and otherwise only lists the inputs.
	claim
	slots []int // the place of each of those among the gear's

	present bool // so the neighbour said last
	gone    bool // the neighbour no longer has the claim
}

func (n *Node) checkGear(g *Gear) error {
	if len(g.Inputs) > MaxInputs {
		return fmt.Errorf("it has %d inputs, and the limit is %d", len(g.Inputs), MaxInputs)
	}
	if g.Standing && !slices.ContainsFunc(g.Inputs, func(in Input) bool { return !in.Peek }) {
		return errors.New("it takes nothing, so it would run without end")
	}
	for _, in := range g.Inputs {
		if err := n.CheckLabel(in.From); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) setUp(g *Gear) {
	var t *task
	if n.spare.len() > 0 {
		t = n.spare.pop()
	} else {
		t = new(task)
	}
	t.Gear, t.task, t.index, t.planned = g, t, len(n.tasks), -1
	t.Values = slices.Grow(t.Values[:0], len(g.Inputs))[:len(g.Inputs)]
	n.tasks = append(n.tasks, t)
	n.await(t)
}

// await lodges a task's claims.
func (n *Node) await(t *task) {
	if t.planned != n.wirings {
		if err := n.plan(t); err != nil {
			if n.outcome != nil { // its neighbour has only left a network that had ended
				err = nil
			}
			n.end(t, err)
			return
		}
	}
	t.state, t.granted, t.since, t.said = Waiting, 0, n.now, saidNothing
	n.remindLater()
	for _, s := range t.sites {
		if s.link == nil {
			n.lodge(&s.claim)
		} else {
			n.watch(s)
		}
	}
	if len(t.sites) == 0 {
		n.try(t)
	}
}

// plan sorts a gear's inputs by the node that has them.
func (n *Node) plan(t *task) error {
	t.sites, t.planned = t.sites[:0], n.wirings
	for slot, in := range t.Gear.Inputs {
		l, err := n.resolve(in.From)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(t.sites, func(s *site) bool { return s.link == l })
		if i < 0 {
			i = len(t.sites)
			t.addSite(l)
		}
		t.sites[i].add(in)
		t.sites[i].slots = append(t.sites[i].slots, slot)
	}
	if len(t.sites) > 1 {
		slices.SortFunc(t.sites, func(a, b *site) int { return strings.Compare(n.nameOf(a.link), n.nameOf(b.link)) })
	}
	return nil
}

// addSite reuses the memory of an earlier plan, if there is some.
func (t *task) addSite(l *link) {
	last := len(t.sites)
	if t.sites = slices.Grow(t.sites, 1)[:last+1]; t.sites[last] == nil {
		t.sites[last] = &site{task: t, claim: claim{owner: t}}
	}
	s := t.sites[last]
	s.link, s.gear, s.wants, s.slots = l, t.Gear.Name, s.wants[:0], s.slots[:0]
}

// cancel withdraws the claims of a task that holds no reservation.
func (n *Node) cancel(t *task) {
	for _, s := range t.sites {
		if s.link == nil {
			n.dislodge(&s.claim)
		} else {
			n.tell(s, kindCancel)
			delete(s.link.sites, s.id)
		}
	}
}

// reconsider deals with what befell a task that holds no reservation.
func (n *Node) reconsider(t *task) {
	switch {
	case t.doom != nil:
		n.cancel(t)
		n.end(t, t.doom)
	case t.planned != n.wirings && !n.stillWired(t):
		n.cancel(t)
		n.await(t)
	}
}

func (n *Node) stillWired(t *task) bool {
	for _, s := range t.sites {
		for _, w := range s.wants {
			if l, err := n.resolve(w.From); err != nil || l != s.link {
				return false
			}
		}
	}
	return true
}

func (n *Node) startGears() {
	for n.running < n.cfg.Workers && n.ready.len() > 0 {
		t := n.ready.pop()
		t.state = Started
		n.running++
		n.traceGear("start", t)
		n.out.Output(&t.Run)
	}
}

func (n *Node) returned(t *task) {
	n.running--
	t.state, t.since, t.said = Blocked, n.now, saidNothing
	clear(t.Values)
	if t.Err == nil {
		t.Err = n.check(&t.Batch)
	}
	n.traceGear("return", t)
	n.recordReturn(t)
	n.begin(&t.Batch)
	if t.line != nil {
		n.remindLater()
	}
}

// finish follows a run whose batch is done, or has failed.
func (n *Node) finish(t *task) {
	if !t.Gear.Standing && (!t.Again || t.Err != nil) {
		n.end(t, t.Err)
		return
	}
	if t.Err != nil {
		n.out.Output(Failure{t.Gear.Name, t.Err})
	}
	t.rewind()
	n.await(t)
}

func (t *task) rewind() {
	clear(t.Puts)
	clear(t.Setups)
	t.Puts, t.Setups, t.next, t.Err, t.Again, t.doom = t.Puts[:0], t.Setups[:0], 0, nil, false, nil
}

func (n *Node) end(t *task, err error) {
	if err != nil {
		n.out.Output(Failure{t.Gear.Name, err})
	}
	last := len(n.tasks) - 1
	n.tasks[t.index], n.tasks[last].index = n.tasks[last], t.index
	n.tasks[last], n.tasks = nil, n.tasks[:last]
	if n.spare.len() < maxSpare && cap(t.Puts)+cap(t.Setups) <= maxSpare {
		t.rewind()
		t.Gear = nil
		n.spare.push(t)
	}
}
