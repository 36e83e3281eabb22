package gear

import (
	"errors"
	"hash/maphash"
	"math"
	"reflect"
	"slices"
	"strings"
)

// Within a node a value is not copied, since gears may fill in parts of one slice, or tell
// pointers apart. A checksum shows whether it has changed since it was put. That reads a
// bounded part, or each peek at a large table would cost as much as building it.
const (
	checkedParts = 256 // elements, fields and the like
	partBytes    = 64  // of a string or a byte slice, which count as one part
)

var (
	errChanged = errors.New("it was changed after it was put, by whoever put it or peeked at it; change a copy instead")
	hashSeed   = maphash.MakeSeed()
)

type checksum struct {
	sum  uint64
	left int // parts
}

// checksumOf is never zero, which stands for a value that needs none.
func checksumOf(value any) uint64 {
	c := checksum{left: checkedParts}
	c.add(reflect.ValueOf(value), false)
	return c.sum | 1
}

func (c *checksum) mix(word uint64) { c.sum = maphash.Comparable(hashSeed, c.sum^word) }

// add reads only exported fields behind a pointer, where the others may be those of an
// object that changes by itself, such as a file.
func (c *checksum) add(v reflect.Value, behindPointer bool) {
	switch c.left--; {
	case c.left < 0, !v.IsValid():
	case v.CanInt():
		c.mix(uint64(v.Int()))
	case v.CanUint():
		c.mix(v.Uint())
	case v.CanFloat():
		c.mix(math.Float64bits(v.Float()))
	case v.Kind() == reflect.Bool:
		c.mix(maphash.Comparable(hashSeed, v.Bool()))
	case v.Kind() == reflect.String:
		c.mix(maphash.String(hashSeed, v.String()[:c.spend(v.Len())]) + uint64(v.Len()))
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		c.mix(maphash.Bytes(hashSeed, v.Bytes()[:c.spend(v.Len())]))
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Array:
		c.mix(uint64(v.Len()))
		for i := 0; i < v.Len() && c.left > 0; i++ {
			c.add(v.Index(i), behindPointer)
		}
	case v.Kind() == reflect.Pointer, v.Kind() == reflect.Interface:
		c.mix(uint64(v.Elem().Kind())) // which shows a nil
		c.add(v.Elem(), behindPointer || v.Kind() == reflect.Pointer)
	case v.Kind() == reflect.Map:
		c.addMap(v, behindPointer)
	case v.Kind() == reflect.Struct && !hasLock(v.Type()):
		for i := range v.NumField() {
			if field := v.Field(i); !behindPointer || field.CanInterface() {
				c.add(field, behindPointer)
			}
		}
	}
}

// spend returns how many of so many bytes may be read.
func (c *checksum) spend(bytes int) int {
	bytes = min(bytes, (c.left+1)*partBytes)
	c.left -= bytes / partBytes
	return bytes
}

// addMap gives each entry the same share, as they come in no order. Of a large map it has only the length.
func (c *checksum) addMap(v reflect.Value, behindPointer bool) {
	total, share := uint64(v.Len()), c.left/max(v.Len(), 1)
	for each := v.MapRange(); share >= 2 && each.Next(); {
		entry := checksum{left: share}
		entry.add(each.Key(), behindPointer)
		entry.add(each.Value(), behindPointer)
		total, c.left = total+entry.sum, c.left-share+max(entry.left, 0)
	}
	c.mix(total)
}

// hasLock reports whether a struct is made to be shared, and so is not ours to read.
var hasLock = perType(func(t reflect.Type) bool {
	return slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool {
		return strings.HasPrefix(pointee(f.Type).PkgPath()+"/", "sync/")
	})
})

// sharesMemory reports whether a copy of a value may be changed through the original.
func sharesMemory(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return sharesMemory(t.Elem())
	case reflect.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return sharesMemory(f.Type) })
	default:
		return slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface}, t.Kind())
	}
}
