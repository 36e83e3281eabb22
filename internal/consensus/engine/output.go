package engine

// Output collects what an engine wants done. The replica drains it after Poll.
type Output struct {
	// LastWrite is the number of the newest record, replayed or appended.
	LastWrite WriteSeq
	// Records are to be journalled. The last has the number LastWrite.
	Records []Record
	Packets []Packet
	// Barriers answers calls of Engine.Barrier.
	Barriers []Barrier
	// Fetch, if set, is a peer that has a snapshot which this node needs. The
	// engine repeats it for as long as the need lasts.
	Fetch NodeID
	// Certified takes the place of Fetch where no one peer is believed.
	Certified *CertifiedSnapshot
	// Faults are for the operator, and a forger is ignored for a while.
	Faults []Fault
	// Release, if set, is the oldest record that is still needed once every
	// record so far is durable.
	Release WriteSeq
}

// A Record is one journal entry: the engine's own bytes, and perhaps a batch.
type Record struct {
	Head  []byte
	Batch []byte
	// Proof says that Batch holds more of the engine's own bytes, and no batch.
	Proof bool
}

// A Packet is a message for a peer's engine.
type Packet struct {
	To   NodeID
	Head []byte
	// Batches names the records whose batches travel with the packet. Packets
	// that carry batches to one peer leave in order.
	Batches []WriteSeq
	// After is the record that must be durable before the packet leaves.
	After WriteSeq
	// Urgent lets a packet without batches overtake those that a slow link has
	// yet to carry. Whatever a timer waits for should be urgent.
	Urgent bool
}

// A Barrier says that reads which waited for ID may run once Slot is applied.
type Barrier struct {
	ID   uint64
	Slot Slot
	// Ordered says that the engine can name no slot, so the reads must go
	// through the log themselves.
	Ordered bool
}

// Append adds a record and returns its number.
func (o *Output) Append(head, batch []byte) WriteSeq {
	o.Records = append(o.Records, Record{Head: head, Batch: batch})
	o.LastWrite++
	return o.LastWrite
}

// Send adds a packet that waits until every record so far is durable.
func (o *Output) Send(to NodeID, head []byte, batches ...WriteSeq) {
	o.Packets = append(o.Packets, Packet{To: to, Head: head, Batches: batches, After: o.LastWrite})
}

// SendEager adds a packet that may leave at once, because it promises nothing
// that a crash could make untrue.
func (o *Output) SendEager(to NodeID, head []byte, batches ...WriteSeq) {
	o.Packets = append(o.Packets, Packet{To: to, Head: head, Batches: batches})
}

// Hurry makes the last packet urgent.
func (o *Output) Hurry() { o.Packets[len(o.Packets)-1].Urgent = true }

// Reset empties o, apart from LastWrite, and keeps its memory.
func (o *Output) Reset() {
	clear(o.Records)
	clear(o.Packets)
	*o = Output{LastWrite: o.LastWrite, Records: o.Records[:0], Packets: o.Packets[:0], Barriers: o.Barriers[:0]}
}
