package kvclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/netflags"
	"github.com/synod/synod/internal/kv/member"
)

// keepAlive is how soon a silent connection is probed, and then given up.
const keepAlive = 10 * time.Second

// Flags are the flags of every command that talks to a cluster.
type Flags struct {
	Endpoints                   []string
	DialTimeout, CommandTimeout time.Duration
	files                       tlsFlags
	user                        userFlags
	TLS                         *tls.Config // what check read from files
}

// Register adds the flags to a command.
func (f *Flags) Register(cmd *cobra.Command) {
	f.RegisterWithoutUser(cmd)
	f.user.register(cmd)
}

// RegisterWithoutUser is Register for the client of a service that has no users.
func (f *Flags) RegisterWithoutUser(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.Endpoints, "endpoints", []string{"127.0.0.1:2379"}, "members to talk to, as `HOST:PORT,...` or URLs")
	flags.DurationVar(&f.DialTimeout, "dial-timeout", 2*time.Second, "time allowed to connect")
	flags.DurationVar(&f.CommandTimeout, "command-timeout", 5*time.Second, "time allowed for an answer")
	f.files.register(cmd)
}

// Check validates the flags, and leaves each endpoint in the form of [endpoint.Place.Endpoint].
// It may ask for a password.
func (f *Flags) Check() (err error) {
	if f.DialTimeout <= 0 || f.CommandTimeout <= 0 {
		return command.Usagef("--dial-timeout and --command-timeout must be above zero")
	}
	if len(f.Endpoints) == 0 {
		return command.Usagef("--endpoints is empty")
	}
	secure := f.files.given() || slices.ContainsFunc(f.Endpoints, isSecure)
	for i, raw := range f.Endpoints {
		if _, whole := endpoint.Parse(raw); !whole && !strings.Contains(raw, "://") {
			raw = endpoint.Scheme(secure) + strings.TrimSpace(raw)
		}
		p, err := netflags.ParseURL("endpoints", raw)
		if err != nil {
			return err
		}
		if p.Secure != secure {
			return command.Usagef("--endpoints has %s, which cannot go with https:// endpoints, --cacert or --cert", p.URL())
		}
		f.Endpoints[i] = p.Endpoint()
	}
	if f.TLS, err = f.files.load(); err != nil {
		return err
	}
	return f.user.resolve()
}

// placeOf undoes [endpoint.Place.Endpoint].
func placeOf(raw string) endpoint.Place {
	if p, ok := endpoint.Parse(raw); ok {
		return p
	}
	return endpoint.Place{Addr: raw}
}

func isSecure(raw string) bool { return placeOf(raw).Secure }

// IsSocket reports whether an endpoint that has been checked is a Unix socket.
func IsSocket(raw string) bool { return endpoint.IsSocket(placeOf(raw).Addr) }

// Follow returns the endpoint for a URL that a member has published, if it is one to dial.
// Only a user who has named a Unix socket lets a member name one.
func (f *Flags) Follow(published string) (_ endpoint.Place, ok bool) {
	p, ok := endpoint.Parse(published)
	return p, ok && (!endpoint.IsSocket(p.Addr) || IsSocket(f.Endpoints[0]))
}

// Secure reports whether the endpoints, once checked, take TLS.
func (f *Flags) Secure() bool { return isSecure(f.Endpoints[0]) }

// Open checks the flags, and connects to any of the endpoints.
func (f *Flags) Open(ctx context.Context) (*clientv3.Client, error) {
	if err := f.Check(); err != nil {
		return nil, err
	}
	return f.Connect(ctx, f.Endpoints...)
}

// Connect returns a client once it has reached one of the endpoints, and has logged in.
// Connecting first tells "nothing was sent" apart from "the outcome is unknown".
func (f *Flags) Connect(ctx context.Context, endpoints ...string) (*clientv3.Client, error) {
	client, err := f.Dial(ctx, endpoints...)
	if err != nil {
		return nil, err
	}
	return f.LogIn(ctx, client)
}

