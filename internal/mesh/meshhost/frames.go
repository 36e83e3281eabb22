package meshhost

import (
	"bufio"
	"io"

	"github.com/synod/synod/internal/mesh/averaging/lock"
)

// scanFrames passes on each lock frame of a stream, and calls noise once for each
// stretch of other bytes, line ends aside. It returns the error that ends the stream.
func scanFrames(stream io.Reader, found func(frame []byte), noise func()) error {
	var splitter lock.Splitter
	reader := bufio.NewReaderSize(stream, maxConnectionBytes)
	for noisy := false; ; {
		c, err := reader.ReadByte()
		if err != nil {
			return err
		}
		splitter.Skipped = 0
		for _, frame := range splitter.Feed([]byte{c}) {
			noisy = false
			found(frame)
		}
		onlyLineEnd := splitter.Skipped == 1 && (c == '\r' || c == '\n')
		if splitter.Skipped > 0 && !onlyLineEnd && !noisy {
			noisy = true
			noise()
		}
	}
}
