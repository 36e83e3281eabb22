package gear

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"io"
	"reflect"
	"sync"

	"github.com/synod/synod/internal/gear/dataflow"
)

// nilType is that of an interface that holds nothing.
const nilType = "nil"

var basicSamples = []any{
	false, "", []byte(nil), 0, int8(0), int16(0), int32(0), int64(0),
	uint(0), uint8(0), uint16(0), uint32(0), uint64(0), float32(0), float64(0),
}

// perType returns f with its results kept, as reflection is too slow for each value.
func perType[V any](f func(reflect.Type) V) func(reflect.Type) V {
	var results sync.Map
	return func(t reflect.Type) V {
		result, known := results.Load(t)
		if !known {
			result, _ = results.LoadOrStore(t, f(t))
		}
		return result.(V)
	}
}

// typeString gives a type's name and a digest of all that shapes its encoding. Programs
// that agree on it can read each other's values, with no field dropped or made up.
var typeString = perType(func(t reflect.Type) string {
	if t == nil {
		return nilType
	}
	digest := fnv.New64a()
	writeLayout(digest, t, map[reflect.Type]int{})
	return dataflow.TypeOf(t.String(), string(digest.Sum(nil)))
})

// writeLayout numbers the types that it has seen, as one may contain itself.
func writeLayout(w io.Writer, t reflect.Type, seen map[reflect.Type]int) {
	write := func(parts ...any) { _, _ = fmt.Fprintln(w, parts...) } // a hash cannot fail
	if number, again := seen[t]; again {
		write("as", number)
		return
	}
	seen[t] = len(seen)
	switch write(t.Kind()); t.Kind() {
	case reflect.Array:
		write(t.Len())
		writeLayout(w, t.Elem(), seen)
	case reflect.Map:
		writeLayout(w, t.Key(), seen)
		writeLayout(w, t.Elem(), seen)
	case reflect.Pointer, reflect.Slice:
		writeLayout(w, t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.IsExported() || field.Anonymous || field.Name == "_" {
				write(field.Name, field.Tag.Get("cbor"), field.Tag.Get("json"))
				writeLayout(w, field.Type, seen)
			}
		}
		write("end")
	default:
	}
}

// A keyType is all that a key knows of its values.
type keyType struct {
	dataflow.Filter
	kinds        []reflect.Type // that an interface can decode
	sharesMemory bool
}

func newKeyType[T any](samples []T) *keyType {
	t := reflect.TypeFor[T]()
	kt := &keyType{Filter: dataflow.Filter{Type: typeString(t)}, sharesMemory: sharesMemory(t)}
	if t.Kind() != reflect.Interface {
		return kt
	}
	kt.Others, kt.Fits = []string{nilType}, func(v any) bool { _, fits := v.(T); return fits }
	add := func(sample any) {
		if kt.Fits(sample) { // which nil does not
			kind := reflect.TypeOf(sample)
			kt.kinds, kt.Others = append(kt.kinds, kind), append(kt.Others, typeString(kind))
		}
	}
	for _, sample := range samples {
		add(sample)
	}
	for _, sample := range basicSamples {
		add(sample)
	}
	return kt
}

func (kt *keyType) isInterface() bool { return kt.Fits != nil }

// noType is that of the zero Key, which is refused for its name.
var noType = new(keyType)

func (k Key[T]) valueType() *keyType { return cmp.Or(k.typ, noType) }
