package meshhost

import "time"

const (
	// queueLength is how many frames may wait for one neighbour.
	queueLength = 32
	// maxDatagram is the most that UDP can carry, so none is ever cut short.
	maxDatagram = 1 << 16
	// maxInbound is how many TCP connections are read at once. One more closes the oldest.
	maxInbound = 64
	// maxConnectionBytes is how much is read from a TCP connection.
	maxConnectionBytes = 64
	// readTimeout is how long a TCP connection has to bring its frame.
	readTimeout = 2 * time.Second
	// sendAttempts is how often a frame is tried over TCP.
	sendAttempts = 3

	// The pause before a name or a device is tried again doubles between these.
	minPause = 20 * time.Millisecond
	maxPause = 2 * time.Second
	// lookupTimeout bounds one lookup of a name, and lookupInterval is how long
	// its answer is used.
	lookupTimeout  = 10 * time.Second
	lookupInterval = 30 * time.Second
	// closeTimeout is how long a stop waits for a link. Only a write to a stalled
	// serial device takes that long, as nothing can interrupt one.
	closeTimeout = time.Second
)
