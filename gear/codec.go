package gear

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/synod/synod/internal/gear/dataflow"
)

const maxDepth = 256

// The options are constants that the library accepts. A value is bounded by its size,
// and a field that would be dropped on arrival is an error.
var (
	encoding, _ = cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode()
	decoding, _ = cbor.DecOptions{
		MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32, MaxNestedLevels: maxDepth,
		UTF8: cbor.UTF8DecodeInvalid, ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
	}.DecMode()
)

// contain is deferred by what calls a value's own methods for a neighbour's gear, where a
// panic has no gear to blame.
func contain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v", cause)
	}
}

var codec = dataflow.Codec{Encode: encode, Verify: verify}

func encode(value any) (data []byte, err error) {
	defer contain(&err)
	if err := (walk{}).check(reflect.ValueOf(value)); err != nil {
		return nil, err
	}
	return encoding.Marshal(value)
}

// verify tries the receiver's half of a value's journey while the sender still has it.
func verify(v dataflow.Value, data []byte) (err error) {
	defer contain(&err)
	switch {
	case v.Local == nil:
		return nil
	case changed(v):
		return errChanged
	}
	if err := decoding.Unmarshal(data, reflect.New(reflect.TypeOf(v.Local)).Interface()); err != nil {
		return fmt.Errorf("it could not be read back: %w", err)
	}
	return walk{whole: true}.check(reflect.ValueOf(v.Local))
}

func changed(v dataflow.Value) bool { return v.Checksum != 0 && v.Checksum != checksumOf(v.Local) }

func (k Key[T]) wrap(value T) dataflow.Value {
	t := k.valueType()
	v := dataflow.Value{Type: t.Type, Local: value}
	if t.isInterface() {
		v.Type = typeString(reflect.TypeOf(v.Local))
	}
	return v
}

// errOtherType is met in a gear only if two types of one program have one name and layout.
var errOtherType = errors.New("the value is of another type")

func (k Key[T]) unwrap(v dataflow.Value) (value T, err error) {
	switch t := k.valueType(); {
	case t.isInterface() && v.Type == nilType:
		return value, nil
	case changed(v):
		return value, fmt.Errorf("the %s of key %q: %w", dataflow.TypeName(v.Type), k.name, errChanged)
	case v.Data == nil:
		if value, fits := v.Local.(T); fits {
			return value, nil
		}
	case t.Type == v.Type:
		return decode[T](k.name, v, reflect.TypeFor[T]())
	default:
		if i := slices.IndexFunc(t.kinds, func(kind reflect.Type) bool { return typeString(kind) == v.Type }); i >= 0 {
			return decode[T](k.name, v, t.kinds[i])
		}
	}
	return value, fmt.Errorf("key %q: %w", k.name, errOtherType)
}

// decode reads v as a type that is T, or implements it.
func decode[T any](key string, v dataflow.Value, as reflect.Type) (value T, err error) {
	into := reflect.New(as)
	if err := decoding.Unmarshal(v.Data, into.Interface()); err != nil {
		return value, fmt.Errorf("key %q holds a %s that this program cannot decode: %w", key, dataflow.TypeName(v.Type), err)
	}
	value, _ = reflect.TypeAssert[T](into.Elem())
	return value, nil
}
