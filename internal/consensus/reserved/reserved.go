// Package reserved lets Synod's own code propose under the request ids that
// [synod.Node.ProposeOnce] refuses: turns, and the id of tickets. It also takes
// commands above [synod.MaxCommandSize], which go in pieces.
//
//rules:class free
package reserved

import "context"

// A Proposer takes any request id. A node embeds one, which adds nothing to its public
// API, as the only method is unexported.
type Proposer func(ctx context.Context, id string, cmd []byte) ([]byte, error)

func (p Proposer) proposer() Proposer { return p }

// Propose is the node's ProposeOnce for a reserved id.
func Propose(ctx context.Context, node interface{ proposer() Proposer }, id string, cmd []byte) ([]byte, error) {
	return node.proposer()(ctx, id, cmd)
}
