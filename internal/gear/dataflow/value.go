package dataflow

import (
	"fmt"
	"slices"
	"strings"
)

// A value's type is checked where the value is, before anything is taken. So all that
// decides whether a gear can read a value has to be in the two types' strings.

// MaxOthers bounds Filter.Others.
const MaxOthers = 256

const layoutSeparator = "\x00"

// TypeOf returns the string of a type with a name, and a digest of its layout.
func TypeOf(name, layout string) string { return name + layoutSeparator + layout }

// TypeName returns the name in such a string.
func TypeName(t string) string {
	name, _, _ := strings.Cut(t, layoutSeparator)
	return name
}

// A Filter is the types of value that an input takes.
type Filter struct {
	Type string
	// Others, if Type is an interface, are those that the gear can decode.
	Others []string
	// Fits, unless nil, says whether a Value.Local will do, whatever its type.
	Fits func(any) bool
}

func (f *Filter) alsoTakes(v Value) bool {
	return v.Data == nil && f.Fits != nil && f.Fits(v.Local) || slices.Contains(f.Others, v.Type)
}

// Mismatch says why a value of a type, in the queue of a key at a node, will not do.
func (f *Filter) Mismatch(key, node, has string) error {
	has, wants, advice := TypeName(has), TypeName(f.Type), ""
	switch {
	case has == wants, slices.ContainsFunc(f.Others, func(t string) bool { return TypeName(t) == has }):
		wants, advice = has, " with other fields; are both programs of one version?"
	case len(f.Others) > 0:
		advice = "; if it is one, give NewKey a sample of it"
	}
	return fmt.Errorf("key %q at %s holds a value of type %s, and the gear wants %s%s", key, node, has, wants, advice)
}

// A Codec is the embedding program's way to encode a Value.Local that has to leave the node.
type Codec struct {
	Encode func(any) ([]byte, error)
	// Verify returns an error if no gear could get the value that was put back from those bytes.
	Verify func(v Value, data []byte) error
}

// Export returns v in the form in which a node can give it up.
func (c Codec) Export(key string, v Value) (Value, error) {
	encoded, err := c.encoded(key, v)
	if err != nil {
		return v, err
	}
	return encoded, c.verify(key, v, encoded.Data)
}

func (c Codec) encoded(key string, v Value) (_ Value, err error) {
	if v.Data == nil {
		if v.Data, err = c.Encode(v.Local); err != nil {
			return v, fmt.Errorf("cannot encode the %s of key %q: %w", TypeName(v.Type), key, err)
		}
	}
	if len(v.Data) > MaxValue {
		return v, fmt.Errorf("a value of key %q takes %d bytes, and the limit between nodes is %d", key, len(v.Data), MaxValue)
	}
	return Value{Type: v.Type, Data: v.Data}, nil
}

func (c Codec) verify(key string, v Value, data []byte) error {
	if v.Data != nil { // it was verified where it was encoded
		return nil
	}
	if err := c.Verify(v, data); err != nil {
		return fmt.Errorf("cannot send the %s of key %q: %w", TypeName(v.Type), key, err)
	}
	return nil
}
