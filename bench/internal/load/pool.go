package load

import (
	"context"
	"crypto/rand"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
)

// Clients is how many the callers of a load share.
const Clients = 4

// RandomValue returns so many bytes that do not compress.
func RandomValue(size int) string {
	value := make([]byte, size)
	_, _ = rand.Read(value) // never fails
	return string(value)
}

// A Request makes the i-th call of a load on a store.
type Request func(ctx context.Context, client *clientv3.Client, i int64) error

// A Pool is the etcd clients that the callers share.
type Pool []*clientv3.Client

// WithPool calls f with clients that each spread their calls over the endpoints.
func WithPool(endpoints []string, f func(Pool) error) error {
	return User{}.WithPool(endpoints, f)
}

// A User is whom clients log in as. With the zero one they do not.
type User struct{ Name, Password string }

// WithPool is that of the package, for clients that have logged in.
func (u User) WithPool(endpoints []string, f func(Pool) error) error {
	return u.withClients(Clients, func(int) []string { return endpoints }, f)
}

// WithPinnedPool calls f with n clients that have one connection each, to the endpoints in turn.
func WithPinnedPool(endpoints []string, n int, f func(Pool) error) error {
	return User{}.withClients(n, func(i int) []string { return []string{endpoints[i%len(endpoints)]} }, f)
}

func (u User) withClients(n int, endpointsOf func(int) []string, f func(Pool) error) (err error) {
	p := make(Pool, n)
	for i := range p {
		// With retries off, the client cannot hide a failure.
		cfg := clientv3.Config{Endpoints: endpointsOf(i), Username: u.Name, Password: u.Password, Logger: zap.NewNop(), MaxUnaryRetries: 1}
		if p[i], err = clientv3.New(cfg); err != nil {
			return err
		}
		defer func() { _ = p[i].Close() }() // the replies are all in
	}
	return f(p)
}

// Drive is that of the package, with a client for each caller.
func (p Pool) Drive(ctx context.Context, callers int, more Limit, call Request) (Sample, error) {
	return Drive(ctx, callers, more, func(ctx context.Context, caller int, i int64) error { return call(ctx, p[caller%len(p)], i) })
}

// DriveWhile keeps callers busy until meanwhile returns.
func (p Pool) DriveWhile(ctx context.Context, callers int, call Request, meanwhile func(context.Context) error) (s Sample, err error) {
	var done atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		s, err = p.Drive(ctx, callers, func(_ int, i int64, _ time.Duration) bool { return i == 0 || !done.Load() }, call)
		return err
	})
	group.Go(func() error {
		defer done.Store(true)
		return meanwhile(ctx)
	})
	err = group.Wait()
	return s, err
}
