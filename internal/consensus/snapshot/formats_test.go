package snapshot

import (
	"bytes"
	"crypto/sha256"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/synod/synod/internal/sim/simdisk"
	"github.com/synod/synod/internal/testing/golden"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestFilesMatchTheirSamples(t *testing.T) {
	disk := simdisk.New(rand.New(rand.NewPCG(1, 1)))
	file := func(meta string, body []byte) []byte {
		_, err := Write(disk, "file", []byte(meta), func(w io.Writer) error {
			_, err := w.Write(body)
			return err
		})
		testkit.Must(t, err)
		return disk.Contents("file")
	}
	long := sha256.Sum256(file("meta", bytes.Repeat([]byte("0123456789"), 60_000)))
	golden.Check(t, "snapshot-frame", formatVersion, golden.Set{
		"empty": file("", nil), "short": file("meta", []byte("body")), "hash of three chunks": long[:],
	})
}
