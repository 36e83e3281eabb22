package mqtt

import (
	"crypto/sha256"
	"sync"
)

// maxTopics bounds a history. One that is full starts again.
const maxTopics = 1 << 14

// A history knows the last message of each topic. A broker sends a retained one again at
// each connection, which would make a dead sensor's reading look fresh.
type history struct {
	mu   sync.Mutex
	last map[digest]digest
}

type digest = [sha256.Size]byte

func (h *history) isNews(topic string, payload []byte, retained bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	key, sum := sha256.Sum256([]byte(topic)), sha256.Sum256(payload)
	before, known := h.last[key]
	if h.last == nil || !known && len(h.last) == maxTopics {
		h.last = map[digest]digest{}
	}
	h.last[key] = sum
	return !retained || before != sum
}
