package gear

import (
	"cmp"
	stdencoding "encoding"
	"errors"
	"reflect"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// maxSteps is more than a value that can be read back takes from its top to any part: a
// level of CBOR may lie behind pointers, interfaces and embedded structs.
const maxSteps = 16 * maxDepth

var errCycle = errors.New("it has a cycle of pointers, or is nested too deeply")

// checkCycles refuses a value on which the encoder would overflow the stack.
func checkCycles(v reflect.Value, steps int) (err error) {
	if !v.IsValid() || !mayNest(v.Type()) {
		return nil
	}
	if steps++; steps > maxSteps {
		return errCycle
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return checkCycles(v.Elem(), steps)
	case reflect.Slice, reflect.Array:
		for i := 0; err == nil && i < v.Len(); i++ {
			err = checkCycles(v.Index(i), steps)
		}
	case reflect.Map:
		for each := v.MapRange(); err == nil && each.Next(); {
			err = cmp.Or(checkCycles(each.Key(), steps), checkCycles(each.Value(), steps))
		}
	default:
		for i := 0; err == nil && i < v.NumField(); i++ {
			if travels(v.Type().Field(i)) {
				err = checkCycles(v.Field(i), steps)
			}
		}
	}
	return err
}

func travels(f reflect.StructField) bool {
	return (f.IsExported() || f.Anonymous) && cmp.Or(f.Tag.Get("cbor"), f.Tag.Get("json")) != "-"
}

// nesting holds what mayNest has returned, by reflect.Type.
var nesting sync.Map

// mayNest reports whether there is no bound to the depth of a type's values.
func mayNest(t reflect.Type) bool {
	may, known := nesting.Load(t)
	if !known {
		may, _ = nesting.LoadOrStore(t, reachesItself(t, map[reflect.Type]bool{}))
	}
	return may.(bool)
}

func reachesItself(t reflect.Type, above map[reflect.Type]bool) bool {
	if above[t] {
		return true
	}
	if p := reflect.PointerTo(t); p.Implements(reflect.TypeFor[cbor.Marshaler]()) || p.Implements(reflect.TypeFor[stdencoding.BinaryMarshaler]()) {
		return false // it encodes itself
	}
	above[t] = true
	defer delete(above, t)
	switch t.Kind() {
	case reflect.Interface:
		return true
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return reachesItself(t.Elem(), above)
	case reflect.Map:
		return reachesItself(t.Key(), above) || reachesItself(t.Elem(), above)
	case reflect.Struct:
		for f := range t.Fields() {
			if travels(f) && reachesItself(f.Type, above) {
				return true
			}
		}
	default:
	}
	return false
}
