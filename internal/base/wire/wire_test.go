package wire

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/synod/synod/internal/base/wire/testdata/allocs"
)

// copyField reads the kind of field that op names, and appends it again.
func copyField(op byte, in *Reader, out []byte) []byte {
	switch op % 8 {
	case 0:
		return AppendUint(out, in.Uint())
	case 1:
		return AppendInt(out, in.Int())
	case 2:
		return AppendWord(out, in.Word())
	case 3:
		return AppendBool(out, in.Bool())
	case 4:
		return AppendBytes(out, in.Bytes())
	case 5:
		return AppendBytes(out, in.Text())
	case 6:
		return AppendCount(out, in.Count(1+int(op/8)))
	}
	return append(out, in.Byte())
}

// Whatever is accepted is the one encoding of its value.
func FuzzReader(f *testing.F) {
	b := AppendWord(AppendInt(AppendUint(nil, uint64(math.MaxUint64)), int64(math.MinInt64)), uint64(7))
	b = AppendCount(AppendBytes(AppendBytes(AppendBool(b, true), "bytes"), "text"), 1)
	f.Add([]byte{0, 1, 2, 3, 4, 5, 6, 7}, append(b, 9))
	f.Add([]byte{5}, AppendCount(nil, 1<<30))
	f.Fuzz(func(t *testing.T, ops, input []byte) {
		in, out := NewReader(input), make([]byte, 0, len(input)+8*len(ops))
		allocs.AtMost(t, 2, len(input), func() {
			for _, op := range ops {
				out = copyField(op, in, out)
			}
		})
		if in.Finish() == nil && !bytes.Equal(out, input) {
			t.Fatalf("%x was accepted, but is encoded as %x", input, out)
		}
	})
}

func TestMalformedInputIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		input string
		op    byte
	}{
		"no varint":         {"", 0},
		"padded varint":     {"\x81\x00", 0},
		"varint of 65 bits": {"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02", 0},
		"bytes left over":   {"\x01\x01", 0},
		"short word":        {"1234567", 2},
		"bool of two":       {"\x02", 3},
		"short string":      {"\x03ab", 4},
	} {
		in := NewReader([]byte(c.input))
		if copyField(c.op, in, nil); in.Finish() == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestAppendingToAFieldSparesTheInput(t *testing.T) {
	in := NewReader([]byte("\x01a\x01b"))
	if first, second := append(in.Bytes(), "xx"...), in.Text(); string(first) != "axx" || second != "b" {
		t.Errorf("got %q and %q", first, second)
	}
}

func TestAListIsReadWithinItsLimits(t *testing.T) {
	want := []string{"a", "", "abc"}
	encoded := AppendList(nil, want, AppendBytes)
	for _, c := range []struct {
		items, length int
		fits          bool
	}{{3, 3, true}, {2, 3, false}, {3, 2, false}} {
		in := NewReader(encoded)
		got := ReadList(in, c.items, func() string { return in.TextUpTo(c.length) })
		if err := in.Finish(); (err == nil) != c.fits || c.fits && !slices.Equal(got, want) {
			t.Errorf("up to %d items of %d bytes gave %q, %v", c.items, c.length, got, err)
		}
	}
}
