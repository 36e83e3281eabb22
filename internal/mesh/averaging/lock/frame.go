package lock

import (
	"errors"
	"fmt"
	"slices"
)

// FrameSize is the length of every frame:
//
//	__1_RES_123_005_155
//	  |  |   |   |   |
//	 id kind red green blue
const FrameSize = len(layout)

// layout has 9 where a frame has a digit, and A where it has a capital letter.
const layout = "__9_AAA_999_999_999"

// An ID names the sender of a frame. It is one decimal digit.
type ID uint8

// IDs is how many ids there are.
const IDs = 10

// A Colour is a node's value: red, green and blue.
type Colour [3]uint8

// A Kind says what a frame is for.
type Kind uint8

// The kinds of frame.
const (
	GET Kind = iota // asks for the receiver's value, and locks it
	RES             // gives the value
	OCU             // declines, being occupied
	PUT             // gives the receiver its new value, and unlocks it
	NOT             // unlocks it unchanged
)

var kindNames = []string{GET: "GET", RES: "RES", OCU: "OCU", PUT: "PUT", NOT: "NOT"}

func (k Kind) String() string { return kindNames[k] }

// A Frame is one message. Colour is zero unless Kind is RES or PUT.
type Frame struct {
	From   ID
	Kind   Kind
	Colour Colour
}

// Bytes returns the frame as it travels.
func (f Frame) Bytes() []byte {
	b := append(make([]byte, 0, FrameSize), '_', '_', '0'+byte(f.From), '_')
	b = append(b, f.Kind.String()...)
	for _, v := range f.Colour {
		b = append(b, '_', '0'+v/100, '0'+v/10%10, '0'+v%10)
	}
	return b
}

var errLayout = errors.New("not a frame of the form __N_AAA_RRR_GGG_BBB")

// Parse reads exactly one frame. It clamps values to 255.
func Parse(b []byte) (Frame, error) {
	if len(b) != FrameSize || !beginsFrame(b) {
		return Frame{}, errLayout
	}
	kind := slices.Index(kindNames, string(b[4:7]))
	if kind < 0 {
		return Frame{}, fmt.Errorf("unknown kind of frame %q", string(b[4:7]))
	}
	f := Frame{From: ID(b[2] - '0'), Kind: Kind(kind)}
	for i := range f.Colour {
		digits := b[8+4*i:]
		value := 100*int(digits[0]-'0') + 10*int(digits[1]-'0') + int(digits[2]-'0')
		f.Colour[i] = uint8(min(value, 255))
	}
	return f, nil
}

// beginsFrame reports whether b, which is no longer than a frame, fits the layout so far.
func beginsFrame(b []byte) bool {
	for i, c := range b {
		if !fits(c, layout[i]) {
			return false
		}
	}
	return true
}

func fits(c, place byte) bool {
	switch place {
	case '9':
		return '0' <= c && c <= '9'
	case 'A':
		return 'A' <= c && c <= 'Z'
	default:
		return c == place
	}
}

// A Splitter finds frames in a stream of bytes, such as a serial line. It skips
// noise and frames that were cut short, and needs no timer to do so: "__" and a
// digit come only at the start of a frame, so a new frame always displaces an
// unfinished one. It holds less than one frame. The zero value is ready to use.
type Splitter struct {
	// Skipped counts the bytes that turned out to be part of no frame.
	Skipped int

	held []byte
}

// Feed takes the next bytes of the stream, and returns the frames that they
// complete. Each has a frame's layout, and belongs to the caller.
func (s *Splitter) Feed(data []byte) (frames [][]byte) {
	for _, c := range data {
		s.held = append(s.held, c)
		for !beginsFrame(s.held) {
			s.held = slices.Delete(s.held, 0, 1)
			s.Skipped++
		}
		if len(s.held) == FrameSize {
			frames = append(frames, s.held)
			s.held = nil
		}
	}
	return frames
}
