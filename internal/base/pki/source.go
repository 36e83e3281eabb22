package pki

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime"
	"sync"
	"time"
)

// recheckInterval is how often open connections should be held against the
// current identity, and how often files that would not do are tried again.
const recheckInterval = 2 * time.Second

var errKeyChanged = errors.New("its key has changed, and under pbft the others know this member by its key; " +
	"put the old key back, and have a new certificate made for that")

// A Source follows the files of an identity. Its methods may be called from any
// goroutine.
type Source struct {
	files Files // none for an identity that is fixed

	mu        sync.Mutex
	current   *Identity
	vet       func(*Identity) error
	logger    *slog.Logger
	digest    [sha256.Size]byte // of the files, just before they were last read
	read      time.Time
	complaint string // why that reading failed, if it did
}

var discard = slog.New(slog.DiscardHandler)

// Fixed returns a source that has no files to follow.
func Fixed(id *Identity) *Source { return &Source{current: id} }

// ForPeers reads the files with which a member meets the others.
func ForPeers(files Files, policy Policy) (*Source, error) {
	if files.Cert == "" || files.Key == "" || (files.CA == "") != policy.Unproven || (files.DialCert == "") != (files.DialKey == "") {
		return nil, errors.New("a member needs a file of CAs and a certificate, and a key for each certificate")
	}
	return open(files, policy, (*Identity).checkOwn)
}

// ForClients reads the files with which a member meets its clients. Its own
// certificate may be from any CA. With no CA file, clients are not asked for theirs.
func ForClients(files Files, policy Policy, logger *slog.Logger) (*Source, error) {
	s, err := open(files, policy, inDate)
	if err == nil {
		s.LogTo(logger)
	}
	return s, err
}

func inDate(id *Identity) error {
	if leaf, now := id.chain[0], time.Now(); now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) {
		return x509.CertificateInvalidError{Cert: leaf, Reason: x509.Expired}
	}
	return nil
}

func open(files Files, policy Policy, vet func(*Identity) error) (*Source, error) {
	s := &Source{files: files, vet: vet, logger: discard, digest: files.digest()}
	trusted, trustErr := files.readTrust()
	shown, keysErr := files.readKeys()
	if err := cmp.Or(trustErr, keysErr); err != nil {
		return nil, err
	}
	return s, s.adopt(&Identity{shown, trusted, policy})
}

// adopt makes id the current identity, if it will do.
func (s *Source) adopt(id *Identity) error {
	if err := s.vet(id); err != nil {
		return s.blame(err)
	}
	s.current = id
	return nil
}

func (s *Source) blame(err error) error {
	if s.files.Cert == "" {
		return errors.New(Explain(err))
	}
	return fmt.Errorf("cannot use %q: %s", s.files.Cert, Explain(err))
}

// Bind returns the current identity if it fits member, and from then on takes only
// replacements that do. The logger may be nil.
func (s *Source) Bind(member Member, logger *slog.Logger) (*Identity, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	first := *s.current
	first.policy.members = member.Members
	if err := member.check(&first); err != nil {
		return nil, s.blame(err)
	}
	s.current, s.logger = &first, cmp.Or(logger, discard)
	s.vet = func(id *Identity) error {
		if member.Signs && !belongTogether(id.chain[0], first.certificate.PrivateKey) {
			return errKeyChanged
		}
		return member.check(id)
	}
	s.warnOfOpenKeys()
	return s.current, nil
}

// LogTo has a source that is bound to no member log what becomes of new files.
func (s *Source) LogTo(logger *slog.Logger) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logger = logger
	s.warnOfOpenKeys()
}

// Current returns the identity in the files, or the last one that would do.
func (s *Source) Current() *Identity {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	return s.current
}

func (s *Source) refresh() {
	if s.files.Cert == "" {
		return
	}
	// Time alone can mend a certificate that was not valid yet.
	digest := s.files.digest()
	if digest == s.digest && (s.complaint == "" || time.Since(s.read) < recheckInterval) {
		return
	}
	s.digest, s.read = digest, time.Now()
	if err := s.reload(); err == nil {
		s.complaint = ""
		s.logger.Info("reloaded certificates", "file", s.files.Cert, "expires", s.current.chain[0].NotAfter)
		s.warnOfOpenKeys()
	} else if err.Error() != s.complaint {
		s.complaint = err.Error()
		s.logger.Warn("a certificate file has changed but will not do; keeping the old", "cause", s.complaint)
	}
}

// reload takes as much of the files as will do, so that a bad key does not hold
// up a revocation, nor a bad revocation list a renewal.
func (s *Source) reload() error {
	old := s.current
	trusted, trustErr := s.files.readTrust()
	if trustErr != nil || trusted.cas.Equal(old.cas) && maps.Equal(trusted.revoked, old.revoked) {
		trusted = old.trust
	}
	shown, err := s.files.readKeys()
	if err == nil {
		err = s.adopt(&Identity{shown, trusted, old.policy})
	}
	if err != nil {
		_ = s.adopt(&Identity{old.keys, trusted, old.policy}) // err says enough
	}
	return errors.Join(err, trustErr)
}

// warnOfOpenKeys does not refuse them, as Kubernetes mounts secrets that way by
// default. A key that a group can read is taken to be meant.
func (s *Source) warnOfOpenKeys() {
	for _, path := range []string{s.files.Key, s.files.DialKey} {
		if info, err := os.Stat(path); err == nil && info.Mode()&0o006 != 0 && runtime.GOOS != "windows" {
			s.logger.Warn("a private key is open to all users; chmod 600 it", "file", path, "mode", info.Mode().Perm().String())
		}
	}
}

// AwaitDistrust follows an open connection between members, whose far end showed chain and was let in by
// judge. It returns why once current's CAs or revocations no longer would, or nil when ctx ends.
func AwaitDistrust(ctx context.Context, current func() *Identity, judge *Identity, chain []*x509.Certificate, farEnd x509.ExtKeyUsage) error {
	for tick := time.Tick(recheckInterval); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		if now := current(); now.trust != judge.trust {
			if err := now.verifyOther(chain, farEnd); err != nil {
				return err
			}
			judge = now
		}
	}
}

// A Handle is what a synod.TLS is defined as. That type has none of its methods, so users
// see nothing of the source, and the public packages reach it by a conversion.
type Handle struct{ source *Source }

// Handle returns a handle of s.
func (s *Source) Handle() *Handle { return &Handle{s} }

// Source returns nil for the zero Handle.
func (h *Handle) Source() *Source { return h.source }

// Unproven reports whether its holder takes any certificate for a member's.
func (h *Handle) Unproven() bool { return h.source != nil && h.source.Current().policy.Unproven }

// Borrow returns what gives the current identity, or an error unless that covers a
// host:port. It binds the source to no member, as one may be using it too.
func (h *Handle) Borrow(address string) (func() *Identity, error) {
	if h.source == nil {
		return nil, errors.New("the TLS settings are empty; make them with synod.NewTLS or synod.LoadTLS")
	}
	if err := Covers(h.source.Current().chain[0], address); err != nil {
		return nil, errors.New(Explain(err))
	}
	return h.source.Current, nil
}
