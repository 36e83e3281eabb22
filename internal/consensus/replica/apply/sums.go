package apply

import (
	"hash/crc32"
	"time"

	"github.com/synod/synod/internal/consensus/engine"
)

// A SlotSum is a checksum of the results that the machine gave in one slot. It is zero if there were none.
type SlotSum struct {
	Slot engine.Slot
	Time time.Duration
	Sum  uint64
}

// SumResults has each Report list such sums. It is not for a [machine.Frugal], which builds some results on one member only.
func (s *State) SumResults() { s.summer = new(summer) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A summer sums the results of the present slot.
type summer struct{ sum uint64 }

// add stirs the sum, so that order counts, and so that errors in two slots do not cancel as those of a CRC may.
func (s *summer) add(result []byte) {
	s.sum = stir(s.sum + uint64(len(result)+1)<<32 + uint64(crc32.Checksum(result, castagnoli)))
}

func (s *summer) endSlot(at engine.Position) SlotSum {
	sum := SlotSum{Slot: at.Slot, Time: at.Time, Sum: stir(s.sum * (2*uint64(at.Slot) + 1))}
	s.sum = 0
	return sum
}

// stir is a permutation that keeps only zero in its place. The factor is 2^64 over the golden ratio.
func stir(x uint64) uint64 {
	x *= 0x9e3779b97f4a7c15
	return x ^ x>>32
}
