package journal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/fips140"
	"fmt"
)

// A key makes a journal's checks. Records hold what clients and peers chose, and a
// CRC, being linear, would let them choose bytes that pass for a record in the file's
// next life, or that still pass when a write is torn. So a check is a GMAC (NIST SP
// 800-38D), under a salt that is only in the journal's headers.
//
// It is no authentication in that standard's sense: only 64 bits of the key are secret,
// the tag is cut to 64 whatever the length, and a place that is rewritten uses its nonce
// again. Checks never leave the disk, so a forger can only guess, and a guess at the
// largest record passes once in 2^45.
type key struct {
	salt uint64
	gcm  cipher.AEAD
	hash element // GMAC's hash subkey

	// Scratch, which would otherwise be allocated for each check.
	nonce [12]byte
	tag   [16]byte
}

func newKey(owner, salt uint64) (*key, error) {
	block, err := aes.NewCipher(le.AppendUint64(le.AppendUint64(nil, owner), salt))
	if err != nil {
		return nil, fmt.Errorf("making the journal's key: %w", err)
	}
	var gcm cipher.AEAD
	fips140.WithoutEnforcement(func() { gcm, err = cipher.NewGCM(block) }) // as it serves as a checksum
	if err != nil {
		return nil, fmt.Errorf("making the journal's key: %w", err)
	}
	var hash [aes.BlockSize]byte
	block.Encrypt(hash[:], hash[:])
	return &key{salt: salt, gcm: gcm, hash: elementOf(hash)}, nil
}

// check returns the check of some bytes at an offset of the segment. The same bytes
// are invalid anywhere else. It has 64 bits because recovery may try it at millions of offsets.
func (id segmentID) check(offset int64, stored []byte) uint64 {
	k := id.key
	le.PutUint64(k.nonce[0:], id.number)
	le.PutUint32(k.nonce[8:], uint32(offset))
	return le.Uint64(k.gcm.Seal(k.tag[:0], k.nonce[:], nil, stored))
}
