package wire

import (
	"slices"
	"testing"
)

func TestSections(t *testing.T) {
	section := func(tag Tag, content ...byte) []byte { return AppendSection(nil, tag, content) }
	for name, c := range map[string]struct {
		input []byte
		sound bool
		want  byte
	}{
		"none":                  {nil, true, 0},
		"one that is not known": {slices.Concat(section(1, 7), section(9, 1, 2, 3)), true, 7},
		"out of order":          {slices.Concat(section(9), section(1, 7)), false, 0},
		"repeated":              {slices.Concat(section(1, 7), section(1, 8)), false, 7},
		"tag zero":              {section(0), false, 0},
		"left unread":           {section(1, 7, 8), false, 7},
		"cut short":             {section(1, 7)[:2], false, 0},
	} {
		var got byte
		in := NewReader(c.input)
		in.Sections(func(tag Tag, in *Reader) {
			if tag == 1 {
				got = in.Byte()
			} else {
				in.Skip()
			}
		})
		if err := in.Finish(); (err == nil) != c.sound || got != c.want {
			t.Errorf("%s: read %d, with %v", name, got, err)
		}
	}
}
