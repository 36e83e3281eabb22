package gear

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/synod/synod/internal/gear/dataflow"
)

// A Scope is where values are put and gears set up: a [Node] from outside the gears,
// or a [Run] from inside one.
type Scope interface {
	// Setup registers a gear, which runs once, when all its inputs are there. The
	// name is for messages, and need not be unique.
	Setup(name string, gear func(*Run) error, inputs ...Input) error
	// Serve registers a standing gear, which runs each time that its inputs are there,
	// one run after another, even after a run that failed. That it waits is no deadlock.
	// It ends if an input is of the wrong type, or at a neighbour that is no longer one.
	Serve(name string, gear func(*Run) error, inputs ...Input) error

	// put makes a put, unless there is an error in it already.
	put(dataflow.Put, error) error
}

// A body is what the node keeps of a gear to run it.
type body struct {
	dataflow.Gear
	run     func(*Run) error
	targets []target
	// These give the commonest gear, with one input, a single allocation.
	oneInput  [1]dataflow.Input
	oneTarget [1]target
}

func newGear(name string, standing bool, run func(*Run) error, inputs []Input) (*dataflow.Gear, error) {
	if err := dataflow.CheckName("gear", name); err != nil {
		return nil, err
	}
	if run == nil {
		return nil, fmt.Errorf("gear %q has no function", name)
	}
	b := &body{Gear: dataflow.Gear{Name: name, Standing: standing}, run: run}
	b.Body, b.Inputs, b.targets = b, b.oneInput[:0], b.oneTarget[:0]
	for _, in := range inputs {
		if err := in.check(); err != nil {
			return nil, fmt.Errorf("cannot set up gear %q: %w", name, err)
		}
		b.Inputs, b.targets = append(b.Inputs, in.spec), append(b.targets, in.target)
	}
	return &b.Gear, nil
}

// A Run is one run of a gear. It is for the gear's own goroutine, until the gear returns.
//
// Puts and setups in it take effect when the gear returns: the puts in order, each
// waiting for room, and then the setups. If the gear returns an error or panics, or one
// of them has returned an error, none takes effect, and the gear's inputs are gone.
type Run struct {
	node *Node
	run  *dataflow.Run // nil once the gear has returned
}

var (
	errReturned = errors.New("a gear's Run was used after the gear had returned")
	errTooMuch  = fmt.Errorf("one run of a gear may make %d puts and setups; leave the rest to its next", dataflow.MaxBatch)
)

func (n *Node) work(run *dataflow.Run) {
	b := run.Gear.Body.(*body)
	n.variables.claim(b.targets)
	defer n.variables.release(b.targets)
	for i, t := range b.targets {
		if run.Err = t.store(t.into, run.Values[i]); run.Err != nil {
			return
		}
	}
	r := &Run{n, run}
	defer func() { r.run = nil }()
	if err := b.run(r); err != nil {
		run.Err = err
	}
}

// Again sets the gear up once more, with the same inputs, after this run's puts.
func (r *Run) Again() {
	if r.run != nil {
		r.run.Again = true
	}
}

// Context ends when the node begins to close.
func (r *Run) Context() context.Context { return r.node.host.Closing() }

// Setup implements [Scope].
func (r *Run) Setup(name string, gear func(*Run) error, inputs ...Input) error {
	return r.setUp(newGear(name, false, gear, inputs))
}

// Serve implements [Scope].
func (r *Run) Serve(name string, gear func(*Run) error, inputs ...Input) error {
	return r.setUp(newGear(name, true, gear, inputs))
}

func (r *Run) setUp(g *dataflow.Gear, err error) error {
	for i := 0; err == nil && i < len(g.Inputs); i++ {
		err = r.node.checkLabel(g.Inputs[i].From)
	}
	if err = r.admit(err); err == nil {
		r.run.Setups = append(r.run.Setups, g)
	}
	return err
}

func (r *Run) put(p dataflow.Put, err error) error {
	if err == nil {
		err = r.node.checkLabel(p.To)
	}
	if err = r.admit(err); err == nil {
		r.run.Puts = append(r.run.Puts, p)
	}
	return err
}

// admit makes any error fail the run, so that none is lost by being ignored.
func (r *Run) admit(err error) error {
	if r.run == nil {
		return errReturned
	}
	if err == nil && len(r.run.Puts)+len(r.run.Setups) >= dataflow.MaxBatch {
		err = errTooMuch
	}
	if r.run.Err == nil {
		r.run.Err = err
	}
	return err
}

func (n *Node) checkLabel(label string) (err error) {
	if label != "" {
		n.host.Look(func(core *dataflow.Node) { err = core.CheckLabel(label) })
	}
	return err
}

// outside is a node as the scope of a caller that is no gear.
type outside struct {
	node *Node
	ctx  context.Context
}

// WithContext returns the node as a scope in which a put stops waiting for room when
// ctx ends. The value is then not put.
func (n *Node) WithContext(ctx context.Context) Scope { return outside{n, ctx} }

// Setup implements [Scope].
func (n *Node) Setup(name string, gear func(*Run) error, inputs ...Input) error {
	return outside{n, context.Background()}.Setup(name, gear, inputs...)
}

// Serve implements [Scope].
func (n *Node) Serve(name string, gear func(*Run) error, inputs ...Input) error {
	return outside{n, context.Background()}.Serve(name, gear, inputs...)
}

func (n *Node) put(p dataflow.Put, err error) error {
	return outside{n, context.Background()}.put(p, err)
}

func (o outside) Setup(name string, gear func(*Run) error, inputs ...Input) error {
	return o.setUp(newGear(name, false, gear, inputs))
}

func (o outside) Serve(name string, gear func(*Run) error, inputs ...Input) error {
	return o.setUp(newGear(name, true, gear, inputs))
}

func (o outside) setUp(g *dataflow.Gear, err error) error {
	if err != nil {
		return err
	}
	return o.node.host.Setup(o.ctx, g)
}

func (o outside) put(p dataflow.Put, err error) error {
	if err != nil {
		return err
	}
	return o.node.host.Put(o.ctx, p)
}

// variables has those that the node's running gears took their inputs into. A gear that
// shares one waits its turn, or it would overwrite the other's input.
type variables struct {
	mu    sync.Mutex
	freed sync.Cond // of mu
	inUse []any
}

// claim waits until none of a gear's variables is in use, and takes them all.
func (v *variables) claim(targets []target) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for slices.ContainsFunc(targets, func(t target) bool { return t.exclusive && slices.Contains(v.inUse, t.into) }) {
		v.freed.Wait()
	}
	for _, t := range targets {
		if t.exclusive {
			v.inUse = append(v.inUse, t.into)
		}
	}
}

func (v *variables) release(targets []target) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.inUse = slices.DeleteFunc(v.inUse, func(into any) bool {
		return slices.ContainsFunc(targets, func(t target) bool { return t.into == into })
	})
	v.freed.Broadcast()
}
