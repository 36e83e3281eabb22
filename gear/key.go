package gear

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/synod/synod/internal/gear/dataflow"
)

// A Key names a queue, of which each node has its own, and gives the type of its values.
type Key[T any] struct {
	name  string
	typ   *keyType
	store func(into any, v dataflow.Value) error // into is a *T
}

// NewKey returns the key with a name, of 1 to 256 bytes.
//
// Within a node a value is handed over as it is, and a gear fails if it finds that its input
// has changed since the put. Between nodes it travels as CBOR, and is refused if a field would
// be lost. Its type must have the same name, such as "main.Token", and the same fields at both
// ends. A gear that finds another type fails, and takes nothing.
//
// If T is an interface, the key takes any implementation. To receive one from another
// node it needs a sample of that type, unless it is a basic one such as int:
//
//	var shapes = gear.NewKey[Shape]("shapes", Circle{}, &Polygon{})
func NewKey[T any](name string, samples ...T) Key[T] {
	k := Key[T]{name: name, typ: newKeyType(samples)}
	k.store = func(into any, v dataflow.Value) (err error) {
		if variable := into.(*T); variable != nil {
			*variable, err = k.unwrap(v)
		}
		return err
	}
	return k
}

// Name returns the name of the key.
func (k Key[T]) Name() string { return k.name }

// Put appends a value to the node's own queue. In a [Run] it returns at once. On a
// [Node] it waits while the queue is full.
func (k Key[T]) Put(s Scope, value T) error {
	v := k.wrap(value)
	if k.valueType().sharesMemory {
		v.Checksum = checksumOf(v.Local)
	}
	return s.put(dataflow.Put{Key: k.name, Value: v}, dataflow.CheckName("key", k.name))
}

var errNoLabel = errors.New("the name of a neighbour is empty")

// PutTo is Put for a neighbour's queue. It does not wait for the value to arrive, nor
// for the neighbour to be connected. A node's puts to one queue arrive once and in order.
func (k Key[T]) PutTo(s Scope, neighbour string, value T) error {
	p, err := dataflow.Put{To: neighbour, Key: k.name}, dataflow.CheckName("key", k.name)
	if neighbour == "" {
		err = errNoLabel
	} else if err == nil {
		p.Value, err = codec.Export(k.name, k.wrap(value))
	}
	return s.put(p, err)
}

// An Input is one value that a gear needs, and the variable that receives it just
// before the gear runs. Gears of one node that share a variable run one at a time.
type Input struct {
	spec   dataflow.Input
	remote bool
	target
}

type target struct {
	into  any
	store func(any, dataflow.Value) error
	// exclusive is false if there is nothing to overwrite. Variables of no size may share an address.
	exclusive bool
}

// Take is an input that removes the head of the node's queue, and stores it in into
// unless that is nil. A gear that takes one key twice gets two values, in order.
func (k Key[T]) Take(into *T) Input { return k.input(dataflow.Input{}, false, into) }

// Peek is an input that reads the head of the node's queue, and leaves it.
func (k Key[T]) Peek(into *T) Input { return k.input(dataflow.Input{Peek: true}, false, into) }

// TakeFrom is Take for a neighbour's queue.
func (k Key[T]) TakeFrom(neighbour string, into *T) Input {
	return k.input(dataflow.Input{From: neighbour}, true, into)
}

// PeekFrom is Peek for a neighbour's queue.
func (k Key[T]) PeekFrom(neighbour string, into *T) Input {
	return k.input(dataflow.Input{From: neighbour, Peek: true}, true, into)
}

func (k Key[T]) input(spec dataflow.Input, remote bool, into *T) Input {
	spec.Key = k.name
	if t := k.valueType(); into != nil || !t.isInterface() { // a value that is thrown away needs no sample
		spec.Filter = &t.Filter
	}
	return Input{spec, remote, target{into, k.store, into != nil && reflect.TypeFor[T]().Size() > 0}}
}

func (in Input) check() error {
	if in.remote && in.spec.From == "" {
		return errNoLabel
	}
	if in.spec.Filter != nil && len(in.spec.Filter.Others) > dataflow.MaxOthers {
		return fmt.Errorf("key %q takes more than %d types from other nodes; give it fewer samples", in.spec.Key, dataflow.MaxOthers)
	}
	return dataflow.CheckName("key", in.spec.Key)
}
