package synod

import "context"

// ReadShared is [Node.Read] for a function that changes nothing, not even a cache, unless
// under a lock of its own. Any number of those run at once, on their callers' goroutines. None runs
// beside the machine's Apply, Freeze or Restore, or a function given to Read or [Node.ReadLocal].
//
// Apply waits only for the reads that came before it, and later ones wait for Apply. So
// readers cannot starve it, and fn must not wait for another read, or for the Node.
func (n *Node) ReadShared(ctx context.Context, fn func()) error { return n.read(ctx, true, fn) }

// ReadLocalShared is [Node.ReadLocal] for such a function as [Node.ReadShared] takes.
func (n *Node) ReadLocalShared(fn func()) {
	_ = n.runner.InspectShared(context.Background(), fn) // only a context can fail it
}
