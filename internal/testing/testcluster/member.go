//go:build linux

package testcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

const (
	pollInterval = 10 * time.Millisecond
	probeTimeout = time.Second
)

// A Member is one server of a cluster. Start and the methods of its Process
// belong to one goroutine; Conn may be used from any.
type Member struct {
	*Process // the latest run

	Name     string
	Dir      string // data directory
	Endpoint string // host:port for clients

	// Conn reaches this member alone and never repeats a call that it sent.
	Conn *grpc.ClientConn
	// Token is what Status shows, if authentication is on.
	Token string

	peerAddr string // host:port that the other members dial
	command  []string
	extra    []string // flags that came with the latest binary
	env      []string
	logPath  string
	probe    func(ctx context.Context, endpoint string) error
}

// Dial returns a plain connection that accepts replies of any size and finds
// a restarted server quickly.
func Dial(endpoint string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+endpoint,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: pollInterval, Multiplier: 1, MaxDelay: pollInterval},
			MinConnectTimeout: 20 * time.Second,
		}))
}

// Get returns the page at a path of a member's client address.
func Get(ctx context.Context, endpoint, path string) ([]byte, error) {
	return (&Member{Endpoint: endpoint}).Get(ctx, path)
}

// Get returns one of the member's pages, and shows its Token for that.
func (m *Member) Get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+m.Endpoint+path, nil)
	if err != nil {
		return nil, err
	}
	if m.Token != "" {
		request.Header.Set("Authorization", m.Token)
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return content, errors.Join(err, response.Body.Close())
}

// Install has the member's next runs use another binary, and these flags beside its usual ones.
func (m *Member) Install(binary string, flags ...string) { m.command[0], m.extra = binary, flags }

// Start runs the member's command, which only Install changes. It does not
// wait for the member to serve.
func (m *Member) Start() error {
	if m.Process != nil && m.Running() {
		return fmt.Errorf("%s is already running", m.Name)
	}
	log, err := os.OpenFile(m.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	cmd := exec.Command(m.command[0], slices.Concat(m.command[1:], m.extra)...)
	cmd.Env = append(os.Environ(), m.env...)
	cmd.Stdout, cmd.Stderr = log, log
	p, err := Spawn(cmd)
	if err == nil {
		m.Process = p
	}
	return errors.Join(err, log.Close())
}

// Ready waits until the member answers a linearizable read. It then holds
// every write that was acknowledged before the call.
func (m *Member) Ready(ctx context.Context) error {
	return poll(ctx, func(ctx context.Context) (bool, error) {
		if !m.Running() {
			return true, fmt.Errorf("%s has ended: %s", m.Name, m.cmd.ProcessState)
		}
		var err error
		if m.probe != nil {
			err = m.probe(ctx, m.Endpoint)
		} else {
			_, err = pb.NewKVClient(m.Conn).Range(ctx, &pb.RangeRequest{Key: []byte("ready"), CountOnly: true})
		}
		if errors.Is(err, rpctypes.ErrGRPCUserEmpty) { // authentication is on, and anybody may read that
			_, err = pb.NewAuthClient(m.Conn).AuthStatus(ctx, &pb.AuthStatusRequest{})
		}
		if err != nil {
			return false, fmt.Errorf("%s is not serving: %w", m.Name, err)
		}
		return true, nil
	})
}

// Status asks the member for its view of the cluster.
func (m *Member) Status(ctx context.Context) (*pb.StatusResponse, error) {
	if m.Token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, m.Token)
	}
	return pb.NewMaintenanceClient(m.Conn).Status(ctx, &pb.StatusRequest{})
}

// Log returns what the member has printed in all its runs.
func (m *Member) Log() (string, error) {
	log, err := os.ReadFile(m.logPath)
	return string(log), err
}

// poll calls try until it is done or ctx ends, and returns its last error.
func poll(ctx context.Context, try func(context.Context) (done bool, err error)) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, probeTimeout)
		done, err := try(attempt)
		cancel()
		if done {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		case <-time.After(pollInterval):
		}
	}
}
