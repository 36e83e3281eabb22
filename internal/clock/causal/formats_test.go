package causal

import (
	"bytes"
	"testing"

	"github.com/synod/synod/internal/clock/logical"
	"github.com/synod/synod/internal/testing/golden"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestATraceMatchesItsSamples(t *testing.T) {
	var trace bytes.Buffer
	var clock logical.Vector
	w := NewWriter(&trace, NewHeader("workload", "command"))
	clock.Tick("a")
	w.Write(Event{Time: 1, Type: TypeSend, Node: "a", Peer: "b", Kind: "put", Text: "text", Clock: clock.Clone()})
	clock.Tick("b")
	w.Write(Event{Time: 2, Type: TypeReceive, Node: "b", Peer: "a", Sent: 1, Clock: clock})
	w.Finish()
	testkit.Must(t, w.Err())
	golden.Check(t, "trace", Version, golden.Set{"trace": trace.Bytes()})
}

func TestEveryVersionOfATraceIsRead(t *testing.T) {
	for i, set := range golden.Versions(t, "trace") {
		trace, err := load(string(set["trace"]))
		if testkit.Must(t, err); len(trace.Events) != 2 || len(trace.Events[1].Senders) != 1 {
			t.Errorf("it holds %+v", trace.Events)
		}
		testkit.Same(t, "the extent", trace.Extent, []Extent{Unknown, Complete}[min(i, 1)])
	}
}
