package dataflow

import "fmt"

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
