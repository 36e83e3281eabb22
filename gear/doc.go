// Package gear runs a distributed program as small functions, gears, each of which
// runs when its inputs have arrived. The model is that of Christie, from the
// University of the Ryukyus.
//
// A [Node] has a queue of values for each [Key]. [Key.Put] appends to one, and
// [Key.PutTo] to a neighbour's. [Node.Setup] registers a gear with its inputs:
//
//	var a, b int
//	node.Setup("add", func(r *gear.Run) error {
//		return sum.PutTo(r, "right", a+b)
//	}, term.Take(&a), term.TakeFrom("left", &b))
//
// A gear gets all its inputs at once, wherever they are, and until then holds none.
// Its puts and setups take effect when it returns, and not at all if it fails.
// [Node.Wait] returns when the whole network has come to an end, and if that end is
// a deadlock it says who waits for what.
//
// [Start] runs one node, wired by "synod topology serve" or by hand. [RunGraph] and
// [RunTree] run a whole network in one process.
//
// # What a crash loses
//
// Nothing is stored. A node that crashes loses its queues, its gears, the values on
// their way to it and from it, and those that its gears had reserved elsewhere. No
// value is ever delivered twice. A broken connection loses nothing.
//
// docs/gears.md is the manual, and docs/limits.md has the limits.
//
// # Values
//
// A put from outside the gears waits for room, and Node.WithContext bounds the wait. A full queue holds
// up only the puts to it. A gear that finds another type at the head of a queue fails and takes
// nothing, and a standing gear ends then.
//
// A key of an interface type takes any implementation. To receive one from another node it needs a
// sample: gear.NewKey[Shape]("shape", Circle{}, &Polygon{}). A value with no sample counts as another
// type.
//
// A value that could not be read back whole is refused before it leaves, and by [Key.In]. That is so of
// a cycle of pointers, of a field that holds an interface value, and of a field that is not empty but is
// unexported or hidden by another of its name, unless it is a lock, is tagged cbor:"-", or its struct has
// a MarshalCBOR or MarshalBinary. A field of type any arrives as plain numbers, maps and lists. Only if
// a type's own UnmarshalCBOR or UnmarshalBinary fails at the receiver alone, or an int is too large for
// it, does a gear fail with its inputs gone.
//
// Within a node a value is not copied, and belongs to the gear that takes it. A checksum catches a
// change between the put and a peek or take: the gear then fails, with its inputs gone. It covers the
// first 256 elements and fields, or 16 KiB of bytes, and of a map with over 127 entries the length. It
// leaves out a struct with a field from package sync, and unexported fields behind a pointer.
//
// # Reservations
//
// Gears run on a pool of Config.Workers. Two of one node that take inputs into the same variable run
// one at a time.
//
// A gear that lacks an input holds nothing. Once every node has reported its inputs present, the gear
// reserves them node by node, in order of name. At a refusal it releases all, and waits again. A
// reservation locks its queue against other takes, so that values still leave in order. The last node
// gives up its values at once, so a gear with all its inputs on one node locks nothing. Each neighbour
// with inputs costs a round trip, and there is one more to learn that they are present. Among the gears
// that are ready at a queue, the oldest goes first.
//
// If the network is cut while a gear is reserving, its reservations stay until the cut heals or a node
// at it restarts or leaves the topology. synod gear inspect shows them.
//
// # Rewiring
//
// Both ends of an edge dial each other, whichever way it points. Nodes work on while the manager is
// down.
//
// When a tree is mended, parent and the children's names lead to other nodes. Waiting gears and waiting
// puts follow them, and fail if the name is gone, unless the network has ended. The old link is kept
// for 5 s, so that what is on it can arrive.
package gear
