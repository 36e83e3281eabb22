package discovery

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/host/netserve"
)

// pollInterval is the pause between two looks at the registry.
const pollInterval = 200 * time.Millisecond

// A registry is some keys of another cluster, under /_etcd/registry/TOKEN. The operator
// puts the number of founders in _config/size, and each member puts NAME=URL under members/.
// The founders are the first so many by create revision, so all who wait see the same.
type registry struct {
	endpoints               []string
	token                   string
	client                  clientv3.Config
	requestTimeout          time.Duration
	files                   pki.Files
	plainAllowed, anyServer bool
}

func (r *registry) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&r.endpoints, "discovery-endpoints", nil, "`URLs` of a cluster with which the founders register, in place of --initial-cluster")
	flags.StringVar(&r.token, "discovery-token", "", "`name` under which they do")

	// These are a client's, and are left out of the help.
	client := new(pflag.FlagSet)
	client.StringVar(&r.files.Cert, "discovery-cert", "", "`file`")
	client.StringVar(&r.files.Key, "discovery-key", "", "`file`")
	client.StringVar(&r.files.CA, "discovery-cacert", "", "`file`")
	client.StringVar(&r.client.Username, "discovery-user", "", "")
	client.StringVar(&r.client.Password, "discovery-password", "", "")
	client.BoolVar(&r.plainAllowed, "discovery-insecure-transport", true, "")
	client.BoolVar(&r.anyServer, "discovery-insecure-skip-tls-verify", false, "")
	client.DurationVar(&r.client.DialTimeout, "discovery-dial-timeout", 2*time.Second, "")
	client.DurationVar(&r.requestTimeout, "discovery-request-timeout", 5*time.Second, "")
	client.DurationVar(&r.client.DialKeepAliveTime, "discovery-keepalive-time", 2*time.Second, "")
	client.DurationVar(&r.client.DialKeepAliveTimeout, "discovery-keepalive-timeout", 6*time.Second, "")
	client.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	flags.AddFlagSet(client)
}

func (r *registry) clientConfig(ctx context.Context) (cfg clientv3.Config, err error) {
	cfg = r.client
	cfg.Endpoints, cfg.Context, cfg.Logger = r.endpoints, ctx, zap.NewNop()
	if cfg.Password == "" {
		cfg.Username, cfg.Password, _ = strings.Cut(cfg.Username, ":")
	}
	switch {
	case (r.files.Cert == "") != (r.files.Key == ""):
		return cfg, command.Usagef("--discovery-cert and --discovery-key go together")
	case !r.plainAllowed || r.anyServer || r.files != pki.Files{}:
		if cfg.TLS, err = pki.ClientConfig(r.files); err == nil {
			cfg.TLS.InsecureSkipVerify = r.anyServer
		}
	}
	return cfg, err
}

// join registers this member, and waits for the other founders. It tries again for as
// long as the registry does not answer.
func (r *registry) join(ctx context.Context, self string, logger *slog.Logger) (string, error) {
	cfg, err := r.clientConfig(ctx)
	if err != nil {
		return "", err
	}
	for {
		list, err := r.await(ctx, cfg, self, logger)
		switch {
		case err == nil:
			return list, nil
		case ctx.Err() != nil:
			return "", ctx.Err()
		case !errors.Is(err, context.DeadlineExceeded) && !mayPass(err):
			return "", fmt.Errorf("discovery by --discovery-token failed: %w", err)
		}
		logger.Warn("the cluster of --discovery-endpoints does not answer; trying again", "cause", err)
		netserve.Pause(ctx, time.Second)
	}
}

func mayPass(err error) bool {
	code := status.Code(err)
	if coded, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = coded.Code()
	}
	return code == codes.Unavailable || code == codes.DeadlineExceeded
}

func (r *registry) await(ctx context.Context, cfg clientv3.Config, self string, logger *slog.Logger) (string, error) {
	client, err := clientv3.New(cfg)
	if err != nil {
		return "", err
	}
	defer func() { _ = client.Close() }() // its error says only that it is closed
	for seen := 0; ; {
		founders, size, err := r.look(ctx, client, self)
		switch {
		case err != nil:
			return "", err
		case !slices.Contains(founders, self):
			return "", fmt.Errorf("%d other founders have registered, which is all; use a new token, or add this member to their cluster", size)
		case len(founders) == size:
			return strings.Join(founders, ","), nil
		case len(founders) != seen:
			seen = len(founders)
			logger.Info("waiting for the founders to register", "registered", seen, "size", size)
		}
		netserve.Pause(ctx, pollInterval)
	}
}

// look registers this member, unless it has, and returns the founders so far.
func (r *registry) look(ctx context.Context, kv clientv3.KV, self string) (founders []string, size int, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.requestTimeout)
	defer cancel()
	root := path.Join("/_etcd/registry", r.token)
	config, err := kv.Get(ctx, root+"/_config/size")
	if err != nil {
		return nil, 0, err
	}
	if len(config.Kvs) == 1 {
		size, _ = strconv.Atoi(string(config.Kvs[0].Value)) // zero if it is no number
	}
	if size < 1 || size > engine.MaxMembers {
		return nil, 0, fmt.Errorf("put the number of founders, from 1 to %d, in the key /_etcd/registry/TOKEN/_config/size", engine.MaxMembers)
	}
	key := fmt.Sprintf("%s/members/%.8x", root, sha256.Sum256([]byte(self)))
	list := clientv3.OpGet(root+"/members/", clientv3.WithPrefix(),
		clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend), clientv3.WithLimit(int64(size)))
	reply, err := kv.Txn(ctx).If(clientv3.Compare(clientv3.CreateRevision(key), "=", 0)).Then(clientv3.OpPut(key, self), list).Else(list).Commit()
	if err != nil {
		return nil, 0, err
	}
	for _, op := range reply.Responses {
		for _, entry := range op.GetResponseRange().GetKvs() {
			founders = append(founders, string(entry.Value))
		}
	}
	return founders, size, nil
}
