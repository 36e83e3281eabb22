package gear

import (
	"cmp"
	stdencoding "encoding"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"sync"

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

// maxSteps is more than a value that can be read back takes from its top to any part: a
// level of CBOR may lie behind pointers, interfaces and embedded structs.
const maxSteps = 16 * maxDepth

var errCycle = errors.New("it has a cycle of pointers, or is nested too deeply")

// A walk visits what the encoder would, and refuses a value on which that would overflow the stack.
type walk struct {
	steps int
	// whole also refuses a value that would arrive without the content of some field.
	whole bool
}

func (w walk) check(v reflect.Value) (err error) {
	if !v.IsValid() {
		return nil
	}
	t := travelOf(v.Type())
	if t.plain {
		return nil
	}
	if w.steps++; w.steps > maxSteps {
		return errCycle
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return w.check(v.Elem())
	case reflect.Slice, reflect.Array:
		for i := 0; err == nil && i < v.Len(); i++ {
			err = w.check(v.Index(i))
		}
	case reflect.Map:
		for each := v.MapRange(); err == nil && each.Next(); {
			err = cmp.Or(w.check(each.Key()), w.check(each.Value()))
		}
	default:
		for _, path := range t.doubtful {
			if w.whole && !isEmpty(v, path) && !survives(v, path) {
				return fmt.Errorf("the field %s of %v would be lost, as only exported fields travel, each under a name of its own, or what a MarshalBinary writes; "+
					`send it in one of those ways, or tag it cbor:"-"`, v.Type().FieldByIndex(path).Name, v.Type())
			}
		}
		for i := 0; err == nil && i < len(t.sent); i++ {
			err = w.check(v.Field(t.sent[i]))
		}
	}
	return err
}

func isEmpty(of reflect.Value, field []int) bool {
	v, err := of.FieldByIndexErr(field) // which fails behind a nil
	return err != nil || v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

// survives reports whether a struct's own methods bring a field back.
func survives(v reflect.Value, field []int) bool {
	if !v.CanInterface() {
		return false
	}
	back := reflect.New(v.Type())
	data, err := encoding.Marshal(v.Interface())
	return err == nil && decoding.Unmarshal(data, back.Interface()) == nil && !isEmpty(back.Elem(), field)
}

// A travel is how the values of a type are encoded.
type travel struct {
	plain bool // they are of bounded depth, and arrive whole
	// A struct's fields that the encoder visits, and the paths of those that it may pass over unasked.
	sent     []int
	doubtful [][]int
}

var travelOf = perType(func(t reflect.Type) *travel { return newTravel(t, nil) })

func newTravel(t reflect.Type, above []reflect.Type) *travel {
	if t.Kind() == reflect.Interface || slices.Contains(above, t) {
		return &travel{}
	}
	plain := func(part reflect.Type) bool { return newTravel(part, append(above, t)).plain }
	switch kind := t.Kind(); {
	case kind == reflect.Struct:
		sent, doubtful := sortFields(t)
		return &travel{doubtful == nil && !slices.ContainsFunc(sent, func(i int) bool { return !plain(t.Field(i).Type) }), sent, doubtful}
	case encodesItself(t):
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array:
		return &travel{plain: plain(t.Elem())}
	case kind == reflect.Map:
		return &travel{plain: plain(t.Key()) && plain(t.Elem())}
	}
	return &travel{plain: true}
}

// sortFields trusts a struct that encodes itself, unless the method may be that of an
// embedded field, which knows nothing of the others.
func sortFields(t reflect.Type) (sent []int, doubtful [][]int) {
	fields, itself := slices.Collect(t.Fields()), encodesItself(t)
	lends := func(f reflect.StructField) bool { return f.Anonymous && encodesItself(pointee(f.Type)) }
	for i, f := range fields {
		switch {
		case tagOf(f) == "-", holdsNoData(t, f):
		case itself && (lends(f) || !slices.ContainsFunc(fields, lends)):
		case !itself && (f.IsExported() || f.Anonymous && pointee(f.Type).Kind() == reflect.Struct):
			sent = append(sent, i)
		default:
			doubtful = append(doubtful, f.Index)
		}
	}
	if itself {
		return sent, doubtful
	}
	flat := flatten(t, nil)
	for i, f := range flat {
		hides := func(g reflect.StructField) bool { return g.Name == f.Name && len(g.Index) <= len(f.Index) }
		if f.Name == "" || slices.ContainsFunc(flat[:i], hides) || slices.ContainsFunc(flat[i+1:], hides) {
			doubtful = append(doubtful, f.Index)
		}
	}
	return sent, doubtful
}

// maxEmbedding ends the search in a struct that embeds itself.
const maxEmbedding = 8

// flatten returns a struct's fields under the names that the encoder gives them, with those of an embedded
// struct in its place. One that would encode itself has no name, as the encoder does not let it.
func flatten(t reflect.Type, path []int) (flat []reflect.StructField) {
	for f := range t.Fields() {
		name, _, _ := strings.Cut(tagOf(f), ",")
		inner, index := pointee(f.Type), slices.Concat(path, f.Index)
		switch embedded := f.Anonymous && inner.Kind() == reflect.Struct; {
		case tagOf(f) == "-", !embedded && !f.IsExported():
		case !embedded || name != "":
			flat = append(flat, reflect.StructField{Name: cmp.Or(name, f.Name), Index: index})
		case encodesItself(inner):
			flat = append(flat, reflect.StructField{Index: index})
		case len(path) < maxEmbedding:
			flat = append(flat, flatten(inner, index)...)
		}
	}
	return flat
}

func tagOf(f reflect.StructField) string { return cmp.Or(f.Tag.Get("cbor"), f.Tag.Get("json")) }

func encodesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[cbor.Marshaler]()) || p.Implements(reflect.TypeFor[stdencoding.BinaryMarshaler]()) ||
		t == reflect.TypeFor[big.Int]() // which the encoder knows
}

// holdsNoData is so of a lock, and of the bookkeeping in a protobuf message, which cannot be tagged.
func holdsNoData(of reflect.Type, f reflect.StructField) bool {
	t, message := pointee(f.Type), reflect.PointerTo(of).Implements(reflect.TypeFor[interface{ ProtoMessage() }]())
	return t == reflect.TypeFor[sync.Mutex]() || t == reflect.TypeFor[sync.RWMutex]() || message && (f.Name == "state" || f.Name == "sizeCache")
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
