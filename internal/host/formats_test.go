package host

import (
	"testing"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/testing/golden"
)

func TestTheTransportMatchesItsSamples(t *testing.T) {
	g := handshake{address: "a:1", versions: newVersions("raft", version.V2)}
	golden.Check(t, "transport", 1, golden.Set{
		"greeting":     g.encode(),
		"frame header": appendHeader(nil, [][]byte{[]byte("two "), []byte("parts")}),
	})
	set := golden.Set{"answer at version 1": g.answer()}
	g.versions.raise(version.V2)
	set["greeting"], set["answer"] = g.encode(), g.answer()
	golden.Check(t, "transport", 2, set)
}
