package meshhost

import (
	"slices"
	"strings"
	"testing"
)

const (
	get = "__0_GET_000_000_000"
	res = "__1_RES_123_005_155"
)

func scan(stream string) (frames []string, noise int) {
	_ = scanFrames(strings.NewReader(stream), func(f []byte) { frames = append(frames, string(f)) }, func() { noise++ })
	return frames, noise
}

func TestNoiseIsCountedByTheStretch(t *testing.T) {
	for stream, want := range map[string]int{
		get + res:                            0,
		get + "\r\n" + res + "\n":            0,
		"booting...\r\n" + get + res:         1,
		get + res[:12] + res:                 1,
		get + res[:18] + "\n" + res:          1,
		"\xff\x00" + get + "?" + res + "bye": 3,
	} {
		if frames, noise := scan(stream); !slices.Equal(frames, []string{get, res}) || noise != want {
			t.Errorf("%q gives %q and %d stretches of noise, want %d", stream, frames, noise, want)
		}
	}
}

func FuzzFrameSurvivesWhatComesBefore(f *testing.F) {
	f.Add(res[:7])
	f.Fuzz(func(t *testing.T, before string) {
		if frames, _ := scan(before + get); len(frames) == 0 || frames[len(frames)-1] != get {
			t.Errorf("found %q", frames)
		}
	})
}