func (f *Flags) config(endpoints []string) clientv3.Config {
	var config *tls.Config
	if isSecure(endpoints[0]) {
		config = f.TLS
	}
	return clientv3.Config{
		Endpoints:            endpoints,
		TLS:                  config,
		Logger:               zap.NewNop(),
		DialKeepAliveTime:    keepAlive,
		DialKeepAliveTimeout: keepAlive,
		MaxCallSendMsgSize:   math.MaxInt32, // the member has the limit
	}
}

// Dial is Connect without the login.
func (f *Flags) Dial(ctx context.Context, endpoints ...string) (*clientv3.Client, error) {
	config := f.config(endpoints)
	client, err := clientv3.New(config)
	if err != nil {
		return nil, err
	}
	dialling, cancel := context.WithTimeout(ctx, f.DialTimeout)
	defer cancel()
	conn := client.ActiveConnection()
	conn.Connect()
	for state := conn.GetState(); state != connectivity.Ready; state = conn.GetState() {
		if !conn.WaitForStateChange(dialling, state) {
			if HangUp(client); errors.Is(ctx.Err(), context.Canceled) {
				return nil, command.ErrInterrupted
			}
			return nil, fmt.Errorf("no member answers at %s; %s", strings.Join(endpoints, ","), advise(ctx, placeOf(endpoints[0]), config.TLS))
		}
	}
	return client, nil
}

// HangUp ignores Close's error, which says only that the client is now closed.
func HangUp(client *clientv3.Client) { _ = client.Close() }

// Do connects and performs one operation.
func (f *Flags) Do(ctx context.Context, op clientv3.Op) (response clientv3.OpResponse, err error) {
	client, err := f.Open(ctx)
	if err != nil {
		return response, err
	}
	defer HangUp(client)
	ctx, cancel := context.WithTimeout(ctx, f.CommandTimeout)
	defer cancel()
	if response, err = client.Do(ctx, op); err == nil {
		return response, nil
	}
	if !op.IsGet() && inDoubt(err) {
		return response, fmt.Errorf("%w; the write may or may not have been applied", f.Explain(err))
	}
	return response, f.Explain(err)
}

// inDoubt reports whether err leaves open what became of a request.
func inDoubt(err error) bool {
	code := status.Code(err)
	if etcdErr, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = etcdErr.Code()
	}
	switch code {
	case codes.InvalidArgument, codes.NotFound, codes.OutOfRange, codes.ResourceExhausted, codes.PermissionDenied, codes.Unauthenticated:
		return false
	default:
		return true
	}
}

// Explain rewords a failed call's error for people.
func (f *Flags) Explain(err error) error {
	if refusal := f.explainRefusal(err); refusal != nil {
		return refusal
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return noAnswer(f.CommandTimeout)
	case errors.Is(err, rpctypes.ErrTimeout): // the member shares the deadline, and may notice it first
		return noAnswer(min(f.CommandTimeout, member.DefaultRequestTimeout))
	case errors.Is(err, context.Canceled):
		return command.ErrInterrupted
	case errors.Is(err, rpctypes.ErrRequestTooLarge), strings.Contains(status.Convert(err).Message(), "received message larger than max"):
		return errors.New("the request is too large for this member; send less, or restart the members with a larger --max-request-bytes")
	case errors.Is(err, rpctypes.ErrNoSpace):
		return errors.New("database space exceeded; delete keys and compact with etcdctl, or restart a member with a larger --quota-backend-bytes")
	default:
		return errors.New(strings.TrimPrefix(strings.TrimPrefix(status.Convert(err).Message(), "etcdserver: "), "synod: "))
	}
}

func noAnswer(within time.Duration) error {
	return fmt.Errorf("no answer within %v, perhaps because the cluster has no leader", within)
}
