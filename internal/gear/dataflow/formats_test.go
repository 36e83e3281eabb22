package dataflow

import (
	"fmt"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/testing/golden"
)

// The messages are put together where they are sent, so a run has to call for each kind.
func TestFramesMatchTheirSamples(t *testing.T) {
	h := header{from: "a", to: "b", source: 1, target: 2, flags: flagGoodbye, received: 3, gap: 4, round: 5, first: 6}
	set := golden.Set{
		"protocol": []byte(Protocol),
		"header":   h.append(nil),
		"value":    appendValue(nil, Value{Type: "int", Data: []byte{1}}),
		"input":    appendInput(nil, Input{Key: "key", Filter: &Filter{Type: "int", Others: []string{"string"}}, Peek: true}),
	}
	s := newStage(t, "a", "b", "c")
	s.drop = func(f frame) bool {
		in := wire.NewReader(f.bytes)
		for readHeader(in); in.Len() > 0 && !in.Failed(); {
			message := in.Bytes()
			if name := fmt.Sprintf("first message of kind %02d", message[0]); set[name] == nil {
				set[name] = message
			}
		}
		return false
	}
	s.do("b", gear("both", false, "a/x", "c/y"))
	s.do("c", gear("rival", false, "a/x", "b/z"))
	s.pass(time.Second)
	s.put("c", "", "y", "far")
	s.put("c", "b", "z", "near")
	s.put("b", "a", "x", "wanted twice")
	s.pass(time.Second)
	s.inspect("a")
	golden.Check(t, "gear-frames", 1, set)
}
