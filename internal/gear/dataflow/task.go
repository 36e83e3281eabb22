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
	index int // in scheduler.tasks
	since process.Time
	said  reminder

	sites   []*site // in the order of the nodes' names
	planned int     // the neighbours.generation that sites is for
	granted int     // how many of the sites have been reserved
	failure error   // why it has to end once its attempt has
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

func (s *site) node() string {
	if s.link == nil {
		return s.homeName
	}
	return s.link.Name
}

// A scheduler has a node's gears. It gets them their inputs, and hands them to the workers.
type scheduler struct {
	*env
	queues      *queues
	neighbours  *neighbours
	termination *termination
	recordings  *recordings
	tracer      *tracer
	timer       *reminderTimer

	tasks    []*task // in no order
	ready    fifo[*task]
	spare    fifo[*task]
	running  int
	lastSite uint64
	leaving  bool
}

// check finds the mistakes in a batch before any of it takes effect.
func (sc *scheduler) check(b *Batch) error {
	for i := range b.Puts {
		if err := sc.neighbours.check(b.Puts[i].To); err != nil {
			return err
		}
	}
	for _, g := range b.Setups {
		if err := sc.checkGear(g); err != nil {
			return fmt.Errorf("cannot set up gear %q: %w", g.Name, err)
		}
	}
	if len(sc.tasks)+len(b.Setups) > MaxGears && len(b.Setups) > 0 {
		return fmt.Errorf("a node may have %d gears set up at once", MaxGears)
	}
	return nil
}

func (sc *scheduler) checkGear(g *Gear) error {
	if len(g.Inputs) > MaxInputs {
		return fmt.Errorf("it has %d inputs, and the limit is %d", len(g.Inputs), MaxInputs)
	}
	if g.Standing && !slices.ContainsFunc(g.Inputs, func(in Input) bool { return !in.Peek }) {
		return errors.New("it takes nothing, so it would run without end")
	}
	for _, in := range g.Inputs {
		if err := sc.neighbours.check(in.From); err != nil {
			return err
		}
	}
	return nil
}

func (sc *scheduler) setUp(g *Gear) {
	var t *task
	if sc.spare.len() > 0 {
		t = sc.spare.pop()
	} else {
		t = new(task)
	}
	t.Gear, t.task, t.index, t.planned = g, t, len(sc.tasks), -1
	t.Values = slices.Grow(t.Values[:0], len(g.Inputs))[:len(g.Inputs)]
	sc.tasks = append(sc.tasks, t)
	sc.await(t)
}

// await registers a task's claims.
func (sc *scheduler) await(t *task) {
	if t.planned != sc.neighbours.generation {
		if err := sc.plan(t); err != nil {
			if sc.termination.outcome != nil { // its neighbour has only left a network that had ended
				err = nil
			}
			sc.end(t, err)
			return
		}
	}
	t.state, t.granted, t.since, t.said = Waiting, 0, sc.now, saidNothing
	sc.timer.set()
	for _, s := range t.sites {
		if s.link == nil {
			sc.queues.register(&s.claim)
		} else {
			sc.watch(s)
		}
	}
	if len(t.sites) == 0 {
		sc.try(t)
	}
}

// plan sorts a gear's inputs by the node that has them.
func (sc *scheduler) plan(t *task) error {
	t.sites, t.planned = t.sites[:0], sc.neighbours.generation
	for slot, in := range t.Gear.Inputs {
		l, err := sc.neighbours.resolve(in.From)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(t.sites, func(s *site) bool { return s.link == l })
		if i < 0 {
			i = len(t.sites)
			t.addSite(l, sc.cfg.Name)
		}
		t.sites[i].add(in)
		t.sites[i].slots = append(t.sites[i].slots, slot)
	}
	slices.SortFunc(t.sites, func(a, b *site) int { return strings.Compare(a.node(), b.node()) })
	return nil
}

// addSite reuses the memory of an earlier plan, if there is some.
func (t *task) addSite(l *link, home string) {
	last := len(t.sites)
	if t.sites = slices.Grow(t.sites, 1)[:last+1]; t.sites[last] == nil {
		t.sites[last] = &site{task: t, claim: claim{owner: t, homeName: home}}
	}
	s := t.sites[last]
	s.link, s.gear, s.wants, s.slots = l, t.Gear.Name, s.wants[:0], s.slots[:0]
}

// cancel withdraws the claims of a task that holds no reservation.
func (sc *scheduler) cancel(t *task) {
	for _, s := range t.sites {
		if s.link == nil {
			sc.queues.unregister(&s.claim)
		} else {
			sc.tell(s, kindCancel)
			delete(s.link.sites, s.id)
		}
	}
}

// reconsider deals with what befell a task that holds no reservation.
func (sc *scheduler) reconsider(t *task) {
	switch {
	case t.failure != nil:
		sc.cancel(t)
		sc.end(t, t.failure)
	case t.planned != sc.neighbours.generation && !sc.stillWired(t):
		sc.cancel(t)
		sc.await(t)
	}
}

// rewired makes the waiting tasks follow their labels.
func (sc *scheduler) rewired() {
	for _, t := range slices.Clone(sc.tasks) {
		if t.state == Waiting {
			sc.reconsider(t)
		}
	}
}

func (sc *scheduler) stillWired(t *task) bool {
	for _, s := range t.sites {
		for _, w := range s.wants {
			if l, err := sc.neighbours.resolve(w.From); err != nil || l != s.link {
				return false
			}
		}
	}
	return true
}

func (sc *scheduler) start() {
	for sc.running < sc.cfg.Workers && sc.ready.len() > 0 {
		t := sc.ready.pop()
		t.state = Started
		sc.running++
		sc.tracer.gear("start", t)
		sc.out.Output(&t.Run)
	}
}

// returned leaves the batch of a run ready to apply.
func (sc *scheduler) returned(t *task) {
	sc.running--
	t.state, t.since, t.said = Blocked, sc.now, saidNothing
	clear(t.Values)
	if t.Err == nil {
		t.Err = sc.check(&t.Batch)
	}
	sc.tracer.gear("return", t)
	sc.recordings.addReturn(t)
}

// finish follows a run whose batch is done, or has failed.
func (sc *scheduler) finish(t *task) {
	if !t.Gear.Standing && (!t.Again || t.Err != nil) {
		sc.end(t, t.Err)
		return
	}
	if t.Err != nil {
		sc.out.Output(Failure{t.Gear.Name, t.Err})
	}
	t.rewind()
	sc.await(t)
}

func (t *task) rewind() {
	clear(t.Puts)
	clear(t.Setups)
	t.Puts, t.Setups, t.next, t.Err, t.Again, t.failure = t.Puts[:0], t.Setups[:0], 0, nil, false, nil
}

func (sc *scheduler) end(t *task, err error) {
	if err != nil {
		sc.out.Output(Failure{t.Gear.Name, err})
	}
	last := len(sc.tasks) - 1
	sc.tasks[t.index], sc.tasks[last].index = sc.tasks[last], t.index
	sc.tasks[last], sc.tasks = nil, sc.tasks[:last]
	if sc.spare.len() < maxSpare && cap(t.Puts)+cap(t.Setups) <= maxSpare {
		t.rewind()
		t.Gear = nil
		sc.spare.push(t)
	}
}
