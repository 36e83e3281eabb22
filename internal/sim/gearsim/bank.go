package gearsim

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/gear/dataflow"
)

// till is the key of a standing gear, which moves what it gets to another.
const till = "till"

var (
	keys      = []string{"a", "b"}
	coinsOnly = &dataflow.Filter{Type: "coin"}
	errAsked  = errors.New("it was told to fail")
)

// books is what the checkers know.
type books struct {
	coins   []*coin // by number
	tellers []*teller
	total   int
}

// A coin is a value. Its bytes are its number.
type coin struct {
	number, amount int
	stream         *stream
	madeAt         time.Duration
	taken          bool
}

// A stream is the coins that one teller puts to one queue.
type stream struct {
	from      *teller
	to        dataflow.Spot
	lastTaken map[*node]int // the number of the last that each node's gears took
}

// A teller is a gear and its successors, or a caller that puts coins from outside.
type teller struct {
	at      *node
	name    string
	gear    *dataflow.Gear // that has been asked for and has not run, if any
	running bool
	turns   int // that are left
	streams map[dataflow.Spot]*stream
}

func (n *node) newTeller(turns int) *teller {
	t := &teller{at: n, name: fmt.Sprint("g", len(n.coins), ".", len(n.tellers)), turns: turns, streams: map[dataflow.Spot]*stream{}}
	n.tellers = append(n.tellers, t)
	return t
}

func (r *run) running() (count int) {
	return lists.Count(r.tellers, func(t *teller) bool { return t.running })
}

func (t *teller) mint(label, key string, amount int) dataflow.Put {
	n, to := t.at, dataflow.Spot{Node: cmp.Or(label, t.at.name), Key: key}
	if t.streams[to] == nil {
		t.streams[to] = &stream{t, to, map[*node]int{}}
	}
	c := &coin{number: len(n.coins), amount: amount, stream: t.streams[to], madeAt: n.world.Now()}
	n.coins = append(n.coins, c)
	return dataflow.Put{To: label, Key: key, Value: dataflow.Value{Type: "coin", Data: binary.AppendUvarint(nil, uint64(c.number))}}
}

func (r *run) coin(v dataflow.Value) *coin {
	number, _ := binary.Uvarint(v.Data)
	return r.coins[number]
}

// endow gives the node its share of the bank's money.
func (n *node) endow() {
	t, b := n.newTeller(0), new(dataflow.Batch)
	for _, key := range keys {
		for range n.draw(2, 3) {
			amount := n.draw(1, 1000)
			b.Puts, n.total = append(b.Puts, t.mint("", key, amount)), n.total+amount
		}
	}
	n.machine.Submit(b)
}

// feed puts coins of no worth from outside, each once the last is in.
func (n *node) feed(coins int) {
	t := n.newTeller(coins)
	var next func()
	next = func() {
		if t.turns--; t.turns >= 0 && !n.sealed {
			n.machine.Submit(&dataflow.Batch{Puts: []dataflow.Put{t.mint(n.anywhere(), pick(n.run, []string{"a", "b", till}), 0)}, Caller: next})
		}
	}
	next()
}

func (n *node) anywhere() string {
	if i := n.draw(0, len(n.labels)); i < len(n.labels) {
		return n.labels[i]
	}
	return ""
}

func (n *node) openTill() {
	t := n.newTeller(0)
	t.gear = &dataflow.Gear{Name: t.name, Standing: true, Body: t, Inputs: []dataflow.Input{{Key: till}}}
	n.machine.Submit(&dataflow.Batch{Setups: []*dataflow.Gear{t.gear}})
}

func (n *node) hire(tellers int) {
	for range tellers {
		t := n.newTeller(n.draw(1, 4+int(n.cfg.Length/(50*ms))))
		n.machine.Submit(&dataflow.Batch{Setups: []*dataflow.Gear{t.nextGear()}})
	}
}

func (t *teller) nextGear() *dataflow.Gear {
	n := t.at
	t.gear = &dataflow.Gear{Name: t.name, Body: t}
	for range n.draw(1, 3) {
		t.gear.Inputs = append(t.gear.Inputs, dataflow.Input{From: n.anywhere(), Key: pick(n.run, keys), Filter: coinsOnly, Peek: n.oneIn(4)})
	}
	return t.gear
}

func (n *node) start(run *dataflow.Run) {
	t := run.Gear.Body.(*teller)
	sum := n.checkInputs(t, run)
	t.gear, t.running = nil, true
	n.gearsRun++
	n.world.Note(uint64(sum))
	n.after(n.gearTime.Draw(n.world.Rand), func() {
		t.running = false
		t.work(run, sum)
		n.machine.Submit(run)
		// A false verdict is likeliest while the only activity is on the wire.
		if n.sealed && n.running() == 0 && n.oneIn(4) {
			pick(n.run, n.nodes).poll()
		}
	})
}

// work is the body of every gear.
func (t *teller) work(run *dataflow.Run, sum int) {
	n := t.at
	if run.Gear.Standing {
		t.gear, run.Puts = run.Gear, append(run.Puts, t.mint("", pick(n.run, keys), sum))
		return
	}
	if sum == 0 && n.oneIn(30) {
		run.Err = errAsked
		return
	}
	t.pay(run, sum)
	switch t.turns--; {
	case t.turns <= 0:
	case n.oneIn(3):
		t.gear, run.Again = run.Gear, true
	default:
		run.Setups = append(run.Setups, t.nextGear())
	}
}

// pay splits a sum into as many coins as were taken.
func (t *teller) pay(run *dataflow.Run, sum int) {
	n := t.at
	outs := lists.Filter(run.Gear.Inputs, func(in dataflow.Input) bool { return !in.Peek })
	for i, out := range outs {
		amount := sum
		if i < len(outs)-1 {
			amount = n.draw(0, sum)
		}
		if sum -= amount; !n.tidy {
			out.From, out.Key = n.anywhere(), pick(n.run, []string{"a", "b", "a", "b", till})
		}
		run.Puts = append(run.Puts, t.mint(out.From, out.Key, amount))
	}
}
