package storesim

import (
	"bytes"
	"math"

	"github.com/anishathalye/porcupine"

	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
)

// Checking linearizability takes time exponential in the number of operations
// that overlap. Three things keep it cheap, so that it needs no timeout: each
// register is checked alone, it has at most maxOverlap callers, and every
// operation reports the value that it found, which leaves few orders to try.
const (
	registerCount = 3
	maxOverlap    = 8
)

var registerKeys = bytes.Fields([]byte("r/1 r/2 r/3"))

// A registerSet uses the registers, and checks that they are linearizable.
type registerSet struct {
	*client
	registers [registerCount]register
}

// A register is a key that is only read, put, deleted and swapped, on its own.
type register struct {
	history []*access
	callers int
	latest  string // the value that a client last saw or set
}

// An access is one operation on a register. The value of a missing key is "".
type access struct {
	writes      bool
	conditional bool // it tells whether it found expected, and writes only then
	expected    string
	value       string

	command        *cluster.Command // nil for a read
	called, closed int64            // closed is zero if there was no answer
	found          string
	swapped        bool
}

func (s *registerSet) useRegister(m *cluster.Member) {
	i := s.Rand.IntN(registerCount)
	r, key := &s.registers[i], store.Span{Key: registerKeys[i]}
	if r.callers == maxOverlap {
		s.readLocal(m, &store.Range{Span: key})
		return
	}
	op := &access{called: s.unique()}
	r.history = append(r.history, op)
	r.callers++
	done := func(a *answer) {
		if r.callers--; a != nil && a.refusal == nil {
			op.closed = s.unique()
			op.observe(a.Result)
			r.latest = op.after(op.found)
		}
	}
	switch get, n := (&store.Range{Span: key}), s.Rand.IntN(10); {
	case n < 3:
		s.readFresh(m, get, done)
	case n == 3: // at most one of its ranges asks to be serializable, which is not enough
		s.askTxn(m, &store.Txn{If: op.expect(key, r.latest), Then: []store.Op{get}, Else: []store.Op{get}}, s.Rand.IntN(2), false, done)
	default:
		op.command = s.write(m, s.drawUpdate(op, key, r.latest), done)
	}
}

// drawUpdate makes op a deletion, a put or a compare-and-swap.
func (s *registerSet) drawUpdate(op *access, key store.Span, latest string) store.Request {
	op.writes = true
	if s.oneIn(6) {
		return &store.Delete{Span: key, PrevKV: true}
	}
	put := &store.Put{Key: key.Key, Value: s.newValue(), PrevKV: true}
	op.value = string(put.Value)
	if s.oneIn(2) {
		return put
	}
	return &store.Txn{If: op.expect(key, latest), Then: []store.Op{put}, Else: []store.Op{&store.Range{Span: key}}}
}

// expect makes op conditional on a value, and returns the compare for that.
func (op *access) expect(key store.Span, latest string) []store.Compare {
	op.conditional, op.expected = true, latest
	holds := store.Compare{Span: key, Field: store.FieldValue, Relation: store.Equal, Value: []byte(latest)}
	if latest == "" {
		holds.Field = store.FieldVersion
	}
	return []store.Compare{holds}
}

func (op *access) observe(res store.Result) {
	if op.swapped = res.Succeeded; len(res.Results) > 0 {
		res = res.Results[0]
	}
	if len(res.KVs) > 0 {
		op.found = string(res.KVs[0].Value)
	}
}

// after returns what op leaves in a register that held value.
func (op *access) after(value string) string {
	if op.writes && (!op.conditional || value == op.expected) {
		return op.value
	}
	return value
}

var registerModel = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, _ any) (bool, any) {
		value, op := state.(string), input.(*access)
		return op.found == value && op.swapped == (op.conditional && value == op.expected), op.after(value)
	},
}

func (s *registerSet) checkRegisters() {
	for i := range s.registers {
		if ops := s.operations(s.registers[i].history); !porcupine.CheckOperations(registerModel, ops) {
			s.Violate(Linearizability, "no order of the %d operations on key %s explains what their callers saw", len(ops), registerKeys[i])
		}
	}
}

// operations prepares a history for Porcupine. A write that got no answer may take
// effect at any time after its call, or never. Rather than try both for each, it
// asks the cluster which it was. That only narrows the search: an order that is
// found this way also explains the history as the clients saw it.
func (s *registerSet) operations(history []*access) (ops []porcupine.Operation) {
	for _, op := range history {
		closed := op.closed
		if closed == 0 {
			if op.command == nil {
				continue
			}
			result, applied := op.command.Result()
			if !applied || decode(result).refusal != nil { // as under an alarm
				continue
			}
			s.Count(PathUnknownApplied)
			if op.observe(decode(result).Result); op.after(op.found) == op.found {
				continue // it changed nothing, and told nobody anything
			}
			closed = math.MaxInt64
		}
		ops = append(ops, porcupine.Operation{Input: op, Call: op.called, Return: closed})
	}
	return ops
}
