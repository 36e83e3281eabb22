package command

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/synod/synod/internal/testing/seeded"
)

func TestOutputIsPrintableAndLosesNothing(t *testing.T) {
	unprintable := func(r rune) bool { return !strconv.IsPrint(r) }
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		bytes := text + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		var line strings.Builder
		var decoded string
		if err := errors.Join(WriteJSON(&line, text), json.Unmarshal([]byte(line.String()), &decoded)); err != nil || decoded != text {
			t.Fatalf("%q came back from JSON as %q: %v", text, decoded, err)
		}
		for _, out := range []string{Printable(bytes), Escape(bytes), strings.TrimSuffix(line.String(), "\n")} {
			if strings.ContainsFunc(out, unprintable) || strings.ToValidUTF8(out, "") != out {
				t.Fatalf("printed %q", out)
			}
		}
		if out := Printable(bytes); out != bytes {
			if back, err := strconv.Unquote(out); err != nil || back != bytes {
				t.Fatalf("%q was printed as %s", bytes, out)
			}
		}
	})
}
