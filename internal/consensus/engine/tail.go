package engine

// A TailRecoverer is an engine that can work out, from the logs of stopped members, what
// follows the slots that they know to be decided. That is for the survivors of a
// cluster whose other members are gone for good: those may have decided more, and
// answered their callers.
type TailRecoverer interface {
	// RecoverTail is called after Start, on a survivor that has decided as much as any.
	// The list holds every survivor's engine, this one included.
	RecoverTail(survivors []Engine) Tail
}

// A Tail is what the survivors hold beyond the decided slots. It leaves out the
// entries that they can show were never decided.
type Tail struct {
	// Kept has, in order, the best guess at each slot for which there is a batch.
	// There may be gaps.
	Kept []Undecided
	// Linked says that if an entry of Kept was decided, so were all before it.
	Linked bool
	// Superseded are the entries that a later leader replaced, or went on without.
	// One of them was decided only if a still later leader brought it back.
	Superseded []Undecided
	// Last is the highest slot that is known to be in use.
	Last Slot
}

// An Undecided is an entry in the journal of one survivor.
type Undecided struct {
	// Position has no EngineState.
	Position
	// Survivor is an index into the list that RecoverTail was given.
	Survivor int
	// Write is zero for an empty batch that has no record.
	Write WriteSeq
}
