package journal

import (
	"testing"

	"github.com/synod/synod/internal/testing/golden"
)

// The second segment is closed, the third is sealed, and the first has been released.
func TestSegmentsMatchTheirSamples(t *testing.T) {
	disk, j := fresh(t, Options{Owner: 0x1122334455667788, SegmentSize: 1100})
	for i := range 3 {
		at, err := j.Append([]Record{{Head: []byte("head"), Batch: []byte("batch")}, {}, {Head: []byte{byte(i)}}})
		if must(t, err); i == 1 {
			must(t, j.Release(at[0]))
		}
	}
	must(t, j.Seal())
	set := golden.Set{}
	for _, name := range disk.Names() {
		set[name] = disk.Contents(name)
	}
	golden.Check(t, "journal", formatVersion, set)
}
