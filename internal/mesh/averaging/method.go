package averaging

// A Method is an averaging protocol, as a [Node] sees it.
type Method interface {
	// Code tells this method's datagrams from those of another.
	Code() byte
	// Open begins a session with a neighbour.
	Open(session Session) Peer
	// Round is called once a round. It posts what is new, and returns the estimate.
	Round(local Local) Estimate
}

// A Counter is a method whose states say how many readings there are of each quantity.
type Counter interface{ CountsReadings() }

// A Peer is a method's side of one session.
type Peer interface {
	// Receive takes a state that the neighbour posted. It must not keep the bytes,
	// and must change nothing if it returns an error.
	Receive(state []byte) error
	// IsParent reports whether the neighbour is the node's parent in a tree.
	IsParent() bool
	// Close ends the session.
	Close()
}

// A Session is a node's side of one session.
type Session interface {
	// Post replaces the state that is being sent to the neighbour, unless it is
	// the same. It copies state, which must have 1 to MaxState bytes.
	Post(state []byte)
	// Charge is a random number. The two ends of a session have opposite charges,
	// modulo 2^64.
	Charge() uint64
}

// Local is what a node knows by itself.
type Local struct {
	Incarnation uint64    // random, and new at each start
	Neighbours  int       // how many are listed, whatever their links' states
	Opening     bool      // some link is too new to judge
	Readings    []Reading // by name, with no zero weight; replaced, never changed in place
}
