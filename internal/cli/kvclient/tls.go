package kvclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"path"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/base/pki"
	"github.com/synod/synod/internal/cli/command"
)

// probeTimeout bounds the search for why a connection failed.
const probeTimeout = time.Second

// tlsFlags are a client's, with etcdctl's names.
type tlsFlags struct{ caFile, certFile, keyFile string }

func (f *tlsFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.caFile, "cacert", "", "`file` with the CA that members' certificates are from (default the system's CAs)")
	flags.StringVar(&f.certFile, "cert", "", "`file` with this client's certificate")
	flags.StringVar(&f.keyFile, "key", "", "`file` with its key")
}

func (f tlsFlags) given() bool { return f != tlsFlags{} }

func (f tlsFlags) load() (*tls.Config, error) {
	if (f.certFile == "") != (f.keyFile == "") {
		return nil, command.Usagef("--cert and --key go together")
	}
	return pki.ClientConfig(pki.Files{Cert: f.certFile, Key: f.keyFile, CA: f.caFile})
}

// advise says what to do about an endpoint that gRPC could not connect to. gRPC
// keeps the cause to itself, so this connects once more.
func advise(ctx context.Context, at endpoint.Place, config *tls.Config) string {
	const absent = "start one, or check --endpoints"
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	network, addr := endpoint.Network(at.Addr)
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return absent
	}
	defer func() { _ = conn.Close() }()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if !at.Secure {
		return fmt.Sprintf("if %s uses TLS give --cacert, with --cert and --key if it demands a certificate; otherwise check --endpoints", addr)
	}
	config = config.Clone()
	config.ServerName = cmp.Or(endpoint.Host(path.Base(addr)), path.Base(addr)) // as etcd's client has it
	// A server judges the client's certificate after the handshake seems done.
	_, err = tls.Client(conn, config).Read(make([]byte, 1))
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return addr + " does not use TLS"
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return pki.Explain(err) + "; check --cacert and --endpoints"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return fmt.Sprintf("%s refused this client (%s); check --cert and --key", addr, strings.TrimPrefix(op.Err.Error(), "tls: "))
	}
	return absent
}
