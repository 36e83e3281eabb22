package chain

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"time"
)

const (
	// smoothing is about how many blocks the difficulty takes to follow a change
	// in hash power.
	smoothing = 16
	// longestGap is how many intervals one block's delay counts for at most.
	longestGap = 8
)

// Stamp gives a header a time, and the difficulty that goes with it. A block that
// comes early is harder than its parent, by a fifteenth at most, and one that comes
// late is easier, by 30% at most. So a header is checked by its parent alone.
func (r *Rules) Stamp(parent, h Header, at time.Duration) Header {
	h.Time = max(at, parent.Time+1)
	gap := min(h.Time-parent.Time, longestGap*r.Interval)
	high, low := bits.Mul64(parent.Difficulty, uint64(smoothing*r.Interval))
	difficulty, rest := bits.Div64(high, low, uint64((smoothing-1)*r.Interval+gap))
	if rest != 0 && gap < r.Interval {
		difficulty++ // or a small one could never rise
	}
	h.Difficulty = min(max(difficulty, 1), MaxDifficulty)
	h.Work = parent.Work + h.Difficulty
	return h
}

func (r *Rules) checkWork(parent, h Header) error {
	if due := r.Stamp(parent, h, h.Time); h != due {
		return fmt.Errorf("%w: it claims difficulty %d and work %d, where %d and %d are due", ErrWork, h.Difficulty, h.Work, due.Difficulty, due.Work)
	}
	return CheckDifficulty(h)
}

// CheckDifficulty checks that a header's hash meets the difficulty that it claims.
func CheckDifficulty(h Header) error {
	if hash := h.Hash(); h.Difficulty == 0 || binary.BigEndian.Uint64(hash[:]) > math.MaxUint64/h.Difficulty {
		return fmt.Errorf("%w: its hash does not meet difficulty %d", ErrWork, h.Difficulty)
	}
	return nil
}

// Mine tries so many nonces, from h's own on. It returns h with one that meets its
// difficulty, or else with the next to try.
func Mine(h Header, tries int) (_ Header, found bool) {
	var buffer [1 + HeaderSize]byte
	leaf, target := appendHeader(buffer[:1], h), math.MaxUint64/max(h.Difficulty, 1)
	for range tries {
		binary.LittleEndian.PutUint64(leaf[len(leaf)-8:], h.Nonce)
		if hash := sha256.Sum256(leaf); binary.BigEndian.Uint64(hash[:]) <= target {
			return h, true
		}
		h.Nonce++
	}
	return h, false
}
