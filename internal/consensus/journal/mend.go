package journal

import (
	"crypto/aes"
	"encoding/binary"
)

// mend puts right the record at the start of b, which was read at offset, if exactly
// one of its bits is wrong. Otherwise it leaves b alone. A record that it has mended
// passes both its checks, so it is as it was written, whether it rotted or was torn.
func (id segmentID) mend(b []byte, offset int64) bool {
	if len(b) < frameSize {
		return false
	}
	if f, ok := id.parseFrame(b, offset); ok {
		if f.storedSize() > int64(len(b)) {
			return false
		}
		body := b[frameSize:f.storedSize()]
		bit, found := id.key.locate(id.checkBody(offset, body)^f.bodyCheck, len(body))
		return found && id.tryFlip(b, offset, 8*frameSize+bit)
	}
	for bit := range 8 * frameSize {
		if id.tryFlip(b, offset, bit) {
			return true
		}
	}
	return false
}

// tryFlip flips a bit, counting from the first byte's highest, if that makes a good record.
func (id segmentID) tryFlip(b []byte, offset int64, bit int) bool {
	mask := byte(0x80) >> (bit % 8)
	b[bit/8] ^= mask
	_, _, ok := id.parseRecord(b, offset)
	if !ok {
		b[bit/8] ^= mask
	}
	return ok
}

// locate returns the one bit, among so many bytes, whose flip changes their check by
// difference. To try each would take quadratic time. But for a given key GMAC is linear:
// bit i of the last block adds x^i·H² to the tag, that of the block before x^i·H³, and so
// on (NIST SP 800-38D, section 6.4). A chance match, for the largest record, comes once in 2^38.
func (k *key) locate(difference uint64, size int) (bit int, found bool) {
	wanted := binary.BigEndian.Uint64(le.AppendUint64(nil, difference))
	power := k.hash
	for block := (size+aes.BlockSize-1)/aes.BlockSize - 1; block >= 0; block-- {
		power = power.times(k.hash)
		for i, effect := 0, power; i < blockBits; i, effect = i+1, effect.timesX() {
			if bit := block*blockBits + i; effect.first == wanted && bit < 8*size {
				return bit, true
			}
		}
	}
	return 0, false
}

const blockBits = 8 * aes.BlockSize

// An element of GMAC's field is a polynomial. The highest bit of first stands for x⁰.
type element struct{ first, second uint64 }

func elementOf(b [aes.BlockSize]byte) element {
	return element{binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:])}
}

func (e element) timesX() element {
	const reduction = 0xe1 << 56 // x¹²⁸ = 1 + x + x² + x⁷
	return element{e.first>>1 ^ (e.second&1)*reduction, e.second>>1 | e.first<<63}
}

func (e element) times(other element) (product element) {
	for _, half := range [...]uint64{other.first, other.second} {
		for i := 63; i >= 0; i-- {
			mask := -(half >> i & 1)
			product, e = element{product.first ^ e.first&mask, product.second ^ e.second&mask}, e.timesX()
		}
	}
	return product
}
