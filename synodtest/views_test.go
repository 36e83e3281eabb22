package synodtest

import (
	"io"
	"sync/atomic"
	"testing"
)

// A lender is a shelf that counts the views that are out.
type lender struct {
	*shelf
	lent, returned *atomic.Int64
}

type loan struct {
	io.WriterTo
	returned *atomic.Int64
}

func (l lender) Freeze() io.WriterTo {
	l.lent.Add(1)
	return loan{l.shelf.Freeze(), l.returned}
}

func (l loan) Close() error {
	l.returned.Add(1)
	return nil
}

func TestEveryViewIsClosed(t *testing.T) {
	var lent, returned atomic.Int64
	cfg := shelves(sound)
	Run(t, Config[lender]{
		New:     func() lender { return lender{cfg.New(), &lent, &returned} },
		Command: cfg.Command,
		Runs:    3,
	})
	if lent.Load() == 0 || returned.Load() != lent.Load() {
		t.Errorf("%d views were closed, of %d", returned.Load(), lent.Load())
	}
}
