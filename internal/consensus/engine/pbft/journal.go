package pbft

import (
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// A journal writes records, and tracks those that are not durable yet.
type journal struct {
	out        *engine.Output
	maxBacklog int64

	durable engine.WriteSeq
	sizes   []int64 // of the records after that one
	backlog int64   // their sum
}

func (j *journal) write(m message.Message, batch []byte) engine.WriteSeq {
	head := message.Encode(m)
	size := int64(len(head) + len(batch))
	j.sizes, j.backlog = append(j.sizes, size), j.backlog+size
	return j.out.Append(head, batch)
}

// writeDecision stores the proof where a batch would be, so that it is read back only on demand.
func (j *journal) writeDecision(proof message.Proof) engine.WriteSeq {
	write := j.write(message.Decided{Slot: proof.Slot, Entry: proof.Entry}, proof.Encode())
	j.out.Records[len(j.out.Records)-1].Proof = true
	return write
}

func (j *journal) synced(through engine.WriteSeq) {
	for ; j.durable < through; j.durable++ {
		j.sizes, j.backlog = j.sizes[1:], j.backlog-j.sizes[0]
	}
}

// overwhelmed reports whether so much is waiting for the disk that the node must
// take no more. The others do not wait for it, so nothing else would stop them.
func (j *journal) overwhelmed() bool { return j.backlog > j.maxBacklog }
