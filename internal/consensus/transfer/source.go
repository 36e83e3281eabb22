package transfer

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
)

// sourceChoice is the choice of whom to fetch a certified snapshot from. The file comes
// from one voter, so that a bad one has only one to blame, and the next try goes
// to another.
type sourceChoice struct {
	turn     int
	stalls   int // in a row; each doubles the next source's time for a chunk
	giveUpAt process.Time
}

const maxStallDoublings = 6

// chooseSource returns whom the download is from, and starts one if need be.
func (f *Fetcher) chooseSource(v *engine.CertifiedSnapshot) engine.NodeID {
	s := &f.source
	if f.from != 0 {
		if f.received == f.size || f.Loop.Now < s.giveUpAt {
			return f.from
		}
		s.stalls = min(s.stalls+1, maxStallDoublings)
	}
	s.turn++
	f.start(v.Sources[s.turn%len(v.Sources)])
	f.certified, f.slot, f.size = v, v.Slot, v.Size
	f.allowNextChunk()
	return f.from
}

func (f *Fetcher) allowNextChunk() {
	s := &f.source
	s.giveUpAt = f.Loop.Now.Add(2 * f.Loop.ElectionTimeout << s.stalls)
}
