package pki

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
)

// AcceptPeers configures the listening end of a connection between members.
func (id *Identity) AcceptPeers() *tls.Config {
	config := id.betweenPeers(x509.ExtKeyUsageClientAuth)
	config.Certificates = []tls.Certificate{id.certificate}
	config.ClientAuth = tls.RequireAnyClientCert // VerifyConnection does the rest
	return config
}

// DialPeer configures the dialling end, for a member on the given host.
func (id *Identity) DialPeer(host string) *tls.Config {
	config := id.betweenPeers(x509.ExtKeyUsageServerAuth)
	config.ServerName, config.RootCAs = host, id.cas
	config.Certificates = []tls.Certificate{cmp.Or(id.dialling, &id.keys).certificate}
	return config
}

func (id *Identity) betweenPeers(farEnd x509.ExtKeyUsage) *tls.Config {
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		VerifyConnection:            func(s tls.ConnectionState) error { return id.verifyOther(s.PeerCertificates, farEnd) },
	}
}

// acceptClients configures a connection to the client port. If there are CAs,
// the client must show a certificate of one, and admitted is told which.
func (id *Identity) acceptClients(admitted func([]*x509.Certificate)) *tls.Config {
	config := &tls.Config{
		MinVersion:   max(id.policy.MinVersion, tls.VersionTLS12), // as etcd, for clients built on old libraries
		MaxVersion:   id.policy.MaxVersion,
		CipherSuites: id.policy.CipherSuites,
		Certificates: []tls.Certificate{id.certificate},
		// gRPC clients offer h2 alone, so this order leaves h2 to them.
		NextProtos: []string{"http/1.1", "h2"},
		// A resumed session would rest on what was trusted when it began.
		SessionTicketsDisabled: true,
	}
	if id.cas != nil {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, id.cas
		config.VerifyConnection = func(s tls.ConnectionState) error {
			err := id.permits(s.PeerCertificates)
			if err == nil {
				admitted(s.PeerCertificates)
			}
			return err
		}
	}
	return config
}
