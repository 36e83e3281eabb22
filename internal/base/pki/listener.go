package pki

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"slices"
	"sync"
	"time"
)

// A listener puts TLS on a client port, and hangs up on a client once its CA is
// removed or its certificate revoked.
type listener struct {
	net.Listener
	source *Source
	stop   context.CancelFunc
	admits sync.Map // each open *visitor that has shown a certificate
}

// A visitor is the connection below a client's TLS.
type visitor struct {
	net.Conn
	listener *listener
	http1    bool // the client has offered it

	mu     sync.Mutex
	closed bool
	chain  []*x509.Certificate
	judge  *Identity // the last to accept chain
}

// Listen returns a listener whose connections are of type *tls.Conn. The source
// must be from [ForClients].
func (s *Source) Listen(inner net.Listener) net.Listener {
	ctx, stop := context.WithCancel(context.Background())
	l := &listener{Listener: inner, source: s, stop: stop}
	go l.patrol(ctx)
	return l
}

func (l *listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	v := &visitor{Conn: conn, listener: l}
	return tls.Server(v, &tls.Config{GetConfigForClient: v.configure}), nil
}

func (l *listener) Close() error {
	l.stop()
	return l.Listener.Close()
}

func (l *listener) patrol(ctx context.Context) {
	for tick := time.Tick(recheckInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			l.expel()
		}
	}
}

func (l *listener) expel() {
	now := l.source.Current()
	for key := range l.admits.Range {
		v := key.(*visitor)
		if err := v.recheck(now); err != nil {
			l.source.logger.Warn("closed a client's connection", "client", v.RemoteAddr().String(), "cause", Explain(err))
			_ = v.Close()
		}
	}
}

func (v *visitor) configure(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	v.http1 = slices.Contains(hello.SupportedProtos, "http/1.1")
	id := v.listener.source.Current()
	return id.acceptClients(func(chain []*x509.Certificate) {
		v.mu.Lock()
		defer v.mu.Unlock()
		if v.chain, v.judge = chain, id; !v.closed {
			v.listener.admits.Store(v, nil)
		}
	}), nil
}

func (v *visitor) recheck(now *Identity) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if now.trust == v.judge.trust {
		return nil
	}
	v.judge = now
	return now.verifyClient(v.chain)
}

// OffersHTTP1 reports, once the handshake is over, whether the client would have taken HTTP/1.1.
func (v *visitor) OffersHTTP1() bool { return v.http1 }

// NetConn returns the connection below, as that of a tls.Conn does.
func (v *visitor) NetConn() net.Conn { return v.Conn }

func (v *visitor) Close() error {
	v.mu.Lock()
	v.closed = true
	v.listener.admits.Delete(v)
	v.mu.Unlock()
	return v.Conn.Close()
}
