package pbft

import (
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// disk tracks the records that are not durable yet.
type disk struct {
	durable engine.WriteSeq
	sizes   []int64 // of the records after that one
	backlog int64   // their sum
}

func (p *PBFT) journal(m message.Message, batch []byte) engine.WriteSeq {
	head := message.Encode(m)
	size := int64(len(head) + len(batch))
	p.disk.sizes, p.disk.backlog = append(p.disk.sizes, size), p.disk.backlog+size
	return p.out.Append(head, batch)
}

// journalProof stores a proof where a batch would be, so that it is read back only on demand.
func (p *PBFT) journalProof(m message.Decided, proof []byte) engine.WriteSeq {
	write := p.journal(m, proof)
	p.out.Records[len(p.out.Records)-1].Proof = true
	return write
}

func (d *disk) synced(through engine.WriteSeq) {
	for ; d.durable < through; d.durable++ {
		d.sizes, d.backlog = d.sizes[1:], d.backlog-d.sizes[0]
	}
}

// overwhelmed reports whether so much is waiting for the disk that the node must
// take no more. The others do not wait for it, so nothing else would stop them.
func (d *disk) overwhelmed(cfg engine.Config) bool {
	return d.backlog > max(4*cfg.WindowBytes, 256<<10)
}
