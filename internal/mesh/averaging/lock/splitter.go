package lock

import "slices"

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
