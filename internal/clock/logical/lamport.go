package logical

// Lamport is a scalar logical clock. Its zero value precedes every event.
type Lamport uint64

// Tick counts an event, and returns its time.
func (l *Lamport) Tick() Lamport {
	*l++
	return *l
}

// Merge takes note of the time on a message.
func (l *Lamport) Merge(other Lamport) { *l = max(*l, other) }
