package causal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/synod/synod/internal/base/textfile"
)

// An ending works out the extent of one file, which may be several that were joined.
type ending struct {
	promised, finished int  // headers that promise a last line, and such lines
	unpromised         bool // some header does not
	torn               bool // the file ends in the middle of a line
}

func (e *ending) begin(h Header) {
	if h.Version == 1 {
		e.unpromised = true
	} else {
		e.promised++
	}
}

func (e *ending) extent() Extent {
	switch {
	case e.torn, e.finished < e.promised:
		return CutShort
	case e.unpromised, e.promised == 0:
		return Unknown
	}
	return Complete
}

// isTorn reports whether a line is the start of a JSON object, but not all of it.
func isTorn(line string) bool {
	return line[0] == '{' && errors.Is(json.NewDecoder(strings.NewReader(line)).Decode(new(any)), io.ErrUnexpectedEOF)
}

// readText leaves out half a character at the end of a file, which is a sign of a cut and
// not of another encoding.
func readText(name string, limit int) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }() // it was only read
	var content bytes.Buffer
	if info, err := file.Stat(); err == nil {
		content.Grow(int(min(info.Size(), int64(limit))) + bytes.MinRead)
	}
	if _, err := content.ReadFrom(io.LimitReader(file, int64(limit)+1)); err != nil {
		return "", err
	}
	whole := content.Bytes()
	if len(whole) > limit {
		return "", fmt.Errorf("%s: the trace is larger than the limit of %d MiB", name, limit>>20)
	}
	for at := max(len(whole)-utf8.UTFMax+1, 0); at < len(whole); at++ {
		if !utf8.FullRune(whole[at:]) {
			whole = whole[:at]
		}
	}
	text, err := textfile.Read(bytes.NewReader(whole), limit)
	if err != nil {
		return "", fmt.Errorf("read %s: %w", name, err)
	}
	return text, nil
}
