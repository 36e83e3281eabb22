package textfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	for content, want := range map[string]string{
		"é\nb":                            "é\nb",
		"\ufeffé\r\nb\rc":                 "é\nb\nc",
		"\xff\xfe\xe9\x00\r\x00\n\x00":    "é\n",
		"\xfe\xff\x00\xe9":                "é",
		"a\r\n\xe9":                       "line 2 is not UTF-8 text; save the file as UTF-8",
		"a\x00b\x00":                      "a\x00b\x00",
		strings.Repeat("a", 1<<20):        strings.Repeat("a", 1<<20),
		strings.Repeat("a", 1<<20) + "\n": "the file is larger than the limit of 1 MiB",
	} {
		got, err := Read(strings.NewReader(content), 1<<20)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%.20q gives %.60q, want %.60q", content, got, want)
		}
	}
}

func TestLoadNamesTheFileOnce(t *testing.T) {
	dir := t.TempDir()
	latin1 := filepath.Join(dir, "latin1")
	if err := os.WriteFile(latin1, []byte("\xe9"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{latin1, dir, filepath.Join(dir, "missing")} {
		_, err := Load(path, 1<<20)
		if _, ok := errors.AsType[*fs.PathError](err); !ok || strings.Count(err.Error(), path) != 1 {
			t.Errorf("%s gives %v", path, err)
		}
	}
}
