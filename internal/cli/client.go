package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/kv/etcdapi"
)

// keepAlive is how soon a silent connection is probed, and then given up.
const keepAlive = 10 * time.Second

// clientFlags are the flags of every command that talks to a cluster.
type clientFlags struct {
	endpoints                   []string
	dialTimeout, commandTimeout time.Duration
	files                       tlsFlags
	tls                         *tls.Config // what check read from files
}

func (f *clientFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.endpoints, "endpoints", []string{"127.0.0.1:2379"}, "members to talk to, as `HOST:PORT,...`")
	flags.DurationVar(&f.dialTimeout, "dial-timeout", 2*time.Second, "time allowed to connect")
	flags.DurationVar(&f.commandTimeout, "command-timeout", 5*time.Second, "time allowed for an answer")
	f.files.register(cmd)
}

// check validates the flags, and leaves each endpoint as host:port, with https://
// before it if it takes TLS.
func (f *clientFlags) check() (err error) {
	if f.dialTimeout <= 0 || f.commandTimeout <= 0 {
		return usagef("--dial-timeout and --command-timeout must be above zero")
	}
	if len(f.endpoints) == 0 {
		return usagef("--endpoints is empty")
	}
	secure := f.files.given() || strings.Contains(strings.Join(f.endpoints, ","), scheme(true))
	for i, endpoint := range f.endpoints {
		if !strings.Contains(endpoint, "://") {
			endpoint = scheme(secure) + strings.TrimSpace(endpoint)
		}
		p, err := parseURL("endpoints", endpoint)
		if err != nil {
			return err
		}
		if p.secure != secure {
			return usagef("--endpoints has %s, which cannot go with https:// endpoints, --cacert or --cert", p.url())
		}
		f.endpoints[i] = strings.TrimPrefix(p.url(), scheme(false))
	}
	f.tls, err = f.files.load()
	return err
}

// connect returns a client once it has reached one of the endpoints. Connecting
// first tells "nothing was sent" apart from "the outcome is unknown".
func (f *clientFlags) connect(ctx context.Context, endpoints ...string) (*clientv3.Client, error) {
	var config *tls.Config
	if strings.HasPrefix(endpoints[0], scheme(true)) {
		config = f.tls
	}
	client, err := clientv3.New(clientv3.Config{
		Endpoints:            endpoints,
		TLS:                  config,
		Logger:               zap.NewNop(),
		DialKeepAliveTime:    keepAlive,
		DialKeepAliveTimeout: keepAlive,
	})
	if err != nil {
		return nil, err
	}
	dialling, cancel := context.WithTimeout(ctx, f.dialTimeout)
	defer cancel()
	conn := client.ActiveConnection()
	conn.Connect()
	for state := conn.GetState(); state != connectivity.Ready; state = conn.GetState() {
		if !conn.WaitForStateChange(dialling, state) {
			if hangUp(client); errors.Is(ctx.Err(), context.Canceled) {
				return nil, errInterrupted
			}
			return nil, fmt.Errorf("no member answers at %s; %s", strings.Join(endpoints, ","), advise(ctx, endpoints[0], config))
		}
	}
	return client, nil
}

// hangUp ignores Close's error, which says only that the client is now closed.
func hangUp(client *clientv3.Client) { _ = client.Close() }

// do connects and performs one operation.
func (f *clientFlags) do(ctx context.Context, op clientv3.Op) (response clientv3.OpResponse, err error) {
	if err := f.check(); err != nil {
		return response, err
	}
	client, err := f.connect(ctx, f.endpoints...)
	if err != nil {
		return response, err
	}
	defer hangUp(client)
	ctx, cancel := context.WithTimeout(ctx, f.commandTimeout)
	defer cancel()
	if response, err = client.Do(ctx, op); err == nil {
		return response, nil
	}
	if !op.IsGet() && inDoubt(err) {
		return response, fmt.Errorf("%w; the write may or may not have been applied", f.explain(err))
	}
	return response, f.explain(err)
}

// inDoubt reports whether err leaves open what became of a request.
func inDoubt(err error) bool {
	code := status.Code(err)
	if etcdErr, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = etcdErr.Code()
	}
	switch code {
	case codes.InvalidArgument, codes.NotFound, codes.OutOfRange, codes.ResourceExhausted, codes.PermissionDenied:
		return false
	default:
		return true
	}
}

// explain rewords a failed call's error for people.
func (f *clientFlags) explain(err error) error {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return noAnswer(f.commandTimeout)
	case errors.Is(err, rpctypes.ErrTimeout): // the member shares the deadline, and may notice it first
		return noAnswer(min(f.commandTimeout, etcdapi.DefaultRequestTimeout))
	case errors.Is(err, context.Canceled):
		return errInterrupted
	case errors.Is(err, rpctypes.ErrNoSpace):
		return errors.New("database space exceeded; delete keys and compact with etcdctl, or restart a member with a larger --quota-backend-bytes")
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		return errors.New("permission denied; under pbft, only the nodes named by --writers may write")
	default:
		return errors.New(strings.TrimPrefix(strings.TrimPrefix(status.Convert(err).Message(), "etcdserver: "), "synod: "))
	}
}

func noAnswer(within time.Duration) error {
	return fmt.Errorf("no answer within %v, perhaps because the cluster has no leader", within)
}
