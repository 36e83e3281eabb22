package pki

import (
	"context"
	"time"
)

// AwaitDistrust follows an open connection that judge let in. Each time that current has
// other CAs or revocations it calls verify, and it returns the first error, or nil when ctx ends.
func AwaitDistrust(ctx context.Context, current func() *Identity, judge *Identity, verify func(*Identity) error) error {
	for tick := time.Tick(recheckInterval); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		if now := current(); now.trust != judge.trust {
			if err := verify(now); err != nil {
				return err
			}
			judge = now
		}
	}
}
