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

func encode(value any) (data []byte, err error) {
	defer contain(&err)
	if err := checkCycles(reflect.ValueOf(value), 0); err != nil {
		return nil, err
	}
	if data, err = encoding.Marshal(value); len(data) > dataflow.MaxValue {
		return nil, fmt.Errorf("it takes %d bytes, and the limit between nodes is %d", len(data), dataflow.MaxValue)
	}
	return data, err
}

// emptyMap is the encoding of a struct that has no exported field.
const emptyMap = "\xa0"

// vet tries the receiver's half of a value's journey while the sender still has it.
func vet(value any, data []byte) (err error) {
	defer contain(&err)
	if value == nil {
		return nil
	}
	back := reflect.New(reflect.TypeOf(value))
	if err := decoding.Unmarshal(data, back.Interface()); err != nil {
		return fmt.Errorf("it could not be read back: %w", err)
	}
	if v := reflect.Indirect(reflect.ValueOf(value)); string(data) == emptyMap && v.Kind() == reflect.Struct && !v.IsZero() &&
		!slices.ContainsFunc(reflect.VisibleFields(v.Type()), reflect.StructField.IsExported) {
		return errors.New("it would arrive empty, as only exported fields travel")
	}
	return nil
}

func (k Key[T]) wrap(value T) dataflow.Value {
	t := k.valueType()
	v := dataflow.Value{Type: t.Type, Local: value}
	if t.isInterface() {
		v.Type = typeString(reflect.TypeOf(v.Local))
	}
	return v
}

// export is wrap for a value that is to leave the node.
func (k Key[T]) export(value T) (v dataflow.Value, err error) {
	v = k.wrap(value)
	if v.Data, err = encode(v.Local); err != nil {
		return v, fmt.Errorf("cannot encode the %s of key %q: %w", dataflow.TypeName(v.Type), k.name, err)
	}
	if err = vet(v.Local, v.Data); err != nil {
		return v, fmt.Errorf("cannot send the %s of key %q: %w", dataflow.TypeName(v.Type), k.name, err)
	}
	v.Local = nil
	return v, nil
}

// errOtherType is met in a gear only if two types of one program have one name and layout.
var errOtherType = errors.New("the value is of another type")

func (k Key[T]) unwrap(v dataflow.Value) (value T, err error) {
	switch t := k.valueType(); {
	case t.isInterface() && v.Type == nilType:
		return value, nil
	case v.Data == nil:
		if value, fits := v.Local.(T); fits {
			return value, nil
		}
	case t.Type == v.Type:
		return decode[T](k.name, v)
	case t.isInterface():
		return k.decodeKind(v)
	}
	return value, fmt.Errorf("key %q: %w", k.name, errOtherType)
}

func decode[T any](key string, v dataflow.Value) (value T, err error) {
	err = decodeInto(&value, key, v)
	return value, err
}

func (k Key[T]) decodeKind(v dataflow.Value) (value T, err error) {
	i := slices.IndexFunc(k.typ.kinds, func(t reflect.Type) bool { return typeString(t) == v.Type })
	if i < 0 {
		return value, fmt.Errorf("key %q: %w", k.name, errOtherType)
	}
	into := reflect.New(k.typ.kinds[i])
	err = decodeInto(into.Interface(), k.name, v)
	return into.Elem().Interface().(T), err
}

func decodeInto(into any, key string, v dataflow.Value) error {
	if err := decoding.Unmarshal(v.Data, into); err != nil {
		return fmt.Errorf("key %q holds a %s that this program cannot decode: %w", key, dataflow.TypeName(v.Type), err)
	}
	return nil
}
