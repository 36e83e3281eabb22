package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// NewReader returns r without its byte order mark, decoded if that says UTF-16. It is
// for streams, and checks nothing.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Load is [Read] for the file at path. Its error is an [*fs.PathError].
func Load(path string, limit int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }() // it was only read
	text, err := Read(file, limit)
	if _, named := errors.AsType[*fs.PathError](err); err != nil && !named {
		err = &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return text, err
}

// Read returns the text of r, which may be limit bytes long. The text is valid UTF-8,
// has no byte order mark, and its lines end in "\n".
func Read(r io.Reader, limit int) (string, error) {
	var content strings.Builder
	if sized, ok := r.(interface{ Len() int }); ok {
		content.Grow(min(sized.Len(), limit))
	}
	if _, err := io.Copy(&content, io.LimitReader(NewReader(r), int64(limit)+1)); err != nil {
		return "", err
	}
	if content.Len() > limit {
		return "", fmt.Errorf("the file is larger than the limit of %d MiB", limit>>20)
	}
	text := content.String()
	if strings.Contains(text, "\r") {
		text = lineEnds.Replace(text)
	}
	if !utf8.ValidString(text) || strings.Contains(text, string(utf8.RuneError)) { // far quicker than the search
		at := strings.IndexRune(text, utf8.RuneError)
		return "", fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", 1+strings.Count(text[:at], "\n"))
	}
	return text, nil
}
