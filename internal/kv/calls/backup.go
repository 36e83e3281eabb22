package calls

import (
	"context"
	"errors"
	"time"

	"github.com/synod/synod/internal/kv/store"
)

// ViewToBackUp is [View], and says so by confirmed. Only if that has not come within the timeout, and
// mayBeStale then holds, does it settle for what the member has.
func ViewToBackUp(ctx Context, m Member, timeout time.Duration, mayBeStale func() bool) (view *store.View, confirmed bool, err error) {
	brief, cancel := m.WithTimeout(ctx, timeout)
	defer cancel()
	view, err = View(brief, m)
	if timedOut := errors.Is(err, context.DeadlineExceeded); timedOut && mayBeStale() {
		return LocalView(m), false, nil
	}
	return view, err == nil, err
}
