package certscmd

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/host"
)

// copyHolder gives a directory one holder's files and no other key. It replaces
// certificates, which can be made again, and never a key.
func copyHolder(name, from, to string) error {
	source, target := pki.FilesIn(from, name), pki.FilesIn(to, name)
	key, err := os.ReadFile(source.Key)
	if err != nil {
		return err
	}
	if _, err := os.Stat(pki.KeyFile(to, "ca")); err == nil {
		return fmt.Errorf("%q holds the key of a CA; copy to a directory that is for %s alone", to, name)
	}
	if held, err := os.ReadFile(target.Key); err == nil && !bytes.Equal(held, key) {
		return fmt.Errorf("%q is another key; remove it, or copy to another directory", target.Key)
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	for _, file := range [][2]string{{source.Key, target.Key}, {source.CA, target.CA}, {source.Cert, target.Cert}} {
		content, err := os.ReadFile(file[0])
		if err == nil {
			err = host.WriteWhole(file[1], func(w io.Writer) error { _, err := w.Write(content); return err }, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
