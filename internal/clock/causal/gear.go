package causal

import "github.com/synod/synod/internal/gear/dataflow"

// OfGear returns the line for an event of a gear node.
func OfGear(time int64, node string, e dataflow.Traced) Event {
	return Event{Time: time, Node: node, Type: e.Type, Peer: e.Peer, Sent: e.Sent, Kind: e.Kind, Text: e.Text, Clock: e.Clock}
}
