package lock

import (
	"bytes"
	"regexp"
	"slices"
	"testing"
)

func TestTheThesisFrames(t *testing.T) {
	for text, frame := range map[string]Frame{
		"__0_GET_000_000_000": {0, GET, Colour{}},
		"__1_RES_123_005_155": {1, RES, Colour{123, 5, 155}},
		"__1_OCU_000_000_000": {1, OCU, Colour{}},
		"__0_PUT_080_055_105": {0, PUT, Colour{80, 55, 105}},
		"__9_NOT_000_000_000": {9, NOT, Colour{}},
	} {
		if got := string(frame.Bytes()); got != text {
			t.Errorf("%v is written %s, want %s", frame, got, text)
		}
		if got, err := Parse([]byte(text)); got != frame || err != nil {
			t.Errorf("%s is read as %v, %v; want %v", text, got, err, frame)
		}
	}
}

func TestValuesAreClamped(t *testing.T) {
	if got, err := Parse([]byte("__1_RES_255_256_999")); got.Colour != (Colour{255, 255, 255}) || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestMalformedFrames(t *testing.T) {
	for _, text := range []string{
		"", "__1_RES_123_005_15", "__1_RES_123_005_155\n", "__x_RES_123_005_155", "__1_res_123_005_155",
		"__1_SET_123_005_155", "__1_RES_-12_005_155", "__1_RES_123 005 155", "_11_RES_123_005_155",
	} {
		if got, err := Parse([]byte(text)); err == nil {
			t.Errorf("%q is read as %v", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("__1_RES_123_005_999"))
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := Parse(data)
		if err != nil {
			return
		}
		if again, err := Parse(frame.Bytes()); again != frame || err != nil {
			t.Errorf("%q is read as %v, which comes back as %v, %v", data, frame, again, err)
		}
	})
}

func TestAFrameDisplacesAnyPartOfAnother(t *testing.T) {
	const cut, whole = "__1_RES_123_005_155", "__2_PUT_001_002_003"
	for n := range len(cut) {
		var s Splitter
		got := s.Feed([]byte(cut[:n] + whole))
		if len(got) != 1 || string(got[0]) != whole || s.Skipped != n {
			t.Errorf("after %q: got %q, and skipped %d", cut[:n], got, s.Skipped)
		}
	}
}

// A regular expression is the model. How the stream is cut up must not matter.
func FuzzSplitter(f *testing.F) {
	f.Add([]byte("boot\r\n\x00\xff___1_RES_123_005_155\r\n__2_PU__0_GET_000_000_000__3_NOT_000_000_000_"), uint8(6))
	model := regexp.MustCompile(`__\d_[A-Z]{3}(_\d{3}){3}`)
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		var s Splitter
		var got [][]byte
		for chunk := range slices.Chunk(data, int(size)+1) {
			got = append(got, s.Feed(chunk)...)
		}
		if want := model.FindAll(data, -1); !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("got %q, want %q", got, want)
		}
		if len(s.held) >= FrameSize || s.Skipped+len(got)*FrameSize+len(s.held) != len(data) {
			t.Errorf("of %d bytes, %d are skipped and %d held, with %d frames", len(data), s.Skipped, len(s.held), len(got))
		}
	})
}
