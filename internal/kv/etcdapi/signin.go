package etcdapi

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/member"
)

var errNoQuorumToSignIn = errors.New("the cluster does not answer, and a password is checked only with a quorum; start the members that are down")

// SignIn checks a password that has come with an HTTP request, as Authenticate does, and returns whose
// it is. That caller holds until the password changes. If authentication is off, it is anonymous.
func (s *Server) SignIn(r *http.Request, user, password string) (auth.Caller, error) {
	host, _, _ := net.SplitHostPort(r.RemoteAddr) // a Unix socket has none
	var id calls.Identity
	token, err := s.Authenticator.Authenticate(r.Context(), member.Attempt{Source: sourceAt(host), User: user, Password: password})
	if err == nil {
		id, err = s.Authenticator.Identify(r.Context(), token)
	}
	switch {
	case errors.Is(err, auth.ErrNotEnabled):
		err = nil
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, synod.ErrOutcomeUnknown), errors.Is(err, member.ErrNoLeader):
		err = errNoQuorumToSignIn
	}
	return id.Confirmed(), err
}

// forRoot guards a route while authentication is on. It sends no challenge, so a browser
// never keeps a password to send by itself.
func (s *Server) forRoot(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if s.Member.Auth().Enabled() {
			if err := s.admitRoot(r); err != nil {
				http.Error(w, "synod: "+err.Error()+"; this route is for the role root, so give such a user's password, "+
					"as with curl -u, or its token in the Authorization header", http.StatusForbidden)
				return
			}
		}
		next(w, r)
	}
}

func (s *Server) admitRoot(r *http.Request) (err error) {
	var id calls.Identity
	if user, password, ok := r.BasicAuth(); ok {
		id.Caller, err = s.SignIn(r, user, password)
	} else if token := r.Header.Get("Authorization"); token != "" {
		id, err = s.Authenticator.Identify(r.Context(), strings.TrimPrefix(token, bearer+" "))
	}
	if err != nil {
		return err
	}
	return calls.Call{Member: s.Member.Port(), Context: r.Context(), Identity: id}.Admit(auth.NeedRoot)
}
